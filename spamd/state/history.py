"""The models that are kept for rollback, and the hold that a rollback puts on publishing."""

import os
import re
from pathlib import Path

from msgspec import Struct

from spamd.config.kinds import DAY
from spamd.state.files import replacing, sync_folder

KEPT_NEWEST = 4
KEPT_DAYS = 3
"""Frequent fits push the newest out within an hour, so the last model of earlier days stays too."""
_NAME = re.compile(r"(\d+)-([0-9a-f]+)")


class KeptModel(Struct, frozen=True):
    time: int
    """When its samples were labelled, in milliseconds of Unix time."""
    id: str
    path: Path


def kept_models(state_dir: str) -> list[KeptModel]:
    """The newest first. The published one is among them."""
    paths = Path(state_dir, "models").glob("*")
    names = ((_NAME.fullmatch(path.name), path) for path in paths)
    kept = [KeptModel(int(name[1]), name[2], path) for name, path in names if name]
    return sorted(kept, key=lambda model: -model.time)


def keep_model(state_dir: str, file: str, model_id: str, time: int) -> None:
    folder = Path(state_dir, "models")
    folder.mkdir(exist_ok=True)
    for same in kept_models(state_dir):
        if same.id == model_id:
            same.path.unlink()
    os.link(file, folder / f"{time}-{model_id}")
    sync_folder(folder)


def thin_out(state_dir: str, *, but: str) -> None:
    kept = kept_models(state_dir)
    last_of_day = {model.time // (1000 * DAY): model for model in reversed(kept)}
    staying = [*kept[:KEPT_NEWEST], *list(last_of_day.values())[-1 - KEPT_DAYS :]]
    for model in kept:
        if model not in staying and model.id != but:
            model.path.unlink()


def discard_models(state_dir: str, *, but: str) -> None:
    for model in kept_models(state_dir):
        if model.id != but:
            model.path.unlink()
    sync_folder(Path(state_dir))


def is_held(state_dir: str) -> bool:
    return Path(state_dir, "held").exists()


def held_since(state_dir: str) -> float:
    return Path(state_dir, "held").stat().st_mtime


def hold(state_dir: str) -> None:
    with replacing(Path(state_dir, "held")):
        pass


def release(state_dir: str) -> None:
    Path(state_dir, "held").unlink(missing_ok=True)
