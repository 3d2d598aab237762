"""For `explain`: find a message by its Message-ID, and who has taught the model about it."""

from collections import Counter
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
from spamd.training.intake.copies import sender_and_mailing
from spamd.training.labels.rules import Act
from spamd.training.store.session import Store


@dataclass(frozen=True, slots=True)
class Found:
    name: str
    mail: Mail
    probability: float | None
    """The one that it was delivered with."""
    model: str | None
    """The id of the model that gave that. A sample does not keep it."""


@dataclass(frozen=True, slots=True)
class Teaching:
    """Who has taught the model about a message's sender."""

    acts: list[tuple[Act, bool]]
    """The latest first, each with whether it is on the same mailing."""
    kept: int
    """So many more are learnt as ham, for lying in users' folders."""
    filed: int
    """And so many as spam, for lying in Junk by a filter's verdict."""


def among_samples(store: Store, wanted: str) -> list[Found]:
    found = []
    for sample in sorted(messages_with_id(store, wanted)):
        given = (each.probability for each in store.events.of_sample(sample))
        probability = next((each for each in given if each is not None), None)
        mail = read_outline(store.samples.outline(sample))
        found.append(Found(f"sample {sample.hex()}", mail, probability, None))
    return found


def teaching_about(store: Store, mail: Mail) -> Teaching:
    sender, mailing = sender_and_mailing(mail.fields, mail.subject, unique="")
    labels = store.labels.of_sender(sender)
    same = {each.sample for each in labels if each.mailing == mailing}
    bases = Counter(each.basis for each in labels)
    acts = [(act, act.sample in same) for act in store.labels.acts_on_sender(sender)]
    return Teaching(acts, kept=bases["kept"] + bases["collected"], filed=bases["filed"])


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
            # new/ first, and the latest
            handles = sorted((each.handle for each in folder.listing().values()), reverse=True)
            yield from (m for _, m in folder.read(handles, max_bytes) if isinstance(m, Message))
        except SourceError as error:
            on_skip(Skip(folder.origin.location, str(error), is_failure=True))
