"""Hostile mail on every interface, with each process limited to 512 MB of address space."""

import os
import re
import socket
import subprocess
import zlib
from collections.abc import Callable
from pathlib import Path

from bench.filters import Spamd, smtp_sink
from bench.hostile import HOSTILE
from bench.load import by_milter, by_smtp, by_spamc, run_load
from bench.maildirs import Mailbox
from bench.tables import ROUNDS, heading, mark, row

_CAP = ["prlimit", "--as=512000000"]
_LIMIT_SECONDS = 0.1
_POSTFIX_HEADER = re.compile(rb"\A((?:[^\n]++\n)*?[^\n]{102400})[^\n]++")


def time_hostile(ours: Spamd, folder: Path) -> None:
    """The processor time of the whole exchange, which includes receiving and passing on."""
    heading("Hostile message", "Milter", "Proxy", "spamc", "`score`, less its start", "Target")
    mailbox = Mailbox(folder)
    start = _least(lambda: _command_seconds(ours, mailbox.deliver(b"Subject: a\n\nb\n"), status=0))
    with smtp_sink(ours.next_hop), ours.serving(prefix=_CAP) as worker:
        for title, make in {**HOSTILE, "An empty message": bytes}.items():
            raw = make()
            path = mailbox.deliver(raw)
            loads = {
                ours.port: by_milter(ours.port, [_POSTFIX_HEADER.sub(rb"\1", raw)]),
                ours.proxy_port: by_smtp([raw]),
                ours.spamc_port: by_spamc([raw]),
            }
            times = [_least(_worker_seconds, worker, run_load, *each, 1) for each in loads.items()]
            is_refused = not raw or (b"\0" in raw and raw.startswith((b"\0", b"\n")))  # as no mail
            _row(
                title,
                *times,
                None if is_refused else _least(_command_seconds, ours, path, 0) - start,
            )
            path.unlink()
        bomb = Mailbox(folder / "bomb")
        bomb.deliver(_bomb(zlib.MAX_WBITS | 16))
        by_client = _least(
            _worker_seconds, worker, _offer_bomb, ours.spamc_port, _bomb(zlib.MAX_WBITS)
        )
        _row(
            "1 GB in 1 MB of zlib, refused",
            None,
            None,
            by_client,
            _least(_command_seconds, ours, bomb.root, None) - start,
        )


def _row(title: str, *times: float | None) -> None:
    cells = ("" if each is None else f"{max(each, 0) * 1000:.0f} ms" for each in times)
    row(title, *cells, mark("100 ms", max(each or 0 for each in times) < _LIMIT_SECONDS))


def _least(timer: Callable[..., float], *arguments: object) -> float:
    return min(timer(*arguments) for _ in range(ROUNDS))


def _worker_seconds(worker: int, work: Callable[..., object], *arguments: object) -> float:
    statistics = Path(f"/proc/{worker}/schedstat")
    before = int(statistics.read_text().split()[0])
    work(*arguments)
    return (int(statistics.read_text().split()[0]) - before) / 1e9


def _command_seconds(ours: Spamd, path: Path, status: int | None) -> float:
    """With None for `status`, the mail must be refused."""
    command = list(map(str, (*_CAP, *ours.command("score", path))))
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as run:
        output = run.stdout.read()
        _, _, usage = os.wait4(run.pid, 0)
    if not re.match(
        rb"spamd: .*unpacks to over"
        if status is None
        else rb"(?:spamd: .*simpler reading.*\n)?\d\.\d{4}\t",
        output,
    ):
        raise RuntimeError(f"`score` gave {output!r}")
    return usage.ru_utime + usage.ru_stime


def _bomb(kind: int) -> bytes:
    packer = zlib.compressobj(wbits=kind)
    pieces = (b"Subject: a\n\n", *[b"a" * 1_000_000] * 1000)
    return b"".join(map(packer.compress, pieces)) + packer.flush()


def _offer_bomb(port: int, bomb: bytes) -> None:
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.sendall(
            b"CHECK SPAMC/1.5\r\nCompress: zlib\r\nContent-length: %d\r\n\r\n%s" % (len(bomb), bomb)
        )
        if not (reply := client.recv(100)).startswith(b"SPAMD/1.0 65 "):
            raise RuntimeError(f"the daemon answered {reply!r}")
