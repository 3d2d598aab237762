"""Keep the local model in step with the one in the store, in a process that handles no mail."""

import logging
import os
import time
from collections.abc import Callable

from spamd.classify.model_file import ModelError
from spamd.daemon.control import NEW_MODEL
from spamd.daemon.counters import COUNTERS
from spamd.filtering.filter import Filter
from spamd.state.models import (
    is_withdrawn,
    model_folder,
    new_model,
    publish_corrections,
    usable_model,
    withdraw_model,
)
from spamd.state.sharing import Offer, SharedModel, SharingError

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_DISK_FAULT_SECONDS = 30


class Follower:
    def __init__(self, supervisor: int, current: Callable[[], Filter]) -> None:
        self._supervisor = supervisor
        self._current = current
        self._store = SharedModel(current().settings.sharing)
        self._settled: Offer | None = None  # taken up or refused
        self._fault = ""

    def run(self) -> None:
        while True:
            try:
                self._poll()
                self._note("")
            except SharingError as error:
                self._note(str(error))
            except OSError as error:
                log.error("cannot store the model from the store: %s", error)
                time.sleep(_DISK_FAULT_SECONDS)
            time.sleep(_POLL_SECONDS)

    def _poll(self) -> None:
        settings, model = self._current().settings, self._current().model
        if settings.sharing != self._store.settings:
            self._store = SharedModel(settings.sharing)
        offer = self._store.offer()
        if not offer or offer == self._settled:
            return
        folder = model_folder(settings)
        kept = usable_model(folder, as_fitted=True)
        is_there = offer.model == (kept.id if kept else None) and (kept or is_withdrawn(folder))
        if is_there or self._take(offer, folder):
            publish_corrections(self._store.corrections() if offer.model else b"", folder)
            latest = usable_model(folder)
            if (latest and latest.id) != (model and model.id):
                os.kill(self._supervisor, NEW_MODEL)
        self._settled = offer

    def _take(self, offer: Offer, folder: str) -> bool:
        if not offer.model:
            withdraw_model(folder)
            return True
        try:
            with new_model(folder) as file:
                log.info("fetched model %s", self._store.download(file))
        except ModelError as error:
            COUNTERS.add("refused_models")
            log.error("refusing model %s in the store: it %s", offer.model, error)
            return False
        return True

    def _note(self, fault: str) -> None:
        COUNTERS.set("store_down", float(bool(fault)))
        if fault and not self._fault:
            log.warning("cannot follow the store, so the local model stays: %s", fault)
        elif self._fault and not fault:
            log.info("following the store again")
        self._fault = fault
