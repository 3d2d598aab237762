"""Publish a model, and open the published one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from spamd.classify.model import Model
from spamd.classify.model_file import FILE_BYTES, ModelError, map_model, write_model


class NoModelError(ModelError):
    """Nothing has been published yet."""


@dataclass(frozen=True, slots=True)
class ModelCopy:
    """A verified model in shared memory, which any process given `file` can map."""

    model: Model
    file: IO[bytes]


def model_path(state_dir: str) -> Path:
    return Path(state_dir, "model")


def publish_model(model: Model, state_dir: str) -> Model:
    """Replace the published model in one step. The caller holds the training lock."""
    path = model_path(state_dir)
    draft = path.with_name("model.new")
    draft.unlink(missing_ok=True)
    try:
        with draft.open("x+b") as file:
            os.fchmod(file.fileno(), 0o644)  # the folder's mode decides who may read it
            write_model(model, file)
            os.fsync(file.fileno())
            written = map_model(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(state_dir, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
    return written


def load_model(state_dir: str) -> Model:
    with _published(state_dir) as file:
        return map_model(file.fileno())


def copy_model(state_dir: str) -> ModelCopy:
    """For a daemon. Were it to map the file itself, `cp` over that would kill it with SIGBUS."""
    with _published(state_dir) as file:
        if os.fstat(file.fileno()).st_size != FILE_BYTES:
            map_model(file.fileno())  # says what is wrong, without copying a file of any size
        copy = os.fdopen(os.memfd_create("spamd-model"), "w+b")
        try:
            shutil.copyfileobj(file, copy)
            copy.flush()
            return ModelCopy(map_model(copy.fileno()), copy)
        except BaseException:
            copy.close()
            raise


@contextmanager
def _published(state_dir: str) -> Iterator[IO[bytes]]:
    path = model_path(state_dir)
    try:
        with path.open("rb") as file:
            yield file
    except FileNotFoundError:
        raise NoModelError(
            f"there is no model at {path}; make one with `spamd train --spam PATH --ham PATH`"
        ) from None
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from None
    except ModelError as error:
        raise ModelError(f"{path} {error}; `spamd train` rebuilds it from the samples") from None
