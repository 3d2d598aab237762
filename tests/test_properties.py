"""The fuzzer's properties, on seeded inputs."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.properties import PROPERTIES, pieces_for


@pytest.mark.parametrize("name", PROPERTIES)
@settings(max_examples=300)
@given(st.data())
def test_it_holds_for_any_bytes(name, data):
    piece = st.sampled_from(pieces_for(name)) | st.binary(max_size=4)
    pieces = data.draw(st.lists(piece, max_size=25))
    PROPERTIES[name](b"".join(pieces))
