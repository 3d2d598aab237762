"""Time the daemon's three listeners, each beside its peer."""

import base64
import binascii
import random
import re
import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from bench.corpus import Entry
from bench.filters import Rspamd, SpamAssassin, Spamd, bare_milter, smtp_sink, stock_proxy
from bench.load import Load, Workload, by_milter, by_smtp, by_spamc, run_load
from bench.modern import modern_mail
from bench.tables import ROUNDS, heading, mark, row

_COLUMNS = ("Ratio", "p99", "Generator busy", "Target")
_LARGE_BYTES = 25_000_000
_LONG_LINE = re.compile(rb"(?m)^.{998}")

Entries = Sequence[Entry]


def time_milter(
    ours: Spamd, peer: Rspamd, learnt: Entries, corpus: Entries, modern: Entries, heavy: Entries
) -> None:
    heading("Milter", "At once", "spamd", "rspamd", *_COLUMNS)
    for title, files, concurrency, least in (
        ("The corpus", corpus, 16, 6),
        ("The corpus", corpus, 4, 6),
        ("Modern", modern, 16, 6),
        ("Modern", modern, 4, 6),
        ("Modern with 2 MB attached", heavy, 4, 5),
    ):
        rounds = []
        for _ in range(ROUNDS):
            with _warm(ours, learnt):
                rounds.append(
                    [
                        run_load(each.port, by_milter(each.port, _read(files)), concurrency)
                        for each in (ours, peer)
                    ]
                )
        _row(title, rounds, concurrency, least, latency_too=True)


def time_report(ours: Spamd, learnt: Entries, corpus: Entries, modern: Entries) -> None:
    heading("spamc, one at a time", "CHECK", "REPORT", "Ratio", "Target")

    def seconds(files: Entries, verb: bytes) -> float:
        with _warm(ours, learnt):
            return 1 / run_load(ours.spamc_port, by_spamc(_read(files), verb), 1).per_second

    for title, files in (("The corpus", corpus), ("Modern", modern)):
        rounds = [[seconds(files, verb) for verb in (b"CHECK", b"REPORT")] for _ in range(ROUNDS)]
        check, report = map(statistics.median, zip(*rounds, strict=True))
        row(
            *(title, f"{check * 1e6:.0f} µs", f"{report * 1e6:.0f} µs", f"{report / check:.2f}x"),
            mark("2x at most", report <= 2 * check),
        )


@contextmanager
def _warm(ours: Spamd, learnt: Entries) -> Iterator[None]:
    """A new worker, whose caches hold nothing of the mail that is to be timed."""
    with ours.serving():
        run_load(ours.spamc_port, by_spamc(_read(learnt[::5]), b"REPORT"), 4)
        yield


def time_protocol(corpus: Entries, modern: Entries, heavy: Entries) -> None:
    heading("The milter protocol alone", "At once", "spamd", "pymilter", *_COLUMNS)
    with bare_milter("spamd") as ours, bare_milter("pymilter") as peer:
        for title, files, concurrency in (
            ("The corpus", corpus, 16),
            ("Modern", modern, 16),
            ("Modern with 2 MB attached", heavy, 4),
        ):
            _compare(
                title,
                {port: by_milter(port, _read(files)) for port in (ours, peer)},
                concurrency,
                2,
            )


def growth_of_listeners(ours: Spamd) -> dict[str, list[float]]:
    """The seconds for a modern message, and for one with ten times the text."""
    sizes = [[modern_mail(number, rows=rows) for number in range(100)] for rows in (50, 500)]
    with smtp_sink(ours.next_hop), ours.serving():
        kinds = {
            "Milter": (ours.port, partial(by_milter, ours.port)),
            "Proxy": (ours.proxy_port, by_smtp),
            "spamc CHECK": (ours.spamc_port, by_spamc),
            "spamc REPORT": (ours.spamc_port, partial(by_spamc, verb=b"REPORT")),
        }
        return {
            f"{name}, modern mail": [1 / run_load(port, make(each), 1).per_second for each in sizes]
            for name, (port, make) in kinds.items()
        }


def time_proxy(ours: Spamd, corpus: Entries, modern: Entries, heavy: Entries) -> None:
    heading("Proxy", "At once", "spamd", "aiosmtpd", *_COLUMNS)
    with smtp_sink(ours.next_hop):
        with ours.serving(), stock_proxy(ours.next_hop) as peer:
            for title, files, per_connection, concurrency, least in (
                ("The corpus", corpus, 1, 16, 2),
                ("The corpus", corpus, 1, 4, 0),
                ("The corpus", corpus, 1, 1, 0),
                ("The corpus, 20 messages a connection", corpus, 20, 16, 0),
                ("Modern", modern, 1, 16, 0),
                ("Modern with 2 MB attached", heavy[:20], 1, 4, 0),
            ):
                # aiosmtpd refuses the others.
                messages = [raw for raw in _read(files) if not _LONG_LINE.search(raw)]
                workloads = dict.fromkeys(
                    (ours.proxy_port, peer), by_smtp(messages, per_connection)
                )
                _compare(title, workloads, concurrency, least)
        _time_large(ours, _read(corpus[:100]))


def time_spamc(
    ours: Spamd, peer: SpamAssassin, corpus: Entries, modern: Entries, heavy: Entries
) -> None:
    heading("spamc CHECK", "At once", "spamd", "SpamAssassin", *_COLUMNS)
    for title, files, concurrency, least in (
        ("The corpus, every sixth", corpus[::6], 16, 20),
        ("The corpus, every sixth", corpus[::6], 1, 0),
        ("Modern, every tenth", modern[::10], 16, 0),
        ("Modern with 2 MB attached", heavy[:20], 4, 0),
    ):
        workloads = dict.fromkeys((ours.spamc_port, peer.port), by_spamc(_read(files)))
        _compare(title, workloads, concurrency, least)


def _read(entries: Entries) -> list[bytes]:
    return [entry.path.read_bytes() for entry in entries]


def _compare(title: str, workloads: dict[int, Workload], concurrency: int, least: int) -> None:
    """`workloads` are by port: ours, then the peer's."""
    rounds = [[run_load(*each, concurrency) for each in workloads.items()] for _ in range(ROUNDS)]
    _row(title, rounds, concurrency, least)


def _row(
    title: str, rounds: list[list[Load]], concurrency: int, least: int, *, latency_too: bool = False
) -> None:
    own, other = (
        sorted(loads, key=lambda load: load.per_second)[ROUNDS // 2]
        for loads in zip(*rounds, strict=True)
    )
    ratio = own.per_second / other.per_second
    marks = [mark(f"{least}x", ratio >= least)]
    if latency_too:
        marks.append(mark("a fifth of its p99", own.p99_seconds * 5 <= other.p99_seconds))
    row(
        title,
        concurrency,
        *(f"{load.per_second:,.0f}/s" for load in (own, other)),
        f"{ratio:.2f}x",
        f"{own.p99_seconds * 1000:.1f} against {other.p99_seconds * 1000:.1f} ms",
        f"{own.generator_busy:.0%}",
        "; ".join(marks) if least else "",
    )


def _time_large(ours: Spamd, warm_up: list[bytes]) -> None:
    heading("Through the proxy", "Time", "Memory added", "Target")
    for title, raw in _large_messages():
        workload = by_smtp([raw])
        with ours.serving() as worker:  # a new one, with no memory left over from the last
            run_load(ours.proxy_port, by_smtp(warm_up), 1)
            Path(f"/proc/{worker}/clear_refs").write_text("5")  # resets the peak
            before = _peak_bytes(worker)
            rates = [run_load(ours.proxy_port, workload, 1).per_second for _ in range(ROUNDS)]
            added = _peak_bytes(worker) - before
        seconds = 1 / statistics.median(rates)
        is_met = seconds < 0.5 and added <= 2 * len(raw)
        wanted = mark("0.5 s and twice its size", is_met) if len(raw) <= _LARGE_BYTES else ""
        row(title, f"{seconds:.2f} s", f"{added / 1e6:.0f} MB", wanted)


def _large_messages() -> Iterator[tuple[str, bytes]]:
    rng = random.Random(0)
    words = [rng.randbytes(rng.randint(1, 5)).hex() + rng.choice("  .,é") for _ in range(50_000)]
    text = "\n".join(" ".join(rng.choices(words, k=8)) for _ in range(500_000)).encode()
    encoded = base64.encodebytes(rng.randbytes(_LARGE_BYTES * 3 // 4))
    attachment = (
        b"Content-Type: multipart/mixed; boundary=b\n\n--b\n\nHere it is.\n--b\n"
        b"Content-Type: application/pdf\nContent-Transfer-Encoding: base64\n\n"
    )
    for title, raw in (
        ("25 MB attachment", attachment + encoded),
        ("25 MB of text", b"Content-Type: text/plain; charset=utf-8\n\n" + text),
        (
            "25 MB of base64 text",
            b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(text),
        ),
        (
            "25 MB of quoted-printable HTML",
            b"Content-Type: text/html\nContent-Transfer-Encoding: quoted-printable\n\n"
            + binascii.b2a_qp(text.replace(b"\n", b"<br>\n")),
        ),
    ):
        yield title, raw[:_LARGE_BYTES]
    yield "250 MB attachment", attachment + encoded * 10


def _peak_bytes(process: int) -> int:
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(kilobytes) * 1024
