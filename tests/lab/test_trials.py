"""The lab against the product: it must enroll, score and alarm as a user's detector does."""

import dataclasses
from functools import partial

import numpy as np
import pytest

from edge_intox.events import Scored
from edge_intox.lab.calibration.deltas import scored_deltas
from edge_intox.lab.calibration.thresholds import Trips, alarms_at, lowest_level, running_llrs
from edge_intox.lab.calibration.verification import fit_nuisance
from edge_intox.lab.corpus.read import read_corpus
from edge_intox.lab.corpus.sessions import Occasion, by_speaker
from edge_intox.lab.features import ENROLLMENT, NATURAL, SessionFeatures, extract, extract_as_stored
from edge_intox.lab.trials import enroll, trials
from edge_intox.network.head import length_normalized
from edge_intox.profile.similarity import compensated
from edge_intox.scoring.llr import LlrScorer
from tests.support import refusal, trip


def session(stream, condition=NATURAL, order=0, name="day", time=None):
    return SessionFeatures(Occasion("ana", name), order, time, condition, 25.0, stream)


@pytest.fixture(scope="module")
def enrollment(model, parked):
    return session(extract_as_stored(model, parked), ENROLLMENT)


def test_the_lab_enrolls_the_profile_that_enroll_does(model, enrollment, speech, store):
    """A corpus's time is when the speech was spoken, as at the microphone."""
    profile = store.save("ana", dataclasses.replace(speech, is_live=True), model, "replace")
    enrolled = enroll([dataclasses.replace(enrollment, time=speech.enrolled_at)], model)
    np.testing.assert_equal(dataclasses.asdict(enrolled), dataclasses.asdict(profile))


def test_the_lab_refuses_what_enroll_does(model, parked):
    assert enroll([session(extract_as_stored(model, parked[: 25 * 16000]))], model) is None


def test_thresholds_are_fitted_to_the_llrs_that_the_detector_gives(
    model, enrollment, profile, impaired
):
    sessions = [enrollment, session(extract(model, impaired), order=1)]
    (deltas,) = scored_deltas(trials(sessions, model, NATURAL), model)
    scorer = LlrScorer(model.calibration, profile.baseline)
    (llrs,) = running_llrs(scorer, deltas, np.zeros((1, len(model.cues))))
    evidence = [e.evidence for e in trip(model, [profile], impaired)[0] if isinstance(e, Scored)]
    assert len(evidence) > 15
    np.testing.assert_allclose(llrs[: len(evidence)], evidence, atol=0.0011)


@pytest.mark.parametrize(("rate", "level"), [(0, 3.001), (0.25, 2.001), (0.5, 1.1)])
def test_a_threshold_counts_only_the_peaks_that_could_raise_an_alarm(rate, level):
    llrs = np.array(
        [
            [9, 9, 9, 9, 9, 0, 0, 0],  # before an alarm is possible
            [0, 0, 0, 0, 0, 0, 9, 0],  # too brief to pass through `suspect`
            [0, 0, 0, 0, 0, 0, 9, 3],
            [2, 2, 2, 2, 2, 2, 2, 2],
        ],
        float,
    )
    found = lowest_level(Trips(llrs, np.ones(4)), partial(alarms_at, 1.0), rate, least=1.1)
    assert found == pytest.approx(level)


def test_trials_follow_the_times_of_the_corpus(model, enrollment, tmp_path, wav, sober):
    rows = {
        "late": "2026-03-09T08:00",
        "evening": "2026-03-02 21:30",
        "morning": "2026-03-02T07:00",
    }
    for index, name in enumerate(rows):
        wav(sober[index:16000], f"{name}.wav")
    lines = [f"{name}.wav,ana,{name},dev,{time}" for name, time in rows.items()]
    (tmp_path / "corpus.csv").write_text("\n".join(["path,speaker,session,split,time", *lines]))
    (own,) = by_speaker(read_corpus(tmp_path / "corpus.csv"), "dev")
    rendered = [session([], NATURAL, i, s.occasion.name, s.time) for i, s in enumerate(own)]
    rendered += [dataclasses.replace(enrollment, time=own[0].time)]
    found = [(t.trip.occasion.name, t.same_day) for t in trials(rendered[::-1], model, NATURAL)]
    assert found == [("evening", True), ("late", False)]


def test_an_ambiguous_time_is_refused(tmp_path, wav, sober):
    wav(sober[:16000])
    (tmp_path / "corpus.csv").write_text("path,speaker,session,time\ntrip.wav,ana,1,01/02/2026")
    error = refusal("calibrate", tmp_path / "corpus.csv", "--out", tmp_path / "model")
    assert 'line 2: time is "01/02/2026"' in error


def test_session_compensation_takes_out_what_differs_between_a_speakers_days(enrollment):
    rng, window = np.random.default_rng(0), enrollment.windows[0]
    channel = np.eye(128)[0]  # each session is off in this direction, by chance

    def recorded(voice):
        return length_normalized(voice + rng.normal(0, 0.7) * channel + rng.normal(0, 0.01, 128))

    def sessions_of(name, voice):
        for day in "abc":
            stream = [dataclasses.replace(window, speaker_embedding=recorded(voice))] * 6
            yield SessionFeatures(Occasion(name, day), 0, None, NATURAL, 25.0, stream)

    *known, stranger = map(length_normalized, rng.normal(size=(13, 128)))
    sessions = [each for name, voice in enumerate(known) for each in sessions_of(str(name), voice)]
    days = np.array([length_normalized(stranger + sign * channel) for sign in (1, -1)])
    before, after = (
        np.dot(*compensated(days, np.array(fit_nuisance(each))))
        for each in (sessions[:9], sessions)
    )
    assert (abs(before) < 0.1, after > 0.9) == (True, True)
