"""A private Dovecot in a folder: IMAP with TLS, LMTP with our Sieve rule, and SASL, on loopback."""

import contextlib
import pwd
import shutil
import ssl
import subprocess

from imapclient import IMAPClient

from bench.ports import free_port, is_listening
from tests.site import ROOT, wait_for

DOVECOT = shutil.which("dovecot") or shutil.which("dovecot", path="/usr/sbin")
PASSWORD = "pass wörd"

_CONFIG = """\
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
listen = 127.0.0.1
protocols = imap lmtp
ssl_cert = <{folder}/certificate.pem
ssl_key = <{folder}/key.pem
auth_failure_delay = 0
first_valid_uid = 1
mail_location = {location}
mail_plugins = zlib
postmaster_address = postmaster@example.org
passdb {{
  driver = passwd-file
  args = {folder}/passwords
}}
userdb {{
  driver = static
  args = uid={user.pw_uid} gid={user.pw_gid} home={mail}/%d/%n allow_all_users=yes
}}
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
  inet_listener {{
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
protocol imap {{
  mail_plugins = $mail_plugins imap_sieve
}}
protocol lmtp {{
  mail_plugins = $mail_plugins sieve
}}
plugin {{
  sieve_before = {folder}/sieve/junk.sieve
  {plugin}
}}
"""
_CERTIFICATE = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 -keyout key.pem "
    "-out certificate.pem -subj /CN=imap.example.org -addext subjectAltName=IP:127.0.0.1"
)


class Dovecot:
    def __init__(self, folder):
        self.folder, self.mail = folder / "dovecot", folder / "vmail"
        self.port, self.starttls_port, self.lmtp_port, self.auth_port = (
            free_port() for _ in "1234"
        )
        self.certificate = self.folder / "certificate.pem"
        self._process = None
        for path in (self.folder / "sieve", self.mail):
            path.mkdir(parents=True)
            shutil.chown(path, "nobody")

    def start(self, location="maildir:~/Maildir", plugin=""):
        subprocess.run(_CERTIFICATE.split(), cwd=self.folder, check=True, capture_output=True)
        shutil.copy(ROOT / "config/junk.sieve", self.folder / "sieve")
        users = (f"{name}@example.org:{{PLAIN}}{PASSWORD}\n" for name in ("one", "two", "spam"))
        (self.folder / "passwords").write_text("".join(users))
        values = {"user": pwd.getpwnam("nobody"), "location": location, "plugin": plugin}
        (self.folder / "conf").write_text(_CONFIG.format_map(vars(self) | values))
        self._process = subprocess.Popen([DOVECOT, "-F", "-c", self.folder / "conf"])
        ports = (self.port, self.starttls_port, self.lmtp_port, self.auth_port)
        wait_for(lambda: all(map(is_listening, ports)), self.log)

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
        context = ssl.create_default_context(cafile=self.certificate)
        client = IMAPClient("127.0.0.1", self.port, ssl_context=context, timeout=30)
        client.plain_login(f"{user}@example.org", PASSWORD)
        return client

    def fill(self, user, folder, messages):
        with self.login(user) as client:
            if not client.folder_exists(folder):
                client.create_folder(folder)
            client.multiappend(folder, [raw.replace(b"\n", b"\r\n") for raw in messages])

    def url(self, user):
        return f"imaps://{user}@example.org@127.0.0.1:{self.port}"

    def imap_settings(self):
        (self.folder / "password").write_text(f"{PASSWORD}\n")
        return {"password_file": str(self.folder / "password"), "ca_file": str(self.certificate)}

    def postfix_settings(self):
        return {
            "virtual_transport": f"lmtp:inet:127.0.0.1:{self.lmtp_port}",
            "smtpd_sasl_type": "dovecot",
            "smtpd_sasl_path": f"inet:127.0.0.1:{self.auth_port}",
            "smtpd_sasl_auth_enable": "yes",
        }
