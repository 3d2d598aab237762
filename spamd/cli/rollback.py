"""`spamd rollback`."""

import argparse
from pathlib import Path

from spamd.classify.model import Model
from spamd.classify.model_file import ModelError, map_model
from spamd.cli.reload import hand_out
from spamd.cli.report import counted, when
from spamd.cli.terminal import PROGRAM, CommandError, add_config_option, say_waiting
from spamd.cli.trainer import begin_as_trainer
from spamd.state.files import training_lock
from spamd.state.history import KeptModel, hold, kept_models
from spamd.state.models import republish, usable_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--list", action="store_true", help="show the models that are kept")
    choice.add_argument(
        "model", metavar="MODEL", nargs="?", help="the id to go to (default: the one before)"
    )
    parser.epilog = (
        "Afterwards `spamd train` goes on learning, and publishes nothing until it is run with "
        "--resume."
    )


def run(arguments: argparse.Namespace) -> int:
    settings = begin_as_trainer(arguments.config)
    state_dir = settings.state_dir
    if not kept_models(state_dir):
        raise CommandError(f"no models are kept in {Path(state_dir, 'models')}")
    if arguments.list:
        _list(state_dir)
        return 0
    with training_lock(state_dir, say_waiting):
        chosen = _choose(state_dir, arguments.model)
        try:
            _open(chosen)
        except ModelError as error:
            raise CommandError(f"{chosen.path} {error}; --list shows the others") from None
        hold(state_dir)
        republish(chosen, state_dir)
        print(f"Published model {chosen.id}, of {when(chosen.time / 1000)}.")
        print(f"`{PROGRAM} train` will publish no other until you run it with --resume.")
        return hand_out(settings)


def _choose(state_dir: str, wanted: str | None) -> KeptModel:
    kept, live = kept_models(state_dir), usable_model(state_dir)
    if wanted:
        matches = [model for model in kept if model.id.startswith(wanted.lower())]
        if len(matches) != 1:
            raise CommandError(f"{len(matches)} kept models match {wanted}; --list shows them")
        return matches[0]
    ids = [model.id for model in kept]
    if live and live.fitted_id in ids:  # a corrected model comes after the same one as fitted
        kept = kept[ids.index(live.fitted_id) + (not live.corrections) :]
    elif not live and len(kept) > 1 and not _is_sound(kept[0]):  # it shares the damaged file
        kept = kept[1:]
    if not kept:
        raise CommandError("no model is kept that is older than the published one")
    return kept[0]


def _list(state_dir: str) -> None:
    live = usable_model(state_dir)
    for kept in kept_models(state_dir):
        try:
            summary = _open(kept).summary
            about = f"{summary.spam_samples:,} spam and {summary.ham_samples:,} ham"
        except ModelError as error:
            about = str(error)
        mark = "  (published)" if live and live.id == kept.id else ""
        if live and live.corrections and live.fitted_id == kept.id:
            corrections = counted(live.corrections, "correction")
            print(f"{live.id}  {kept.id} with {corrections}  (published)")
        print(f"{kept.id}  {when(kept.time / 1000)}  {about}{mark}")


def _is_sound(kept: KeptModel) -> bool:
    try:
        _open(kept)
    except ModelError:
        return False
    return True


def _open(kept: KeptModel) -> Model:
    with kept.path.open("rb") as file:
        model = map_model(file.fileno())
    if model.id != kept.id:  # `cp` over the published model writes into this one too
        raise ModelError(f"has been overwritten with model {model.id}")
    return model
