"""Count the samples by label and source, for the summary and for `spamd status`."""

from collections import Counter
from collections.abc import Sequence

from spamd.state.record import SourceCounts, Stock
from spamd.training.labels.evidence import Evidence
from spamd.training.store.session import Store


def take_stock(labels: Sequence[Evidence], store: Store) -> Stock:
    """A sample counts for the source that decides its label."""
    stock = Stock()
    origins = {folder.id: folder.origin for folder in store.folders.all()}
    sources: dict[tuple[str, str], SourceCounts] = {}

    def source_of(folder: int) -> SourceCounts:
        origin = origins[folder]
        empty = SourceCounts(source=origin.source, role=origin.role)
        return sources.setdefault((origin.role, origin.source), empty)

    states = Counter(
        (each.seen.folder, ("spam" if each.seen.is_spam else "ham") if each.weight else each.basis)
        for each in labels
    )
    for (folder, state), count in states.items():
        for counts in (stock.samples, source_of(folder)):
            setattr(counts, state, getattr(counts, state) + count)
    for folder, cause, reporter, count in store.folders.skipped():
        skipped = source_of(folder).skipped
        skipped[cause] = skipped.get(cause, 0) + count
        if reporter:
            stock.inline_forwarders[reporter] = stock.inline_forwarders.get(reporter, 0) + count
    stock.at_odds = sorted({each.seen.user for each in labels if each.is_at_odds})
    stock.sources = [sources[key] for key in sorted(sources)]
    return stock
