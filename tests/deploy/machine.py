"""A throw-away copy of this host, booted with systemd in a container that has only loopback."""

import shutil
import signal
import subprocess
from pathlib import Path

from tests.site import ROOT, wait_for

NSPAWN = shutil.which("systemd-nspawn")

# Writes go to memory. No service of the host is enabled in the copy, and spamd was never there.
# In the chroot, no symbolic link can lead `rm` out of the copy.
_BOOT = """
mount -t tmpfs changes changes
mkdir changes/upper changes/work
mount -t overlay copy -o lowerdir=/,upperdir=changes/upper,workdir=changes/work root
chroot root bash -c 'rm -rf /etc/systemd/system/* /etc/rc?.d/* /etc/fstab /home/* /var/mail/* \\
    /{etc,opt,var/lib,var/backups}/spamd-filter /usr/{,local/}{,s}bin/spamd{,-filter} \\
    /usr/local/lib/systemd/system/spamd-* /var/spool/postfix/{active,deferred,incoming,maildrop}/*'
exec systemd-nspawn --quiet --directory root --boot --private-network --register=no --keep-unit \\
    --console=pipe --link-journal=no --bind-ro "$1:/mnt/checkout" --bind-ro "$2:/mnt/given" \\
    -- systemd.unit=basic.target
"""
_ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "CFLAGS": "-O0",  # which compiles in half the time
    "PIP_NO_INDEX": "1",
    "PIP_FIND_LINKS": "/mnt/given/wheels",
    "PIP_CONFIG_FILE": "/dev/null",
}


class Machine:
    def __init__(self, folder):
        """It sees the checkout as /mnt/checkout, and `given` as /mnt/given."""
        self.given, self._log = folder / "given", folder / "log"
        for name in ("changes", "root", "given"):
            (folder / name).mkdir()
        command = ["unshare", "--mount", "bash", "-ec", _BOOT, "boot", ROOT, self.given]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def await_boot(self):
        wait_for(
            lambda: self._init() and "basic.target" in self._try("systemctl --state=active").stdout,
            self._log.read_text,
        )

    def stop(self):
        self._process.send_signal(signal.SIGTERM)
        self._process.wait(120)

    def run(self, script, status=0):
        """As root, in bash. Returns all that it printed."""
        done = self._try(script)
        assert status in (None, done.returncode), f"{script}\n{done.stdout}\n{self.journal()}"
        return done.stdout

    def start(self, script):
        command = ["nsenter", "--all", f"--target={self._init()}", "bash", "-ec", script]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(
            command, env=_ENVIRONMENT, stdin=subprocess.DEVNULL, text=True, **output
        )

    def journal(self):
        return self._try("journalctl -n 15 -o cat").stdout

    def _try(self, script):
        with self.start(script) as process:
            output = process.communicate(timeout=400)[0]
        return subprocess.CompletedProcess(script, process.returncode, output)

    def _init(self):
        assert self._process.poll() is None, self._log.read_text()
        pid = self._process.pid
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            status = Path(f"/proc/{child}/comm")
            if status.exists() and status.read_text() == "systemd\n":
                return child
        return None
