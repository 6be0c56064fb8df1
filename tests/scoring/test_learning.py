"""The learned baseline, on drivers who are drawn from the calibration's own model of sober days."""

import numpy as np
import pytest

from edge_intox.model.calibration import Cause
from edge_intox.profile.baseline import Baseline, SessionStatistics
from edge_intox.scoring.average import MeanDelta
from edge_intox.scoring.learning import MAX_DRIFT
from edge_intox.scoring.llr import LlrScorer

WINDOWS, DAYS, DRIVERS = 30, 12, 60


class Driver:
    def __init__(self, model, seed, day_scale=1.0):
        self.calibration, sober = model.calibration, model.calibration.sober
        self.rng, self.size = np.random.default_rng(seed), len(sober.bias)
        within = np.array(sober.within_session)
        self.day = np.array(sober.between_session) * day_scale**2 + within / WINDOWS
        self.mean = -self.draw(0, self.day)  # about the enrollment, which was one day too
        scatter = (WINDOWS - 1) * np.diag(within)
        session = SessionStatistics(None, WINDOWS, 0.0, 0 * scatter, scatter, np.ones(self.size))
        self.baseline = Baseline((session,), {})
        self.mixtures = self.scorer().mixtures

    def draw(self, mean, covariance):
        return mean + self.rng.multivariate_normal(np.zeros(self.size), covariance)

    def trip(self, shift=0.0, noise_db=0.0, ltas=0.0):
        sober = self.calibration.sober
        bias = sober.bias + noise_db * np.array(sober.bias_per_db)
        cues = self.draw(self.mean + bias + shift, self.day)
        return MeanDelta(WINDOWS, cues, noise_db, np.ones(self.size), np.full(16, ltas))

    def impaired(self):
        return self.trip(self.draw(*self.mixtures.moments(Cause.ALCOHOL)))

    def scorer(self, trips=()):
        return LlrScorer(self.calibration, self.baseline, list(enumerate(trips)))


@pytest.fixture(scope="module")
def f0(model):
    return model.calibration.cues.index("f0")


def rates(model, history):
    """The shares of sober and of impaired trips that reach the alarm's threshold."""
    sober, impaired = [], []
    for seed in range(DRIVERS):
        driver = Driver(model, seed)
        later = [(driver.trip(), driver.impaired()) for _ in range(10)]
        scorer = driver.scorer(history(driver))
        sober += [scorer.llr(each) for each, _ in later]
        impaired += [scorer.llr(each) for _, each in later]
    return np.mean(np.greater([sober, impaired], model.calibration.thresholds.alarm), axis=1)


def test_it_catches_more_within_the_promise_even_if_a_third_of_the_trips_were_impaired(model):
    _, without = rates(model, lambda _: [])
    false, caught = rates(model, lambda d: [d.trip() for _ in range(DAYS)])
    assert (false <= 0.02, caught > without + 0.1) == (True, True)
    false, caught = rates(
        model, lambda d: [d.trip() if i % 3 else d.impaired() for i in range(DAYS)]
    )
    assert (false <= 0.02, caught >= without) == (True, True)


def test_daily_drinking_does_not_become_normal(model):
    driver = Driver(model, 0, day_scale=0.1)
    alcohol, _ = driver.mixtures.moments(Cause.ALCOHOL)
    scorer = driver.scorer([driver.trip(alcohol) for _ in range(30)])
    assert scorer.learned.is_bounded
    assert np.median(scorer.learned.drift()[:3] / alcohol[:3]) < MAX_DRIFT + 0.15
    assert scorer.llr(driver.trip(alcohol)) > scorer.llr(driver.trip()) + 1


def test_a_fall_in_one_cue_makes_no_room_for_drinking_in_the_others(model):
    driver = Driver(model, 0, day_scale=0.1)
    alcohol, _ = driver.mixtures.moments(Cause.ALCOHOL)
    habit = np.where(np.equal(model.calibration.cues, "pause_rate"), -0.3, alcohol)
    scorer, alone = driver.scorer([driver.trip(habit) for _ in range(30)]), driver.scorer()

    def llr(offset):
        return alone.mixtures.llr(offset, alone.trip_covariance, 0.0)

    assert scorer.learned.is_bounded
    assert llr(scorer.learned.drift()) < llr(MAX_DRIFT * alcohol) + 0.05


def test_one_day_counts_once(model, f0):
    driver = Driver(model, 0)
    trip = driver.trip(-2 * np.eye(driver.size)[f0])

    def drift(days):
        past = [(day, trip) for day in days]
        return LlrScorer(model.calibration, driver.baseline, past).learned.drift()[f0]

    assert drift([1, 1, 1]) == pytest.approx(drift([1]), rel=0.01)
    assert abs(drift([1, 2, 3])) > 1.2 * abs(drift([1]))


def test_it_learns_how_much_this_drivers_days_vary(model, f0):
    def ratio(scale):
        drivers = (Driver(model, seed, scale) for seed in range(8))
        learned = (d.scorer([d.trip() for _ in range(30)]).learned for d in drivers)
        return np.mean([each.variance_ratios[f0] for each in learned])

    assert ratio(0.5) < 0.7 < ratio(1) < 1.3 < ratio(1.6)


def test_it_learns_who_raises_their_voice_over_noise(model, f0):
    def rise(responds):
        driver = Driver(model, 1)
        per_db = driver.mixtures.moments(Cause.LOMBARD)[0] / 10 * responds
        scorer = driver.scorer([driver.trip(per_db * db, db) for db in [2, 8, 14] * 8])
        quiet, loud = (scorer.learned.expected(driver.trip(noise_db=db))[0] for db in (0, 14))
        return (loud - quiet)[f0], 14 * per_db[f0]

    assert rise(responds=False)[0] == pytest.approx(0, abs=0.5)
    found, true = rise(responds=True)
    assert found == pytest.approx(true, rel=0.35)


def test_a_days_change_in_the_spectrum_is_no_other_microphone(model):
    """Or each trip would stand alone, and learning would only add doubt."""
    driver = Driver(model, 3)
    trips = [driver.trip(ltas=db) for db in (1.0, -1.0, 0.5)]
    scorer, alone = driver.scorer(trips), driver.scorer()
    for db in (1.5, 6.0):  # the second is a new one
        _, covariance = scorer.learned.expected(driver.trip(ltas=db))
        assert np.median(np.diag(covariance) / np.diag(alone.trip_covariance)) < 0.85
        assert (np.diag(covariance) < 1.2 * np.diag(alone.trip_covariance)).all()


def test_it_learns_each_microphone(model):
    driver, effort = Driver(model, 2), model.calibration.cues.index("voiced_alpha_ratio")
    duller = -7 * np.eye(driver.size)[effort]
    trips = [driver.trip(duller * van, ltas=6.0 * van) for van in [0, 1] * 12]
    own, other = (driver.scorer(trips).learned.expected(trip)[0] for trip in trips[:2])
    assert (other - own)[effort] == pytest.approx(-7, abs=2)
