"""Take in the configured sources: which folders they mean today, and which of them are missing."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from xxhash import xxh3_128_hexdigest

from spamd import __version__
from spamd.config.settings import Settings
from spamd.config.training import Training
from spamd.mail.canonical import bytes_needed
from spamd.mail.printable import printable
from spamd.mailboxes.exclusions import Exclusions, is_within, location_of
from spamd.mailboxes.folder import Folder, Origin, SourceError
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
    known = _known_folders(store, training)
    with closing(Connections(training.imap)) as connections:
        with store.unlocked():
            planned = plan_folders(training, connections, tally.skip)
        _name_the_missing(planned, known, training, tally)
        vanished = _vanished(known, planned, training, tally)
        with progress("Reading", len(planned)) as advance:
            take_in_folders(planned, store, settings, recorder, tally, advance, vanished)

    read = {each.origin.source for each in _known_folders(store, training) if each.last_read}
    attempted = {source for (_, source), counts in tally.sources.items() if not counts.skipped}
    begun = set(store.note("sources") or ()) | attempted | read
    store.set_note("sources", sorted(begun.intersection(map(printable, training.sources))))


def take_in_folders(
    folders: Sequence[Folder],
    store: Store,
    settings: Settings,
    recorder: Recorder,
    tally: Tally,
    advance: Callable[[float], None],
    vanished: Sequence[KnownFolder] = (),
) -> None:
    """One user at a time. Between two, another process may have its turn."""
    training = settings.training
    recast = _drop_recast(store, folders, _known_folders(store, training))
    sources_read = set(store.note("sources") or ())
    places: list[tuple[Folder, Place]] = []
    for folder in _allowed(folders, store, training):
        origin, known = folder.origin, store.folders.enter(folder.origin)
        is_first = printable(origin.source) not in sources_read or origin.location in recast
        places.append(
            (folder, Place(known, origin.role != "ham", is_first and not known.last_read))
        )
    too_old = _too_old([folder for folder, place in places if place.is_founding], training)
    max_bytes = bytes_needed(settings.scan.limit_bytes)
    intake = FolderIntake(store, recorder, tally, max_bytes, too_old, advance)
    by_user = defaultdict(list)
    for folder, place in places:
        by_user[place.folder.origin.user].append((folder, place))
    for user, own in by_user.items():
        intake.take_in(own, [each for each in vanished if each.origin.user == user])
        store.take_turns()


def _known_folders(store: Store, training: Training) -> list[KnownFolder]:
    return [each for each in store.folders.all() if each.origin.role in sources_by_role(training)]


def _too_old(folders: Sequence[Folder], training: Training) -> set[str]:
    """Years of mail need not be parsed, only to be dropped for being over the cap."""
    found: set[str] = set()
    for role in ("ham", "spam"):
        listings = []
        for folder in (each for each in folders if each.origin.role == role):
            with suppress(SourceError):  # reading it will name the cause
                listings.append((folder, folder.listing()))
        if sum(len(listing) for _, listing in listings) <= training.max_samples:
            continue
        arrivals = []
        for folder, listing in listings:
            keys = {listed.handle: key for key, listed in listing.items()}
            with suppress(SourceError):
                times = folder.arrivals(list(keys)).items()
                arrivals += [(time, f"{folder.origin.location} {keys[h]!r}") for h, time in times]
        found.update(name for _, name in sorted(arrivals)[: -training.max_samples])
    return found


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
    if recast:
        store.events.delete_of((), [each.id for each in recast])
        store.folders.delete(recast)
    return {each.origin.location for each in recast}


def _allowed(planned: Sequence[Folder], store: Store, training: Training) -> list[Folder]:
    excluded = Exclusions([*training.exclude, *store.forgotten.sources()])

    def is_allowed(origin: Origin) -> bool:
        return not (excluded.cover(origin) or store.forgotten.has_user(printable(origin.user)))

    return [folder for folder in planned if is_allowed(folder.origin)]
