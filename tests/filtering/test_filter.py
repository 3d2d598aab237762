import math

import pytest

from spamd.classify.scoring import Score
from spamd.config.settings import (
    Exempt,
    Headers,
    Proxy,
    Reject,
    Scan,
    Settings,
    Thresholds,
)
from spamd.config.training import Training
from spamd.filtering import filter as filtering
from spamd.filtering.filter import GTUBE, Filter
from spamd.filtering.submission import Envelope, Submission
from spamd.filtering.verdict import Action
from spamd.mail import message
from spamd.state.models import load_model
from tests.site import HAM, MISSED_SPAM, SPAM, spoilt


@pytest.fixture
def model(trained_state):
    return load_model(str(trained_state))


def decide(model, *raws, login="", **settings):
    mail_filter = Filter(Settings(**settings), model)
    return [mail_filter.decide(Submission(raw, Envelope(login=login))) for raw in raws]


def test_by_default_nothing_is_refused(model):
    ham, spam = decide(model, HAM, SPAM)
    assert (ham.name, ham.action, spam.name, spam.action) == (
        "ham",
        Action.ACCEPT,
        "spam",
        Action.ACCEPT,
    )
    assert spam.add_headers == (
        ("X-Spam-Probability", f"{spam.probability:.4f}"),
        ("X-Spam-Verdict", f"spam; model={model.id}"),
    )


def test_thresholds_are_inclusive_and_unrounded(model):
    at = decide(model, MISSED_SPAM)[0].probability
    above = math.nextafter(at, 1)
    for thresholds, name in (((above, above), "ham"), ((at, above), "spam"), ((at, at), "reject")):
        assert decide(model, MISSED_SPAM, thresholds=Thresholds(*thresholds))[0].name == name


def test_quarantine_takes_the_place_of_refusal(model):
    (verdict,) = decide(model, SPAM, thresholds=Thresholds(0.9, 0.9), reject=Reject("quarantine"))
    assert (verdict.action, verdict.reply) == (Action.QUARANTINE, "")


def test_exemption_is_per_message_and_can_be_switched_off(model):
    mail_filter = Filter(Settings(), model)
    submissions = [Submission(SPAM, Envelope(login="someone")), Submission(SPAM, Envelope())]
    assert [mail_filter.decide(each).name for each in submissions] == ["unscored", "spam"]
    assert (
        decide(model, SPAM, login="someone", exempt=Exempt(authenticated=False))[0].name == "spam"
    )


def test_with_no_model_mail_passes_even_if_faults_are_refused():
    (verdict,) = decide(None, SPAM, scan=Scan(on_fault="tempfail"))
    assert verdict.action is Action.ACCEPT
    assert verdict.add_headers == (("X-Spam-Verdict", "unscored; reason=no-model"),)
    assert verdict.remove_headers == ("X-Spam-Probability", "X-Spam-Verdict")


IN_HTML = SPAM.replace(b"\n\n", b"\nContent-Type: text/html\n\n<p style=private>", 1)


def endless(*_):
    while True:
        pass


def raising(*_):
    raise ValueError("private")


@pytest.mark.parametrize(("fault", "partial"), [(raising, "error"), (endless, "timeout")])
def test_a_message_that_cannot_be_read_is_still_scored_and_spares_the_next(
    model, monkeypatch, caplog, fault, partial
):
    monkeypatch.setattr(message, "read_page", fault)
    verdicts = decide(model, HAM, IN_HTML, SPAM, scan=Scan(timeout=0.1, on_fault="tempfail"))
    assert [(each.name, each.partial) for each in verdicts] == [
        ("ham", None),
        ("spam", partial),
        ("spam", None),
    ]
    assert "reading a message failed" in caplog.text
    assert "private" not in caplog.text


def test_each_attempt_is_announced_so_that_a_worker_is_not_taken_for_hung(model, monkeypatch):
    attempts = []
    monkeypatch.setattr(message, "read_page", raising)
    Filter(Settings(), model).decide(Submission(IN_HTML, Envelope()), lambda: attempts.append(1))
    assert len(attempts) == 2


@pytest.mark.parametrize(("on_fault", "reply"), [("accept", ""), ("tempfail", "451")])
def test_a_score_that_is_no_number_is_a_fault(model, on_fault, reply):
    (verdict,) = decide(spoilt(model), HAM, scan=Scan(on_fault=on_fault))
    assert (verdict.name, verdict.reason, verdict.reply[:3]) == ("unscored", "error", reply)


@pytest.mark.parametrize(("login", "action"), [("", Action.REFUSE), ("someone", Action.ACCEPT)])
def test_the_gtube_is_spam_from_anybody_and_refused_unless_exempt(model, login, action):
    (verdict,) = decide(model, HAM + GTUBE, login=login, thresholds=Thresholds(0.9, 0.9))
    assert (verdict.is_spam, verdict.action) == (True, action)


def test_spamassassin_points_never_round_across_the_threshold(model):
    at = decide(model, MISSED_SPAM)[0].probability
    for tag, headers in (
        (at, {"X-Spam-Flag": "YES", "X-Spam-Status": "Yes, score=5.0 required=5.0"}),
        (at + 1e-6, {"X-Spam-Status": "No, score=4.9 required=5.0"}),
    ):
        (verdict,) = decide(model, MISSED_SPAM, thresholds=Thresholds(tag), headers=Headers(True))
        assert dict(verdict.add_headers[2:]) == headers
        assert {"X-Spam-Flag", "X-Spam-Status"} < set(verdict.remove_headers)


REPORTING = Training(
    reports=("/var/vmail/example.org/spam/Maildir", "/var/vmail/example.org/one/Maildir/.Report"),
    report_addresses=("Junk@example.org",),
    exclude=("/var/vmail/example.org/two", "@private.example"),
    collect=True,
)


@pytest.mark.parametrize(
    ("recipients", "is_refused"),
    [
        (["one@example.org"], True),
        (["spam@example.net"], True),
        (["SPAM+x@example.org"], False),
        (["one@example.org", "junk@example.org"], False),
    ],
)
def test_mail_to_a_report_address_is_tagged_and_never_refused(model, recipients, is_refused):
    settings = Settings(thresholds=Thresholds(0.9, 0.9), training=REPORTING)
    verdict = Filter(settings, model).decide(Submission(SPAM, Envelope(recipients=recipients)))
    assert verdict.action == (Action.REFUSE if is_refused else Action.ACCEPT)
    assert dict(verdict.add_headers)["X-Spam-Verdict"].startswith("spam")


@pytest.mark.parametrize(
    ("raw", "envelope", "is_collected"),
    [
        (HAM, Envelope(recipients=("one@example.org",)), True),
        (SPAM, Envelope(recipients=("one@example.org",)), False),
        (HAM, Envelope(recipients=("one@example.org",), login="two"), False),
        (HAM, Envelope(), False),
        (HAM, Envelope(recipients=("spam@example.org",)), False),
        (HAM, Envelope(recipients=("one@example.org", "x@private.example")), False),
    ],
    ids=["passed", "flagged", "submitted", "no envelope", "report", "excluded"],
)
def test_what_is_collected(model, raw, envelope, is_collected):
    collecting = Filter(Settings(exempt=Exempt(False), training=REPORTING), model)
    verdict = collecting.decide(Submission(raw, envelope))
    assert collecting.policy.is_collected(envelope, verdict) == is_collected
    assert not Filter(Settings(), model).policy.is_collected(envelope, verdict)


@pytest.mark.parametrize(
    ("listener", "settings", "action"),
    [
        ("proxy", {}, Action.ACCEPT),
        ("proxy", {"proxy": Proxy(position="before-queue")}, Action.REFUSE),
        ("spamc", {}, Action.REFUSE),
        ("spamc", {"reject": Reject("quarantine")}, Action.ACCEPT),
        (
            "proxy",
            {"proxy": Proxy(position="before-queue"), "reject": Reject("quarantine")},
            Action.ACCEPT,
        ),
    ],
)
def test_a_listener_that_cannot_reject_tags(model, listener, settings, action):
    mail_filter = Filter(Settings(thresholds=Thresholds(0.9, 0.9), **settings), model)
    verdict = mail_filter.decide(Submission(SPAM, Envelope(), listener=listener))
    assert (verdict.action, verdict.is_spam) == (action, True)
    assert ("X-Spam-Flag" in verdict.remove_headers) == (listener == "spamc")


@pytest.mark.parametrize("tag", [0, 0.01, 0.5, 0.95, 1])
def test_points_rise_with_the_probability_and_reach_five_at_the_tag(model, tag, monkeypatch):
    scores = sorted([-1e6, -40, 40, 1e6, *(n / 50 for n in range(-400, 400))])
    left = scores[::-1]
    monkeypatch.setattr(filtering, "score_of", lambda _, mail: Score(left.pop(), mail))
    verdicts = decide(model, *[b""] * len(scores), thresholds=Thresholds(tag))
    points = [float(f"{verdict.points:.1f}") for verdict in verdicts]
    assert points == sorted(points)
    assert [each >= 5 for each in points] == [verdict.is_spam for verdict in verdicts]
