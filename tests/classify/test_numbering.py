from array import array

from hypothesis import given, settings
from hypothesis import strategies as st

from spamd.classify.numbering import Numbering
from spamd.classify.table import SLOTS


@settings(deadline=None)
@given(st.lists(st.lists(st.integers(0, 20) | st.just(SLOTS - 1)), max_size=5))
def test_each_slot_has_one_number_that_leads_back_to_it(messages):
    numbering = Numbering()
    numbers = [numbering.numbers(array("I", slots)) for slots in messages]
    assert [[numbering.slots[n] for n in each] for each in numbers] == messages
    assert len(numbering.slots) == len(set().union(*messages))
