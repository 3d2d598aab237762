import base64

import pytest
from msgspec.structs import replace

from spamd.config.load import ConfigError, load_settings
from spamd.filtering.filter import GTUBE, Filter
from spamd.filtering.submission import Submission
from spamd.state.models import load_model
from tests.site import ENVELOPE, HAM, SPAM

RULES = """
thresholds:
  reject: 0.95
  reject_for:
    Lenient.example: null
    strict@lenient.example: 0.96
    "@cautious.example": 1
exempt:
  recipients: [sales@example.org, open.example]
  networks: [198.51.100.0/24, "2001:db8::/32"]
  senders:
    billing@partner.example: 203.0.113.0/28
    bank.example: [DMARC]
    friend@free.example: [dkim]
    shop.example: [spf, 203.0.113.99]
training:
  authserv_id: MX.example.org
"""
TEST_MAIL = b"Subject: a test\n\n%s\n" % GTUBE


@pytest.fixture
def decide(folder, trained_state):
    def run(raw=SPAM, rules=RULES, listener="milter", has_model=True, **envelope):
        (folder / "spamd.yaml").write_text(rules)
        model = load_model(str(trained_state)) if has_model else None
        submission = Submission(raw, replace(ENVELOPE, **envelope), listener=listener)
        verdict = Filter(load_settings(folder / "spamd.yaml"), model).decide(submission)
        return verdict.reason or verdict.name

    return run


@pytest.mark.parametrize(
    ("recipients", "outcome"),
    [
        ("a@example.org", "reject"),
        ("a@lenient.EXAMPLE", "spam"),
        ("a@sub.lenient.example", "reject"),
        ("Strict+lists@lenient.example", "reject"),
        ("a@cautious.example", "spam"),
        ("a@example.org strict@lenient.example", "reject"),
        ("a@example.org a@lenient.example", "spam"),
        ("PostMaster@example.org", "spam"),
        ("postmaster", "spam"),
        ("a@example.org abuse@example.org", "spam"),
        ("sales+x@example.org a@open.example", "recipient"),
        ("sales@example.org a@example.org", "spam"),
        ("a%example.org@open.example", "reject"),
        ("example.org!a@open.example", "reject"),
        ('"a@example.org"@open.example', "reject"),
        ("open.example", "reject"),
        ("postmaster+<a@example.org>", "reject"),
        ("a(@open.example", "reject"),
        ('sales@example.org. "sales"@example.org @b.example:sales@example.org', "recipient"),
    ],
)
def test_mail_is_rejected_or_exempt_only_if_it_is_so_for_all(decide, recipients, outcome):
    assert decide(recipients=tuple(recipients.split())) == outcome


@pytest.mark.parametrize(
    ("envelope", "outcome"),
    [
        ({"client_address": "198.51.100.7"}, "network"),
        ({"client_address": "::FFFF:198.51.100.7"}, "network"),
        ({"client_address": "2001:db8:1::1"}, "network"),
        ({"client_address": "198.51.101.7"}, "reject"),
        ({"client_address": "unknown"}, "reject"),
        ({"client_address": "198.51.100.7", "is_relayed": True}, "reject"),
        ({"is_local": True}, "local"),
        ({"recipients": ("sales@example.org",), "has_more_recipients": True}, "spam"),
        ({"sender": "Billing@partner.example", "client_address": "203.0.113.15"}, "sender"),
        ({"sender": "billing@partner.example", "client_address": "203.0.113.16"}, "reject"),
        ({"sender": "other@partner.example", "client_address": "203.0.113.15"}, "reject"),
        ({"sender": "a@shop.example", "client_address": "203.0.113.99"}, "sender"),
        ({"sender": "a@bank.example"}, "reject"),
    ],
)
def test_exemptions_by_client(decide, envelope, outcome):
    assert decide(**envelope) == outcome


DMARC = "mx.example.org; dmarc=pass (p=reject) header.from=bank.example"
DKIM = "mx.example.org;\n\tdkim=fail header.d=x.example;\n\tdkim = pass header.d=free.example"


@pytest.mark.parametrize(
    ("author", "results", "is_exempt"),
    [
        ("a@bank.example", [DMARC], True),
        ('"Bank, The" <a@Bank.example>', [DMARC, "elsewhere; none"], True),
        ("Friend <friend@free.example>", [DKIM], True),
        ("a@x.example", ["mx.example.org; spf=pass smtp.mailfrom=bounce@shop.example"], True),
        ("a@bank.example", [], False),
        ("<friend@free.example>" + " " * 2000 + ", <evil@free.example>", [DKIM], False),
        ("a@bank.example", [DMARC.replace("p=reject", "x" * (2008 - len(DMARC))) + ".evil"], False),
        ("a@bank.example", ["mx.example.org; dmarc=fail header.from=bank.example", DMARC], False),
        ("a@bank.example", [DMARC.replace("mx.", "mx2.")], False),
        ("a@bank.example", [DMARC + ".evil.example"], False),
        ("a@bank.example", ["mx.example.org; dkim=pass header.d=bank.example"], False),
        (
            "a@bank.example",
            ["mx.example.org; spf=fail (; dmarc=pass header.from=bank.example )"],
            False,
        ),
        ("a@bank.example\nFrom: a@evil.example", [DMARC], False),
        ('"friend@free.example" <evil@free.example>', [DKIM], False),
        ("friend@free.example <evil@free.example>", [DKIM], False),
        ("<evil@free.example>, <friend@free.example>", [DKIM], False),
        ("=?utf-8?q?=3Cfriend=40free=2Eexample=3E?= <evil@free.example>", [DKIM], False),
        ("a@x.example", ["mx.example.org; spf=pass smtp.helo=shop.example"], False),
    ],
)
def test_only_the_sites_own_topmost_results_vouch_for_a_sender(decide, author, results, is_exempt):
    headers = "".join(f"Authentication-Results: {each}\n" for each in results)
    raw = f"{headers}From: {author}\nSubject: hello\n\nhello\n".encode()
    assert (decide(raw, sender="bounce@shop.example") == "sender") == is_exempt


def test_gtube_is_spam_with_no_model_from_anybody_and_in_base64(decide):
    encoded = b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(GTUBE)
    assert decide(HAM + GTUBE, "") == decide(encoded, "") == "spam"
    assert decide(TEST_MAIL, "", has_model=False) == decide(TEST_MAIL, "", is_local=True) == "spam"
    assert decide(TEST_MAIL) == "reject"
    assert decide(TEST_MAIL, recipients=("sales@example.org",)) == "spam"


@pytest.mark.parametrize(
    ("rules", "fault"),
    [
        ("exempt: {senders: [a@example.net]}", "anybody can forge a sender"),
        (
            "exempt:\n  senders:\n    b@example.net: 10.0.0.1\n    a@example.net:",
            ":4: .*anybody can forge",
        ),
        ("exempt: {senders: {a@example.net: 0.0.0.0/0}}", "anybody can forge a sender"),
        (
            "exempt: {senders: {a@example.net: dmarc}}",
            "can never match by dmarc: set training.authserv_id",
        ),
        ("exempt: {networks: 10.0.0.0/8}\nlisten: {spamc: 127.0.0.1:783}", "can never match"),
        ("exempt: {recipients: [sales]}", "mail addresses or domains"),
        ("exempt: {recipients: ['*@example.org']}", "no wildcards"),
        ("exempt:\n  recipients:\n    - @example.org", "begins with @ must be in quotes"),
        ("thresholds: {reject_for: {a.example: 0.5}}", r"@a.example \(0.5\) is below"),
        ("thresholds: {reject_for: {a.example: 1, '@A.example': 1}}", "has @a.example twice"),
        ("thresholds: {reject_for: {a.example: 99}}", 'not "a.example": "99"'),
        ("proxy: {next_hop: 'mail..example.org:25'}", "must be host:port"),
        ("headers: {subject_tag: [SPAM]}", "in quotes"),
        ("sharing: {role: follow, url: 'redis://:secret@host'}", r"no password.*:\.\.\.@host"),
    ],
)
def test_a_rule_that_is_open_to_forgers_or_can_never_match_is_refused(decide, rules, fault):
    with pytest.raises(ConfigError, match=fault):
        decide(rules=rules)
