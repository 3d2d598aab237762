"""The main process. It checks settings and models, and handles no mail, so it may block."""

import gc
import logging
import os
import signal
from pathlib import Path

from msgspec.structs import replace

from spamd.classify.build import HOW_TO_COMPILE, IS_COMPILED, NOT_COMPILED
from spamd.classify.identity import public_suffixes
from spamd.classify.model_file import ModelError
from spamd.config.load import ConfigError, load_settings
from spamd.config.schema import all_settings
from spamd.config.settings import MAX_WORKERS, Settings, Sharing
from spamd.daemon import control, systemd
from spamd.daemon.counters import COUNTERS
from spamd.daemon.jobs import all_jobs
from spamd.daemon.listeners import address_of, listening
from spamd.daemon.logs import log_lines, use_log_format
from spamd.daemon.pool import Pool
from spamd.daemon.proxy.loops import check_next_hop
from spamd.filtering.filter import Filter
from spamd.filtering.policy import Policy
from spamd.mail.printable import printable
from spamd.parallel.cores import available_cores
from spamd.state.daemons import Presence, Serving, daemon_folder, last_reload_request
from spamd.state.models import ModelCopy, NoModelError, WithdrawnError, copy_model, model_folder
from spamd.state.owners import become_daemon

log = logging.getLogger(__name__)

_STOP = (signal.SIGTERM, signal.SIGINT)
_SIGNALS = (*_STOP, signal.SIGHUP, control.NEW_MODEL, signal.SIGCHLD)
_STOP_MARGIN_SECONDS = 5
_HANG_MARGIN_SECONDS = 5
_TICK_SECONDS = 0.2


class Supervisor:
    def __init__(self, config_file: Path | None) -> None:
        self._config_file = config_file
        self._settings = self._started_with = load_settings(config_file)
        self._copy: ModelCopy | None = None
        self._model_fault = ""
        self._reloads = self._asked = 0
        self._presence = Presence()
        self._is_unseen = self._has_bad_settings = False

    def run(self) -> None:
        """Serve until SIGTERM or SIGINT."""
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if ignored, it would never be reported
        settings = self._settings
        use_log_format(settings.log.format)
        size = (
            min(available_cores(), MAX_WORKERS) if settings.workers == "auto" else settings.workers
        )
        check_next_hop(settings.proxy, settings.listen, self._config_file)
        with listening(settings) as listeners:
            jobs = all_jobs(settings, listeners, size, self._hand_over)
            become_daemon(settings.state_dir)
            self._asked = last_reload_request(settings.state_dir)
            if not IS_COMPILED:
                log.warning("%s; %s", NOT_COMPILED, HOW_TO_COMPILE)
            self._load_model()
            public_suffixes()  # or each worker's first message would wait for it
            gc.freeze()  # or a worker's collections would copy the pages that it shares with us
            pool = Pool(jobs)
            self._tend(pool)
            opened = " ".join(f"{name}={address_of(each)}" for name, each in listeners)
            log.info("ready: %s workers=%d pid=%d %s", opened, size, os.getpid(), self._in_force())
            self._notify_ready()
            self._supervise(pool)
        systemd.notify("STOPPING=1")
        self._presence.withdraw()
        log.info("stopping: finishing the messages in flight")
        pool.stop(self._settings.stop_timeout + _STOP_MARGIN_SECONDS)
        log.info("stopped")

    def _supervise(self, pool: Pool) -> None:
        watchdog = systemd.watchdog_seconds()
        while True:
            if watchdog:
                systemd.notify("WATCHDOG=1")
            caught = signal.sigtimedwait(_SIGNALS, min(watchdog or _TICK_SECONDS, _TICK_SECONDS))
            number = caught.si_signo if caught else None
            if number in _STOP:
                return
            asked = last_reload_request(self._settings.state_dir)
            if number in (signal.SIGHUP, control.NEW_MODEL) or asked != self._asked:
                self._asked = asked
                self._reload(pool, with_settings=number == signal.SIGHUP)
            if signal.sigpending().isdisjoint(_STOP):  # or the workers may have had it too
                self._tend(pool)

    def _tend(self, pool: Pool) -> None:
        # Scoring may use up scan.timeout, and a report on the message does so again.
        pool.maintain(2 * self._settings.scan.timeout + _HANG_MARGIN_SECONDS)
        self._announce()

    def _hand_over(self) -> Filter:
        """In a new worker: keep no other hold on the model, so that a reload frees it."""
        copy, self._copy = self._copy, None
        if copy:
            copy.file.close()
        return Filter(self._settings, copy.model if copy else None)

    def _reload(self, pool: Pool, *, with_settings: bool) -> None:
        """The file may be half edited, so only the sysadmin's own SIGHUP applies it."""
        systemd.notify_reloading()
        # Whoever is the last to let go of a model waits while its memory is freed.
        old_copy = self._copy
        if with_settings:
            self._has_bad_settings = not self._load_settings()
        has_bad_model = not self._load_model()
        has_failed = has_bad_model or (with_settings and self._has_bad_settings)
        self._reloads += 1
        COUNTERS.add("reloads", "failed" if has_failed else "ok")
        COUNTERS.set("reload_failed", float(has_bad_model or self._has_bad_settings))
        policy = Policy(self._settings)
        pool.update(lambda channel: control.send_filter(channel, policy, self._copy))
        del old_copy
        log.info("reloaded: %s", self._in_force())
        self._notify_ready()

    def _notify_ready(self) -> None:
        status = (
            f"Scoring with model {self._model_id()}"
            if self._copy
            else "No model; mail passes unscored"
        )
        systemd.notify("READY=1", f"STATUS={status}")

    def _announce(self) -> None:
        """Again and again, since the state folder may be made, or made anew, at any time."""
        serving = Serving(
            model=self._copy.model.id if self._copy else None,
            model_fault=printable(self._model_fault)[:500],
            collects=self._settings.training.collect,
            reloads=self._reloads,
            is_cut_off=bool(COUNTERS.total("store_down")),
            tag=self._settings.thresholds.tag,
            reject=self._settings.thresholds.reject,
        )
        try:
            self._presence.announce(self._settings.state_dir, serving)
            self._is_unseen = False
        except OSError as error:
            if not self._is_unseen:
                log.warning(
                    "`spamd train` and `spamd status` cannot find this daemon: %s; let it write %s",
                    *(error.strerror, daemon_folder(self._settings.state_dir)),
                )
            self._is_unseen = True

    def _load_settings(self) -> bool:
        try:
            settings = load_settings(self._config_file)
            check_next_hop(settings.proxy, self._started_with.listen, self._config_file)
        except ConfigError as error:
            log_lines(error)
            log.error("the configuration is not usable; keeping the old one")
            return False
        # Which processes run, and so where the model lies, was settled at the start.
        self._settings = replace(settings, sharing=self._sharing_in(settings))
        use_log_format(settings.log.format)
        for setting in all_settings():
            old, new = (setting.text_in(each) for each in (self._started_with, settings))
            if setting.restart and old != new:
                log.warning("%s needs a restart to change from %s to %s", setting.name, old, new)
        return True

    def _sharing_in(self, settings: Settings) -> Sharing:
        old = self._settings.sharing
        return settings.sharing if settings.sharing.role == old.role else old

    def _load_model(self) -> bool:
        """False for a model that is there, and bad."""
        try:
            copy = copy_model(model_folder(self._settings))
        except ModelError as error:
            self._model_fault = str(error)
            if isinstance(error, WithdrawnError):
                self._replace_copy(None)
            level = logging.WARNING if isinstance(error, NoModelError) else logging.ERROR
            effect = f"keeping model {self._model_id()}" if self._copy else "mail passes unscored"
            log.log(level, "%s: %s", effect, error)
            return isinstance(error, NoModelError)
        self._model_fault = ""
        self._replace_copy(copy)
        COUNTERS.set("model_made", copy.made)
        return True

    def _replace_copy(self, copy: ModelCopy | None) -> None:
        if self._copy:
            self._copy.file.close()
        self._copy = copy

    def _in_force(self) -> str:
        thresholds, proxy = self._settings.thresholds, self._settings.proxy
        relaying = f"next_hop={proxy.next_hop} position={proxy.position} "
        return (
            f"model={self._model_id()} tag={thresholds.tag} "
            f"reject={'never' if thresholds.reject is None else thresholds.reject} "
            f"{relaying if self._started_with.listen.proxy else ''}"
            f"configuration={self._config_file or 'none'}"
        )

    def _model_id(self) -> str:
        return self._copy.model.id if self._copy else "none"
