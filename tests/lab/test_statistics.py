import numpy as np
import pytest
from scipy.stats import beta, binom, mannwhitneyu

from edge_intox.lab import statistics


def test_auc_is_the_mann_whitney_statistic():
    rng = np.random.default_rng(0)
    higher, lower = rng.normal(1, 1, 60).round(1), rng.normal(0, 1, 90).round(1)
    samples = ([(f"s{i % 7}", value) for i, value in enumerate(side)] for side in (higher, lower))
    auc = statistics.estimate(statistics.resampled_auc(*samples))
    assert auc.value == pytest.approx(mannwhitneyu(higher, lower).statistic / (60 * 90))
    assert auc.low < auc.value < auc.high


def test_more_trips_of_the_same_speakers_do_not_narrow_an_interval():
    once = [(f"s{index}", index < 5) for index in range(20)]
    assert statistics.share(once * 50) == pytest.approx(statistics.share(once))
    assert statistics.share(once)[1:] == pytest.approx(
        np.array(binom.interval(0.95, 20, 0.25)) / 20, abs=0.051
    )


def test_no_alarms_among_few_speakers_prove_little():
    estimate = statistics.share([(f"s{index}", False) for index in range(18)] * 30)
    assert binom.pmf(0, 18, estimate.high) == pytest.approx(0.05)


@pytest.mark.parametrize(("speakers", "alarming"), [(11, 0), (30, 1), (300, 0), (300, 6)])
def test_the_upper_bound_counts_speakers_and_not_their_trips(speakers, alarming):
    samples = [(str(speaker), speaker < alarming) for speaker in range(speakers)]
    clopper_pearson = beta.ppf(0.95, alarming + 1, speakers - alarming)
    assert clopper_pearson <= statistics.upper_bound(samples * 3) <= 1.25 * clopper_pearson
