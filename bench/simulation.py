"""A week at a site whose users sort their mail as people do, on a simulated clock."""

import heapq
import random
import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from bench.corpus import Entry
from bench.maildirs import Mailbox, with_verdict
from bench.replay import reordered
from bench.trainers import Trainer
from spamd.mail.delivery import read_delivery

MINUTE, HOUR, DAY = 60, 3600, 86400
USERS = 40
AWAY, NEVER_ACT, WITHOUT_SIEVE = range(8), range(8, 18), range(18, 22)
"""The users who open nothing all week; who read and move nothing; who have no Sieve rule."""
ROGUE = USERS - 1
WARM_UP, MESSAGES, DAYS = 1000, 1200, 7
CAMPAIGNS, CAMPAIGN_SIZES = 1 / 3, range(5, USERS + 1)
"""That share of the spam goes to so many users, within an hour."""
NEWSLETTER_ISSUES, SUBSCRIBERS, DISLIKED = 8, 4, 0.2
"""A sender of so much ham has so many subscribers. Of that share of them, one junks each issue."""
OTHER_FILTER = {True: 0.5, False: 0.02}
"""The shares of spam and of ham senders that a second filter files into Junk."""
REPORTED, RESCUED, SLIPS = 0.7, 0.8, 0.02
MINUTES_TO_LOOK = 20
_TIMER = 15 * MINUTE
_NAMES = (b"Anna", b"Ben", b"Chen", b"Dara", b"Emre", b"Femi", b"Gus", b"Hana")
_JUNK = ".Junk"
_CONFIG = """\
state_dir: state
training:
  spam: [mail/*/Maildir/.Junk]
  ham: [mail/*/Maildir]
"""


@dataclass(frozen=True)
class Delivery:
    time: float
    user: int
    raw: bytes
    kind: str
    """ham, unwanted (ham that this user junks), spam or campaign."""
    is_filed_by_other: bool
    chances: tuple[float, float, float]
    """Drawn beforehand, so that every trainer meets the same users."""

    @property
    def is_spam(self) -> bool:
        return self.kind in ("spam", "campaign")


@dataclass
class Result:
    delivered: Counter[str] = field(default_factory=Counter)
    flagged: Counter[str] = field(default_factory=Counter)
    in_inbox: Counter[str] = field(default_factory=Counter)
    """Neither we nor the other filter flagged these."""
    refusals: int = 0


def plan(entries: Sequence[Entry], seed: int, start: float, *, rogue: bool) -> list[Delivery]:
    """The mail of the month before `start`, and of the week after it."""
    chance = random.Random(seed)
    mail = [
        (e.is_spam, e.path.read_bytes()) for e in reordered(entries, seed)[: WARM_UP + MESSAGES]
    ]
    issues = Counter(_sender(raw) for is_spam, raw in mail if not is_spam)
    deliveries = []
    for number, (is_spam, raw) in enumerate(mail):
        is_new, own = number >= WARM_UP, random.Random(f"{seed} {_sender(raw)}")
        sent = start + (number - WARM_UP) * (DAYS / MESSAGES if is_new else 30 / WARM_UP) * DAY
        is_filed = (chance if is_spam else own).random() < OTHER_FILTER[is_spam]
        users, kinds = (
            [(chance if is_spam else own).randrange(USERS)],
            ["spam" if is_spam else "ham"],
        )
        if is_spam and is_new and chance.random() < CAMPAIGNS:
            users = chance.sample(range(USERS), chance.choice(CAMPAIGN_SIZES))
            kinds = ["campaign"] * len(users)
        elif not is_spam and issues[_sender(raw)] >= NEWSLETTER_ISSUES:
            users, kinds = own.sample(range(USERS), SUBSCRIBERS), ["ham"] * SUBSCRIBERS
            kinds[0] = "unwanted" if is_new and own.random() < DISLIKED else "ham"
        for user, kind in zip(users, kinds, strict=True):
            is_campaign = kind == "campaign"
            deliveries.append(
                Delivery(
                    time=sent + is_campaign * chance.random() * HOUR,
                    user=user,
                    raw=_personalised(raw, user, chance) if is_campaign else raw,
                    kind="unwanted" if rogue and user == ROGUE and not is_spam else kind,
                    is_filed_by_other=is_filed and is_new,
                    chances=(chance.random(), chance.expovariate(1), chance.random()),
                )
            )
    return sorted(deliveries, key=lambda each: each.time)


def _sender(raw: bytes) -> str:
    return read_delivery(re.sub(rb"(?im)^Return-Path:", b"X:", raw)).sender()


def _personalised(raw: bytes, user: int, chance: random.Random) -> bytes:
    """With its own recipient and Message-ID. Every other copy has a name in its subject, too."""
    raw = re.sub(rb"(?im)^To:.*", b"To: user%d@example.org" % user, raw, count=1)
    raw = re.sub(
        rb"(?im)^Message-ID: *<", b"Message-ID: <%x" % chance.getrandbits(32), raw, count=1
    )
    name = b" %s," % chance.choice(_NAMES) if chance.random() < 0.5 else b""
    return re.sub(rb"(?im)^Subject:", b"Subject:" + name, raw, count=1)


class Site:
    def __init__(self, folder: Path, make_trainer: Callable[[Path], Trainer]) -> None:
        self._result = Result()
        self._boxes = [Mailbox(folder / f"mail/user{n}/Maildir") for n in range(USERS)]
        self._read_ham: list[list[Path]] = [[] for _ in range(USERS)]
        self._agenda: list[tuple[float, int, Callable[[], None]]] = []
        self._numbers = count()
        self._runs: set[float] = set()
        (folder / "spamd.yaml").write_text(_CONFIG)
        self._trainer = make_trainer(folder / "spamd.yaml")

    def live(self, entries: Sequence[Entry], seed: int, *, rogue: bool) -> Result:
        """A whole run follows on the quarter hour after each act, and every six hours."""
        start = time.time() // _TIMER * _TIMER
        deliveries = plan(entries, seed, start, rogue=rogue)
        for each in deliveries:
            if each.time < start:
                self._place_old(each)
            else:
                self._at(each.time, lambda each=each: self._deliver(each))
        self._trainer.expect([each.raw for each in deliveries if each.time >= start])
        self._trainer.run(start - 1)
        for hours in range(6, DAYS * 24, 6):
            self._run_after(start + hours * HOUR - 1)
        while self._agenda and self._agenda[0][0] <= deliveries[-1].time:
            heapq.heappop(self._agenda)[-1]()
        return self._result

    def _place_old(self, mail: Delivery) -> None:
        box = self._boxes[mail.user]
        in_junk = (mail.kind != "ham") != (mail.chances[2] < SLIPS)
        box.move(box.deliver(mail.raw, "", mail.time), _JUNK if in_junk else "")

    def _deliver(self, mail: Delivery) -> None:
        result, probability = self._result, self._trainer.score_next()
        is_flagged = probability >= 0.95
        result.delivered[mail.kind] += 1
        result.flagged[mail.kind] += is_flagged
        result.in_inbox[mail.kind] += not (is_flagged or mail.is_filed_by_other)
        in_junk = (is_flagged or mail.is_filed_by_other) and mail.user not in WITHOUT_SIEVE
        raw = b"X-Spam: Yes\n" * mail.is_filed_by_other + with_verdict(mail.raw, probability)
        path = self._boxes[mail.user].deliver(raw, _JUNK if in_junk else "", mail.time)
        if mail.user not in AWAY:
            # People look into Junk far less often.
            later = mail.time + mail.chances[1] * (DAY if in_junk else MINUTES_TO_LOOK * MINUTE)
            self._at(later, lambda: self._look(mail, path, later, in_junk=in_junk))

    def _look(self, mail: Delivery, path: Path, now: float, *, in_junk: bool) -> None:
        box, read_ham = self._boxes[mail.user], self._read_ham[mail.user]
        diligence, _, aim = mail.chances
        is_misplaced = in_junk == (mail.kind == "ham")
        does_act = mail.kind == "unwanted" or diligence < (RESCUED if in_junk else REPORTED)
        if not (is_misplaced and does_act and mail.user not in NEVER_ACT):
            if not in_junk:
                read_ham += [box.move(path, "")][: mail.kind == "ham"]
            return
        self._trainer.notice(now - 1, box)
        if aim < SLIPS and read_ham and not in_junk:
            path = read_ham.pop()
        box.move(path, "" if in_junk else _JUNK)
        self._at(now + 10, lambda: self._trainer.notice(now + 10, box))
        self._run_after(now)

    def _run_after(self, now: float) -> None:
        due = (now // _TIMER + 1) * _TIMER

        def run() -> None:
            self._result.refusals += not self._trainer.run(due)

        if due not in self._runs:
            self._runs.add(due)
            self._at(due, run)

    def _at(self, moment: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._agenda, (moment, next(self._numbers), action))
