"""Against scikit-learn and SciPy."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from spamd.classify.calibration import Trials, calibrated_scale
from spamd.classify.measures import (
    log_loss,
    most_errors_within,
    one_minus_auc,
    one_minus_auc_interval,
    probabilities_of,
)
from spamd.classify.readings import PASSAGE
from spamd.config.settings import Thresholds
from spamd.evaluation.findings import advice, calibration_bins, outcome, tag_advice


def calibrated(seed, spam, ham):
    """With a variance of twice the mean, each score is its own log-odds."""
    chance = np.random.default_rng(seed)
    return chance.normal(4.5, 3, spam), chance.normal(-4.5, 3, ham)


@pytest.mark.parametrize("seed", range(3))
def test_our_measures_are_scikit_learns(seed):
    spam, ham = (each.round() for each in calibrated(seed, 200, 900))  # with ties
    truth, given = [1] * 200 + [0] * 900, probabilities_of(np.concatenate((spam, ham)))
    even = [1 / 200] * 200 + [1 / 900] * 900
    assert one_minus_auc(spam, ham) == pytest.approx(1 - metrics.roc_auc_score(truth, given))
    assert log_loss(spam, ham) == pytest.approx(metrics.log_loss(truth, given, sample_weight=even))
    ours = outcome(spam, ham, 0.9)
    for name in ("accuracy", "precision", "recall", "f1"):
        theirs = getattr(metrics, f"{name}_score")(truth, given >= 0.9)
        assert getattr(ours, name) == pytest.approx(theirs)


def test_the_interval_holds_the_truth_nineteen_times_in_twenty():
    truth = stats.norm.cdf(-9 / 18**0.5)
    intervals = [one_minus_auc_interval(*calibrated(seed, 300, 600)) for seed in range(400)]
    assert 0.91 < np.mean([low <= truth <= high for low, high in intervals]) < 0.99
    assert one_minus_auc_interval(np.ones(30), np.zeros(60)) == (0, 0.1)


@pytest.mark.parametrize(("share", "trials"), [(0.001, 2994), (0.001, 2995), (0.01, 90_000)])
def test_errors_that_a_tolerance_allows(share, trials):
    allowed = most_errors_within(share, trials)
    errors = -1 if allowed is None else allowed
    assert (
        stats.binom.cdf(errors, trials, share) <= 0.05 < stats.binom.cdf(errors + 1, trials, share)
    )


def test_the_advised_threshold_keeps_to_the_tolerance():
    spam, ham = calibrated(0, 500, 20_000)
    reject = advice(spam, ham, 0.001, 0.95).reject
    assert 0.0002 < stats.norm.sf(np.log(reject / (1 - reject)), -4.5, 3) < 0.001
    assert "takes 2,995, and 100 were" in advice(spam, ham[:100], 0.001, 0.95).reason
    assert advice(spam, ham + 40, 0.001, 0.95).reject is None


def test_the_advised_tag_weighs_a_flagged_ham_as_ten_spam():
    spam, ham = calibrated(0, 20_000, 20_000)
    assert tag_advice(spam, ham, Thresholds(0.999)).tag == 0.9  # at odds of ten to one
    assert tag_advice(spam[:2000], ham, Thresholds(0.5)).tag == 0.99
    assert tag_advice(spam[:2000], ham, Thresholds(0.5, reject=0.95)).tag == 0.95
    assert tag_advice(spam, ham, Thresholds(0.91)).tag == 0.91
    assert "takes 300, and 100 were" in tag_advice(spam, ham[:100], Thresholds()).reason


def test_true_probabilities_lie_on_the_diagonal_whatever_the_class_sizes():
    for each in calibration_bins(*calibrated(0, 20_000, 200_000)):
        assert each.spam_share == pytest.approx(each.mean_probability, abs=0.04)


@pytest.mark.parametrize(
    ("spam", "ham", "wrong"), [(9000, 9000, 0.05), (3000, 30_000, 0), (30_000, 3000, 0.03)]
)
def test_calibration_is_moved_by_neither_wrong_labels_nor_class_sizes(spam, ham, wrong):
    def line(spam, ham, wrong):
        scores = np.concatenate(calibrated(0, spam, ham)) * 1.5 + 2
        is_flipped = np.random.default_rng(1).random(spam + ham) < wrong
        sums = np.zeros((spam + ham, PASSAGE + 1))
        sums[:, 0] = scores
        trials = Trials(sums, (np.arange(spam + ham) < spam) ^ is_flipped, np.ones(spam + ham))
        whole = calibrated_scale(trials, {True: spam, False: ham}).readings[0]
        return whole.factors[0], whole.offset

    slope, offset = line(9000, 9000, 0)
    assert -offset / slope == pytest.approx(2, abs=0.3)
    other_slope, other_offset = line(spam, ham, wrong)
    assert other_slope == pytest.approx(slope, rel=0.15)
    assert other_offset == pytest.approx(offset, abs=0.3)
