import dataclasses
from datetime import UTC, datetime

import numpy as np
import pytest

from edge_intox.profile.baseline import Baseline, SoberSession

MONDAY, FRIDAY = datetime(2026, 3, 2, 7, tzinfo=UTC), datetime(2026, 3, 6, 19, tzinfo=UTC)


def session(window, time, pitches):
    measurements = (window.measurements | {"f0": f0} for f0 in pitches)
    window = dataclasses.replace(window, weights=np.ones_like(window.weights))
    return SoberSession(time, [dataclasses.replace(window, measurements=m) for m in measurements])


def test_a_difference_between_days_is_kept_apart_from_that_between_windows(model, speech):
    window, f0 = speech.features(model).windows[0], model.calibration.cues.index("f0")
    days = [session(window, MONDAY, [9, 11] * 3), session(window, FRIDAY, [13, 15])]
    baseline = Baseline.fit(days, model)
    assert [(each.time, each.windows, each.mean[f0]) for each in baseline.sessions] == [
        (MONDAY, 6, 10),
        (FRIDAY, 2, 14),
    ]
    assert (baseline.mean[f0], baseline.within_scatter[f0]) == (11, 8)
    assert baseline.between_scatter[f0] == 6 * 1**2 + 2 * 3**2
    assert baseline.effective_days == pytest.approx(8**2 / (6**2 + 2**2))


def test_a_stored_profile_keeps_each_sessions_time(store, model, speech):
    times = [each.time for each in store.load("ana", model).baseline.sessions]
    assert times == [speech.enrolled_at]


def test_the_deltas_of_the_enrolled_windows_cancel_out(model, speech):
    enrolled = speech.features(model)
    baseline = Baseline.fit([enrolled], model)
    deltas = (baseline.delta(each, model) for each in enrolled.windows)
    cues, noise_db, weights, *_ = zip(*deltas, strict=True)
    assert np.std(cues, axis=0).min() > 1e-3
    np.testing.assert_allclose([*np.average(cues, 0, weights), np.mean(noise_db)], 0, atol=1e-4)
