"""Settings that are valid one by one, and cannot be meant together."""

from collections.abc import Iterator

from spamd.config.mailboxes import imap_source
from spamd.config.settings import Settings, Training

Disagreement = tuple[tuple[str, ...], str]
"""The settings concerned, the one to point at first; and what is wrong."""


def disagreements(settings: Settings) -> Iterator[Disagreement]:
    tag, reject = settings.thresholds.tag, settings.thresholds.reject
    if reject is not None and reject < tag:
        fault = (
            f"thresholds.reject ({reject}) is below thresholds.tag ({tag}): ham would be refused"
        )
        yield ("thresholds.reject", "thresholds.tag"), fault
    if reject is None and settings.reject.action == "quarantine":
        fault = "reject.action is quarantine, but without thresholds.reject nothing is held"
        yield ("reject.action", "thresholds.reject"), fault
    yield from _in_training(settings.training)


def _in_training(training: Training) -> Iterator[Disagreement]:
    for name in ("spam", "ham", "reports"):
        if any(map(imap_source, getattr(training, name))) and not training.imap.password_file:
            fault = f"training.{name} has an IMAP source, so set training.imap.password_file"
            yield (f"training.{name}", "training.imap.password_file"), fault
    for source in set(training.spam) & set(training.ham):
        imap = imap_source(source)
        if (imap and imap[1]) or source.rstrip("/").endswith(("/cur", "/new")):
            fault = (
                f"{source} is one folder, so it cannot be in both training.spam and training.ham"
            )
            yield ("training.ham", "training.spam"), fault
    if training.collect and not (training.spam or training.reports):
        fault = (
            "training.collect needs training.reports or training.spam: with nowhere to report "
            "spam, all that is missed would be learnt as ham"
        )
        yield ("training.collect", "training.reports", "training.spam"), fault
    if training.max_samples < 2 * training.min_samples:
        fault = (
            f"training.max_samples ({training.max_samples}) leaves no room for "
            f"training.min_samples ({training.min_samples}) of both spam and ham"
        )
        yield ("training.max_samples", "training.min_samples"), fault
    if training.max_age_days <= training.grace_days:
        fault = "training.max_age_days must be above training.grace_days, or mail expires unlearnt"
        yield ("training.max_age_days", "training.grace_days"), fault
