import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from edge_intox import reasons
from edge_intox.events import CueMoved
from edge_intox.profile.baseline import Baseline, Delta, SessionStatistics
from edge_intox.scoring.average import NO_WINDOWS, MeanDelta
from edge_intox.scoring.evidence import Evidence
from edge_intox.scoring.llr import LlrScorer

WINDOWS = 20


@pytest.fixture
def typical(model, profile):
    """The baseline of a driver who varies exactly as the population does."""
    variance = np.diag(model.calibration.sober.within_session) - 1e-6
    session = SessionStatistics(
        None, WINDOWS, 0.0, 0 * variance, (WINDOWS - 1) * variance, np.ones(len(variance))
    )
    return Baseline((session,), profile.baseline.references)


@pytest.fixture
def scorer(model, typical):
    return LlrScorer(model.calibration, typical)


def delta(model, component="ordinary day", noise_db=0.0, times=1, **cues):
    calibration, sober = model.calibration, model.calibration.sober
    (mean,) = [each.mean for each in calibration.components if each.name == component]
    shift = times * np.array(mean) + [cues.pop(cue, 0) for cue in calibration.cues]
    assert not cues
    return Delta(shift + sober.bias + noise_db * np.array(sober.bias_per_db), noise_db)


def test_what_a_second_source_does_is_not_reported_as_a_change_in_the_voice(model, scorer):
    def changes(heard):
        found = scorer.changes(MeanDelta(WINDOWS, heard.cues, 0.0), WINDOWS)
        return {name: each.change for name, each in found.items()}

    alone, accompanied = (
        changes(delta(model, each, times=2, f0=1)) for each in ("ordinary day", "a second source")
    )
    assert accompanied.pop("second_source") > alone.pop("second_source") + 0.2
    assert accompanied == pytest.approx(alone)
    assert alone["f0"] == pytest.approx(1, abs=0.1)


def after(scorer, *stretches):
    mean = NO_WINDOWS
    for each, windows in stretches:
        for _ in range(windows):
            mean = scorer.update(mean, each)
    return scorer.llr(mean)


@pytest.mark.parametrize(
    ("windows", "noise_db", "masking"),
    [(1, 25.0, 0.0), (3, 25.0, 2.0), (3, 5.0, 0.5), (3, -2.0, 0.0)],
)
def test_it_is_the_documented_log_likelihood_ratio(model, scorer, windows, noise_db, masking):
    sober = model.calibration.sober
    seen = delta(model, noise_db=noise_db, f0=1.0, log_phone_duration=0.02, voiced_alpha_ratio=-1.0)
    seen = seen._replace(masking=masking)
    x = seen.cues - sober.bias - masking * np.array(sober.bias_per_masking)
    shared = 2 * np.maximum(
        sober.between_session, np.where(np.eye(len(x)), sober.variance_floor, -9)
    )
    shared += np.array(sober.within_session) * (1 / WINDOWS + 1 / windows)
    shared += np.array(sober.masking_covariance) * masking**2

    def log_likelihood(intoxicated):
        own = [each for each in model.calibration.components if each.intoxicated == intoxicated]
        ramps = [noise_db / e.min_noise_db if e.min_noise_db else 1 for e in own]
        weights = np.clip(ramps, [e.quiet_share for e in own], 1) * [e.weight for e in own]
        logs = [multivariate_normal(e.mean, shared + e.covariance).logpdf(x) for e in own]
        return logsumexp(logs, b=weights / weights.sum())

    expected = log_likelihood(True) - log_likelihood(False)
    assert scorer.llr(MeanDelta(windows, *seen)) == pytest.approx(expected, abs=1e-3)


def test_an_odd_day_says_no_more_after_an_hour(model, scorer):
    odd = delta(model, f0=1.0)
    assert after(scorer, (odd, 1000)) == pytest.approx(after(scorer, (odd, 50)), abs=0.1)
    assert after(scorer, (odd, 50)) > after(scorer, (delta(model), 50)) + 0.1


def test_sober_hours_do_not_hide_a_later_change(model, scorer):
    usual, drunk = delta(model), delta(model, "alcohol", times=1.8)
    assert after(scorer, (usual, 2000), (drunk, 200)) == pytest.approx(
        after(scorer, (drunk, 200)), abs=0.1
    )
    # Two half-lives bring the average three quarters of the way.
    assert after(scorer, (usual, 2000), (drunk, 60)) > model.calibration.thresholds.suspect


def test_a_shift_far_beyond_alcohol_is_something_else(model, scorer):
    shouting = delta(model, f0=8.0, voiced_alpha_ratio=4.0)
    assert after(scorer, (shouting, 20)) < after(scorer, (delta(model, "alcohol"), 20)) - 1


def test_one_wild_window_changes_little(model, scorer):
    wild = delta(model, log_phone_duration=50.0, f0=50.0)
    thresholds = model.calibration.thresholds
    assert after(scorer, (delta(model), 15), (wild, 1)) < thresholds.suspect
    # Nor does it hide a change.
    assert after(scorer, (delta(model, "alcohol", times=1.8), 15), (wild, 1)) > thresholds.suspect


def test_raised_pitch_is_excused_only_by_noise_and_effort_together(model, scorer):
    raised = {"f0": 2.5, "log_phone_duration": 0.06, "network_score": 0.5}

    def evidence(noise_db, effort):
        moved = delta(model, noise_db=noise_db, **raised, voiced_alpha_ratio=effort)
        return after(scorer, (moved, 30))

    assert evidence(noise_db=10, effort=3) < evidence(noise_db=0, effort=3) - 0.3
    assert evidence(noise_db=10, effort=3) < evidence(noise_db=10, effort=-2) - 0.3


@pytest.mark.parametrize("noise_db", [-3, 0])
def test_a_raised_voice_that_hides_the_noise_is_not_referred(model, scorer, noise_db):
    """Noise is measured beside the voice, so a little more of it can seem to be none."""
    raised = delta(model, "raised voice", times=1.5, noise_db=noise_db)
    assert after(scorer, (raised, 50)) < model.calibration.thresholds.suspect


def test_the_order_of_a_models_cues_means_nothing(model, typical, scorer):
    def flipped(record, *names):
        return replace(record, **{n: np.flip(getattr(record, n)).tolist() for n in names})

    old = model.calibration
    calibration = replace(
        flipped(old, "cues", "gains"),
        sober=flipped(old.sober, *old.sober.__struct_fields__),
        components=[flipped(each, "mean", "covariance") for each in old.components],
    )
    (session,) = typical.sessions
    baseline = Baseline((dataclasses.replace(session, scatter=session.scatter[::-1]),), {})
    cues, noise_db, *_ = delta(model, "alcohol", noise_db=6.0)
    llr = LlrScorer(calibration, baseline).llr(MeanDelta(9, cues[::-1], noise_db))
    assert llr == pytest.approx(scorer.llr(MeanDelta(9, cues, noise_db)))


def test_reasons_are_in_a_persons_units_and_hold_no_score(model, profile):
    gains = dict(zip(model.calibration.cues, model.calibration.gains, strict=True))
    moved = {"f0": 1.5, "log_phone_duration": np.log(1.2), "network_score": 9.0}
    evidence = Evidence(model, [profile])
    evidence.means["ana"] = MeanDelta(9, *delta(model, **{c: moved[c] * gains[c] for c in moved}))
    assert {code: reasons.phrase(code) for code in evidence.moved_cues("ana")} == {
        CueMoved("f0", "up", 1.5, "semitones"): "pitch +1.5 semitones",
        CueMoved("log_phone_duration", "up", 20, "percent"): "speech 20% slower",
        CueMoved(
            "network_score", "up", None, "none"
        ): "the network hears more of intoxicated speech",
    }
