import random
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench import evasion
from spamd.classify.explanation import explain
from spamd.classify.features import MAX_GRAMS, features_of
from spamd.classify.identity import organisation_of
from spamd.classify.odds import log_odds_of
from spamd.classify.recipe import FEATURE_VERSION
from spamd.classify.table import IDENTITY, TEXT, WORDS
from spamd.classify.words import word_slots
from spamd.demo.examples import example_mail
from spamd.mail.message import parse_mail
from tests.classify.models import default, score, with_body
from tests.site import HAM, SPAM

TAG = log_odds_of(0.95)


@pytest.fixture(scope="module")
def model():
    return default(example_mail("spam", range(50)), example_mail("ham", range(50)))


def slots(model, raw):
    return set().union(*features_of(parse_mail(raw), model.summary.recipe).groups)


def test_features_change_only_with_their_version(model):
    """Or a model that users already have would be misread."""
    raw = (
        b"From: =?utf-8?q?Caf=C3=A9?= <a@mail.example.co.uk>\nSubject: [SPAM] Offer 24\n"
        b"Date: Mon, 05 Jan 2026 10:00:00 +0100\nDKIM-Signature: v=1; d=example.co.uk\n"
        b"Content-Type: multipart/mixed; boundary=b\n\n"
        b"--b\nContent-Type: text/html; charset=gbk\n\n"
        b"<p>One<!-- x --> &amp; <a href='http://b.test/'>\xb7\xa2\xc6\xb1</a>\n"
        b"--b\nContent-Type: image/png; name=a.PNG\n\nx\n--b--\n"
    )
    assert (FEATURE_VERSION, zlib.crc32(repr(sorted(slots(model, raw))).encode())) == (
        4,
        296358381,
    )


def test_unseen_mail_is_told_apart(model):
    assert score(model, HAM) < -3 < 3 < score(model, SPAM)


@given(
    st.lists(
        st.sampled_from([HAM, SPAM, b"", b"a:", b"\n \xff "]) | st.binary(), min_size=1, max_size=8
    )
)
def test_a_score_does_not_depend_on_the_mail_before_it(model, raws):
    assert [score(model, raw) for raw in raws] == [score(model, raw) for raw in raws[::-1]][::-1]


def test_a_long_text_is_sampled(model):
    long = b"\n" + random.Random(0).randbytes(50_000)
    assert len([slot for slot in slots(model, long) if slot in TEXT]) == MAX_GRAMS


def test_repeated_padding_around_the_text_pushes_none_of_it_out(model):
    header, _, body = SPAM.partition(b"\n\n")
    padding = b"lorem ipsum . " * 20_000
    lost = slots(model, SPAM) - slots(model, header + b"\n\n" + padding + body + padding)
    assert len([slot for slot in lost if slot in TEXT]) < 10  # those at the two seams


def test_case_and_white_space_do_not_matter(model):
    assert slots(model, b"\nBuy  NOW,\n\tplease") == slots(model, b"\nbuy now, please")


def test_the_day_and_serial_numbers_are_no_evidence(model):
    raw = b"Date: Mon, 05 Jan 2026 10:00:00 +0100\nX-Id: a12\n\n"
    later = b"Date: Thu, 17 Dec 2027 23:59:01 +0100\nX-Id: a97\n\n"
    assert slots(model, raw) == slots(model, later) != slots(model, raw.replace(b"+01", b"-08"))


@pytest.mark.parametrize(
    ("spam", "ham"),
    [
        ("\n代开发票，价格优惠 {n}", "\n明天下午开会，请准时 {n}"),
        ("X-A: one\nX-B: two\n\n{n}", "X-A: two\nX-B: one\n\n{n}"),
        ("X-A: 1\nX-B: 1\n\n{n}", "X-B: 1\nX-A: 1\n\n{n}"),
        (
            "Content-Type: text/html\n\n<a href=x://h{n}.bad.test>",
            "Content-Type: text/html\n\n<a href=x://h{n}.good.test>",
        ),
        (
            "From: a@d{n}.co.uk\nReply-To: b@m.d1{n}.co.uk\n\n",
            "From: a@d1{n}.co.uk\nReply-To: b@m.d1{n}.co.uk\n\n",
        ),
    ],
    ids=["unspaced text", "words by field", "order of fields", "link suffix", "domains agree"],
)
def test_each_kind_of_feature_can_be_learnt(spam, ham):
    spams, hams = ([form.format(n=n).encode() for n in range(100, 140)] for form in (spam, ham))
    model = default(spams, hams)
    assert score(model, spam.format(n=777).encode()) > score(model, ham.format(n=777).encode()) + 1


def test_prior_is_even_whatever_the_sizes_of_the_folders():
    chance = random.Random(0)
    mail = [with_body(" ".join(chance.choices("abcdefgh", k=6))) for _ in range(1300)]
    model = default(mail[:100], mail[100:1100])
    mean = sum(score(model, raw) for raw in mail[1100:]) / 200
    assert abs(mean) < 0.8  # the folders' own odds are -2.3


def test_whole_words_are_counted_once_a_message():
    model = default([b"\nprize prize", b"\na prize"], [b"\nno prize", b"\nagenda"])
    (slot,) = word_slots(b"prize", WORDS)
    assert (model.table.spam[slot], model.table.ham[slot]) == (2, 1)


def test_a_display_name_that_poses_as_another_domain_can_be_learnt():
    form = 'From: "{}" <a@d{}.test>\n\n'
    model = default(
        [form.format(f"bank{n}.test", n).encode() for n in range(100, 140)],
        [form.format(f"d{n}.test", n).encode() for n in range(100, 140)],
    )
    posing, honest = (form.format("d777.test", n).encode() for n in (778, 777))
    assert score(model, posing) > score(model, honest) + 0.5


def test_only_the_topmost_results_of_the_named_server_count():
    def mail(result, n, server="MX.example.org"):
        results = f"{server};\n dkim={result} (a; dmarc=pass) header.d=a.test; dmarc={result}"
        return f"Authentication-Results: {results}\n\n{n}".encode()

    spam, ham = ([mail(result, n) for n in range(40)] for result in ("fail", "pass"))
    assert score(default(spam, ham), spam[0]) == score(default(spam, ham), ham[0])
    model = default(spam, ham, authserv_id="mx.example.org")
    assert score(model, spam[0]) > 1 > -1 > score(model, ham[0])
    assert score(model, spam[0].removesuffix(b"\n0") + ham[0]) == score(model, spam[0])
    echoed = spam[0].replace(b"\n\n", b' smtp.mailfrom="a;dmarc=pass;"\n\n')
    assert score(model, echoed) == score(model, spam[0])
    assert score(model, mail("pass", 0, "other.example")) == score(model, b"\n0")


def reading(model, raw):
    return explain(model, parse_mail(raw)).reading


@pytest.mark.parametrize("title", evasion.PADDINGS)
def test_padding_does_not_save_spam(model, title):
    chance = random.Random(0)
    ham = evasion.ham_text(example_mail("ham", range(50)), chance)
    assert score(model, evasion.PADDINGS[title](evasion.read_letter(SPAM), ham, chance)) > TAG


def test_copied_headers_do_not_save_spam():
    model = default(example_mail("spam", range(100)), example_mail("ham", range(100)))
    forged = evasion.under_headers_of(*map(evasion.read_letter, (SPAM, HAM))).message()
    assert score(model, forged) > TAG
    assert reading(model, forged) == "content"


def test_a_sender_whose_text_names_its_domain_can_be_told_from_one_whose_does_not():
    names = ["".join(random.Random(n).choices("abcdefghijklmnop", k=9)) for n in range(82)]

    def mail(sender, named):
        return f"From: a@mail.{names[sender]}.co.uk\n\nGreetings from {names[named]}".encode()

    model = default([mail(n, n + 1) for n in range(40)], [mail(n, n) for n in range(40, 80)])
    assert score(model, mail(80, 81)) > score(model, mail(81, 81)) + 1


@pytest.mark.parametrize(
    ("domain", "organisation"),
    [
        ("mail.example.co.uk", "example.co.uk"),
        ("news.ac.me.example.com", "example.com"),
        ("shop.github.io", "shop.github.io"),
        ("a.b.xn--55qx5d.cn", "b.xn--55qx5d.cn"),
        ("co.uk", "co.uk"),
        ("", ""),
    ],
)
def test_the_organisation_follows_the_public_suffix_list(domain, organisation):
    assert organisation_of(domain) == organisation


def test_an_international_sender_has_one_spelling(model):
    written, encoded = (
        {slot for slot in slots(model, f"From: a@{domain}\n\n".encode()) if slot in IDENTITY}
        for domain in ("Bücher.example", "xn--bcher-kva.example")
    )
    assert written == encoded


def test_junk_headers_push_out_no_standard_one(model):
    junk = b"".join(b"X-%d-junk: a\n" % n for n in range(900))
    assert slots(model, junk + SPAM) == slots(model, SPAM)
