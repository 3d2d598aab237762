"""The demo's story, told with the real commands and the real daemon."""

import socket
import subprocess
import sys
from pathlib import Path

from spamd.demo.examples import RECIPIENT, example_mail
from spamd.filtering.submission import Envelope
from spamd.mail.canonical import canonical
from spamd.protocols.milter.client import MilterClient

_SAMPLES = 60
_CONFIG = """\
state_dir: state
workers: 1
listen:
  milter: 127.0.0.1:{port}
thresholds:
  reject: 0.99
training:
  spam: [Maildir/.Junk]
  ham: [Maildir]
"""


class DemoError(Exception):
    """The story did not go as it should."""


def tell_story(folder: Path) -> None:
    inbox, junk = folder / "Maildir/cur", folder / "Maildir/.Junk/cur"
    _step(f"1. A mailbox has {_SAMPLES} messages in its inbox and {_SAMPLES} in Junk.")
    for box, messages in (
        (inbox, example_mail("ham", range(_SAMPLES))),
        (junk, example_mail("spam", range(_SAMPLES))),
    ):
        box.mkdir(parents=True)
        for number, raw in enumerate(messages):
            (box / str(number)).write_bytes(raw)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    config = folder / "spamd.yaml"
    config.write_text(_CONFIG.format(port=address[1]))
    _train(config)

    _step("2. The daemon starts. It is set to reject at 0.99.")
    _say("$ spamd serve")
    with subprocess.Popen(_command("serve", config), stderr=subprocess.PIPE, text=True) as daemon:
        try:
            _say(_await_line(daemon, "ready:"))
            with MilterClient(socket.create_connection(address, timeout=30)) as milter:
                _filter_mail(milter, daemon, config, inbox, junk)
        finally:
            daemon.terminate()
            daemon.communicate()
    _step("One report was enough, and the milter connection stayed open throughout.")


def _filter_mail(
    milter: MilterClient, daemon: subprocess.Popen[str], config: Path, inbox: Path, junk: Path
) -> None:
    unseen = range(_SAMPLES, _SAMPLES + 2)
    ham, later_ham = example_mail("ham", unseen)
    missed, next_spam = example_mail("campaign", unseen)

    _step("3. Mail arrives: ham, a familiar kind of spam, and a new kind.")
    _send(milter, daemon, ham, refused=False)
    _send(milter, daemon, example_mail("spam", unseen)[0], refused=True)
    (inbox / "missed").write_bytes(_send(milter, daemon, missed, refused=False))

    _step("4. The user moves the missed spam to Junk. The next training run learns from that.")
    (inbox / "missed").rename(junk / "missed")
    _train(config)

    _step("5. The next spam of that kind arrives, and more ham.")
    _send(milter, daemon, next_spam, refused=True)
    _send(milter, daemon, later_ham, refused=False)


def _send(
    milter: MilterClient, daemon: subprocess.Popen[str], raw: bytes, *, refused: bool
) -> bytes:
    """Show what the milter answers, and return the message as it would be delivered."""
    envelope = Envelope("", "localhost", "127.0.0.1", recipients=(RECIPIENT,))
    outcome = milter.send(raw, envelope)
    lines = [f"{name}: {value}" for name, value in outcome.headers.items()]
    _say(f"Subject: {canonical(raw).subject}")
    probability = _await_line(daemon, "probability=").split()[0].partition("=")[2]
    for line in lines or [f"Rejected at probability {probability}: {outcome.refusal}"]:
        _say(f"    {line}")
    if bool(outcome.refusal) != refused:
        raise DemoError(f"that message should have been {'rejected' if refused else 'accepted'}")
    return "".join(f"{line}\n" for line in lines).encode() + raw


def _train(config: Path) -> None:
    _say("$ spamd train")
    done = subprocess.run(_command("train", config), capture_output=True, text=True, check=False)
    if done.returncode:
        raise DemoError(f"training failed: {done.stderr.strip()}")
    for line in done.stdout.splitlines():
        _say(line)


def _await_line(daemon: subprocess.Popen[str], word: str) -> str:
    """The next line of the daemon's log that has the word, from there on."""
    line = ""
    for line in daemon.stderr or ():
        if word in line:
            return line[line.index(word) :].strip()
    raise DemoError(f"the daemon stopped: {line.strip()}")


def _command(name: str, config: Path) -> list[str]:
    return [sys.executable, "-P", "-m", "spamd", name, "-c", str(config)]


def _step(text: str) -> None:
    print(f"\n{text}", flush=True)


def _say(text: str) -> None:
    print(f"   {text}", flush=True)
