import base64
import binascii
import email
import email.policy
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.hostile import HOSTILE, MARKER
from spamd.mail import transfer
from spamd.mail.message import parse_mail
from spamd.mail.outline import MAX_TEXT_BYTES

MIXED = b"Content-Type: multipart/mixed; boundary=b\n\n"
ENCODED = b"Content-Transfer-Encoding: base64\n\naGlkZGVuIHRleHQ=\n"


def parse(raw):
    return parse_mail(raw)


def text(raw):
    return " ".join(parse(raw).text.split())


@pytest.mark.parametrize(
    ("label", "codec", "words"),
    [
        ("utf-8", "utf-8", "Grüße 🎉"),
        ('"UTF-16"', "utf-16", "Grüße"),
        ("gb2312", "gb18030", "发票 镕 𠀀"),
        ("x-gbk", "gbk", "发票"),
        ("ks_c_5601-1987", "cp949", "똠방"),
        ("shift_jis", "cp932", "①髙"),
        ("windows-31j", "cp932", "請求書"),
        ("iso-2022-jp", "iso2022_jp", "請求書"),
        ("iso-8859-1", "cp1252", "“€5”"),
        ("windows-874", "cp874", "สวัสดี"),
        ("iso-8859-8-i", "iso8859_8", "שלום"),
        ('"koi8-r" (comment)', "koi8_r", "Привет"),
        ("unknown-8bit", "ascii", "plain"),
        ("unicode_escape", "ascii", "\\x41"),
        ("punycode", "ascii", "bcher-kva"),
    ],
)
def test_charset_labels_mean_what_they_do_to_mail_readers(label, codec, words):
    header = f"Content-Type: text/plain; charset={label}\nContent-Transfer-Encoding: base64\n\n"
    assert text(header.encode() + base64.b64encode(words.encode(codec))) == words


@pytest.mark.parametrize(
    ("encoding", "body", "words"),
    [
        (b"Quoted-Printable", b"caf=C3=A9 so=\nf= \nt =ZZ caf\xc3\xa9", "café soft =ZZ café"),
        (b"BASE64", b"aGVsbG8", "hello"),
        (b"base64", b"aGVs!\n*bG8=", "hello"),
        (b"base64", b"aGk=IHRoZXJl", "hi there"),
        (b"base64", b"aGkhx", "hi!"),
        (b"x-unknown", b"as it is \xc3\xa9 \xff", "as it is é �"),
    ],
)
def test_damaged_transfer_encodings_lose_no_text(encoding, body, words):
    header = b"Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: %s\n\n"
    assert text(header % encoding + body) == words


@pytest.mark.parametrize(
    ("word", "shown"),
    [
        (b"=?gb2312?b?1tDOxA==?=", "中文"),
        (b"=?utf-8?q?caf?=\n =?iso-8859-1?Q?=E9?=", "café"),
        (b"caf\xc3\xa9", "café"),
        (b"caf\xe9", "café"),
        (b"=?utf-8?q?one=0D=0Atwo?=", "one two"),
    ],
)
def test_encoded_and_8_bit_subjects(word, shown):
    assert parse(b"Subject: %s\n\n" % word).subject == shown


@pytest.mark.parametrize(
    "word",
    [
        b"=?utf-8?b?w6k?=",
        b"=?x-unknown?q?abc?=",
        b"=?utf-8*en?q?abc?=",
        b"a=?utf-8?q?=C3=A9?=b",
        b"=?utf-8?q?=C3?= =?utf-8?q?=A9?=",
    ],
)
def test_a_malformed_encoded_word_costs_only_itself(word):
    subject = parse(b"Subject: before %s =?utf-8?q?_apr=C3=A8s?=\n\n" % word).subject
    assert subject.startswith("before ")
    assert subject.endswith(" après")


@pytest.mark.parametrize(
    "raw",
    [
        b"hidden text",
        b"Subject: no blank line\nhidden text",
        b"Message-ID: <\nFrom: a@\nContent-Type: nonsense\n" + ENCODED,
        b"Content-Type: multipart/mixed\n\nhidden text",
        MIXED + b"hidden text",
        MIXED + b"--b\n" + ENCODED,
        MIXED + b"preamble\n--b \n" + ENCODED + b"--b--\nepilogue",
        MIXED + b"hidden text\n--b\n\n\n--b--\n",
        MIXED + b"--b\n\nhidden\n--b\nContent-Type: multipart/mixed; boundary=c\n\ntext\n--b--",
        MIXED + b"--b\nContent-Type: multipart/mixed; boundary=c\n\n--c\n\nhidden\n--b\n\ntext",
        MIXED + b"--b\nContent-Type: message/rfc822\n\nTo: a\n" + ENCODED + b"--b--",
        MIXED + b"--b\nContent-Type: image/png\n\n--bb\n\nnot this\n--b\n" + ENCODED,
        b'Content-Type: multipart/mixed;\n boundary*0="a:"; boundary*1=b\n\n--a:b\n' + ENCODED,
        b"Content-Type: image/png\n" + MIXED + b"--b\n" + ENCODED,
        MIXED.replace(b"mixed", b"digest") + b"--b\n\nTo: a\n" + ENCODED,
        MIXED.replace(b";", b'; x="; boundary=z " (a boundary=y );') + b"--b\n" + ENCODED,
        b'Content-Type: text/plain; x=" charset=utf-16 "\n' + ENCODED,
        b"Content-Type: text/plain; charset=iso-2022-kr\n" + ENCODED,
        MIXED + b"--b\n\nhidden text\n" + (b"--b\n\n" + b" " * 20 + b"\n") * 600,
        b"Content-Type: image/png\n" * 50 + b"Content-Type: text/html\n" + ENCODED,
        b"Content-Type: application/octet-stream\n\nhidden text",
        b"Content-Disposition: attachment\n" + ENCODED,
    ],
)
def test_malformed_structure_hides_no_text(raw):
    assert text(raw) == "hidden text"


@pytest.mark.parametrize(
    "raw",
    [
        b"Content-Type: text/plain\n" + MIXED + b"--b\n" + ENCODED,
        b"Content-Type: text/plain\n" + MIXED + b"--b\n\nhi\n--b--\nhidden text",
        b"Content-Transfer-Encoding: 7bit\n" + ENCODED,
        b"Content-Transfer-Encoding: base64\nContent-Transfer-Encoding: 7bit\n\nhidden text",
        MIXED + b"--b\n\nhi\n--b\nContent-Disposition: inline\n"
        b"Content-Disposition: attachment\n\nhidden text",
        MIXED + b"--b\n" + MIXED.replace(b"=b", b"=c") + b"--c--\n--b\n\nhi\n--c--\nhidden text",
        MIXED + b"--b\n" + MIXED + b"--b\n\nhi\n--b--\n--b\n" + ENCODED,
        MIXED + b"--b\nContent-Type: multipart/alternative; boundary=c\n\n--c\n\nhidden text\n"
        b"--b\nContent-Type: text/html\n\n" + b"footer " * 50,
    ],
)
def test_text_that_any_one_reader_would_show_counts(raw):
    assert "hidden text" in text(raw)


def test_attachments_give_their_type_and_name_but_no_content():
    mail = parse(
        MIXED + b"--b\n\nshown\n"
        b"--b\nContent-Disposition: attachment; filename*=utf-8''%C3%A9.txt\n\nprivate\n"
        b'--b\nContent-Type: Image/PNG; name="=?utf-8?q?=C3=A9?= 2.png"\n' + ENCODED + b"--b--\n"
    )
    assert [(part.type, part.filename, part.content) for part in mail.parts] == [
        ("multipart/mixed", "", b""),
        ("text/plain", "", b"shown\n"),
        ("text/plain", "é.txt", b""),
        ("image/png", "é 2.png", b""),
    ]


@pytest.mark.parametrize(("html", "plain_counts"), [("word " * 50, False), ("<img src=x>", True)])
def test_plain_alternative_counts_only_where_the_html_says_little(html, plain_counts):
    raw = (
        MIXED.replace(b"mixed", b"alternative")
        + b"--b\n\nharmless\n--b\nContent-Type: text/html\n\n"
    )
    mail = parse(raw + html.encode())
    assert ("harmless" in mail.text) == plain_counts


@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        ("<p>one</p><P>two<br/>three<td>four", "one two three four"),
        ("V<b>i</b><!-- x -->a<made-up>g<a href=x>ra</a>", "Viagra"),
        ("<!DOCTYPE x><title>t</title><STYLE>p{}</style ><script>a<b</script>seen", "seen"),
        ("<a title='><!--'>seen</a> <i x=\">\" y=a'b>too</i>", "seen too"),
        ("<!-->one <!--->two <!-- a > b --!>three <!-- open>four", "one two three four"),
        (
            "<!--[if mso]><style>p{}</style><![endif]--><!--[if !mso]><!-->seen<!--<![endif]-->",
            "seen",
        ),
        ("<TextArea></xmp><!--</textarea>seen<!-- x -->", "</xmp><!-- seen"),
        ("<svg><style/></svg><title>seen", "seen"),
        ('<b =">seen<i ">', "seen"),
        ("<styled>seen</styled> 1 < 2 <3", "seen 1 < 2 <3"),
        ("caf&eacute;&nbsp;&#x41;&#00000000000000066; &amp;lt;", "café AB &lt;"),
    ],
)
def test_html_gives_the_text_outside_its_markup(markup, shown):
    assert text(b"Content-Type: text/html\n\n" + markup.encode()) == shown


def test_link_hosts_are_where_a_click_would_go():
    markup = (
        '<html xmlns="http://www.w3.org/x"><!-- http://comment.test -->'
        '<a href="HTTPS://Bank.example@Evil.test:8080/a">x</a><img src=http://%69mg.test/p>'
        '<a href="&#104;ttp&#58;//entity.test/">http://shown.test, www.bare.test.</a>'
    )
    hosts = parse(b"Content-Type: text/html\n\n" + markup.encode()).link_hosts
    assert hosts == ["evil.test", "img.test", "entity.test", "shown.test", "www.bare.test"]


@pytest.mark.parametrize("name", HOSTILE)
def test_padding_cannot_hide_text_or_pass_the_caps(name):
    mail = parse(HOSTILE[name]())
    assert MARKER in mail.text
    assert sum(len(part.content) for part in mail.parts) <= MAX_TEXT_BYTES
    assert len(mail.parts) <= 1000
    assert len(mail.fields) <= 510
    assert len(mail.link_hosts) <= 200


@pytest.mark.parametrize(
    ("name", "is_spent"), [("270,000 parameters", True), ("1 MB of shortest tags", False)]
)
def test_the_budget_is_spent_only_by_costly_structure(name, is_spent):
    assert parse(HOSTILE[name]()).is_over_budget == is_spent


def test_real_mail_is_within_the_budget(corpora):
    paths = list(corpora.glob("modern-*/*/*"))
    assert len(paths) > 2000
    assert not [path for path in paths if parse(path.read_bytes()).is_over_budget]


def test_mail_over_the_scan_limit_is_read_from_its_beginning():
    mail = parse_mail(b"Subject: big\n\nbeginning " + b"x" * 2000 + b" end", scan_limit=1000)
    assert (mail.subject, mail.text[:9], len(mail.text)) == ("big", "beginning", 1000)


FRAGMENTS = [
    *(MIXED, ENCODED, b"--b\n", b"--b--\n", b"\n", b"\r", b" ", b"\0", b"\xff", b"=", b"--", b";"),
    *(b"Content-Type: text/html", b"Content-Type: message/rfc822\n\n", b"; charset=", b"utf-16"),
    *(b"Subject:", b"=?utf-8?b?", b"?=", b"<a ", b"<!--", b"&#", b"55296;", b"://", b"%ff", b'"'),
    *(b"; name*=", b"From ", b"utf-7", b"+2AA-", b"Content-Transfer-Encoding: quoted-printable"),
]


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=4), max_size=30))
def test_any_bytes_give_text_that_can_be_encoded(pieces):
    mail = parse(b"".join(pieces))
    assert mail.parts
    assert not re.search("[\ud800-\udfff]", "".join((mail.subject, mail.text, *mail.link_hosts)))


def test_format_samples_agree_with_the_standard_library(corpora):
    compared = 0
    for path in sorted(corpora.glob("mail-format-samples/*/*.eml")):
        raw = path.read_bytes()
        message = email.message_from_bytes(raw, policy=email.policy.default)
        body = message.get_body(("plain",))
        if body and not message.get_body(("html",)) and not body.defects:
            try:
                words = body.get_content().split()
            except LookupError:
                continue
            # Python reads some labels more literally than mail readers do.
            agreed = {word for word in words if not re.search("[\x80-\x9f\ufffd]", word)}
            assert agreed <= set(text(raw).split()), path.name
            compared += 1
    assert compared > 45


@given(st.binary(max_size=200), st.integers(1, 9))
def test_a_part_decodes_the_same_in_pieces(content, size):
    encoded = {"base64": base64.encodebytes, "quoted-printable": binascii.b2a_qp, "8bit": bytes}
    for encoding, encode in encoded.items():
        twice = memoryview(encode(content) * 2)  # with padding in the middle
        whole = b"".join(transfer.undo_transfer_encoding(twice, encoding))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(transfer, "_PIECE_BYTES", size)
            assert b"".join(transfer.undo_transfer_encoding(twice, encoding)) == whole
