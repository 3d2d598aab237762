import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench import evasion
from bench.modern import modern_mail
from spamd.classify.explanation import explain, strongest_rows
from spamd.classify.scoring import score_of
from spamd.demo.examples import example_mail
from spamd.mail.message import parse_mail
from tests.classify.models import default, score, textbook, with_body
from tests.site import HAM, SPAM

CHINESE = "Content-Type: text/plain; charset=utf-8\n\n{} {}"


@pytest.fixture(scope="module")
def model():
    spam, ham = (
        [*example_mail(kind, range(50)), *(CHINESE.format(text, n).encode() for n in range(9))]
        for kind, text in (("spam", "代开发票，价格优惠"), ("ham", "明天下午开会，请准时"))
    )
    return default(spam, ham)


def parts(model, raw):
    explanation = explain(model, parse_mail(raw))
    assert explanation.log_odds == score(model, raw)
    assert sum(part.log_odds for part in explanation.parts) == pytest.approx(
        explanation.log_odds, abs=1e-5
    )
    assert sum(explanation.subtotals().values()) == pytest.approx(explanation.log_odds, abs=1e-5)
    return {part.text: part for part in explanation.parts}


@given(st.sampled_from([b"", HAM, SPAM]), st.text(), st.text(), st.binary())
def test_the_parts_add_up(model, raw, subject, text, noise):
    header = f"Subject: {subject}\nFrom: {text}\n".encode()
    parts(model, header + raw + text.encode() + noise)


def test_they_do_so_for_long_mail_and_for_every_reading(model):
    assert "the rest of the text" in parts(model, b"\n" + random.Random(0).randbytes(150_000))
    parts(model, modern_mail(1, 0))
    chance = random.Random(0)
    padding = evasion.ham_text(example_mail("ham", range(50)), chance)
    padded = evasion.VISIBLE["Visible ham after"](evasion.read_letter(SPAM), padding, chance)
    assert explain(model, parse_mail(padded)).reading == "passage"
    assert parts(model, padded)["caution with high scores"].log_odds < 0


def test_parts_are_words_headers_and_domains_with_their_counts(model):
    found = parts(model, SPAM)
    spams = example_mail("spam", range(50))
    for text, kind, needle in (
        ("payout", "word", b"payout"),
        ("x-mailer: bulkblaster", "header", b"BulkBlaster"),
        ("link: lucky-draw.test", "domain", b"claim.lucky-draw.test"),
    ):
        part = found[text]
        assert (part.kind, part.spam, part.ham) == (kind, sum(needle in raw for raw in spams), 0)
        assert part.log_odds > 0


def test_phrases_are_sentences_fields_and_domains(model):
    explanation = explain(model, parse_mail(SPAM))
    found = {phrase.text: phrase for phrase in explanation.phrases}
    for text, group in (
        ("No ticket needed, 100% guaranteed payout!", "text"),
        ("link: claim.lucky-draw.test", "links"),
    ):
        assert (found[text].group, found[text].strongest.ham) == (group, 0)
        assert found[text].log_odds > 0


@pytest.mark.parametrize("raw", [HAM, SPAM, b"", modern_mail(1)], ids=len)
def test_a_report_has_the_strongest_phrases_of_the_explanation(model, raw):
    mail = parse_mail(raw)
    rows, phrases = (
        strongest_rows(model, score_of(model, mail), 5),
        explain(model, mail).strongest(5),
    )
    assert [(each.group, each.text, pytest.approx(each.log_odds)) for each in rows] == [
        (each.group, each.text, each.log_odds) for each in phrases
    ]


def test_sentences_end_at_stops_and_blank_lines_in_any_script(model):
    text = "One two. Three\n\nfour\nfive 明天下午，请准时。" + "票" * 60
    phrases = explain(model, parse_mail(f"Subject: Hi\n\n{text}".encode())).phrases
    assert {each.text for each in phrases if each.group == "text"} == {
        *("Hi", "One two.", "Three", "four five 明天下午，", "请准时。", "票" * 48, "票" * 12)
    }


def test_a_missing_sender_is_counted_only_where_it_was_missing(model):
    part = parts(model, b"\nhello")["from: no domain"]
    assert (part.spam, part.ham) == (9, 9)


def test_each_word_gets_its_own_weight(model):
    found = parts(model, CHINESE.format("代开发票 \u200b ｐａｙｏｕｔ 下午开会", "zzqqzz").encode())
    assert found["代开发票"].log_odds > 0 > found["下午开会"].log_odds
    assert (found["代开发票"].spam, found["代开发票"].ham) == (9, 0)
    assert found["ｐａｙｏｕｔ"].log_odds > 5 * abs(found["zzqqzz"].log_odds)


@pytest.mark.parametrize(
    "settings", [{}, {"counting": "presence"}, {"combining": "strongest-word"}], ids=str
)
def test_the_textbook_filter_is_explained_by_its_words(settings):
    model = textbook(["cheap pills", "cheap watch"], ["lunch today"], **settings)
    found = parts(model, with_body("Cheap, cheap lunch unknown"))
    assert (found["cheap"].spam, found["cheap"].ham) == (2, 0)
    assert found["cheap"].log_odds > 0 == found["unknown"].log_odds
