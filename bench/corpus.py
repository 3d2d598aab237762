"""Labelled mail on disk. As a script, it indexes the public SpamAssassin corpus by arrival."""

import argparse
import email.parser
import email.utils
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from spamd.mail.headers import skip_mbox_line
from spamd.mailboxes.index import read_index


@dataclass(frozen=True)
class Entry:
    is_spam: bool
    path: Path


def load(index: Path) -> list[Entry]:
    return [Entry(is_spam, Path(path).absolute()) for is_spam, path in read_index(str(index))]


def write_index(entries: Iterable[Entry], index: Path) -> Path:
    index.write_text("".join(f"{'spam' if e.is_spam else 'ham'} {e.path}\n" for e in entries))
    return index


def write_messages(messages: Iterable[tuple[bool, bytes]], folder: Path) -> list[Entry]:
    folder.mkdir(parents=True)
    entries = []
    for number, (is_spam, raw) in enumerate(messages):
        entries.append(Entry(is_spam, folder.absolute() / f"{number:05}"))
        entries[-1].path.write_bytes(raw)
    return entries


def distinct_copies(entries: Sequence[Entry], count: int) -> Iterator[tuple[bool, bytes]]:
    raws = [entry.path.read_bytes() for entry in entries]
    for number in range(count):
        turn, n = divmod(number, len(entries))
        yield entries[n].is_spam, b"Cc: list%d@example.org\n%s\nCopy %d\n" % (turn, raws[n], number)


def _arrival(raw: bytes) -> int:
    headers = email.parser.BytesHeaderParser().parsebytes(raw)
    for value in (*headers.get_all("Received", ()), headers.get("Date", "")):
        if date := email.utils.parsedate_tz(str(value).rpartition(";")[2].strip()):
            return email.utils.mktime_tz(date)
    return 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder to give as SPAMD_CORPORA")
    parser.add_argument("folders", type=Path, nargs="+", help='with "spam" or "ham" in each name')
    arguments = parser.parse_args()
    messages = [
        ("spam" in folder.name, raw[skip_mbox_line(raw) :])
        for folder in arguments.folders
        for path in sorted(folder.glob("[0-9]*"))
        if path.suffix != ".json" and (raw := path.read_bytes())
    ]
    messages.sort(key=lambda message: _arrival(message[1]))
    target = arguments.corpora / "spamassassin"
    index = write_index(write_messages(messages, target / "data"), target / "index")
    print(f"{index}: {len(messages):,} messages")


if __name__ == "__main__":
    main()
