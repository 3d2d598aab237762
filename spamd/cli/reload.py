"""Have the running daemons take up the published model, and say how that went."""

from spamd.cli.terminal import FAILED, warn
from spamd.state.daemons import Daemon, reload_daemon, running_daemons


def reload_daemons(state_dir: str, model_id: str | None, *, is_new: bool = True) -> int:
    """Returns the exit status. A daemon that has this model already is left alone."""
    daemons = running_daemons(state_dir)
    if is_new and model_id and not daemons:
        print("No daemon is running. `spamd serve` loads the model when it starts.")
    status = 0
    for daemon in daemons:
        if daemon.serving.model == model_id:
            continue
        if fault := _reload(daemon, model_id):
            warn(f"the daemon still has model {daemon.serving.model or 'none'}: {fault}")
            status = FAILED
        else:
            done = f"loaded model {model_id}" if model_id else "given up its model"
            print(f"The daemon, process {daemon.pid}, has {done}.")
    return status


def _reload(daemon: Daemon, model_id: str | None) -> str:
    if not daemon.pid:
        return "it runs in another container; send it SIGHUP from there"
    try:
        reloaded = reload_daemon(daemon)
    except OSError as error:
        return f"cannot send SIGHUP to process {daemon.pid}: {error.strerror}"
    if not reloaded:
        return f"process {daemon.pid} did not answer SIGHUP"
    if reloaded.serving.model != model_id:
        return reloaded.serving.model_fault or "see its log"
    return ""
