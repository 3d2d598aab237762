"""`spamd train --watch`: corrections within seconds, and whole runs in the background."""

import multiprocessing
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from multiprocessing.process import BaseProcess
from pathlib import Path

from spamd.cli.main import exit_status_of
from spamd.cli.reload import hand_out
from spamd.cli.report import counted, set_aside_text
from spamd.cli.skips import Skips
from spamd.cli.terminal import CommandError, warn
from spamd.cli.training_run import Order, train_once
from spamd.config.load import ConfigError, load_settings
from spamd.config.settings import Settings
from spamd.daemon import systemd
from spamd.mailboxes.changes import Changes
from spamd.mailboxes.folder import Folder
from spamd.mailboxes.imap import Connections
from spamd.state.files import watch_lock
from spamd.state.models import published_corrections, usable_model
from spamd.state.record import read_record
from spamd.state.spool import COLLECTED, TOLD
from spamd.training.fitting import Fitter
from spamd.training.intake.tally import Tally
from spamd.training.run import TrainingRun
from spamd.training.store.database import StoreError
from spamd.training.store.session import open_store

_POLL_SECONDS = 2
_RUN_SECONDS = 900
"""Between two whole runs, which end grace periods, expire samples, and fit if enough is new."""
_EARLY_RUN_SECONDS = 5
"""The least, if one is wanted sooner. After a long run, it is as long as that took."""
_RETRY_SECONDS = 30
_STOP = (signal.SIGTERM, signal.SIGINT)
_SIGNALS = (*_STOP, signal.SIGHUP, signal.SIGCHLD)


class Watcher:
    def __init__(self, settings: Settings, config_file: Path | None) -> None:
        self._settings = settings
        self._config_file = config_file
        self._background: BaseProcess | None = None
        self._lock = watch_lock(settings.state_dir)
        self._began = self._next_run = self._earliest_run = 0.0
        self._wants_run = self._has_fault = False
        self._has_new_settings = True

    def run(self) -> int:
        """Until SIGTERM or SIGINT. SIGHUP applies the configuration."""
        if self._lock.is_held():
            raise CommandError("another `spamd train --watch` is running")
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
        with self._lock:
            self._changes = Changes(self._settings.training)
            print("Watching the sources.", flush=True)
            systemd.notify("READY=1")
            try:
                self._watch()
            finally:
                if self._background:
                    self._background.kill()  # a run may be killed anywhere
                    self._background.join()
        return 0

    def _watch(self) -> None:
        while True:
            systemd.notify("WATCHDOG=1")
            self._tend_background()
            with closing(Connections(self._settings.training.imap)) as connections:
                self._catch_up(self._changes.poll(connections))
            sys.stdout.flush()
            caught = signal.sigtimedwait(_SIGNALS, _POLL_SECONDS)
            if caught and caught.si_signo in _STOP:
                return
            if caught and caught.si_signo == signal.SIGHUP:
                self._reload()

    def _catch_up(self, folders: Sequence[Folder]) -> None:
        settings, state_dir = self._settings, self._settings.state_dir
        try:
            is_spooled = any(spool.paths(state_dir) for spool in (TOLD, COLLECTED))
            if folders or is_spooled or self._has_fault:
                self._wants_run |= take_in(folders, settings)
        except (OSError, StoreError) as error:  # such as a full disk; the folders still show it all
            if not self._has_fault:
                warn(f"cannot learn for now, and will keep trying: {error}")
            self._has_fault = True
        else:
            self._has_fault = False
            self._changes.settle()

    def _tend_background(self) -> None:
        now = time.monotonic()
        if self._background and not self._background.is_alive():
            last = read_record(self._settings.state_dir).last_run
            has_failed = not last or last.result in ("failed", "unfinished")
            self._next_run = now + (_RETRY_SECONDS if has_failed else _RUN_SECONDS)
            self._earliest_run = now + max(_EARLY_RUN_SECONDS, now - self._began)
            self._background = None
        is_due = now >= self._next_run or (self._wants_run and now >= self._earliest_run)
        if is_due and not self._background:
            self._began, self._wants_run = now, False
            self._background = multiprocessing.get_context("fork").Process(target=self._run_whole)
            self._background.start()
            self._has_new_settings = False

    def _run_whole(self) -> None:
        self._lock.__exit__()  # or it would pass for the watcher, should that be killed
        signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGHUP])
        order = Order(is_background=True, is_routine=not self._has_new_settings)
        sys.exit(exit_status_of(lambda: train_once(self._settings, order)))

    def _reload(self) -> None:
        try:
            settings = load_settings(self._config_file)
        except ConfigError as error:
            warn(f"keeping the old configuration: {error}")
            return
        if settings.state_dir != self._settings.state_dir:
            warn("keeping the old configuration: state_dir needs a restart to change")
            return
        self._settings, self._changes = settings, Changes(settings.training)
        self._wants_run, self._has_new_settings, self._earliest_run = True, True, 0
        print("Reloaded the configuration.")


def take_in(folders: Sequence[Folder], settings: Settings) -> bool:
    """Put what users have done in these folders into effect. Returns whether a full fit is due."""
    state_dir, skips = settings.state_dir, Skips()
    with open_store(state_dir, lambda: None, dry_run=False, is_run=False) as store:
        set_aside, corrections = (
            read_record(state_dir).stock.set_aside,
            published_corrections(state_dir),
        )
        tally, fitter = Tally(skips, warn), Fitter(store, settings, skips, _keeping_alive)
        corrected = TrainingRun(store, settings, tally, fitter, _keeping_alive).catch_up(folders)
        if not corrected:
            return False
        for each in read_record(state_dir).stock.set_aside:
            if each not in set_aside:
                print(set_aside_text(each))
        if published_corrections(state_dir) != corrections and (model := usable_model(state_dir)):
            print(f"Published model {model.id}, with {counted(model.corrections, 'correction')}.")
            hand_out(settings, is_new=False, is_correction=True)
        return corrected.wants_fit


@contextmanager
def _keeping_alive(*_: object) -> Iterator[Callable[[float], None]]:
    """In place of a progress bar: reading a large folder is no hang."""
    told = time.monotonic()

    def advance(_: float) -> None:
        nonlocal told
        if time.monotonic() - told > _POLL_SECONDS:
            told = time.monotonic()
            systemd.notify("WATCHDOG=1")

    yield advance
