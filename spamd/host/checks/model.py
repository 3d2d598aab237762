"""Is there a sound model?"""

from collections.abc import Iterator

from spamd.classify.model_file import ModelError
from spamd.host.checks.finding import Finding, Installation
from spamd.host.checks.sharing import look_in_store
from spamd.state.health import model_problem
from spamd.state.models import load_model, model_folder
from spamd.state.record import read_record


def check_model(installation: Installation) -> Iterator[Finding]:
    settings = installation.settings
    try:
        model = load_model(model_folder(settings))
    except ModelError as error:
        problem = model_problem(error, read_record(settings.state_dir), settings, "unscored")
        is_coming = (
            settings.sharing.role == "follow"
            and look_in_store(settings.sharing, None).level == "ok"
        )
        yield Finding("note" if is_coming else "failed", problem.reason, problem.remedy)
    else:
        counts = f"{model.summary.spam_samples:,} spam and {model.summary.ham_samples:,} ham"
        yield Finding("ok", f"{model.id} is sound, from {counts}")
