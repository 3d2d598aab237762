"""Count the samples by label and source, for the summary and for `spamd status`."""

from spamd.state.record import SourceCounts, Stock
from spamd.training.store.session import Store


def take_stock(store: Store) -> Stock:
    """A sample counts for the source that decides its label."""
    stock = Stock(at_odds=store.note("at_odds") or [], set_aside=store.labels.set_aside())
    origins = {folder.id: folder.origin for folder in store.folders.all()}
    sources: dict[tuple[str, str], SourceCounts] = {}

    def source_of(folder: int) -> SourceCounts:
        origin = origins[folder]
        empty = SourceCounts(source=origin.source, role=origin.role)
        return sources.setdefault((origin.role, origin.source), empty)

    for folder, state, reason, count in store.labels.counts():
        for counts in (stock.samples, source_of(folder)):
            setattr(counts, state, getattr(counts, state) + count)
        if reason:
            _add(source_of(folder).unused_because, reason, count)
    for folder, cause, reporter, count in store.folders.skipped():
        _add(source_of(folder).skipped, cause, count)
        if reporter:
            _add(stock.inline_forwarders, reporter, count)
    stock.sources = [sources[key] for key in sorted(sources)]
    return stock


def _add(counts: dict[str, int], name: str, count: int) -> None:
    counts[name] = counts.get(name, 0) + count
