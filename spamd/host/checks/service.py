"""Do the units start at boot, and does their sandbox let them write the state?"""

import os
from collections.abc import Iterator

from spamd.config.settings import Settings
from spamd.host.checks.finding import Finding, Installation
from spamd.host.units import (
    DAEMON_UNIT,
    TIMER_UNIT,
    TRAINER_UNIT,
    WATCHER_UNIT,
    is_service,
    unit_property,
)
from spamd.state.daemons import daemon_folder


def check_service(installation: Installation) -> Iterator[Finding]:
    settings = installation.settings
    if not is_service(installation.config_file) or unit_property(DAEMON_UNIT, "Id") is None:
        return
    has_timer = unit_property(TIMER_UNIT, "UnitFileState") == "enabled"
    starter, trainer = (TIMER_UNIT, TRAINER_UNIT) if has_timer else (WATCHER_UNIT, WATCHER_UNIT)
    for unit in (DAEMON_UNIT, starter) if settings.trains_unattended else (DAEMON_UNIT,):
        states = unit_property(unit, "UnitFileState"), unit_property(unit, "ActiveState")
        # The daemon reloads for each new model, so at any moment.
        if states in (("enabled", "active"), ("enabled", "reloading")):
            yield Finding("ok", f"{unit} is enabled and active")
        else:
            yield Finding(
                "note",
                f"{unit} is {' and '.join(map(str, states))}",
                f"run: systemctl enable --now {unit}",
            )
    state = os.path.normpath(settings.state_dir)
    for unit, folder in (DAEMON_UNIT, str(daemon_folder(state))), (trainer, state):
        if (
            state != Settings().state_dir
            and folder not in (unit_property(unit, "ReadWritePaths") or "").split()
        ):
            remedy = f"run `systemctl edit {unit}`, and add ReadWritePaths={folder} under [Service]"
            yield Finding("failed", f"the sandbox of {unit} cannot write {folder}", remedy)
