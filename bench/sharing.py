"""How soon three daemons under load use a model that the trainer has put in the store."""

import statistics
import time
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path

from bench.corpus import Entry, write_index
from bench.filters import on_all_cores
from bench.tables import heading, mark, row
from tests.followers import await_model, under_load
from tests.site import MISSED_SPAM, Site
from tests.store import Store

_SWITCHES = 10


def time_switches(folder: Path, corpus: Sequence[Entry]) -> None:
    """From the start of `spamd rollback`, until each daemon's verdicts name the model."""
    heading(f"Three followers, {_SWITCHES} models", "Median", "Longest", "Target")
    hosts = [folder / name for name in ("trainer", "mx1", "mx2", "mx3")]
    for host in hosts:
        host.mkdir(parents=True)
    trainer, *followers = map(Site, hosts)
    with on_all_cores(), ExitStack() as stack:
        store = Store(folder / "store")
        stack.callback(store.stop)
        trainer.configure(sharing=store.settings("publish"))
        index = write_index(corpus, folder / "index")
        models = trainer.train("--index", index), trainer.report(MISSED_SPAM)
        for each in followers:
            stack.callback(each.stop)
            each.configure(sharing=store.settings("follow"))
            each.serve()
        await_model(followers, models[1])
        times = []
        with under_load(followers):
            for model in islice(cycle(models), _SWITCHES):
                start = time.perf_counter()
                trainer.run("rollback", model)
                await_model(followers, model)
                times.append(time.perf_counter() - start)
    cells = (f"{each:.2f} s" for each in (statistics.median(times), max(times)))
    row("Through Redis, with TLS", *cells, mark("5 s", max(times) <= 5))
