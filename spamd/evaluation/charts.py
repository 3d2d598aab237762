"""The evaluation's four charts, as coordinates for the page's SVG."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

from spamd.classify.measures import Scores
from spamd.classify.odds import log_odds_of
from spamd.evaluation.findings import Findings

LEFT, RIGHT, TOP, BOTTOM = 62, 466, 12, 232
_WIDEST_LOG_ODDS = 16
_RATES = (0.0001, 0.001, 0.01, 0.05, 0.2, 0.5)
_CURVE_POINTS = 300


@dataclass(frozen=True, slots=True)
class Axis:
    title: str
    ticks: dict[float, str]
    """The first and the last are its ends."""
    scale: Callable[[float], float] = float

    def share(self, value: float) -> float:
        low, *_, high = self.ticks
        value = min(max(value, low), high)
        return (self.scale(value) - self.scale(low)) / (self.scale(high) - self.scale(low))


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    caption: str
    x: Axis
    y: Axis
    lines: list[tuple[str, list[tuple[float, float]]]] = field(default_factory=list)
    """Each with its CSS class."""

    def across(self, value: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * self.x.share(value), 1)

    def down(self, value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * self.y.share(value), 1)

    def draw(self, style: str, points: Iterable[tuple[float, float]]) -> None:
        self.lines.append((style, [(self.across(x), self.down(y)) for x, y in points]))


def charts(found: Findings, spam: Scores, ham: Scores) -> list[Chart]:
    return [_distribution(found, spam, ham), _trade_off(found, spam, ham), *_of_findings(found)]


def _distribution(found: Findings, spam: Scores, ham: Scores) -> Chart:
    edges = np.arange(-_WIDEST_LOG_ODDS, _WIDEST_LOG_ODDS + 0.25, 0.5)
    counts = [np.histogram(each.clip(edges[0], edges[-1]), edges)[0] for each in (ham, spam)]
    ticks = {log_odds_of(p): f"{p:g}" for p in (0.0001, 0.01, 0.5, 0.99, 0.9999)}
    decades = range(math.ceil(math.log10(max(map(max, counts)) + 1)) + 1)
    chart = Chart(
        "Scores",
        "Ham is blue and spam is orange. The dashed line is thresholds.tag.",
        Axis("Probability of spam", {edges[0]: "", **ticks, edges[-1]: ""}),
        Axis("Messages", {0.4: "", **{10**n: f"{10**n:,}" for n in decades}}, math.log),
    )
    for style, own in zip(("ham", "spam"), counts, strict=True):
        chart.draw(style, zip(edges.repeat(2), [0, *own.repeat(2), 0], strict=True))
    tag = log_odds_of(found.at_tag.threshold)
    chart.draw("guide", [(tag, 0), (tag, math.inf)])
    return chart


def _trade_off(found: Findings, spam: Scores, ham: Scores) -> Chart:
    ticks = {rate: f"{rate * 100:g}%" for rate in _RATES}
    chart = Chart(
        "Error trade-off",
        "Each threshold is a point, and lower left is better. The dot is thresholds.tag.",
        Axis("Ham flagged", ticks, NormalDist().inv_cdf),
        Axis("Spam missed", ticks, NormalDist().inv_cdf),
    )
    spam, ham = np.sort(spam), np.sort(ham)
    # Each class's worst scores make the curve's two ends, so those are taken most densely.
    worst = [np.geomspace(1, len(each), _CURVE_POINTS).astype(int) for each in (spam, ham)]
    cuts = np.unique([*spam[worst[0] - 1], *ham[-worst[1]], math.inf])
    flagged, missed = 1 - ham.searchsorted(cuts) / len(ham), spam.searchsorted(cuts) / len(spam)
    chart.draw("curve", zip(flagged, missed, strict=True))
    chart.draw("dots", [(found.at_tag.ham_lost / found.ham, 1 - found.at_tag.recall)])
    return chart


def _of_findings(found: Findings) -> list[Chart]:
    shares = {n / 4: f"{n * 25}%" for n in range(5)}
    calibration = Chart(
        "Calibration",
        "On the dashed line, a probability means what it says, at even prior odds.",
        Axis("Probability given", shares),
        Axis("Share that was spam", shares),
    )
    calibration.draw("guide", [(0, 0), (1, 1)])
    points = [(each.mean_probability, each.spam_share) for each in found.calibration]
    stages = [(float(each.learnt), each.one_minus_auc) for each in found.learning_curve]
    decades = range(1, math.ceil(math.log10(max([100, *(size for size, _ in stages)]))) + 1)
    learning = Chart(
        "Learning curve",
        "Errors on the latest mail, by how much earlier mail was learnt.",
        Axis("Messages learnt", {10**n: f"{10**n:,}" for n in decades}, math.log),
        Axis("1-AUC", {10.0**n: f"{10.0 ** (n + 2):g}%" for n in range(-5, 1)}, math.log),
    )
    for style in ("curve", "dots"):
        calibration.draw(style, points)
        learning.draw(style, stages)
    return [calibration, learning]
