"""`spamd check` without the service. tests/deploy has the faults of an installed one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from bench.maildirs import Mailbox
from tests.site import SPAM


@pytest.fixture(autouse=True)
def private_postfix(folder, monkeypatch):
    monkeypatch.setenv("MAIL_CONFIG", str(folder / "postfix/etc"))


def test_a_probe_passes_each_listener_and_is_neither_delivered_nor_collected(site, postfix):
    site.listen("milter", "proxy", "spamc", "metrics", next_hop=f"127.0.0.1:{postfix.return_port}")
    site.configure(training={"collect": True, "reports": [str(site.mailbox("spam").root)]})
    assert site.check("listeners")["failed"].count("Connection refused | start `spamd serve`") == 4
    site.serve()
    assert "proxy on 127.0.0.1" in site.check("listeners")["failed"], "its next hop is down"
    postfix.start(site.port, ("after-queue", site.proxy_port))
    found = site.check()
    assert not found["failed"]
    assert found["ok"].count("model=") == 3
    assert found["ok"].count("points at us, and can reach") == 2
    assert "message-id" not in postfix.log()
    assert not list(site.state.glob("daemon/spool/*"))
    site.configure(proxy=site.settings["proxy"] | {"position": "before-queue"})
    assert "set proxy.position: after-queue" in site.check("postfix")["failed"]


@pytest.mark.parametrize(
    ("setting", "value", "is_refused"),
    [
        ("smtp_bind_address", "192.0.2.1", True),
        ("smtp_bind_address", "0.0.0.0", False),
        ("smtp_bind_address", "198.51.100.1", False),
        ("inet_interfaces", "192.0.2.1", True),
        ("inet_interfaces", "192.0.2.1, [::1]", True),
        ("inet_interfaces", "192.0.2.1, localhost", False),
        ("inet_interfaces", "127.0.0.2", False),
        ("inet_interfaces", "all", False),
    ],
)
def test_a_transport_that_binds_a_refused_address_is_named(
    site, postfix, setting, value, is_refused
):
    clients = ["127.0.0.1", "198.51.100.1"]
    site.listen("proxy", next_hop=f"127.0.0.1:{postfix.return_port}", clients=clients)
    site.serve()
    postfix.configure(None, ("after-queue", site.proxy_port), **{setting: value})
    assert not site.check("postfix")["failed"]
    postfix.tool("postconf", "-PX", "to-spamd/unix/smtp_bind_address")
    failed = site.check("postfix")["failed"]
    assert bool(failed) == is_refused
    if is_refused:
        assert f"connects from 192.0.2.1, because of {setting}" in failed
        remedy = failed.partition("| run: ")[2].removesuffix(" && postfix reload")
        subprocess.run(remedy, shell=True, check=True)
        assert not site.check("postfix")["failed"]


def test_no_model_is_named_with_what_is_missing(new_site):
    new_site.serve()
    failed = new_site.check()["failed"]
    assert "there is no model, which needs 50 more spam" in failed
    assert "passes mail unscored: no-model" in failed


@pytest.mark.parametrize("closed", ["", "cur", "new", "message"])
def test_an_unreadable_junk_folder_is_named(site, without_root, closed):
    junk = Mailbox(site.mailbox("alice").root / ".Junk")
    message = junk.deliver(SPAM)
    site.configure(training={"spam": ["vmail/*/*/Maildir/.Junk"], "ham": ["elsewhere"]})
    found = site.check("sources", prefix=without_root)
    assert ("has 1 messages" in found["ok"], "matches no folder" in found["note"]) == (True, True)
    (junk.root / "cur").mkdir(exist_ok=True)
    path = Path(message) if closed == "message" else junk.root / closed
    path.chmod(0)
    try:
        failed = site.check("sources", prefix=without_root)["failed"]
    finally:
        path.chmod(0o700)
    assert f"cannot read {junk.root}" in failed
    assert "Permission denied" in failed


def test_a_socket_outside_the_chroot_is_named(site, postfix):
    site.configure(listen={"milter": f"unix:{site.folder}/milter"})
    postfix.configure(None, smtpd_milters=f"unix:{site.folder}/milter")
    assert f"move listen.milter below {postfix.queue}" in site.check("postfix")["failed"]


def test_a_sender_exemption_that_nothing_vouches_for_is_named(site, postfix):
    site.configure(exempt={"senders": {"bank.example": "dmarc"}}, training={"authserv_id": "mx"})
    site.serve()
    postfix.configure(site.port)
    assert "@bank.example can never match by dmarc" in site.check("postfix")["failed"]
    postfix.configure(None, smtpd_milters=f"inet:127.0.0.1:1 inet:localhost:{site.port}")
    assert not site.check("postfix")["failed"]
    postfix.tool("postconf", "-e", "milter_default_action = accept")
    assert "anybody can forge" in site.check("postfix")["failed"]
    chain = f"{{ inet:127.0.0.1:1, default_action = tempfail }} inet:localhost:{site.port}"
    postfix.tool("postconf", "-e", f"smtpd_milters = {chain}")
    assert not site.check("postfix")["failed"]


def test_a_bad_configuration_or_topic_exits_with_2(new_site):
    assert "there is no topic" in new_site.run("check", "modle", status=2).stderr
    new_site.config.write_text("treshold: 1")
    assert "unknown setting" in new_site.run("check", status=2).stderr


def test_bash_completes_commands_and_options():
    script = f"""
        eval "$({sys.executable} -m spamd completion bash)"
        function=$(complete -p spamd | sed -E 's/.*-F ([^ ]+).*/\\1/')
        COMP_WORDS=(spamd ch) COMP_CWORD=1; $function; echo "${{COMPREPLY[@]}}"
        COMP_WORDS=(spamd train --dr) COMP_CWORD=2; $function; echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == [
        "check",
        "--dry-run",
    ]


def test_a_filter_that_makes_all_mail_local_is_named(site, postfix):
    postfix.configure(site.port, non_smtpd_milters="$smtpd_milters", content_filter="other:")
    postfix.tool(
        "postconf", "-M", "other/unix=other unix - n n - - pipe user=nobody argv=/bin/true"
    )
    assert "loses its verdict | set exempt.local: false" in site.check("postfix")["failed"]
    postfix.configure(site.port, receive_override_options="no_milters")
    assert "take no_milters out" in site.check("postfix")["failed"]


@pytest.mark.skipif(os.geteuid(), reason="it takes root")
def test_root_serves_and_trains_as_the_owner_of_the_state(site):
    subprocess.run(["chown", "-R", "nobody:", site.state], check=True)
    site.start()
    site.await_log("ready:")
    site.report(SPAM)
    assert {path.owner() for path in site.state.rglob("*")} == {"nobody"}
    assert "Uid:\t0" not in Path(f"/proc/{site.daemon.pid}/status").read_text()
