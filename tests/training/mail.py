"""Reports as mail clients and servers write them."""

import base64

_HEAD = b"From: one@example.org\nTo: spam@example.org\nSubject: Fwd: spam\nMIME-Version: 1.0\n"


def forward(*raws, kind=b"message/rfc822", encoded=False):
    encoding = b"Content-Transfer-Encoding: base64\n" if encoded else b""
    parts = (
        b"--part\nContent-Type: %s\n%s\n%s\n"
        % (kind, encoding, base64.encodebytes(raw) if encoded else raw)
        for raw in raws
    )
    start = b"Content-Type: multipart/mixed; boundary=part\n\n--part\n\nThis is spam.\n"
    return b"".join((_HEAD, start, *parts, b"--part--\n"))


def arf(raw, feedback, kind=b"message/rfc822"):
    return _HEAD + (
        b"Content-Type: multipart/report; report-type=feedback-report; boundary=part\n\n"
        b"--part\n\nA report.\n"
        b"--part\nContent-Type: message/feedback-report\n\nFeedback-Type: %s\nVersion: 1\n\n"
        b"--part\nContent-Type: %s\n\n%s\n--part--\n" % (feedback, kind, raw)
    )


def report_safe(raw):
    return (
        b"Received: from localhost by mx with SpamAssassin\nSubject: *****SPAM***** it\n"
        b"X-Spam-Flag: YES\nContent-Type: multipart/mixed; boundary=safe\n\n"
        b"--safe\nContent-Type: text/plain\n\nOur filter has found spam.\n"
        b"--safe\nContent-Type: message/rfc822; x-spam-type=original\n"
        b"Content-Disposition: inline\nContent-Transfer-Encoding: 8bit\n\n%s\n--safe--\n" % raw
    )


def hop(address, protocol=b"ESMTP", helo=b"client", comment=b""):
    client = b"Received: from %s (unknown [%s])\n" % (helo, address)
    server = b"\tby mx (Postfix) with %s id 1; 5 Jan 2026 10:00 +0000\n" % protocol
    return client + (comment and b"\t(%s)\n" % comment) + server


def letter(number, subject=None, sender=b"someone@example.net", to=b"one@example.org"):
    """Each is a mailing of its own, unless they are given one subject."""
    name = bytes(ord("a") + int(digit) for digit in str(number))
    head = b"From: %s\nTo: %s\nSubject: %s\nMessage-ID: <%d@example.net>\n"
    return head % (sender, to, subject or name, number) + b"\nLetter %s.\n" % name


def write_mbox(path, *raws, separator=b"From a@example.net Mon Jan  4 10:00:00 2027\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(separator + raw + b"\n" for raw in raws))
    return path
