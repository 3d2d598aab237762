"""`spamd forget`."""

import argparse
import os
from collections.abc import Iterator

from spamd.cli.reload import hand_out
from spamd.cli.skips import Skips
from spamd.cli.terminal import (
    PROGRAM,
    USAGE,
    CommandError,
    add_config_option,
    progress,
    say_waiting,
    warn,
)
from spamd.cli.trainer import begin_as_trainer
from spamd.config.load import find_config
from spamd.config.settings import Settings
from spamd.host.units import is_service
from spamd.mail.canonical import bytes_needed
from spamd.mail.delivery import addresses
from spamd.mail.enclosures import attached_messages
from spamd.mailboxes.exclusions import location_of
from spamd.mailboxes.paths import list_files
from spamd.mailboxes.reading import read_messages
from spamd.state.backups import FOLDER as BACKUPS
from spamd.state.backups import delete_backups
from spamd.state.models import usable_model
from spamd.training.fitting import Fitter, recipe_for
from spamd.training.forgetting import Target, forget, messages_with_id, remove_traces, users_named
from spamd.training.intake.copies import CopyReader
from spamd.training.intake.direct import Spooled, commit_and_clear, take_in_spools
from spamd.training.intake.recorder import Recorder
from spamd.training.intake.tally import Tally
from spamd.training.store.database import StoreError, database_path
from spamd.training.store.session import Store, open_store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        help="the messages in a file or folder, wherever they lie",
    )
    for option, metavar, about in (
        ("--message-id", "ID", "the samples that have this Message-ID"),
        ("--source", "PATH", "all that was learnt from a folder, a pattern or an IMAP URL"),
        ("--user", "NAME", "all that was learnt from a user's mailbox and reports"),
        ("--address", "ADDRESS", "all mail from this address, to it, or that mentions it"),
    ):
        parser.add_argument(option, metavar=metavar, action="append", default=[], help=about)
    parser.add_argument("--dry-run", action="store_true", help="show what would go; change nothing")
    parser.add_argument("--undo", action="store_true", help="let `train` learn it again")
    parser.epilog = (
        "The mail itself is left alone, and is not learnt again. The model is fitted anew, and "
        "those that were kept for rollback are deleted, as are the backups from upgrades."
    )


def run(arguments: argparse.Namespace) -> int:
    kinds = (
        arguments.paths,
        arguments.message_id,
        arguments.source,
        arguments.user,
        arguments.address,
    )
    if not any(kinds) or "" in (name.strip() for names in kinds for name in names):
        raise CommandError("name a message, --message-id, --source, --user or --address", USAGE)
    has_backups = is_service(find_config(arguments.config))
    settings = begin_as_trainer(arguments.config, with_backups=has_backups)
    if not database_path(settings.state_dir).exists():
        raise CommandError(f"there are no samples at {database_path(settings.state_dir)}")
    skips = Skips()
    try:
        with open_store(settings.state_dir, say_waiting, dry_run=arguments.dry_run) as store:
            tally = Tally(skips, warn)
            # What waits in the spools becomes samples first, so that one search finds it all.
            spooled = take_in_spools(
                store, settings, Recorder(store, settings, tally), tally, progress
            )
            targets = [
                *_messages(arguments.paths, store, settings, skips),
                *_others(arguments, store),
            ]
            if arguments.undo:
                return _undo(targets, store, settings, spooled)
            if has_backups:
                _clear_backups(dry_run=store.dry_run)
            return _forget(targets, store, settings, spooled, skips) or skips.status
    except StoreError as error:
        raise CommandError(str(error)) from None


def _messages(paths: list[str], store: Store, settings: Settings, skips: Skips) -> Iterator[Target]:
    """A report stands for the messages in it that are samples."""
    limit = settings.scan.limit_bytes
    reader = CopyReader(limit, recipe_for(settings.training), store.known_id)
    for path in paths:
        raws = (
            message.raw
            for file in list_files(path, skips)
            for message in read_messages(file, bytes_needed(limit), skips, only_mail=True)
        )
        raw = None
        for raw in raws:
            yield "message", reader.read(raw).id
            for inner in map(reader.read, attached_messages(reader.form(raw))):
                if inner.id in store.samples or store.forgotten.has_message(inner.id):
                    yield "message", inner.id
        if raw is None:
            raise CommandError(f"{path}: no mail was found in it")


def _others(arguments: argparse.Namespace, store: Store) -> Iterator[Target]:
    for message_id in arguments.message_id:
        if arguments.undo:
            raise CommandError("a forgotten Message-ID is not kept; name the file instead", USAGE)
        samples = messages_with_id(store, message_id)
        if not samples:
            raise CommandError(f"no sample has the Message-ID {message_id}; name the file instead")
        yield from (("message", sample) for sample in samples)
    yield from (("source", location_of(os.path.expanduser(each))) for each in arguments.source)
    for name in (each.strip().lower() for each in arguments.user):
        users = users_named(store, name)
        if len(users) > 1:
            raise CommandError(
                f"{name} could be any of {', '.join(sorted(users))}; say which", USAGE
            )
        yield from (("user", user) for user in users or [name])
    for given in arguments.address:
        found = addresses(given)
        if len(found) != 1:
            raise CommandError(f"--address takes one mail address, not {given!r}", USAGE)
        yield "address", found[0]


def _clear_backups(*, dry_run: bool) -> None:
    try:
        count = delete_backups(dry_run=dry_run)
    except PermissionError:
        raise CommandError(
            f"only root can clear the mail from {BACKUPS}; run this as root"
        ) from None
    if count:
        print(
            f"{'Would delete' if dry_run else 'Deleted'} the backups of the samples in {BACKUPS}."
        )


def _undo(targets: list[Target], store: Store, settings: Settings, spooled: Spooled) -> int:
    if not sum(store.forgotten.remove(kind, name) for kind, name in targets):
        raise CommandError("none of that is forgotten; give a user with their full address")
    store.folders.retry_skipped()
    store.set_note("sources", [])  # so that its folders count at once, as in a first run
    commit_and_clear(store, settings, spooled)
    print(f"The next run, or `{PROGRAM} train`, {'would' if store.dry_run else 'will'} learn it.")
    return 0


def _forget(
    targets: list[Target], store: Store, settings: Settings, spooled: Spooled, skips: Skips
) -> int:
    removed = forget(store, targets, settings)
    commit_and_clear(store, settings, spooled)
    verb = "Would remove" if store.dry_run else "Removed"
    print(f"{verb} {removed.samples:,} sample{'' if removed.samples == 1 else 's'}.", flush=True)
    for user in (name for kind, name in targets if kind == "user"):
        print(f"Nothing {'would' if store.dry_run else 'will'} be learnt from {user!s} any more.")
    if removed.shared:
        print(
            f"{removed.shared:,} more stay, with the label that others who have a copy give them."
        )
    if not (removed.samples or removed.shared):
        print("No sample matches yet. Mail that does is not going to be learnt.")
    before = usable_model(settings.state_dir)
    if store.dry_run:
        if removed.lack:
            print(f"Mail would then pass unscored, until there is {removed.lack}.")
        return 0
    has_traces = store.note("traces")
    remove_traces(store, settings, Fitter(store, settings, skips, progress))
    after = usable_model(settings.state_dir)
    if has_traces and after:
        print(f"Published model {after.id}, and deleted those that were kept for rollback.")
    elif before and not after:
        print("Too few samples are left, so the model is deleted. Mail passes unscored.")
    return hand_out(settings, is_new=False)
