"""Put the mail that a training run is given, and that the configured folders hold, in the store."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from spamd.config.settings import Settings, Training
from spamd.mail.canonical import bytes_needed, canonical
from spamd.mail.outline import outline
from spamd.training.fitting import recipe_for
from spamd.training.sources.paths import MailFile, OnSkip, Skip, expand, list_files, os_skip
from spamd.training.sources.reading import read_messages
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
        paths = [path for pattern in patterns for path in expand(pattern, on_skip)]
        roots += [(is_spam, path, path) for path in paths]
    # A Junk folder that is named as spam is no part of the ham folder around it.
    named = {
        label: {os.path.realpath(path) for is_spam, path, _ in roots if is_spam == label}
        for label in (True, False)
    }
    files = []
    for is_spam, path, source in roots:
        try:
            found = list_files(path, on_skip, named[not is_spam], named=source == SYSADMIN)
        except OSError as error:
            if source == SYSADMIN:
                raise
            on_skip(os_skip(path, error))
            continue
        if not found and source == SYSADMIN:
            on_skip(Skip(path, "no mail was found in it"))
        files += [LabelledFile(file, is_spam, source) for file in found]
    return files


def take_in(
    files: Iterable[LabelledFile],
    store: SampleStore,
    settings: Settings,
    on_skip: OnSkip,
    on_progress: Callable[[float], None],
) -> Counter[Outcome]:
    """Store every message, or none if the run is interrupted. Progress is counted in files."""
    outcomes: Counter[Outcome] = Counter()
    limit, recipe = settings.scan.limit_bytes, recipe_for(settings.training)
    for labelled in files:
        for message in read_messages(labelled.file, bytes_needed(limit), on_skip, only_mail=True):
            on_progress(message.share)
            try:
                form = canonical(message.raw, limit)
                content_id = replace(form, subject=recipe.subject(form.subject)).content_id()
                kept = outline(form)
            except Exception as error:  # one message's fault must not stop the run
                on_skip(Skip(message.name, f"{type(error).__name__} while parsing"))
                continue
            before = store.label(content_id)
            store.observe(content_id, kept, labelled.source, labelled.is_spam)
            if before is None:
                outcomes["new"] += 1
            elif before == labelled.is_spam:
                outcomes["known"] += 1
            else:
                outcomes["overruled" if store.label(content_id) == before else "relabelled"] += 1
    store.commit()
    return outcomes
