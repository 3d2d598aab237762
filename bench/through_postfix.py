"""Real Postfix under smtp-source, with our milter on a unix socket and with none."""

import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from bench.corpus import Entry
from bench.filters import Spamd, on_all_cores
from bench.tables import ROUNDS, heading, mark, row
from tests.postfix.instance import RECIPIENT, SENDER, Postfix
from tests.site import Site, wait_for

_SESSIONS = 10


def time_postfix(
    ours: Spamd, folder: Path, corpus: Sequence[Entry], modern: Entry, heavy: Entry
) -> None:
    heading("Through Postfix", "With the milter", "Without", "Share", "Target")
    folder.mkdir(mode=0o755)
    site, postfix = Site(folder), Postfix(folder / "postfix")
    listen = {"milter": f"unix:{postfix.queue}/milter"}
    site.configure(
        state_dir=str(ours.state), workers="auto", listen=listen, milter={"socket_group": "postfix"}
    )
    usual = sorted(corpus, key=lambda entry: entry.path.stat().st_size)[len(corpus) // 2]
    with on_all_cores():
        try:
            site.serve()
            postfix.start(None, smtpd_milters="unix:milter", milter_default_action="tempfail")
            for title, entry, count in (
                ("The corpus's median message", usual, 3000),
                ("Modern", modern, 1000),
                ("Modern with 2 MB attached", heavy, 100),
            ):
                ports = postfix.port, postfix.plain_port
                rounds = [
                    [_rate(postfix, port, entry.path, count) for port in ports]
                    for _ in range(ROUNDS)
                ]
                own, other = map(statistics.median, zip(*rounds, strict=True))
                row(
                    title,
                    f"{own:,.0f}/s",
                    f"{other:,.0f}/s",
                    f"{own / other:.0%}",
                    mark("85%", own / other >= 0.85),
                )
        finally:
            postfix.stop()
            site.stop()


def _rate(postfix: Postfix, port: int, message: Path, count: int) -> float:
    """From the first connection to the last delivery."""
    options = f"-s {_SESSIONS} -m {count} -f {SENDER} -t {RECIPIENT} 127.0.0.1:{port}"
    inbox = postfix.folder / "mail/Maildir/new"
    start = time.perf_counter()
    subprocess.run(["smtp-source", "-F", message, *options.split()], check=True)
    wait_for(lambda: inbox.exists() and len(os.listdir(inbox)) == count, lambda: "deliveries", 300)
    seconds = time.perf_counter() - start
    if (b"\nX-Spam-Probability: " in next(inbox.iterdir()).read_bytes()) != (port == postfix.port):
        raise RuntimeError("the wrong mail was scored")
    shutil.rmtree(inbox.parent)
    return count / seconds
