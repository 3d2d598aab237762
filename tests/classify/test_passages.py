import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.classify.passages import BLOCK_GRAMS, worst_passage

WEIGHTS = np.random.default_rng(0).normal(size=300).astype(np.float32)


def text(length):
    return np.random.default_rng(length).integers(len(WEIGHTS), size=length, dtype=np.uint32)


def plainly(slots):
    blocks = [set(slots[at : at + BLOCK_GRAMS]) for at in range(0, len(slots), BLOCK_GRAMS)]
    passages = [blocks[at : at + 3] for at in range(max(len(blocks) - 2, 1))]
    counted = [[slot for block in passage for slot in block] for passage in passages]
    return max(WEIGHTS[own].sum() / (len(own) + 100) ** 0.5 for own in counted)


@given(st.integers(1, 1500) | st.sampled_from([200, 600, 601]))
def test_the_worst_passage_is_found_with_its_place(length):
    slots = text(length)
    found = worst_passage(slots.data, WEIGHTS.data)
    assert found.score == pytest.approx(plainly(slots), abs=1e-4)
    total = sum(WEIGHTS[np.unique(slots[block])].sum() for block in found.blocks())
    assert total * found.scale == pytest.approx(found.score, abs=1e-4)
