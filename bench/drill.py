"""Numbered mail through real Postfix, while the daemon is reloaded, misconfigured and killed."""

import os
import random
import re
import signal
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from typing import Literal

from tests.postfix.instance import RECIPIENT, SENDER, Postfix
from tests.site import FORGED, HAM, MISSED_SPAM, SPAM, Site, on_the_wire, wait_for

Route = Literal["milter", "before-queue", "after-queue"]
ROUTES: tuple[Route, ...] = ("milter", "before-queue", "after-queue")

_CLIENTS = 6
_MESSAGES_A_CONNECTION = 25
_ADDED = re.compile(rb"(?m)^(?:Received|Return-Path|X-Original-To|Delivered-To): .*\n(?:\t.*\n)*")
_OURS = re.compile(
    rb"(?m)^X-Spam-Probability: [01]\.\d{4}\nX-Spam-Verdict: (?:sp|h)am; model=\w{12}\n"
)
_FORGED = FORGED.replace(b"X-Spam-Flag: NO\n", b"")
_ENDINGS = (b"", b".\n..\nFrom here\n\xff 8-bit\n", b"A line of a longer message.\n" * 3000)


@dataclass
class Outcome:
    accepted: int = 0
    lost: int = 0
    damaged: int = 0
    """Altered, or without exactly one set of our headers."""
    duplicated: int = 0
    deferred_by_reloads: int = 0
    deferred_by_kills: int = 0
    faults: Counter[str] = field(default_factory=Counter)


def numbered(number: int) -> bytes:
    ending = _ENDINGS[2 if number % 97 == 0 else number % 2]
    return b"X-Number: %d\n%s%s" % (number, SPAM if number % 3 else HAM, ending)


class Drill:
    def __init__(self, site: Site, postfix: Postfix, route: Route) -> None:
        """The site has a model."""
        self._site, self._postfix, self._route = site, postfix, route
        self._port = postfix.port if route == "milter" else postfix.proxied_port
        self._models = cycle((site.train(), site.report(MISSED_SPAM)))
        self._chance = random.Random(0)
        self._outcome = Outcome()
        self._numbers = iter(range(1 << 62))
        self._accepted: list[int] = []
        self._deferrals: list[int] = []

    def run(self, count: int) -> Outcome:
        """At least `count` messages. The first third meet no kill."""
        site, postfix, outcome = self._site, self._postfix, self._outcome
        if self._route != "milter":
            site.listen("proxy", next_hop=f"127.0.0.1:{postfix.return_port}", position=self._route)
        site.configure(workers=2)
        site.serve()
        proxy = None if self._route == "milter" else (self._route, site.proxy_port)
        postfix.start(None if proxy else site.port, proxy, milter_default_action="tempfail")
        offers = self._offer_bad_model, self._offer_bad_configuration
        outcome.deferred_by_reloads = self._phase(count // 3, offers)
        deferred = self._phase(count, (*offers, self._kill_worker, self._kill_daemon))
        outcome.deferred_by_kills = deferred - outcome.deferred_by_reloads
        self._compare()
        return outcome

    def _phase(self, count: int, faults: tuple) -> int:
        """Until so many are accepted and each fault has struck. Returns the deferrals so far."""
        is_over = False
        faults = tuple(each for fault in faults for each in (self._publish, fault))

        def numbers() -> Iterator[int]:
            while not is_over:
                yield next(self._numbers)

        with ThreadPoolExecutor(_CLIENTS) as threads:
            clients = [threads.submit(self._send, numbers()) for _ in range(_CLIENTS)]
            try:
                for turn, fault in enumerate(cycle(faults)):
                    is_enough = turn >= len(faults) and len(self._accepted) >= count
                    if is_enough or any(client.done() for client in clients):
                        break
                    start = time.monotonic()
                    fault()
                    self._outcome.faults[fault.__name__.strip("_").replace("_", " ")] += 1
                    time.sleep(max(start + 0.5 - time.monotonic(), 0))  # a model every second
            finally:
                is_over = True
        for client in clients:
            client.result()
        wait_for(self._is_queue_empty, lambda: self._postfix.log()[-2000:], 60 + count / 100)
        return len(self._deferrals) + self._postfix.log().count("status=deferred")

    def _send(self, numbers: Iterator[int]) -> None:
        number = next(numbers, None)
        while number is not None:
            try:
                with self._postfix.connect(self._port) as client:
                    for _ in range(_MESSAGES_A_CONNECTION):
                        client.sendmail(
                            SENDER, [RECIPIENT], on_the_wire(_FORGED + numbered(number))
                        )
                        self._accepted.append(number)
                        if (number := next(numbers, None)) is None:
                            break
            except OSError as error:
                refusals = getattr(error, "recipients", {}).values()
                codes = [getattr(error, "smtp_code", 0), *(code for code, _ in refusals)]
                if max(codes) >= 500:
                    raise
                self._deferrals.append(number or 0)
                time.sleep(0.2)

    def _is_queue_empty(self) -> bool:
        queues = (self._postfix.queue / name for name in ("incoming", "active", "deferred"))
        if not any(files for queue in queues for *_, files in os.walk(queue)):
            return True
        self._postfix.tool("postqueue", "-f")
        time.sleep(0.5)
        return False

    def _publish(self) -> None:
        self._site.run("rollback", next(self._models))

    def _offer_bad_model(self) -> None:
        model, aside = self._site.state / "model", self._site.state / "aside"
        damaged = bytearray(model.read_bytes())
        damaged[self._chance.randrange(len(damaged))] ^= 1
        model.rename(aside)
        model.write_bytes(damaged)
        self._site.reload()
        aside.rename(model)

    def _offer_bad_configuration(self) -> None:
        self._site.config.write_text("thresholds: {reject: 0}")
        self._site.reload()
        self._site.configure()

    def _kill_worker(self) -> None:
        with suppress(ProcessLookupError):
            os.kill(self._chance.choice(sorted(self._site.workers())), signal.SIGKILL)

    def _kill_daemon(self) -> None:
        workers = self._site.workers()
        self._site.stop()
        wait_for(lambda: not any(map(_is_running, workers)), lambda: "the workers to end")
        self._site.serve()

    def _compare(self) -> None:
        outcome, copies = self._outcome, Counter()
        for path in self._postfix.delivered():
            rest, sets = _OURS.subn(b"", _ADDED.sub(b"", path.read_bytes()))
            number = re.match(rb"X-Number: (\d+)\n", rest)
            outcome.damaged += not (sets == 1 and number and rest == numbered(int(number[1])))
            copies[number and int(number[1])] += 1
        outcome.accepted = len(self._accepted)
        outcome.lost = sum(not copies[number] for number in self._accepted)
        outcome.duplicated = copies.total() - len(copies)


def _is_running(pid: int) -> bool:
    with suppress(OSError):
        return bool(os.listdir(f"/proc/{pid}/fd"))
    return False


def drill(folder: Path, route: Route, count: int) -> Outcome:
    folder.mkdir(mode=0o755)
    site, postfix = Site(folder), Postfix(folder / "postfix")
    try:
        site.learn_examples()
        return Drill(site, postfix, route).run(count)
    finally:
        postfix.stop()
        site.stop()
