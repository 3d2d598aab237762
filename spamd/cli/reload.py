"""Have the daemons, here and on other hosts, take up the published model; and say how that went."""

from spamd.classify.model import Model
from spamd.cli.terminal import FAILED, warn
from spamd.config.settings import Settings
from spamd.state.daemons import Daemon, reload_daemon, running_daemons
from spamd.state.models import is_withdrawn, usable_model
from spamd.state.record import changing_record


def hand_out(settings: Settings, *, is_new: bool = True, is_correction: bool = False) -> int:
    """Returns the exit status. A daemon that has the model already is left alone."""
    model = usable_model(settings.state_dir)
    if not (model or is_withdrawn(settings.state_dir)):
        return 0
    model_id = model.id if model else None
    daemons = running_daemons(settings.state_dir)
    if is_new and model_id and not daemons:
        print("No daemon is running. It loads the model when it starts.")
    status = 0
    for daemon in daemons:
        if daemon.serving.model == model_id:
            continue
        if fault := _reload(daemon, settings.state_dir, model_id):
            warn(f"the daemon still has model {daemon.serving.model or 'none'}: {fault}")
            status = FAILED
        else:
            done = f"loaded model {model_id}" if model_id else "given up its model"
            print(f"The daemon, process {daemon.pid}, has {done}.")
    if settings.sharing.role == "publish":
        status = _share(settings, model, whole=not is_correction) or status
    return status


def _reload(daemon: Daemon, state_dir: str, model_id: str | None) -> str:
    reloaded = reload_daemon(daemon, state_dir)
    if reloaded and reloaded.serving.model != model_id and not reloaded.serving.model_fault:
        reloaded = reload_daemon(daemon, state_dir)  # that one had begun before we asked
    if not reloaded:
        return f"process {daemon.pid} did not reload"
    if reloaded.serving.model != model_id:
        return reloaded.serving.model_fault or "see its log"
    return ""


def _share(settings: Settings, model: Model | None, *, whole: bool) -> int:
    """Every run shares all of it, which also mends a store that has lost or damaged the model."""
    from spamd.state.sharing import SharedModel, SharingError  # noqa: PLC0415 - slow to import

    store, fault = SharedModel(settings.sharing), ""
    try:
        if model:
            store.put(model, settings.state_dir, even_if_there=whole)
        else:
            store.withdraw()
        print(f"The store has {f'model {model.id}' if model else 'no model now'}.")
    except SharingError as error:
        fault = str(error)
        warn(f"the other hosts keep their model until the next run: {error}")
    with changing_record(settings.state_dir) as record:
        record.sharing_fault = fault
    return FAILED if fault else 0
