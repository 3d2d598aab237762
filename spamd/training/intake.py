"""Put the mail that a training run is given, and that the configured folders hold, in the store."""

import glob
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from spamd.config.settings import Training
from spamd.mail.canonical import bytes_needed, canonical
from spamd.mail.outline import outline
from spamd.training.reading import Message, UnreadableError, read_messages
from spamd.training.sources import MailFile, OnSkip, list_files
from spamd.training.store import SYSADMIN, SampleStore

Outcome = Literal["new", "known", "relabelled", "overruled"]


@dataclass(frozen=True, slots=True)
class LabelledFile:
    file: MailFile
    is_spam: bool
    source: str


def files_to_learn(
    given: Sequence[tuple[bool, str]], training: Training, on_skip: OnSkip
) -> list[LabelledFile]:
    """Raises OSError for a given path that is missing; a configured one is only reported."""
    roots = [(is_spam, path, SYSADMIN) for is_spam, path in given]
    for is_spam, patterns in ((True, training.spam), (False, training.ham)):
        for pattern in patterns:
            matches = [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern))
            if not matches:
                on_skip(pattern, "matches nothing that can be read")
            roots += [(is_spam, path, path) for path in matches]
    # A Junk folder that is named as spam is no part of the ham folder around it.
    named = {
        label: {os.path.realpath(path) for is_spam, path, _ in roots if is_spam == label}
        for label in (True, False)
    }
    files = []
    for is_spam, path, source in roots:
        try:
            found = list_files(path, on_skip, named[not is_spam])
        except OSError as error:
            if source == SYSADMIN:
                raise
            on_skip(path, str(error.strerror))
            continue
        if not found and source == SYSADMIN:
            on_skip(path, "holds no mail")
        files += [LabelledFile(file, is_spam, source) for file in found]
    return files


def take_in(
    files: Iterable[LabelledFile],
    store: SampleStore,
    scan_limit: int,
    on_skip: OnSkip,
    on_progress: Callable[[float], None],
) -> Counter[Outcome]:
    """Store every message, or none if the run is interrupted. Progress is counted in files."""
    outcomes: Counter[Outcome] = Counter()
    for labelled in files:
        try:
            for message in read_messages(labelled.file, bytes_needed(scan_limit), only_mail=True):
                if outcome := _take(message, labelled, store, scan_limit, on_skip):
                    outcomes[outcome] += 1
                on_progress(message.share)
        except UnreadableError as error:
            on_skip(labelled.file.path, str(error))
        except OSError as error:
            if labelled.file.named and labelled.source == SYSADMIN:
                raise
            on_skip(labelled.file.path, str(error.strerror))
    store.commit()
    return outcomes


def _take(
    message: Message, labelled: LabelledFile, store: SampleStore, scan_limit: int, on_skip: OnSkip
) -> Outcome | None:
    try:
        form = canonical(message.raw, scan_limit)
        content_id, kept = form.content_id(), outline(form)
    except Exception as error:  # one message's fault must not stop the run
        on_skip(message.name, f"{type(error).__name__} while parsing")
        return None
    before = store.label(content_id)
    store.observe(content_id, kept, labelled.source, labelled.is_spam)
    if before is None:
        return "new"
    if before == labelled.is_spam:
        return "known"
    return "relabelled" if store.label(content_id) == labelled.is_spam else "overruled"
