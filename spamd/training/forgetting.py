"""Remove mail for good: from the samples, from the database's pages, and from every model."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from spamd.config.mailboxes import spellings
from spamd.config.settings import Settings
from spamd.mail.outline import Outline
from spamd.state.history import discard_models, kept_models, release
from spamd.state.models import model_path, publish_model, usable_model, withdraw_model
from spamd.state.record import read_record, write_record
from spamd.training.fitting import Fitter
from spamd.training.labels.derivation import derive_labels
from spamd.training.publishing import fingerprint, lacking
from spamd.training.sources.exclusions import Exclusions
from spamd.training.stock import take_stock
from spamd.training.store.forgotten import FORGOTTEN, Kind
from spamd.training.store.samples import DAMAGE
from spamd.training.store.session import Store

Target = tuple[Kind, str | bytes]


class Removed(Struct, frozen=True):
    samples: int
    shared: int
    """Samples that only lose what the target said of them, as somebody else has a copy."""


def messages_with_id(store: Store, message_id: str) -> list[bytes]:
    wanted = message_id.strip("<> ").encode(errors="surrogateescape")
    return [
        sample
        for sample, outline in _outlines(store)
        if any(
            name == b"message-id" and wanted == value.strip(b"<> \t\n")
            for name, value in outline.fields
        )
    ]


def users_named(store: Store, name: str) -> set[str]:
    """The stored users that a name may mean: alice for alice@example.org, and the other way."""
    users = {folder.origin.user for folder in store.folders.all()}
    users |= {seen.user for seen in store.observations}
    return {user for user in users if name in spellings(user) or user in spellings(name)}


def forget(store: Store, targets: Sequence[Target]) -> Removed:
    """In the store's transaction. `remove_traces` must follow it."""
    forgotten, before = store.forgotten, set(store.samples)
    for kind, name in targets:
        forgotten.add(kind, name)

    def is_barred(user: str) -> bool:
        return forgotten.has_user(user) or forgotten.has_address(user)

    sources = Exclusions(forgotten.sources())
    folders = [
        f for f in store.folders.all() if sources.cover(f.origin) or is_barred(f.origin.user)
    ]
    numbers = {folder.id for folder in folders}
    struck = [seen for seen in store.observations if seen.folder in numbers or is_barred(seen.user)]
    store.observations.delete(struck)
    store.folders.delete(folders)
    reporters = {reporter for _, _, reporter, _ in store.folders.skipped() if reporter}
    store.folders.strike_reporters(filter(is_barred, reporters), FORGOTTEN)

    named = list(filter(forgotten.has_message, before))
    if any(kind == "address" for kind, _ in targets):
        named += [
            sample for sample, outline in _outlines(store) if forgotten.has_address_in(outline)
        ]
    store.folders.strike_messages(named, FORGOTTEN)
    store.samples.delete(named)
    store.samples.delete_unobserved()
    after = set(store.samples)
    store.set_note("traces", store.note("traces") or bool(struck or named))
    return Removed(len(before - after), len({seen.sample for seen in struck} & after))


def remove_traces(store: Store, settings: Settings, fitter: Fitter) -> None:
    """The new model is the published one less what is forgotten: it takes in nothing newer, which
    may have been refused or rolled back. If this is cut short, the next run begins with it."""
    state_dir, training = settings.state_dir, settings.training
    store.compact()
    record = read_record(state_dir)
    record.stock = take_stock(derive_labels(store, training), store)
    if record.last_run:
        record.last_run.problems = []
    write_record(state_dir, record)
    if not store.note("traces"):
        return

    live, new_id = usable_model(state_dir), ""
    times = [kept.time for kept in kept_models(state_dir) if live and kept.id == live.id]
    labelled_at = times[0] if times else round(store.now * 1000)
    learnt = [each for each in derive_labels(store, training, labelled_at / 1000) if each.weight]
    if live and not lacking(learnt, training):
        with fitter.prepared(learnt) as fit:
            new_id = publish_model(fit("Fitting", ()), state_dir, labelled_at).id
        store.set_note("published", [fingerprint(learnt, training), new_id])
    elif model_path(state_dir).exists():
        withdraw_model(state_dir)
        release(state_dir)
    discard_models(state_dir, but=new_id)
    store.set_note("traces", False)
    store.commit()


def _outlines(store: Store) -> Iterator[tuple[bytes, Outline]]:
    for sample in store.samples:
        with suppress(*DAMAGE):  # nothing can be read from it, or learnt
            yield sample, store.samples.outline(sample)
