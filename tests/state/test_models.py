import mmap
import os

import numpy as np
import pytest

from spamd.classify import model_file
from spamd.classify.model_file import FILE_BYTES, ModelError
from spamd.state.models import NoModelError, copy_model, load_model, publish_model
from tests.classify.models import default, score, textbook
from tests.site import HAM, SPAM, spoilt


@pytest.fixture(scope="module")
def model():
    return default([SPAM], [HAM])


def test_model_is_mapped_from_one_file_of_fixed_size(folder, model):
    for each in (textbook(["a"], ["b"], prior=0.3), model):
        published = publish_model(each, str(folder), 0)
        loaded = load_model(str(folder))
        assert (folder / "model").stat().st_size == FILE_BYTES
        assert (loaded.id, loaded.summary) == (published.id, each.summary)
        assert score(loaded, SPAM) == score(each, SPAM)
        assert np.array_equal(loaded.table.ham, each.table.ham)
        assert isinstance(loaded.table.weights.obj, mmap.mmap)
    assert FILE_BYTES <= 64 << 20


def test_publishing_leaves_a_mapped_model_as_it_was(folder, model):
    old = publish_model(model, str(folder), 0)
    new = publish_model(default([HAM], [SPAM]), str(folder), 0)
    assert score(new, SPAM) < 0 < score(old, SPAM)


def test_a_failed_fit_replaces_nothing(folder, model):
    good = publish_model(model, str(folder), 0)
    with pytest.raises(ModelError, match="not finite"):
        publish_model(spoilt(model), str(folder), 0)
    assert load_model(str(folder)).id == good.id
    assert {path.name for path in folder.rglob("*")} == {"model", "models", f"0-{good.id}"}


@pytest.mark.parametrize("load", [load_model, copy_model])
@pytest.mark.parametrize(
    ("offset", "cause"),
    [(0, "not a spamd"), (12, "has format"), *((at, "checksum") for at in (40, 60, 22_000_000))],
)
def test_one_changed_byte_is_noticed(folder, model, load, offset, cause):
    publish_model(model, str(folder), 0)
    with (folder / "model").open("r+b") as file:
        file.seek(offset)
        file.write(b"\x7f")
    with pytest.raises(ModelError, match=cause):
        load(str(folder))


def test_a_daemon_takes_only_the_weights_and_the_trainer_notices_damaged_counts(folder, model):
    publish_model(model, str(folder), 0)
    with (folder / "model").open("r+b") as file:
        file.seek(FILE_BYTES - 1)
        file.write(b"\x7f")
    copy = copy_model(str(folder))
    with copy.file:
        assert os.fstat(copy.file.fileno()).st_size < 0.34 * FILE_BYTES
    assert score(copy.model, SPAM) == score(model, SPAM)
    with pytest.raises(ModelError, match="checksum"):
        load_model(str(folder))


def test_a_daemon_takes_the_counts_where_the_classifier_reads_them(folder):
    model = textbook(["a"], ["b"], combining="strongest-word")
    publish_model(model, str(folder), 0)
    copy = copy_model(str(folder))
    copy.file.close()
    assert score(copy.model, b"\nb c") == score(model, b"\nb c") < 0


@pytest.mark.parametrize("load", [load_model, copy_model])
def test_missing_and_cut_files_are_named(folder, model, load):
    with pytest.raises(NoModelError, match="spamd train"):
        load(str(folder))
    publish_model(model, str(folder), 0)
    with (folder / "model").open("r+b") as file:
        file.truncate(1000)
    with pytest.raises(ModelError, match="1,000 bytes"):
        load(str(folder))


def test_other_feature_version_is_never_misread(folder, model, monkeypatch):
    publish_model(model, str(folder), 0)
    monkeypatch.setattr(model_file, "READABLE_FEATURE_VERSIONS", (model_file.FEATURE_VERSION + 1,))
    with pytest.raises(ModelError, match=r"feature version.*rebuilds it"):
        load_model(str(folder))
