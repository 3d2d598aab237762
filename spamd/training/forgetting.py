"""Remove mail for good: from the samples, from the database's pages, and from every model."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from spamd.config.recipients import spellings
from spamd.config.settings import Settings
from spamd.mail.headers import bare_message_id
from spamd.mail.outline import Outline
from spamd.mailboxes.exclusions import Exclusions
from spamd.state.history import discard_models, kept_models
from spamd.state.models import (
    model_path,
    publish_corrections,
    publish_model,
    usable_model,
    withdraw_model,
)
from spamd.state.record import changing_record
from spamd.training.correcting import Corrector
from spamd.training.fitting import Fitter
from spamd.training.labels.updating import update_labels
from spamd.training.publishing import fingerprint, lacking
from spamd.training.stock import take_stock
from spamd.training.store.fits import learnt_from
from spamd.training.store.forgotten import FORGOTTEN, Kind
from spamd.training.store.samples import DAMAGE
from spamd.training.store.session import Store

Target = tuple[Kind, str | bytes]


class Removed(Struct, frozen=True):
    samples: int
    shared: int
    """Samples that only lose what the target said of them, as somebody else has a copy."""
    lack: str
    """What the published model would be short of without them."""


def messages_with_id(store: Store, message_id: str) -> list[bytes]:
    wanted = bare_message_id(message_id.encode(errors="surrogateescape"))
    return [
        sample
        for sample, outline in _outlines(store)
        if any(
            name == b"message-id" and wanted == bare_message_id(value)
            for name, value in outline.fields
        )
    ]


def users_named(store: Store, name: str) -> set[str]:
    """The stored user of that name; or else those that it may mean, with or without a domain."""
    users = {folder.origin.user for folder in store.folders.all()}
    users |= store.events.users()
    if name in users:
        return {name}
    namesakes = {user for user in users if spellings(user)[2] == spellings(name)[2]}
    return namesakes if "@" not in name or spellings(name)[2] in users else set()


def forget(store: Store, targets: Sequence[Target], settings: Settings) -> Removed:
    """In the store's transaction. `remove_traces` must follow it."""
    forgotten, before = store.forgotten, set(store.samples)
    for kind, name in targets:
        forgotten.add(kind, name)

    sources = Exclusions(forgotten.sources())
    folders = [
        folder
        for folder in store.folders.all()
        if sources.cover(folder.origin) or forgotten.has_user(folder.origin.user)
    ]
    users = list(filter(forgotten.has_user, store.events.users()))
    struck = store.events.delete_of(users, [folder.id for folder in folders])
    store.folders.delete(folders)
    reporters = {reporter for _, _, reporter, _ in store.folders.skipped() if reporter}
    owners = {folder.origin.user for folder in store.folders.all()}
    store.folders.strike_reporters(
        [each for each in reporters if forgotten.has_user(forgotten.mailbox_of(each, owners))],
        FORGOTTEN,
    )

    named = list(filter(forgotten.has_message, before))
    if any(kind == "address" for kind, _ in targets):
        named += [
            sample for sample, outline in _outlines(store) if forgotten.has_address_in(outline)
        ]
    store.folders.strike_messages(named, FORGOTTEN)
    store.samples.delete(named)
    store.samples.delete_eventless()
    update_labels(store, settings)
    after = set(store.samples)
    shared = struck & after
    return Removed(len(before - after), len(shared), _plan_refit(store, settings, after, shared))


def _plan_refit(store: Store, settings: Settings, stored: set[bytes], shared: set[bytes]) -> str:
    """Note the labels of the published model less what is gone, and return what they lack.

    Nothing newer is taken in, since that may have been refused or rolled back. A model that has
    learnt mail which has expired since is fitted again too: that may be the mail in question.
    """
    state_dir, kept = settings.state_dir, kept_models(settings.state_dir)
    fits = (store.fits.get(model.time) for model in kept)
    is_clean = all(fit is not None and all(each.sample in stored for each in fit) for fit in fits)
    if kept and is_clean and not shared:
        return ""
    live = usable_model(state_dir)
    time = next(
        (model.time for model in kept if live and model.id == live.fitted_id),
        round(store.now * 1000),
    )
    current = learnt_from(store.labels.all())
    old = store.fits.get(time)
    unaffected = [
        each for each in old or current if each.sample in stored and each.sample not in shared
    ]
    labels = [*unaffected, *(each for each in current if each.sample in shared)]
    store.fits.keep_only(())
    store.fits.put(time, sorted(labels, key=lambda each: each.sample))
    store.set_note("traces", time)
    return lacking(labels, settings.training) if live else ""


def remove_traces(store: Store, settings: Settings, fitter: Fitter) -> None:
    """If this is cut short, the next run begins with it."""
    state_dir, corrector = settings.state_dir, Corrector(store, settings, fitter)
    store.compact()
    with changing_record(state_dir) as record:
        record.stock = take_stock(store)
        if record.last_run:
            record.last_run.problems = []
    publish_corrections(b"", state_dir)
    if time := store.note("traces"):
        labels, new_id = store.fits.get(time) or [], ""
        live, noted = usable_model(state_dir), store.note("fitted_up_to")
        if live and not lacking(labels, settings.training):
            up_to_event = noted[1] if noted and noted[0] == live.id else 0
            with fitter.prepared(labels) as fit:
                model = fit("Fitting", ())
            corrector.insist(model, up_to_event)
            new_id = publish_model(model, state_dir, time).id
            store.set_note("published", [fingerprint(labels, settings.training), new_id])
            store.set_note("fitted_up_to", [new_id, up_to_event] if up_to_event else None)
        elif model_path(state_dir).exists():
            withdraw_model(state_dir)
        discard_models(state_dir, but=new_id)
        store.set_note("traces", None)
    corrector.publish()
    store.commit()


def _outlines(store: Store) -> Iterator[tuple[bytes, Outline]]:
    for sample in store.samples:
        with suppress(*DAMAGE):  # nothing can be read from it, or learnt
            yield sample, store.samples.outline(sample)
