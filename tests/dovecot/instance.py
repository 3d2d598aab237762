"""A private Dovecot 2.3 or 2.4 in a folder: IMAP with TLS, LMTP with our Sieve rule, and SASL."""

import base64
import contextlib
import hmac
import json
import pwd
import shutil
import smtplib
import subprocess
import time

from imapclient import IMAPClient

from bench.ports import free_port, is_listening
from spamd.config.tls import client_context
from tests.certificates import make_certificates
from tests.site import ROOT, on_the_wire, wait_for

DOVECOT = shutil.which("dovecot") or shutil.which("dovecot", path="/usr/sbin")
VERSION = DOVECOT and subprocess.check_output([DOVECOT, "--version"], text=True)[:3]
PASSWORD = "pass wörd"
PREAMBLE = "dovecot_config_version = 2.4.0\ndovecot_storage_version = 2.4.0\n" * (VERSION == "2.4")
_USERS = "one two three four five six seven spam".split()
_TOKEN_KEY = b"the key that signs the tokens..."

_COMMON = """\
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
listen = 127.0.0.1
protocols = imap lmtp
auth_failure_delay = 0
first_valid_uid = 1
postmaster_address = postmaster@example.org
namespace inbox {{
  inbox = yes
  mailbox Ablage {{
    special_use = \\Junk
  }}
}}
service anvil {{
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service auth {{
  inet_listener postfix {{
    port = {auth_port}
  }}
}}
service imap-login {{
  inet_listener imap {{
    port = {starttls_port}
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
service lmtp {{
  inet_listener lmtp {{
    port = {lmtp_port}
  }}
}}
"""
_BY_VERSION = {
    "2.3": """\
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.key
mail_location = {driver}:{path}:LAYOUT={layout}
mail_plugins = zlib
passdb {{
  driver = passwd-file
  args = {folder}/passwords
}}
userdb {{
  driver = static
  args = uid={user.pw_uid} gid={user.pw_gid} home={mail}/%d/%n allow_all_users=yes
}}
plugin {{
  zlib_save = {compression}
}}
""",
    "2.4": """\
ssl_server_cert_file = {folder}/server.pem
ssl_server_key_file = {folder}/server.key
mail_driver = {driver}
mail_path = {path}
mailbox_list_layout = {layout}
mail_plugins = mail_compress
mail_compress_write_method = {compression}
passdb passwd-file {{
  passwd_file_path = {folder}/passwords
}}
userdb static {{
  allow_all_users = yes
  fields {{
    uid = {user.pw_uid}
    gid = {user.pw_gid}
    home = {mail}/%{{user | domain}}/%{{user | username}}
  }}
}}
""",
}
# Dovecot verifies the signature of a token itself, with a key from that folder.
_TOKENS = {
    "2.3": """\
auth_mechanisms = plain xoauth2
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {folder}/oauth2
}}
""",
    "2.4": """\
auth_mechanisms = plain xoauth2
oauth2 {{
  introspection_mode = local
  username_attribute = sub
  oauth2_local_validation {{
    dict fs {{
      fs posix {{
        prefix = {folder}/keys/
      }}
    }}
  }}
}}
""",
}
_IMAPSIEVE = {
    "2.3": """\
protocol imap {{
  mail_plugins = $mail_plugins imap_sieve
}}
plugin {{
  sieve_plugins = sieve_imapsieve sieve_extprograms
  sieve_global_extensions = +vnd.dovecot.pipe +vnd.dovecot.environment
  sieve_pipe_bin_dir = {script.parent}
  imapsieve_mailbox1_name = Junk
  imapsieve_mailbox1_causes = COPY
  imapsieve_mailbox1_before = file:{script}
}}
""",
    "2.4": """\
protocol imap {{
  mail_plugins {{
    imap_sieve = yes
  }}
}}
sieve_plugins = sieve_imapsieve sieve_extprograms
sieve_global_extensions = vnd.dovecot.pipe vnd.dovecot.environment
sieve_pipe_bin_dir = {script.parent}
mailbox Junk {{
  sieve_script learn {{
    type = before
    cause = copy
    path = {script}
  }}
}}
""",
}
_OLD_OAUTH2 = """\
introspection_mode = local
username_attribute = sub
local_validation_key_dict = fs:posix:prefix={folder}/keys/
"""


def token_for(user, seconds=3600):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    now = int(time.time())
    claims = {"sub": f"{user}@example.org", "iat": now - 600, "exp": now + seconds}
    parts = ({"alg": "HS256", "typ": "JWT"}, claims)
    signed = b".".join(encoded(json.dumps(part).encode()) for part in parts)
    return (signed + b"." + encoded(hmac.digest(_TOKEN_KEY, signed, "sha256"))).decode()


class Dovecot:
    def __init__(self, folder):
        self.folder, self.mail = folder / "dovecot", folder / "vmail"
        self.port, self.starttls_port, self.lmtp_port, self.auth_port = (
            free_port() for _ in "1234"
        )
        self.certificate = self.folder / "ca.pem"
        self._process = None
        for path in (self.folder / "sieve", self.mail):
            path.mkdir(parents=True)
            shutil.chown(path, "nobody")
        make_certificates(self.folder, "server")
        users = (f"{name}@example.org:{{PLAIN}}{PASSWORD}\n" for name in _USERS)
        (self.folder / "passwords").write_text("".join(users))
        self.file_spam(
            (ROOT / "config/junk.sieve").read_text(),
            (ROOT / f"config/dovecot-{VERSION}.conf").read_text(),
        )

    def file_spam(self, rule, settings):
        """Saves the two files that users are given. They count from the next start."""
        (self.folder / "sieve/spamd.sieve").write_text(rule)
        own = settings.replace("/etc/dovecot/", f"{self.folder}/sieve/")
        (self.folder / "99-spamd.conf").write_text(own)

    def start(self, driver="maildir", path="~/Maildir", layout="", compression="", more=""):
        values = vars(self) | {
            "user": pwd.getpwnam("nobody"),
            "driver": driver,
            "path": path,
            "layout": layout or ("maildir++" if driver == "maildir" else "fs"),
            "compression": compression,
        }
        own = (_COMMON + _BY_VERSION[VERSION]).format_map(values)
        (self.folder / "conf").write_text(f"{PREAMBLE}{own}{more}\n!include 99-spamd.conf\n")
        self._process = subprocess.Popen([DOVECOT, "-F", "-c", self.folder / "conf"])
        ports = (self.port, self.starttls_port, self.lmtp_port, self.auth_port)
        wait_for(lambda: self._process.poll() or all(map(is_listening, ports)), self.log)
        assert self._process.poll() is None, self.log()

    def start_with_tokens(self):
        (keys := self.folder / "keys/default/HS256").mkdir(parents=True)
        (keys / "default").write_bytes(base64.b64encode(_TOKEN_KEY))
        (self.folder / "oauth2").write_text(_OLD_OAUTH2.format(folder=self.folder))
        self.start(more=_TOKENS[VERSION].format(folder=self.folder))

    def start_with_imapsieve(self, script):
        """It runs on what users move to Junk, and may pipe to the programs beside it."""
        self.start(more=_IMAPSIEVE[VERSION].format(script=script))

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait(30)
            self._process = None

    def log(self):
        with contextlib.suppress(FileNotFoundError):
            return (self.folder / "log").read_text(errors="replace")
        return ""

    def login(self, user):
        context = client_context(str(self.certificate))
        client = IMAPClient("127.0.0.1", self.port, ssl_context=context, timeout=30)
        client.plain_login(f"{user}@example.org", PASSWORD)
        return client

    def fill(self, user, folder, messages):
        with self.login(user) as client:
            if not client.folder_exists(folder):
                client.create_folder(folder)
            client.multiappend(folder, [raw.replace(b"\n", b"\r\n") for raw in messages])

    def deliver(self, user, raw):
        with smtplib.LMTP("127.0.0.1", self.lmtp_port, "mx.example.org", timeout=30) as client:
            client.sendmail("from@example.net", f"{user}@example.org", on_the_wire(raw))

    def subscribed(self, user):
        """How many messages each folder has that a client would show, besides the inbox."""
        with self.login(user) as client:
            names = [name for _, _, name in client.list_sub_folders()]
            return {name: client.folder_status(name)[b"MESSAGES"] for name in names}

    def url(self, user):
        return f"imaps://{user}@example.org@127.0.0.1:{self.port}"

    def imap_settings(self):
        (self.folder / "password").write_text(f"{PASSWORD}\n")
        return {"password_file": str(self.folder / "password"), "ca_file": str(self.certificate)}

    def postfix_settings(self):
        return {
            "virtual_transport": f"lmtp:inet:127.0.0.1:{self.lmtp_port}",
            "lmtp_destination_concurrency_limit": "5",  # Dovecot 2.4 defers a user's eleventh
            "smtpd_sasl_type": "dovecot",
            "smtpd_sasl_path": f"inet:127.0.0.1:{self.auth_port}",
            "smtpd_sasl_auth_enable": "yes",
        }
