import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.classify.passages import BLOCK_GRAMS, worst_passage, worst_passages

WEIGHTS = np.random.default_rng(0).normal(size=300).astype(np.float32)


def text(length):
    return np.random.default_rng(length).integers(len(WEIGHTS), size=length, dtype=np.uint32)


def plainly(slots):
    blocks = [set(slots[at : at + BLOCK_GRAMS]) for at in range(0, len(slots), BLOCK_GRAMS)]
    passages = [blocks[at : at + 3] for at in range(max(len(blocks) - 2, 1))]
    counted = [[slot for block in passage for slot in block] for passage in passages]
    return max(WEIGHTS[own].sum() / (len(own) + 100) ** 0.5 for own in counted)


@given(st.lists(st.integers(1, 1500) | st.sampled_from([200, 600, 601]), min_size=1, max_size=5))
def test_each_text_of_a_batch_gets_its_own_worst_passage(lengths):
    texts = list(map(text, lengths))
    found = worst_passages(np.concatenate(texts), np.cumsum([0, *lengths]), WEIGHTS.take)
    assert found.scores == pytest.approx(list(map(plainly, texts)), abs=1e-4)
    places, scale = worst_passage(texts[0], WEIGHTS.take)
    assert WEIGHTS[texts[0][places]].sum() * scale == pytest.approx(found.scores[0], abs=1e-4)
