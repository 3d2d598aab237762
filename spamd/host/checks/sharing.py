"""Does the store have a sound model, and the right one?"""

from collections.abc import Iterator

from spamd.classify.model_file import ModelError
from spamd.config.settings import Sharing
from spamd.host.checks.finding import Finding, Installation
from spamd.state.files import file_in_memory
from spamd.state.models import usable_model
from spamd.state.sharing import SharedModel, SharingError


def check_sharing(installation: Installation) -> Iterator[Finding]:
    settings = installation.settings
    if settings.sharing.role:
        own = usable_model(settings.state_dir) if settings.sharing.role == "publish" else None
        yield look_in_store(settings.sharing, own.fitted_id if own else None)


def look_in_store(sharing: Sharing, expected: str | None) -> Finding:
    store, publish = SharedModel(sharing), "run `spamd train` on the host that trains"
    try:
        offer = store.offer()
        if not (offer and offer.model):
            return Finding("failed", f"{sharing.url} has no model under {sharing.key}", publish)
        with file_in_memory("spamd-model") as file:
            found = store.download(file)
    except SharingError as error:
        remedy = "start the server, or correct the settings under sharing"
        return Finding("failed", str(error), remedy)
    except ModelError as error:
        return Finding("failed", f"the model in {sharing.url} {error}", publish)
    if expected not in (None, found):
        return Finding("failed", f"{sharing.url} has model {found}, not {expected}", publish)
    return Finding("ok", f"{sharing.url} has model {found}, and it is sound")
