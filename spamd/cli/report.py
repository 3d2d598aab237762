"""Words and tables that `train`, `status`, `forget` and `rollback` share."""

import time
from collections.abc import Mapping, Sequence

from spamd.cli.terminal import for_terminal
from spamd.mail.printable import printable
from spamd.state.record import Counts, Result, SetAside

_RESULTS: dict[Result, str] = {
    "published": "Published model {}.",
    "unchanged": "Nothing has changed, so model {} stays.",
    "minor": "Too little has changed for a full fit, so model {} stays.",
    "too-few": "A model needs {}.",
    "refused": "The new model was not published: {}. Put the labels right, with `spamd train "
    "--spam` or `--ham` or with `spamd forget`; or publish it with `spamd train --force`.",
    "held": "No model is published, since `spamd rollback` has put that on hold. "
    "`spamd train --resume` ends the hold.",
    "failed": "It failed: {}.",
    "unfinished": "It did not finish.",
}


def result_text(result: Result, detail: str) -> str:
    return for_terminal(_RESULTS[result].format(detail))


def counts_text(counts: Counts) -> str:
    text = f"{counts.spam:,} spam and {counts.ham:,} ham"
    if counts.waiting:
        text += f"; {counts.waiting:,} more waiting out the grace period"
    return text


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def set_aside_text(acts: SetAside) -> str:
    text = f"{counted(acts.count, 'correction')} by {acts.user or 'the sysadmin'}: {acts.reason}"
    return for_terminal(f"Set aside: {text}.")


def skip_remarks(skipped: Mapping[str, int]) -> list[str]:
    return [f"{count:,} skipped: {cause}" for cause, count in skipped.items()]


def source_name(role: str, source: str) -> str:
    return source if role in ("given", "collected", "told") else f"{role}: {source}"


def when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))


def print_table(
    titles: Sequence[str], rows: Sequence[tuple[str, Sequence[int], Sequence[str]]]
) -> None:
    """Each row has a source, numbers and remarks. The source stands last, as it may be long."""
    print(*(f"{title:>10}" for title in titles), " Source")
    for source, numbers, remarks in rows:
        print(*(f"{number:>10,}" for number in numbers), f" {printable(source)}")
        for remark in remarks:
            print(" " * (11 * len(titles) + 2), printable(remark))
