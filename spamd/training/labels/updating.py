"""Bring the stored labels up to date. Only senders for whom something has changed are looked at."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from spamd import __version__
from spamd.config.kinds import DAY
from spamd.config.settings import Settings
from spamd.mail.message import read_outline
from spamd.mailboxes.exclusions import Exclusions
from spamd.training.labels.likeness import is_like
from spamd.training.labels.rules import Site, label_sender
from spamd.training.store.session import Store, read_store


def update_labels(store: Store, settings: Settings) -> set[bytes]:
    """Returns the samples that were taken for spam and now are for ham, or the other way."""
    training, labels = settings.training, store.labels
    excluded = Exclusions(training.exclude)
    known = store.folders.all() if training.exclude else []
    folders = {each.id for each in known if excluded.cover(each.origin)}
    grace = training.grace_days * DAY
    labels.mark_stale_if_due(arrived_before=store.now - grace)
    turned: set[bytes] = set()
    for _ in range(2):  # the first round may show that a user is at odds with the site
        site = Site(
            now=store.now,
            grace=grace,
            tag=settings.thresholds.tag,
            is_excluded=lambda event: event.folder in folders or excluded.cover_user(event.user),
            is_like=partial(_is_like, store),
            at_odds=set(store.note("at_odds") or ()),
            marking_clients=store.events.users_with_marking_clients(),
        )
        inputs = [__version__, grace, site.tag, list(training.exclude)]
        if store.note("labelling") != inputs:
            labels.mark_all_stale()
            store.set_note("labelling", inputs)
        for sender in labels.take_stale_senders():
            turned ^= labels.replace(sender, *label_sender(store.events.of_sender(sender), site))
        at_odds = labels.users_at_odds()
        if at_odds == site.at_odds:
            break
        store.set_note("at_odds", sorted(at_odds))
        labels.mark_stale_if_reported_by(at_odds ^ set(site.at_odds))
    return turned


@contextmanager
def read_labelled(settings: Settings) -> Iterator[Store]:
    """The store as the trainer has left it. One in an older format is labelled in a copy."""
    with read_store(settings.state_dir) as store:
        if store.is_stand_in:
            update_labels(store, settings)
        yield store


def _is_like(store: Store, sample: bytes, earlier: list[bytes]) -> bool:
    """It is worked out once, and noted."""
    if (answer := store.samples.is_like_earlier(sample)) is None:
        try:
            mail, *others = (
                read_outline(store.samples.outline(each)) for each in (sample, *earlier)
            )
            answer = is_like(mail, others)
        except Exception:  # the fit names a sample that cannot be read
            answer = False
        store.samples.note_likeness(sample, answer)
    return answer
