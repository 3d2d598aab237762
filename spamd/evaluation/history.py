"""The labelled mail to replay, oldest first, in a scratch file of its own."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO

from spamd.classify.model import USUAL_DOUBT
from spamd.config.settings import Settings
from spamd.mail.canonical import bytes_needed, canonical
from spamd.mail.message import Mail, read_outline
from spamd.mail.outline import Outline, outline
from spamd.mailboxes.exports import objection_to
from spamd.mailboxes.index import read_index
from spamd.mailboxes.names import FolderNames
from spamd.mailboxes.paths import OnSkip, Skip, list_files
from spamd.mailboxes.reading import read_messages
from spamd.training.store.samples import pack, unpack
from spamd.training.store.session import Store


@dataclass(frozen=True, slots=True)
class Case:
    is_spam: bool
    relabel: str
    """The arguments of `spamd train` that give it the other label. Empty if there are none."""
    weight: float = 1.0
    doubt: float = USUAL_DOUBT


@dataclass(frozen=True, slots=True)
class History:
    scratch: IO[bytes]
    cases: list[Case] = field(default_factory=list)
    _ends: list[int] = field(default_factory=lambda: [0])

    def mail(self, number: int) -> Mail:
        start, stop = self._ends[number : number + 2]
        self.scratch.seek(start)
        return read_outline(unpack(self.scratch.read(stop - start)))

    def mails(self, start: int, stop: int) -> Iterator[Mail]:
        return map(self.mail, range(start, stop))

    def add_index(self, index: str, settings: Settings, on_skip: OnSkip) -> None:
        """Raises OSError for a path that is missing."""
        limit, names = settings.scan.limit_bytes, FolderNames(settings.training)
        for is_spam, path in read_index(index):
            for file in list_files(path, on_skip):
                for message in read_messages(file, bytes_needed(limit), on_skip, only_mail=True):
                    is_own_file = message.name == file.path and file.path.isprintable()
                    relabel = f"{_other(is_spam)} {shlex.quote(file.path)}" if is_own_file else ""
                    if cause := objection_to(message.gmail_labels, names, is_spam=is_spam):
                        on_skip(Skip(message.name, cause))
                        continue
                    with _skipping_faults(message.name, on_skip):
                        self._add(Case(is_spam, relabel), outline(canonical(message.raw, limit)))

    def add_samples(self, store: Store, on_skip: OnSkip) -> None:
        """Those that a model would learn, with the labels that they have today."""
        learnt = [each for each in store.labels.all() if each.weight]
        for each in sorted(learnt, key=lambda each: each.arrived):
            is_spam, sample = each.is_spam, each.sample
            relabel = f"{_other(is_spam)}-sample {sample.hex()}"
            with _skipping_faults(store.name_of(sample), on_skip):
                case = Case(is_spam, relabel, each.weight, each.doubt)
                self._add(case, store.samples.outline(sample))

    def _add(self, case: Case, message: Outline) -> None:
        read_outline(message)  # what would raise in the replay raises here
        self._ends.append(self._ends[-1] + self.scratch.write(pack(message)))
        self.cases.append(case)


@contextmanager
def _skipping_faults(name: str, on_skip: OnSkip) -> Iterator[None]:
    try:
        yield
    except OSError:
        raise
    except Exception as error:  # one message's fault must not stop the evaluation
        on_skip(Skip(name, f"{type(error).__name__} while reading it"))


def _other(is_spam: bool) -> str:
    return "--ham" if is_spam else "--spam"
