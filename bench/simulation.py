"""A site of 20 users who sort their mail as people do, driven through Maildirs and `train`."""

import json
import random
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.corpus import Entry, write_index
from bench.maildirs import Mailbox, with_verdict
from bench.replay import STEP, WARM_UP

USERS = 20
WITHOUT_SIEVE = 5
REPORTED, RESCUED, MISTAKES = 0.5, 0.8, 0.02
RESCUED_BEFORE_A_RUN = 0.2
REJECT = 0.999
_JUNK = ".Junk"
_CONFIG = f"""\
state_dir: state
thresholds:
  reject: {REJECT}
training:
  spam: [mail/*/Maildir/.Junk]
  ham: [mail/*/Maildir]
"""
_Move = tuple[int, Path, str, bool]


@dataclass
class Result:
    log_odds: list[float] = field(default_factory=list)
    """Of each message after the warm-up, on arrival."""
    users: list[int] = field(default_factory=list)
    refusals: int = 0


class Site:
    """With `rogue`, the last user moves all their ham to Junk, old and new."""

    def __init__(self, folder: Path, seed: int, *, rogue: bool) -> None:
        self.result = Result()
        self.config = folder / "spamd.yaml"
        self._rogue = USERS - 1 if rogue else None
        self._chance = random.Random(seed)
        self._boxes = [Mailbox(folder / f"mail/user{n}/Maildir") for n in range(USERS)]
        self._mail: list[list[tuple[Path, bool]]] = [[] for _ in range(USERS)]
        """For each user: the messages that they have not touched, and whether each is in Junk."""
        self.config.write_text(_CONFIG)

    def live(self, entries: Sequence[Entry], arrivals: Sequence[float]) -> Result:
        """The timer runs twice for each step of the replay: before users act on it, and after."""
        shift = time.time() - arrivals[WARM_UP]
        times = [arrived + shift for arrived in arrivals]
        for entry, arrived in zip(entries[:WARM_UP], times, strict=False):  # before spamd came
            user = self._chance.randrange(USERS)
            in_junk = entry.is_spam != (self._chance.random() < MISTAKES) or user == self._rogue
            self._boxes[user].deliver(entry.path.read_bytes(), _JUNK if in_junk else "", arrived)
        self.train(times[WARM_UP - 1] + 1)
        for first in range(WARM_UP, len(entries), STEP):
            step = slice(first, first + STEP)
            moves = self._deliver(entries[step], times[step])
            self.train(times[step][-1] + 1)
            for move in moves:
                self._move(*move)
            self.train(times[step][-1] + 900)
        return self.result

    def _deliver(self, entries: Sequence[Entry], times: Sequence[float]) -> list[_Move]:
        """Returns the moves that users are going to make."""
        moves = []
        for entry, arrived, score in zip(entries, times, self.score(entries), strict=True):
            # The same draws whatever the verdict, so that two sets of rules meet the same users.
            user = self._chance.randrange(USERS)
            diligence, haste, aim = (self._chance.random() for _ in range(3))
            is_mistake = aim < MISTAKES
            self.result.log_odds.append(score["log_odds"])
            self.result.users.append(user)
            if score["verdict"] == "reject":
                continue
            in_junk = score["verdict"] == "spam" and user >= WITHOUT_SIEVE
            raw = with_verdict(entry.path.read_bytes(), score["probability"])
            path = self._boxes[user].deliver(raw, _JUNK if in_junk else "", arrived)
            is_missed = entry.is_spam and score["verdict"] == "ham"
            if user == self._rogue and not entry.is_spam:
                self._boxes[user].move(path, _JUNK)
            elif is_missed and diligence < REPORTED:
                moves.append((user, path, _JUNK, is_mistake))
            elif in_junk and not entry.is_spam and diligence < RESCUED:
                if haste < RESCUED_BEFORE_A_RUN:
                    self._move(user, path, "", is_mistake)
                else:
                    moves.append((user, path, "", is_mistake))
            elif in_junk == entry.is_spam:
                self._mail[user].append((path, in_junk))
        return moves

    def _move(self, user: int, path: Path, folder: str, is_mistake: bool) -> None:
        """By mistake, the user takes the latest message that was where it belongs."""
        if is_mistake:
            wrong = [each for each in self._mail[user] if each[1] != (folder == _JUNK)]
            if wrong:
                self._mail[user].remove(wrong[-1])
                path = wrong[-1][0]
        self._boxes[user].move(path, folder)

    def train(self, now: float) -> None:
        done = self._spamd(now, "train")
        is_refused = "was not published" in done.stderr
        self.result.refusals += is_refused
        if done.returncode and not is_refused:
            raise RuntimeError(done.stderr)

    def score(self, entries: Sequence[Entry]) -> list[dict]:
        index = write_index(entries, self.config.with_name("index"))
        done = self._spamd(time.time(), "score", "--json", "--index", index)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def _spamd(self, now: float, *arguments: object) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-m", "bench.clock", now - time.time(), *arguments]
        command += ["-c", self.config]
        return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
