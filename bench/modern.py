"""Generated mail of today's shape, for timing only: 60 headers, 60 KB of HTML, 50 links."""

import base64
import quopri
import random
import string

_ROW = (
    '<tr><td align="left" class="column" style="font-size:0;padding:9px 5px;word-break:break-word">'
    '<table border="0" cellpadding="0" cellspacing="0" role="presentation" width="100%"><tbody><tr>'
    '<td style="width:550px"><img alt="" height="auto" src="https://images.{domain}/{image}.png" '
    'style="border:0;display:block;outline:none;text-decoration:none;width:100%"></td></tr><tr><td>'
    '<div style="font-family:Helvetica,Arial,sans-serif;font-size:14px;line-height:1.5;color:#333">'
    '<p style="margin:0 0 12px">{text}&nbsp;&#8212;</p><a href="https://click.{domain}/c?u={token}'
    '&amp;s=1" target="_blank" style="display:inline-block;background:#0a58ca;color:#fff;'
    'font-weight:bold;padding:10px 25px;border-radius:3px"><span>{label}</span></a></div></td></tr>'
    "</tbody></table></td></tr>\n"
)


def modern_mail(number: int, attachment_bytes: int = 0, rows: int = 50) -> bytes:
    chance = random.Random(number)

    def words(count: int) -> str:
        return " ".join(chance.choices(_VOCABULARY, _FREQUENCIES, k=count))

    def token(size: int) -> str:
        return base64.urlsafe_b64encode(chance.randbytes(size)).decode()

    domain = f"{words(1)}{number % 300}.example"
    texts = [words(25) for _ in range(rows)]
    table = "".join(
        _ROW.format(domain=domain, image=token(12), text=text, token=token(180), label=words(2))
        for text in texts
    )
    html = f"<html><head><style>{'.column{width:100%}' * 200}</style></head><table>{table}</table>"
    headers = [
        *(f"Received: from {token(6)}.{domain} by mx.example.org; 5 Jan 2026" for _ in range(6)),
        *(f"DKIM-Signature: v=1; d={domain}; s=k{n};\n\tb={token(256)}" for n in range(2)),
        *(f"X-Campaign-{n}: {token(chance.choice((9, 30, 300)))}" for n in range(44)),
        f"From: {words(2)} <news@{domain}>",
        "To: inbox@example.org",
        f"Subject: =?utf-8?b?{base64.b64encode(f'{words(7)} ✨'.encode()).decode()}?=",
        f"Message-ID: <{token(18)}@{domain}>",
        "Date: Mon, 05 Jan 2026 10:00:00 +0000",
        f"List-Unsubscribe: <https://{domain}/u/{token(60)}>",
        "MIME-Version: 1.0",
        "Content-Type: multipart/mixed; boundary=outer",
    ]
    parts = [
        "\n".join(headers).encode(),
        b"\n\n--outer\nContent-Type: multipart/alternative; boundary=inner\n",
    ]
    for kind, text in ((b"plain", "\n\n".join(texts)), (b"html", html)):
        parts.append(b"\n--inner\nContent-Type: text/%s; charset=utf-8\n" % kind)
        parts.append(b"Content-Transfer-Encoding: quoted-printable\n\n")
        parts.append(quopri.encodestring(text.encode()))
    parts.append(b"\n--inner--\n")
    if attachment_bytes:
        parts.append(b"--outer\nContent-Type: application/pdf; name=report.pdf\n")
        parts.append(b"Content-Transfer-Encoding: base64\n\n")
        parts.append(base64.encodebytes(chance.randbytes(attachment_bytes)))
    return b"".join((*parts, b"--outer--\n"))


_LETTERS = random.Random(0)
_VOCABULARY = [
    "".join(_LETTERS.choices(string.ascii_lowercase, k=_LETTERS.randint(2, 9))) for _ in range(3000)
]
_FREQUENCIES = [1 / rank for rank in range(1, len(_VOCABULARY) + 1)]  # Zipf's law
