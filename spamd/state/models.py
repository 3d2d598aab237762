"""Publish a model, and open the published one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from spamd.classify.corrections_file import MAX_BYTES
from spamd.classify.model import Model
from spamd.classify.model_file import (
    FILE_BYTES,
    ModelError,
    bytes_for_scoring,
    map_model,
    write_model,
)
from spamd.config.settings import Settings
from spamd.state.daemons import daemon_folder
from spamd.state.files import draft_path, file_in_memory, replacing, sync_folder
from spamd.state.history import KeptModel, keep_model, thin_out

_FETCHED = "the daemon fetches one from the store, once the host that trains has published it"


class NoModelError(ModelError):
    """Nothing has been published yet."""


class WithdrawnError(NoModelError):
    """The model held mail that is to be forgotten, and too little is left for another."""


@dataclass(frozen=True, slots=True)
class ModelCopy:
    """What scoring needs of a model, verified. Any process that is given `file` can map it."""

    model: Model
    file: IO[bytes]
    made: float
    """In Unix time."""


def model_folder(settings: Settings) -> str:
    """A daemon that follows a store writes the model itself, in the one folder where it can."""
    is_following = settings.sharing.role == "follow"
    return str(daemon_folder(settings.state_dir)) if is_following else settings.state_dir


def model_path(state_dir: str) -> Path:
    return Path(state_dir, "model")


@contextmanager
def new_model(state_dir: str) -> Iterator[IO[bytes]]:
    with replacing(model_path(state_dir)) as file:
        yield file
    _withdrawn_path(state_dir).unlink(missing_ok=True)
    publish_corrections(b"", state_dir)


def publish_corrections(packed: bytes, state_dir: str) -> None:
    """They replace the earlier ones. The caller holds the training lock."""
    if not packed:
        _corrections_path(state_dir).unlink(missing_ok=True)
    elif packed != published_corrections(state_dir):
        with replacing(_corrections_path(state_dir)) as file:
            file.write(packed)


def published_corrections(state_dir: str) -> bytes:
    with suppress(FileNotFoundError), _corrections_path(state_dir).open("rb") as file:
        return file.read(min(os.fstat(file.fileno()).st_size, MAX_BYTES))
    return b""


def _corrections_path(state_dir: str) -> Path:
    return Path(state_dir, "corrections")


def publish_model(model: Model, state_dir: str, labelled_at: int) -> Model:
    """Replace the published model in one step. The caller holds the training lock."""
    with new_model(state_dir) as file:
        write_model(model, file)
        written = map_model(file.fileno())
        os.fsync(file.fileno())
        keep_model(state_dir, file.name, written.id, labelled_at)
    thin_out(state_dir, but=written.id)
    return written


def republish(kept: KeptModel, state_dir: str) -> None:
    publish_corrections(b"", state_dir)
    path = model_path(state_dir)
    draft = draft_path(path)
    os.link(kept.path, draft)
    draft.replace(path)
    draft.unlink(missing_ok=True)  # between two links to one file, a rename does nothing
    sync_folder(path.parent)


def withdraw_model(state_dir: str) -> None:
    """Unlike a model that is merely missing, this one a daemon gives up at its next reload."""
    with replacing(_withdrawn_path(state_dir)):
        pass
    model_path(state_dir).unlink(missing_ok=True)
    publish_corrections(b"", state_dir)


def is_withdrawn(state_dir: str) -> bool:
    return _withdrawn_path(state_dir).exists()


def _withdrawn_path(state_dir: str) -> Path:
    return Path(state_dir, "withdrawn")


def usable_model(state_dir: str, *, as_fitted: bool = False) -> Model | None:
    with suppress(ModelError):
        return load_model(state_dir, as_fitted=as_fitted)
    return None


def load_model(state_dir: str, *, as_fitted: bool = False, for_scoring: bool = False) -> Model:
    """With its corrections, unless `as_fitted`. With `for_scoring` it may lack its counts."""
    with _published(state_dir) as file:
        corrections = b"" if as_fitted else published_corrections(state_dir)
        return map_model(file.fileno(), for_scoring=for_scoring, corrections=corrections)


def copy_model(state_dir: str) -> ModelCopy:
    """For a daemon. Were it to map the file itself, `cp` over that would kill it with SIGBUS."""
    with _published(state_dir) as file:
        if os.fstat(file.fileno()).st_size != FILE_BYTES:
            map_model(file.fileno())  # says what is wrong, without copying a file of any size
        copy = file_in_memory("spamd-model")
        try:
            left = bytes_for_scoring(file.fileno())
            while left and (sent := os.sendfile(copy.fileno(), file.fileno(), None, left)):
                left -= sent
            corrections = published_corrections(state_dir)
            model = map_model(
                copy.fileno(), for_scoring=True, corrections=corrections, in_place=True
            )
            return ModelCopy(model, copy, os.fstat(file.fileno()).st_mtime)
        except BaseException:
            copy.close()
            raise


@contextmanager
def _published(state_dir: str) -> Iterator[IO[bytes]]:
    path = model_path(state_dir)
    is_fetched = path.parent == daemon_folder(str(path.parent.parent))
    try:
        with path.open("rb") as file:
            yield file
    except FileNotFoundError:
        kind = WithdrawnError if is_withdrawn(state_dir) else NoModelError
        remedy = (
            _FETCHED if is_fetched else "`spamd train` makes one once it has enough spam and ham"
        )
        raise kind(f"there is no model at {path}; {remedy}") from None
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from None
    except ModelError as error:
        remedy = _FETCHED if is_fetched else "`spamd train` rebuilds it from the samples"
        raise ModelError(f"{path} {error}; {remedy}") from None
