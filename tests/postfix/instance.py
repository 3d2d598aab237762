"""A private Postfix in a folder: it listens on loopback and delivers only to one Maildir."""

import contextlib
import pwd
import shutil
import smtplib
import subprocess

from bench.ports import free_port, is_listening
from tests.site import ROOT, on_the_wire, snippet, wait_for

POSTFIX = shutil.which("postfix") or shutil.which("postfix", path="/usr/sbin")
SENDER, RECIPIENT = "from@example.net", "inbox@example.org"

_MAIN = """\
compatibility_level = 3.6
queue_directory = {folder}/queue
data_directory = {folder}/data
maillog_file = {folder}/log
maillog_file_prefixes = {folder}
myhostname = mx.example.org
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mydestination =
mynetworks = 127.0.0.1
alias_maps =
default_transport = error
relay_transport = error
local_transport = error
smtpd_peername_lookup = no
smtpd_authorized_xclient_hosts = 127.0.0.1
local_header_rewrite_clients =
in_flow_delay = 0
notify_classes =
smtpd_error_sleep_time = 0
smtpd_hard_error_limit = 1000
message_size_limit = 30000000
virtual_mailbox_domains = example.org
virtual_mailbox_base = {folder}/mail
virtual_mailbox_maps = static:Maildir/
virtual_uid_maps = static:{user.pw_uid}
virtual_gid_maps = static:{user.pw_gid}
"""
# smtpd and cleanup are chrooted, as on Debian.
_MASTER = """\
127.0.0.1:{port} inet n - y - - smtpd
127.0.0.1:{plain_port} inet n - y - - smtpd -o smtpd_milters=
cleanup unix n - y - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
error unix - - n - - error
retry unix - - n - - error
virtual unix - n n - - virtual
lmtp unix - - n - - lmtp
scache unix - - n - 1 scache
pickup unix n - n 60 1 pickup
flush unix n - n 1000? 0 flush
showq unix n - n - - showq
anvil unix - - n - 1 anvil
proxymap unix - - n - - proxymap
postlog unix-dgram n - n - 1 postlogd
"""


class Postfix:
    def __init__(self, folder):
        self.folder = folder
        self.queue = folder / "queue"
        self.port, self.plain_port = free_port(), free_port()
        """The second has no milter."""
        self.proxied_port, self.return_port = free_port(), free_port()
        """Where mail for the proxy comes in, and where it comes back."""
        self._process = None
        for name in ("etc", "queue", "mail"):
            (folder / name).mkdir(parents=True)
        shutil.chown(folder / "mail", "nobody")

    def configure(self, milter_port, proxy=None, **settings):
        """With the lines that the docs tell users to paste, and then `settings`.

        `proxy` is its position and its port.
        """
        main = _MAIN.format(folder=self.folder, user=pwd.getpwnam("nobody"))
        master = _MASTER.format_map(vars(self))
        if milter_port:
            main += snippet("postfix-main.cf", {"7830": milter_port})
        if proxy:
            position, port = proxy
            changes = {
                "smtp inet": f"127.0.0.1:{self.proxied_port} inet",
                " smtpd\n": " smtpd -o smtpd_milters=\n",
                "10025": port,
                "10026": self.return_port,
            }
            if position == "after-queue":
                main += (ROOT / "config/postfix-after-queue-main.cf").read_text()
            master += snippet(f"postfix-{position}.cf", changes)
        (self.folder / "etc/main.cf").write_text(main)
        (self.folder / "etc/master.cf").write_text(master)
        for name, value in settings.items():
            self.tool("postconf", "-e", f"{name} = {value}")

    def start(self, milter_port, proxy=None, **settings):
        self.configure(milter_port, proxy, **settings)
        self._process = subprocess.Popen([POSTFIX, "-c", self.folder / "etc", "start-fg"])
        wait_for(lambda: is_listening(self.return_port if proxy else self.plain_port), self.log)

    def stop(self):
        if self._process:
            self.tool("postfix", "stop")
            self._process.wait(30)

    def submit(self, raw):
        """With sendmail(1)."""
        program = POSTFIX.removesuffix("postfix") + "sendmail"
        subprocess.run(
            [program, "-C", self.folder / "etc", "-f", SENDER, RECIPIENT], input=raw, check=True
        )
        return self.take()

    def tool(self, name, *arguments):
        program = POSTFIX.removesuffix("postfix") + name
        subprocess.run([program, "-c", self.folder / "etc", *arguments], check=True)

    def log(self):
        with contextlib.suppress(FileNotFoundError):
            return (self.folder / "log").read_text(errors="replace")
        return ""

    def await_log(self, text, count=1):
        wait_for(lambda: self.log().count(text) >= count, lambda: f"{text!r} in:\n{self.log()}")

    def connect(self, port=None):
        client = smtplib.SMTP("127.0.0.1", port or self.port, "client.example.net", timeout=60)
        client.ehlo()
        return client

    def deliver(self, raw, client=None):
        """Send a message, and take it out of the Maildir again."""
        with contextlib.nullcontext(client) if client else self.connect() as connection:
            connection.sendmail(SENDER, [RECIPIENT], on_the_wire(raw))
        return self.take()

    def delivered(self):
        return list((self.folder / "mail/Maildir/new").glob("*"))

    def take(self):
        path, *_ = wait_for(self.delivered, lambda: f"a delivery:\n{self.log()}")
        raw = path.read_bytes()
        path.unlink()
        return raw
