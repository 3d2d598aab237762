"""Find a message by its Message-ID, among the samples or else in the configured folders."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

from spamd.config.settings import Settings
from spamd.mail.canonical import bytes_needed
from spamd.mail.headers import bare_message_id, message_id
from spamd.mail.message import Mail, read_outline
from spamd.mailboxes.folder import SourceError
from spamd.mailboxes.imap import Connections
from spamd.mailboxes.paths import OnSkip, Skip
from spamd.mailboxes.plan import plan_folders
from spamd.mailboxes.reading import Message
from spamd.training.forgetting import messages_with_id
from spamd.training.store.session import Store


@dataclass(frozen=True, slots=True)
class Found:
    name: str
    mail: Mail
    probability: float | None
    """The one that it was delivered with."""
    model: str | None
    """The id of the model that gave that. A sample does not keep it."""


def among_samples(store: Store, wanted: str) -> list[Found]:
    samples = messages_with_id(store, wanted)
    given = {s.sample: s.probability for s in store.observations if s.probability is not None}
    return [
        Found(
            f"sample {each.hex()}", read_outline(store.samples.outline(each)), given.get(each), None
        )
        for each in sorted(samples)
    ]


def in_folders(settings: Settings, wanted: str, on_skip: OnSkip) -> Message | None:
    """The first copy that turns up."""
    bare = bare_message_id(wanted.encode(errors="surrogateescape"))
    with closing(Connections(settings.training.imap)) as connections:
        for message in _all_messages(settings, connections, on_skip):
            if bare_message_id(message_id(message.raw)) == bare:
                return message
    return None


def _all_messages(
    settings: Settings, connections: Connections, on_skip: OnSkip
) -> Iterator[Message]:
    max_bytes = bytes_needed(settings.scan.limit_bytes)
    for folder in plan_folders(settings.training, connections, lambda *named: on_skip(named[-1])):
        try:
            handles = sorted(folder.listing().values(), reverse=True)  # new/ first, and the latest
            yield from (m for _, m in folder.read(handles, max_bytes) if isinstance(m, Message))
        except SourceError as error:
            on_skip(Skip(folder.origin.location, str(error), is_failure=True))
