"""`spamd status`."""

import argparse
import json
from collections.abc import Iterator

import msgspec

from spamd.cli.report import (
    counted,
    counts_text,
    print_table,
    result_text,
    set_aside_text,
    skip_remarks,
    source_name,
    when,
)
from spamd.cli.terminal import FAILED, add_config_option, for_terminal
from spamd.config.load import find_config, load_settings
from spamd.state.health import Health, examine, thresholds_text

_HEADINGS = {"unscored": "Mail is not scored", "stale": "Training is stale", "warning": "Note"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.epilog = "Exits with 1 if mail is not being scored, or training is stale."


def run(arguments: argparse.Namespace) -> int:
    health = examine(load_settings(find_config(arguments.config)))
    is_well = all(problem.kind == "warning" for problem in health.problems)
    if arguments.json:
        document = {"ok": is_well, **msgspec.to_builtins(health)}
        print(json.dumps(document, indent=2))
    else:
        _print(health)
    return 0 if is_well else FAILED


def _print(health: Health) -> None:
    for title, text in _lines(health):
        print(f"{title:10}{for_terminal(text)}")
    if health.stock.sources:
        print()
        rows = [
            (
                source_name(each.role, each.source),
                (each.spam, each.ham, each.waiting, each.unused),
                [
                    *(f"{count:,} unused: {why}" for why, count in each.unused_because.items()),
                    *skip_remarks(each.skipped),
                ],
            )
            for each in health.stock.sources
        ]
        print_table(("Spam", "Ham", "Waiting", "Unused"), rows)
    if health.stock.set_aside:
        print("", *map(set_aside_text, health.stock.set_aside), sep="\n")
    for problem in health.problems:
        print(f"\n{_HEADINGS[problem.kind]}: {for_terminal(problem.reason)}.")
        print(f"  Remedy: {for_terminal(problem.remedy)}.")


def _lines(health: Health) -> Iterator[tuple[str, str]]:
    if model := health.model:
        made = f", of {when(model.time)}" if model.time else ""
        yield (
            "Model:",
            f"{model.id}{made}, from {model.spam_samples:,} spam and {model.ham_samples:,} ham",
        )
        if model.corrections:
            yield "", f"It has had {counted(model.corrections, 'correction')} since."
    else:
        yield "Model:", "none"
    if health.held:
        yield "", "Held since `spamd rollback`, until `spamd train --resume`."
    for daemon in health.daemons:
        yield (
            "Daemon:",
            f"process {daemon.pid}, with {f'model {daemon.model}' if daemon.model else 'no model'}",
        )
    if not health.daemons:
        yield "Daemon:", "not running"
    if health.watching:
        yield "Trainer:", "watching the sources"
    elif health.last_run:
        yield "Trainer:", "not watching, so what users do waits for the next `spamd train`"
    yield "Verdicts:", thresholds_text(health.thresholds.tag, health.thresholds.reject)
    if last := health.last_run:
        is_running = health.training_now and last.result == "unfinished"
        result = "It is running now." if is_running else result_text(last.result, last.detail)
        yield "Last run:", f"{when(last.time)}. {result}"
        yield from (("", problem) for problem in last.problems)
    else:
        yield "Last run:", "never"
    yield "Samples:", counts_text(health.stock.samples)
