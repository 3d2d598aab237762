import html
from html.entities import html5

from hypothesis import given
from hypothesis import strategies as st

from spamd.mail.entities import unescaped

BITS = "& & &# &#x &#X ; 0 00 1 65 128 d800 FDD0 fffe 10ffff amp lt not in frac12 AElig a é <"


@given(st.lists(st.sampled_from(BITS.split()), max_size=20).map("".join))
def test_references_mean_what_the_standard_library_says(text):
    assert unescaped(text.encode()).decode() == html.unescape(text)


def test_every_name_and_number():
    names = [name + end for name in html5 if name != "nbsp;" for end in ("", "x;")]
    text = "".join(f"&{each}" for each in (*names, *(f"#{n}" for n in range(0x20100))))
    assert unescaped(text.encode()).decode() == html.unescape(text)


def test_a_number_may_have_any_length():
    assert unescaped(f"&#{'0' * 5000}65;&#{'9' * 5000};".encode()).decode() == "A\ufffd"
