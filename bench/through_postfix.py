"""Real Postfix under smtp-source, with a milter on a unix socket and with none."""

import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from bench.corpus import Entry
from bench.filters import Spamd, bare_milter_at, on_all_cores
from bench.tables import heading, mark, row
from tests.postfix.instance import RECIPIENT, SENDER, Postfix
from tests.site import Site, wait_for

_SESSIONS = 10
_ROUNDS = 9  # the disk makes single rounds differ by a third


def time_postfix(
    ours: Spamd, folder: Path, corpus: Sequence[Entry], modern: Sequence[Entry], heavy: Entry
) -> None:
    heading("Through Postfix", "No milter", "spamd", "Idle pymilter", "Share", "Target", "By round")
    folder.mkdir(mode=0o755)
    site, postfix = Site(folder), Postfix(folder / "postfix")
    listen, idle = {"milter": f"unix:{postfix.queue}/spamd"}, postfix.queue / "idle"
    site.configure(
        state_dir=str(ours.state), workers="auto", listen=listen, milter={"socket_group": "postfix"}
    )
    with on_all_cores(), ExitStack() as stack:
        stack.callback(site.stop)
        site.serve()
        log = stack.enter_context(bare_milter_at("pymilter", f"unix:{idle}"))
        wait_for(idle.exists, log.read_text)
        idle.chmod(0o666)
        stack.callback(postfix.stop)
        postfix.start(None, smtpd_milters="unix:milter", milter_default_action="tempfail")
        for title, entry, count in (
            ("The corpus's median message", _of_median_size(corpus), 2000),
            ("The median modern message", _of_median_size(modern), 600),
            ("Modern with 2 MB attached", heavy, 100),
        ):
            rounds = [
                [_rate(postfix, milter, entry.path, count) for milter in (None, "spamd", "idle")]
                for _ in range(_ROUNDS)
            ]
            rates = map(statistics.median, zip(*rounds, strict=True))
            shares = [own / idle for _, own, idle in rounds]
            share = statistics.median(shares)
            row(
                *(title, *(f"{rate:,.0f}/s" for rate in rates), f"{share:.0%}"),
                *(mark("95%", share >= 0.95), f"{min(shares):.0%} to {max(shares):.0%}"),
            )


def _of_median_size(entries: Sequence[Entry]) -> Entry:
    return sorted(entries, key=lambda entry: entry.path.stat().st_size)[len(entries) // 2]


def _rate(postfix: Postfix, milter: str | None, message: Path, count: int) -> float:
    """From the first connection to the last delivery. `milter` is a socket in the queue folder."""
    port, link = postfix.port if milter else postfix.plain_port, postfix.queue / "milter"
    link.unlink(missing_ok=True)
    if milter:
        link.symlink_to(milter)
    options = f"-s {_SESSIONS} -m {count} -f {SENDER} -t {RECIPIENT} 127.0.0.1:{port}"
    inbox = postfix.folder / "mail/Maildir/new"
    start = time.perf_counter()
    subprocess.run(["smtp-source", "-F", message, *options.split()], check=True)
    wait_for(lambda: inbox.exists() and len(os.listdir(inbox)) == count, lambda: "deliveries", 300)
    seconds = time.perf_counter() - start
    if (b"\nX-Spam-Probability: " in next(inbox.iterdir()).read_bytes()) != (milter == "spamd"):
        raise RuntimeError("the wrong mail was scored")
    shutil.rmtree(inbox.parent)
    return count / seconds
