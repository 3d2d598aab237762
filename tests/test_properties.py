"""The fuzzer's properties, on seeded inputs."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.properties import PIECES, PROPERTIES


@pytest.mark.parametrize("name", PROPERTIES)
@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=25))
def test_it_holds_for_any_bytes(name, pieces):
    PROPERTIES[name](b"".join(pieces))
