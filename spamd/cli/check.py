"""`spamd check`."""

import argparse
import importlib
import json
from collections.abc import Iterator
from dataclasses import asdict

from spamd.cli.terminal import FAILED, USAGE, CommandError, add_config_option, for_terminal
from spamd.config.load import SYSTEM_FILE, find_config, load_settings
from spamd.config.settings import Thresholds
from spamd.daemon.proxy.loops import check_next_hop
from spamd.host.checks.finding import Finding, Installation
from spamd.host.units import is_service

TOPICS = (
    "configuration",
    "build",
    "model",
    "permissions",
    "sources",
    "sharing",
    "service",
    "listeners",
    "postfix",
)
_SAFE_REJECT = 0.99


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object a finding")
    parser.add_argument(
        "topics", metavar="TOPIC", nargs="*", help=f"only these of: {', '.join(TOPICS)}"
    )
    parser.epilog = (
        "It changes nothing and delivers nothing. Run as root, it tries each thing with the rights "
        "of the user who needs it. Exits with 1 if anything fails."
    )


def run(arguments: argparse.Namespace) -> int:
    wanted = {topic.lower() for topic in arguments.topics} or set(TOPICS)
    if unknown := wanted.difference(TOPICS):
        raise CommandError(
            f"there is no topic {min(unknown)}; there are {', '.join(TOPICS)}", USAGE
        )
    path = find_config(arguments.config)
    if not path and is_service(path):
        raise CommandError(f"the service has no {SYSTEM_FILE} yet; run `spamd init`", USAGE)
    installation = Installation(load_settings(path), path)
    check_next_hop(installation.settings.proxy, installation.settings.listen, path)
    failures = 0
    for topic in filter(wanted.__contains__, TOPICS):
        for finding in _findings(topic, installation):
            failures += finding.level == "failed"
            if arguments.json:
                print(json.dumps({"topic": topic, **asdict(finding)}))
            else:
                _show(topic, finding)
    if failures and not arguments.json:
        print(f"\n{failures} failed.")
    return FAILED if failures else 0


def _findings(topic: str, installation: Installation) -> Iterator[Finding]:
    if topic != "configuration":
        module = importlib.import_module(f"spamd.host.checks.{topic}")
        try:
            yield from getattr(module, f"check_{topic}")(installation)
        except PermissionError as error:
            yield Finding("failed", f"cannot look at {error.filename}", "run this as root")
    elif installation.config_file:
        yield Finding("ok", f"{installation.config_file} is valid")
        yield from _risky(installation.settings.thresholds)
    else:
        yield Finding("note", "there is no file, so the defaults apply", "run `spamd init`")


def _risky(thresholds: Thresholds) -> Iterator[Finding]:
    if (tag := thresholds.tag) < 0.5:
        text = f"thresholds.tag is {tag}, so mail that is more likely ham is marked as spam"
        yield Finding("note", text, f"unless you mean that, set it to {Thresholds().tag}")
    for name, reject in thresholds.for_rejecting().items():
        if reject < _SAFE_REJECT:
            text = f"{name} is {reject}, so up to 2 ham in 100 may be refused"
            remedy = f"unless `spamd evaluate` advises that, set it to {_SAFE_REJECT} or more"
            yield Finding("note", text, remedy)


def _show(topic: str, finding: Finding) -> None:
    level = finding.level.upper() if finding.level == "failed" else finding.level
    print(f"{level:8}{topic}: {for_terminal(finding.text)}", flush=True)
    if finding.remedy:
        print(f"{'':8}Remedy: {for_terminal(finding.remedy)}")
