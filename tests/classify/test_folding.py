import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.classify.folding import folded_offsets
from spamd.classify.folding import folded_text as folded


@pytest.mark.parametrize(
    "disguised",
    [
        "CHEAP\xa0pills",
        "ch\u200be\u00ada\u2060p\ufeff pi\u200dl\U000e0041ls\ufe0f",
        "ｃｈｅａｐ\u3000ＰＩＬＬＳ",
        "𝐜𝐡𝐞𝐚𝐩 𝓹𝓲𝓵𝓵𝓼",
        "ⓒⓗⓔⓐⓟ 🅿🅸🅻🅻🆂",
        "ᴄʜᴇᴀᴘ ᴘɪʟʟꜱ",
        "СНЕАР ріllѕ",
        "chεαρ ριlls",
        "chèa\u0301p pïlls",
    ],
)
def test_a_disguise_changes_nothing(disguised):
    assert folded(disguised) == "cheap pills"


@pytest.mark.parametrize(
    "alphabet", ["абвгдежзийклмнопрстуфхцчшщъыьэюяіє", "αβγδεζηθικλμνξοπρστυφχψω"]
)
def test_genuine_letters_stay_distinct(alphabet):
    assert len(set(folded(alphabet))) == len(alphabet)


def test_russian_and_greek_have_no_letter_case_left_and_other_scripts_are_untouched():
    assert folded("СЧЁТ НА ОПЛАТУ") == folded("счёт на оплату")
    assert folded("ΗΝΩΜΕΝΟΥ") == folded("ηνωμένου")
    for text in ("明天下午开会。𠮷", "こんにちは、ガイド", "안녕하세요", "नमस्ते", "สวัสดี", "مرحبا"):
        assert folded(text) == text


TEXT = st.text(st.characters(min_codepoint=1, codec="utf-8"))


@given(TEXT, TEXT)
def test_a_letter_does_not_depend_on_its_neighbours(one, other):
    apart = "".join(folded(f"|{each}|")[1:-1] for each in (one, other))
    assert folded(one + other).split() == apart.split()


@given(st.lists(TEXT, max_size=4))
def test_offsets_lead_to_the_same_places_in_the_folded_text(pieces):
    beginnings = ["".join(pieces[:count]) for count in range(len(pieces) + 1)]
    offsets = folded_offsets(beginnings[-1].encode(), [len(each.encode()) for each in beginnings])
    assert offsets == [len(folded(each).encode()) for each in beginnings]
