"""Take in the configured sources: which folders they mean today, and which of them are missing."""

from collections.abc import Sequence
from contextlib import closing

from xxhash import xxh3_128_hexdigest

from spamd import __version__
from spamd.config.settings import Settings
from spamd.config.training import Training
from spamd.mail.printable import printable
from spamd.mailboxes.exclusions import Exclusions, is_within, location_of
from spamd.mailboxes.folder import Folder, Origin
from spamd.mailboxes.imap import Connections
from spamd.mailboxes.paths import Skip
from spamd.mailboxes.plan import plan_folders, sources_by_role
from spamd.training.intake.folders import FolderIntake
from spamd.training.intake.recorder import Place, Recorder
from spamd.training.intake.tally import Tally
from spamd.training.progress import Progress
from spamd.training.store.folders import KnownFolder
from spamd.training.store.session import Store


def take_in_configured(
    store: Store, settings: Settings, recorder: Recorder, tally: Tally, progress: Progress
) -> None:
    training = settings.training
    _retry_skipped_if_rules_changed(store, training)
    known = [each for each in store.folders.all() if each.origin.role in sources_by_role(training)]
    sources_read = set(store.note("sources") or ())
    intake = FolderIntake(store, settings, recorder, tally)
    with closing(Connections(training.imap)) as connections:
        planned = plan_folders(training, connections, tally.skip)
        _name_the_missing(planned, known, training, tally)
        recast = _drop_recast(store, planned, known)
        for folder in _allowed(planned, store, training):
            origin = folder.origin
            entered = store.folders.enter(origin)
            is_first = printable(origin.source) not in sources_read or origin.location in recast
            intake.survey(
                folder, Place(entered, origin.role != "ham", is_first and not entered.last_read)
            )
        for gone in _vanished(known, planned, training, tally):
            keys = store.folders.keys(gone).keys()
            intake.note_gone(gone, keys, len(keys))
        with progress("Reading", intake.count_new()) as advance:
            intake.read(advance)

    read = intake.folders_read()
    attempted = {source for (_, source), counts in tally.sources.items() if not counts.skipped}
    begun = sources_read | attempted | {each.origin.source for each in read}
    store.set_note("sources", sorted(begun.intersection(map(printable, training.sources))))


def _retry_skipped_if_rules_changed(store: Store, training: Training) -> None:
    rules = (__version__, training.reports, training.report_addresses, training.report_networks)
    fingerprint = xxh3_128_hexdigest(ascii((rules, training.exclude)).encode())
    if store.note("reading") != fingerprint:
        store.folders.retry_skipped()
        store.set_note("reading", fingerprint)


def _vanished(
    known: Sequence[KnownFolder], planned: Sequence[Folder], training: Training, tally: Tally
) -> list[KnownFolder]:
    """Folders that were renamed or deleted: their mailbox is there, and nothing hides them."""
    users = {folder.origin.user for folder in planned}
    locations = {folder.origin.location for folder in planned}
    sources = set(map(printable, training.sources))
    return [
        each
        for each in known
        if each.origin.location not in locations
        and each.origin.user in users
        and each.origin.source in sources
        and not any(is_within(each.origin.location, path) for path in tally.out_of_reach)
    ]


def _name_the_missing(
    planned: Sequence[Folder], known: Sequence[KnownFolder], training: Training, tally: Tally
) -> None:
    """A pattern that has never matched may just be early: nobody has a Junk folder yet."""
    had_folders = {(each.origin.role, each.origin.source) for each in known if each.last_read}
    for origin in (folder.origin for folder in planned):
        tally.of(origin.role, origin.source).folders += 1
    for role, sources in sources_by_role(training).items():
        for source in sources:
            counts, pattern = tally.of(role, source), location_of(source)
            if counts.folders or counts.skipped:
                continue
            if any(is_within(folder.origin.location, pattern) for folder in planned):
                tally.problem(Skip(source, f"has no folder of its own for training.{role}"))
            elif (role, printable(source)) in had_folders:
                tally.problem(
                    Skip(source, "is missing; what was learnt from it stays", is_failure=True)
                )
            else:
                tally.problem(Skip(source, f"matches no folder for training.{role}"))
    for entry in training.exclude:
        # An address may also be meant for reports, or for collected mail.
        may_match_later = "/" not in entry and (training.collect or training.reports)
        one = Exclusions([entry])
        if not (may_match_later or any(one.cover(folder.origin) for folder in planned)):
            tally.problem(Skip(entry, "is in training.exclude, and matches no folder of a source"))


def _drop_recast(store: Store, planned: Sequence[Folder], known: Sequence[KnownFolder]) -> set[str]:
    """A folder that the configuration now gives another role is read afresh: nobody moved mail."""
    roles = {folder.origin.location: folder.origin.role for folder in planned}
    recast = [
        each for each in known if roles.get(each.origin.location) not in (None, each.origin.role)
    ]
    store.folders.delete(recast)
    return {each.origin.location for each in recast}


def _allowed(planned: Sequence[Folder], store: Store, training: Training) -> list[Folder]:
    excluded = Exclusions([*training.exclude, *store.forgotten.sources()])

    def is_allowed(origin: Origin) -> bool:
        return not (excluded.cover(origin) or store.forgotten.has_user(printable(origin.user)))

    return [folder for folder in planned if is_allowed(folder.origin)]
