"""A server's life with spamd, under real systemd, with Debian's own Postfix and Dovecot."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from bench.trainers import RELEASE
from spamd.demo.examples import example_mail
from tests.deploy.machine import NSPAWN, Machine
from tests.site import HAM, MISSED_SPAM, NEXT_SPAM, ROOT, SPAM, ours, wait_for

STATE = "/var/lib/spamd-filter"
CONFIG = "/etc/spamd-filter/spamd.yaml"
SOCKET = "/var/spool/postfix/spamd-filter/milter"
_MAIL_SERVER = """
cp /usr/share/postfix/main.cf.debian /etc/postfix/main.cf
cp /usr/share/postfix/master.cf.dist /etc/postfix/master.cf
postconf -e myhostname=mx.example.org mydestination=example.org inet_interfaces=127.0.0.1 \\
    inet_protocols=ipv4 default_transport=error home_mailbox=Maildir/ alias_maps= alias_database=
echo 'mail_location = maildir:~/Maildir' >/etc/dovecot/local.conf
useradd --create-home alice
mkdir -p /home/alice/Maildir/{,.Junk/}{cur,new,tmp}
cp /mnt/given/ham/* /home/alice/Maildir/cur
cp /mnt/given/spam/* /home/alice/Maildir/.Junk/cur
touch -d '5 days ago' /home/alice/Maildir/{,.Junk/}cur/*
chown -R alice: /home/alice && chmod -R go= /home/alice
systemctl start postfix@-
"""
_DUMP = """\
import sqlite3, sys
print(sorted(sqlite3.connect(sys.argv[1]).execute("SELECT * FROM outlines")))
"""
_SEND = """\
import smtplib, sys
for _ in range(int(sys.argv[2])):
    with smtplib.SMTP("127.0.0.1") as client:
        client.sendmail("from@example.net", "alice@example.org", open(sys.argv[1]).read())
"""


@pytest.fixture
def machine(folder):
    if not NSPAWN or os.geteuid():
        pytest.skip("it takes systemd-nspawn, and root")
    booted = Machine(folder)
    try:
        given = booted.given
        download_requirements(ROOT, given / "wheels")
        for kind in ("ham", "spam"):
            (given / kind).mkdir()
            # So many that the sandboxed trainer starts more processes.
            for number, raw in enumerate(example_mail(kind, range(200, 400))):
                (given / kind / f"{number}.mx:2,S").write_bytes(raw)
        for name, raw in {
            "a-ham": HAM,
            "a-spam": SPAM,
            "missed": MISSED_SPAM,
            "next": NEXT_SPAM,
        }.items():
            (given / name).write_bytes(raw)
        (given / "send.py").write_text(_SEND)
        (given / "dump.py").write_text(_DUMP)
        booted.await_boot()
        booted.run(_MAIL_SERVER)
        yield booted
    finally:
        booted.stop()


def pip(*arguments, **environment):
    command = [sys.executable, "-m", "pip", "--python=/usr/bin/python3", *arguments]
    done = subprocess.run(
        command, capture_output=True, text=True, check=False, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr


def download_requirements(checkout, folder):
    project = tomllib.loads((checkout / "pyproject.toml").read_text())
    needed = [*project["project"]["dependencies"], *project["build-system"]["requires"]]
    pip("download", "--dest", folder, *needed)


def later_wheel(machine):
    """Of a version that computes other features, so that the model has to be rebuilt."""
    source = machine.given / "later"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    for name, old, new in (
        ("__init__", r'__version__ = ".*"', '__version__ = "99.0"'),
        ("classify/recipe", r"VERSION = \d+", "VERSION = 99"),
    ):
        path = source / f"spamd/{name}.py"
        path.write_text(re.sub(old, new, path.read_text()))
    pip("wheel", "--no-deps", "--wheel-dir", machine.given, source, CC="false")  # to save time
    return f"/mnt/given/{next(machine.given.glob('*.whl')).name}"


def take_verdicts(machine, count):
    inbox = "/home/alice/Maildir/new"
    wait_for(lambda: len(machine.run(f"ls {inbox}").split()) >= count, machine.journal)
    mail = machine.run(f"for each in {inbox}/*; do cat $each; printf '\\0'; rm $each; done")
    return ["".join(ours(each.encode())[1:]) for each in mail.split("\0")[:-1]]


def deliver(machine, name):
    machine.run(f"python3 /mnt/given/send.py /mnt/given/{name} 1")
    return take_verdicts(machine, 1)[0]


def status(machine):
    return json.loads(machine.run("spamd-filter status --json"))


def mend_by_check(machine, fault, named):
    """Causes a fault, and runs the command that `check` gives for it."""
    machine.run(fault)
    output = machine.run("spamd-filter check", status=1)
    remedy = re.search(
        rf"FAILED .*{named}.*\n +Remedy: (?:run: (.*)|.*`(spamd-filter train)`)", output
    )
    assert remedy, output
    machine.run(remedy[1] or remedy[2])
    machine.run("spamd-filter check")


def install_and_follow_the_steps(machine):
    postfix = "cat /etc/postfix/{main,master}.cf"
    before = machine.run(postfix)
    assert "Next, run: spamd-filter init" in machine.run("umask 077; /mnt/checkout/deploy/install")
    output = machine.run("umask 077; spamd init")
    assert machine.run(postfix) == before
    assert "chrooted in /var/spool/postfix" in output
    assert "Junk:     200 messages in 1 folder: /home/*/Maildir/.Junk" in output
    assert (ROOT / "config/junk.sieve").read_text() in output
    steps = re.findall(r"(?m)^ {5}(\S.*)", output)
    assert (
        "postconf -e 'smtpd_milters = { unix:spamd-filter/milter, default_action=accept }'" in steps
    )
    outputs = [machine.run(f"umask 077; {step}") for step in steps]
    assert steps[-1] == "spamd check"
    assert {line.split()[0] for line in outputs[-1].splitlines()} == {"ok"}
    assert deliver(machine, "a-spam").startswith("X-Spam-Verdict: spam;")
    assert deliver(machine, "a-ham").startswith("X-Spam-Verdict: ham;")


def see_the_rights_of_each_user(machine):
    pid = machine.run("systemctl show --value -p MainPID spamd-filter").strip()
    assert machine.run(f"stat -c %U /proc/{pid}") == "spamd-filter\n"
    daemon = "setpriv --reuid spamd-filter --regid spamd-filter --clear-groups"
    for denied in (f"cat {STATE}/samples.sqlite", f"touch {STATE}/model", "ls /home/alice/Maildir"):
        assert "Permission denied" in machine.run(f"{daemon} {denied} || true")
    machine.run("spamd forget /home/alice/Maildir/cur/0.* && spamd rollback --list")
    machine.run(f"rm {STATE}/train.lock; spamd explain --message-id x@y", status=1)
    assert machine.run(f"find {STATE} -user root") == ""


def learn_by_the_watchers_unit(machine):
    before = status(machine)["model"]["id"]
    machine.run("install -o alice -m 600 /mnt/given/next /home/alice/Maildir/.Junk/cur/next:2,S")
    wait_for(lambda: status(machine)["daemons"][0]["model"] != before, machine.journal)
    assert status(machine)["model"]["corrections"] == 1, machine.journal()
    machine.run("systemctl reload spamd-filter")
    wait_for(lambda: "Reloaded" in machine.run("journalctl -u spamd-filter-watch"), machine.journal)


def learn_by_the_timers_unit(machine):
    machine.run("systemctl disable --now spamd-filter-watch")
    before = status(machine)
    machine.run(
        "echo '  collect: true' >>/etc/spamd-filter/spamd.yaml; systemctl reload spamd-filter"
    )
    wait_for(lambda: not status(machine)["problems"], machine.journal)
    deliver(machine, "a-ham")
    wait_for(lambda: machine.run(f"ls {STATE}/daemon/spool || true").count("-"), machine.journal)
    machine.run(
        "install -o alice -m 600 /mnt/given/missed /home/alice/Maildir/.Junk/cur/report:2,S"
    )
    machine.run("systemctl start spamd-filter-train")
    after = status(machine)
    assert after["daemons"][0]["model"] == after["model"]["id"] != before["model"]["id"]
    assert machine.run(f"ls {STATE}/daemon/spool") == ""


def restart_under_load(machine):
    with machine.start("python3 /mnt/given/send.py /mnt/given/a-ham 300") as sender:
        machine.run(f"sed -i '/^listen:/a\\  spamc: 127.0.0.1:783' {CONFIG}")
        machine.run("systemctl enable spamd-filter-spamc.socket && systemctl restart spamd-filter")
        machine.run("spamd check listeners")
        restarts = 0
        while sender.poll() is None:
            machine.run("systemctl restart spamd-filter; sleep 0.3")
            restarts += 1
    assert (sender.returncode, restarts > 1) == (0, True)
    assert {each[:20] for each in take_verdicts(machine, 300)} == {"X-Spam-Verdict: ham;"}


def have_faults_named(machine):
    mend_by_check(machine, f"chgrp root {SOCKET}", "user postfix cannot reach")
    mend_by_check(machine, "systemctl stop spamd-filter{-milter.socket,}", "cannot reach milter")
    mend_by_check(machine, "postconf -X smtpd_milters", "does not point at us")
    mend_by_check(machine, f"rm {STATE}/model", "there is no model")
    mend_by_check(
        machine, f"echo x | dd of={STATE}/model bs=1 seek=99999 conv=notrunc", "is damaged"
    )
    mend_by_check(machine, f"chown root {STATE}/samples.sqlite", "cannot write")
    mend_by_check(machine, f"chmod 644 {STATE}/samples.sqlite", "daemon .* can read")
    machine.run(f"echo 'treshold: 1' >>{CONFIG}; systemctl reload spamd-filter", status=1)
    machine.run("systemctl is-active spamd-filter")
    machine.run("systemctl restart spamd-filter", status=1)
    assert deliver(machine, "a-spam") == ""
    assert "timed out" not in machine.run("journalctl -t postfix/smtpd")
    assert "unknown setting" in machine.run("journalctl -t spamd-filter -p err")
    machine.run(f"sed -i /treshold/d {CONFIG}; systemctl stop 'spamd-filter*'")
    assert "note" not in machine.run("systemctl start spamd-filter; spamd check")


def upgrade(machine):
    wheel, before = later_wheel(machine), status(machine)
    assert "It was already" in machine.run("/mnt/checkout/deploy/install")
    assert status(machine)["daemons"] == before["daemons"]
    samples = machine.run(f"python3 /mnt/given/dump.py {STATE}/samples.sqlite")

    machine.run(f"chgrp root {SOCKET}")
    assert "the old version stays" in machine.run(f"/mnt/checkout/deploy/install {wheel}", status=1)
    assert (status(machine)["model"]["id"], status(machine)["daemons"]) == (
        before["model"]["id"],
        before["daemons"],
    )
    machine.run(f"chgrp postfix {SOCKET}; systemctl is-active spamd-filter-watch")

    machine.run("install /bin/true /usr/sbin/spamd")  # where SpamAssassin's would be
    output = machine.run(f"/opt/spamd-filter/current/share/spamd-filter/deploy/install {wheel}")
    assert "Rebuilding the model" in output
    assert machine.run("type -p spamd; spamd-filter --version") == "/usr/sbin/spamd\nspamd 99.0\n"
    model = status(machine)["model"]["id"]
    assert model != before["model"]["id"]
    assert deliver(machine, "a-spam") == f"X-Spam-Verdict: spam; model={model}"
    backup = re.search(r"Backed up the samples to (\S+)\.", output)[1]
    assert (
        machine.run(f"python3 /mnt/given/dump.py {backup}")
        == machine.run(f"python3 /mnt/given/dump.py {STATE}/samples.sqlite")
        == samples
    )
    assert "Deleted the backups" in machine.run("spamd-filter forget /home/alice/Maildir/cur/1.*")
    assert machine.run("ls /var/backups/spamd-filter") == ""


def uninstall(machine):
    output = machine.run("/mnt/checkout/deploy/install --uninstall")
    assert "Postfix still points at it" in output
    assert machine.run("find /opt /usr/local /etc/systemd /var/spool/postfix -name '*spamd*'") == ""
    assert machine.run("systemctl --no-legend --state=active list-units 'spamd-filter*'") == ""
    machine.run(
        f"test -s {STATE}/samples.sqlite -a -s /etc/spamd-filter/spamd.yaml -a -x /usr/sbin/spamd"
    )
    assert deliver(machine, "a-spam") == ""


def test_from_installing_to_uninstalling(machine):
    install_and_follow_the_steps(machine)
    see_the_rights_of_each_user(machine)
    restart_under_load(machine)
    have_faults_named(machine)
    upgrade(machine)
    learn_by_the_watchers_unit(machine)
    learn_by_the_timers_unit(machine)
    uninstall(machine)


def test_upgrading_from_the_release_replaces_the_timer_and_keeps_the_samples(machine):
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", "--prefix=release/", RELEASE])
    subprocess.run(["tar", "-x", "-C", machine.given], input=archive, check=True)
    download_requirements(machine.given / "release", machine.given / "wheels")
    machine.run("/mnt/given/release/deploy/install")
    for step in re.findall(r"(?m)^ {5}(\S.*)", machine.run("spamd init")):
        machine.run(step)
    before = status(machine)
    assert "has taken the place of the timer" in machine.run("/mnt/checkout/deploy/install")
    machine.run("systemctl is-enabled spamd-filter-train.timer", status=1)
    assert deliver(machine, "a-spam").startswith("X-Spam-Verdict: spam;")
    wait_for(
        lambda: status(machine)["last_run"]["time"] > before["last_run"]["time"], machine.journal
    )
    released = before["model"]["id"]
    wait_for(lambda: status(machine)["daemons"][0]["model"] != released, machine.journal)
    wait_for(lambda: not status(machine)["training_now"], machine.journal)
    samples = status(machine)["stock"]["samples"]
    assert (samples["spam"], samples["ham"]) == (200, 200)
    learn_by_the_watchers_unit(machine)

    def complaints():
        return [line for line in machine.run("spamd check").splitlines() if line[:2] != "ok"]

    wait_for(lambda: not complaints(), complaints)  # the reloaded watcher publishes once more
