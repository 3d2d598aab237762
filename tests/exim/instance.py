"""A private Exim in a folder: it listens on loopback and delivers only to one Maildir."""

import contextlib
import os
import shutil
import smtplib
import subprocess

from bench.ports import free_port, is_listening
from tests.postfix.instance import RECIPIENT, SENDER
from tests.site import ROOT, on_the_wire, snippet, wait_for

# Debian's package conflicts with Postfix's, so .ci/run unpacks it and puts it on PATH.
EXIM = shutil.which("exim4", path=f"{os.environ['PATH']}:/usr/sbin")

_CONFIG = """\
{main}
primary_hostname = mx.example.org
local_interfaces = 127.0.0.1
daemon_smtp_ports = {port}
spool_directory = {folder}/spool
log_file_path = {folder}/spool/%slog
pid_file_path = {folder}/spool/pid
exim_user = nobody
exim_group = nogroup
deliver_drop_privilege
keep_environment =
host_lookup =
tls_advertise_hosts =
chunking_advertise_hosts =
acl_smtp_rcpt = accept domains = example.org
acl_smtp_data = check_data

begin acl
check_data:
{acl}
accept

begin routers
all:
  driver = accept
  transport = maildir

begin transports
maildir:
  driver = appendfile
  directory = {folder}/Maildir
  maildir_format
  user = nobody
"""


class Exim:
    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self._process = None
        folder.mkdir()
        shutil.chown(folder, "nobody")

    def start(self, spamc_port, acl=None):
        """With the lines that the docs tell users to paste."""
        main = snippet("exim-main.conf", {"783": spamc_port})
        acl = acl or (ROOT / "config/exim-data-acl.conf").read_text()
        config = self.folder.with_suffix(".conf")
        config.write_text(_CONFIG.format(main=main, acl=acl, **vars(self)))
        self._process = subprocess.Popen([EXIM, "-C", config, "-bdf"])
        wait_for(lambda: is_listening(self.port), self.log)

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait(30)

    def log(self):
        with contextlib.suppress(FileNotFoundError):
            return (self.folder / "spool/mainlog").read_text(errors="replace")
        return ""

    def deliver(self, raw, recipient=RECIPIENT):
        """Send a message, and take it out of the Maildir again."""
        done = self.log().count("Completed")
        with smtplib.SMTP("127.0.0.1", self.port, "client.example.net", timeout=60) as client:
            client.sendmail(SENDER, [recipient], on_the_wire(raw))
        wait_for(lambda: self.log().count("Completed") > done, self.log)
        (path,) = (self.folder / "Maildir/new").iterdir()
        raw = path.read_bytes()
        path.unlink()
        return raw
