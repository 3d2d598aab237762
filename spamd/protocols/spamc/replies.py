"""Replies, in the shape that each version of the protocol expects."""

import os
import re

from spamd.filtering.verdict import TAG_POINTS, Action, Verdict
from spamd.mail.marking import marked
from spamd.protocols.spamc.request import REWRITING, Request

Pieces = list[bytes | memoryview]

PONG = b"SPAMD/1.5 0 PONG\r\n"
_OK = b"SPAMD/1.1 0 EX_OK\r\n"
_SYMBOLS = {
    "ham": "SPAMD_HAM",
    "spam": "SPAMD_SPAM",
    "reject": "SPAMD_SPAM,SPAMD_REJECT",
    "unscored": "SPAMD_UNSCORED",
}
# spamc appends its own copy of what follows this. Any other cut would lose or repeat lines.
_END_OF_HEADERS = re.compile(rb"\r\n\r\n|\n\n")


def error_reply(status: int, cause: str) -> bytes:
    """libspamc ignores the status, and knows an error only by the missing blank line."""
    return f"SPAMD/1.0 {status} {cause}\r\n".encode()


def tell_reply(lesson: str | None) -> bytes:
    done = {None: b"", "forget": b"DidRemove: local\r\n"}.get(lesson, b"DidSet: local\r\n")
    return _OK + done + b"\r\n"


def verdict_reply(request: Request, verdict: Verdict) -> Pieces:
    if verdict.name == "unscored" and verdict.action is Action.REFUSE:
        return [error_reply(os.EX_TEMPFAIL, "the message could not be checked")]
    words = ("No", "Yes") if request.verb == "REPORT_IFSPAM" else ("False", "True")
    spam = f"Spam: {words[verdict.is_spam]} ; {verdict.points:.1f} / {TAG_POINTS:.1f}\r\n".encode()
    if request.verb == "CHECK":
        return [_OK + spam + b"\r\n"]
    is_rewrite = request.verb in REWRITING
    body: Pieces = _rewritten(request, verdict) if is_rewrite else [_text(request, verdict)]
    length = b"Content-length: %d\r\n" % sum(map(len, body))
    if request.version >= (1, 3):
        head = _OK + length + spam + b"\r\n"
    elif not is_rewrite:
        head = _OK + spam + b"\r\n"
    elif request.version == (1, 2):
        head = _OK + length + b"\r\n"
    else:
        head = b"SPAMD/1.0 0 EX_OK\r\n"
    return [head, *body]


def _rewritten(request: Request, verdict: Verdict) -> Pieces:
    raw = request.message
    if request.verb == "HEADERS" and (end := _END_OF_HEADERS.search(raw)):
        raw = raw[: end.end()]
    return list(marked(raw, verdict.add_headers, verdict.remove_headers, verdict.subject_tag))


def _text(request: Request, verdict: Verdict) -> bytes:
    if request.verb == "SYMBOLS":
        return _SYMBOLS[verdict.name].encode() + (b"\r\n" if request.version < (1, 3) else b"")
    if request.verb == "REPORT_IFSPAM" and not verdict.is_spam:
        return b""
    return f"{verdict.summary}\n{verdict.report}".encode()
