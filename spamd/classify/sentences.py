"""Cut UTF-8 text into pieces that a reader takes as one. A long sentence comes in several."""

import cython
from cython import bint, long, uchar

_MAX_WORDS = cython.declare(long, 12)
_MAX_UNSPACED_BYTES = cython.declare(long, 144)  # 48 Chinese characters
_WIDE_STOPS = tuple(stop.encode() for stop in "。！？，")


def sentence_ends(text: bytes, start: long, stop: long) -> list[int]:
    """Each takes the white space that follows it. The last ends at `stop`."""
    ends = []
    words: long = 0
    at: long = _skip_spaces(text, start, stop)
    while at < stop:
        word_end = _end_of_word(text, at, stop)
        is_cut = word_end < stop and text[word_end] > ord(" ")
        is_last = is_cut or text[word_end - 1] in b".!?;:|" or _follows_wide_stop(text, word_end)
        at = _skip_spaces(text, word_end, stop)
        words += 1
        if is_last or at == stop or words == _MAX_WORDS or _has_blank_line(text, word_end, at):
            ends.append(at)
            words = 0
    return ends or [stop]


@cython.cfunc
def _end_of_word(text: bytes, start: long, stop: long) -> long:
    at: long = start + 1
    while at < stop and text[at] > ord(" "):
        is_long = at - start >= _MAX_UNSPACED_BYTES
        may_end = (is_long or text[at - 1] >= 0x80) and text[at] & 0xC0 != 0x80
        if may_end and (is_long or _follows_wide_stop(text, at)):
            break
        at += 1
    return at


@cython.cfunc
def _follows_wide_stop(text: bytes, at: long) -> bint:
    lead: uchar = text[at - 3] if at >= 3 else 0
    return lead in (0xE3, 0xEF) and text.endswith(_WIDE_STOPS, 0, at)


@cython.cfunc
def _skip_spaces(text: bytes, at: long, stop: long) -> long:
    while at < stop and text[at] <= ord(" "):
        at += 1
    return at


@cython.cfunc
def _has_blank_line(text: bytes, start: long, stop: long) -> bint:
    line_ends: long = 0
    for at in range(start, stop):
        line_ends += text[at] == ord("\n")
    return line_ends > 1
