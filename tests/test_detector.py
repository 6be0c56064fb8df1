import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_intox import Config, Detector, Enrollment
from edge_intox.audio import Gap
from edge_intox.config import AlarmConfig, TripConfig
from edge_intox.errors import AudioError, EdgeIntoxError, ProfileError
from edge_intox.events import Health, Scored, Skip, State, StateChanged, to_json
from edge_intox.lab.simulator.noise import tune
from edge_intox.profile.profile import Profile
from edge_intox.scoring.evidence import Evidence
from edge_intox.scoring.llr import MeanDelta
from tests.support import hiss, silence, states, trip

UNKNOWN, BASELINE, SUSPECT, ALARM = State
IMPATIENT = Config(alarm=AlarmConfig(stale_s=20), trip=TripConfig(end_silence_s=200))


@pytest.fixture(scope="module")
def bea(model, other_parked):
    enrollment = Enrollment(model)
    enrollment.hear([other_parked])
    return Profile.fit("bea", [enrollment.finish().features(model)], model)


@pytest.fixture
def alarmed(model, profile, impaired):
    detector = Detector(model, profile, config=IMPATIENT)
    assert states(detector.feed(impaired))[-1] == ALARM
    return detector


def test_the_enrolled_voice_is_baseline(model, profile, sober):
    events, summary = trip(model, [profile], sober)
    assert states(events) == [UNKNOWN, BASELINE]
    assert (summary.driver, summary.alarms, summary.basis) == ("ana", 0, "simulated")
    assert summary.windows >= 15


def test_an_alarm_says_what_moved(model, profile, impaired):
    events, summary = trip(model, [profile], impaired)
    assert states(events)[-2:] == [SUSPECT, ALARM]
    assert summary.alarms == 1
    assert any(reason.endswith("% wider") for reason in summary.reasons)
    assert any(reason.endswith("% slower") for reason in summary.reasons)


@settings(max_examples=15)
@given(cuts=st.lists(st.integers(0, 40 * 16000), max_size=300))
def test_any_cutting_into_blocks_gives_the_same_events(model, profile, impaired, cuts):
    audio = impaired[: 40 * 16000]
    whole = trip(model, [profile], audio)
    assert trip(model, [profile], *np.split(audio, sorted(cuts))) == whole
    assert whole[1].windows > 5


def test_a_buffer_may_be_reused_between_blocks(model, profile, sober):
    def blocks():
        buffer = np.empty(160, np.float32)
        for buffer[:] in sober[: 20 * 16000].reshape(-1, 160):
            yield buffer

    events, summary = trip(model, [profile], sober[: 20 * 16000])
    assert summary.windows >= 3
    assert list(Detector(model, profile).run(blocks())) == events


def test_events_have_the_documented_fields(model, profile, sober):
    events, summary = trip(model, [profile], sober, Gap(1.0), tune(np.random.default_rng(1)))
    fields = {(row := json.loads(to_json(e)))["event"]: set(row) for e in [*events, summary]}
    assert fields["window"] >= {"t", "driver", "score", "evidence", "snr_db"}
    assert fields["skipped"] >= {"t", "reason"}
    assert fields["state"] >= {"t", "driver", "state", "previous", "reasons", "basis"}
    assert fields["health"] >= {"t", "status", "detail"}
    assert fields["summary"] >= {
        "file",
        "driver",
        "state",
        "alarms",
        "evidence",
        "windows",
        "seconds",
        "basis",
    }
    assert [event.t for event in events] == sorted(event.t for event in events)


def test_without_a_profile_it_is_unknown_and_says_why(model, sober):
    _, summary = trip(model, [], sober)
    assert (summary.state, summary.evidence) == (UNKNOWN, None)
    assert summary.reasons == ("no driver is enrolled",)


def test_unknown_names_what_keeps_the_speech_from_being_scored(model, profile, sober, other_sober):
    for audio, cause in [((sober * 30).clip(-1, 1), "clipped"), (other_sober, "does not match")]:
        events, summary = trip(model, [profile], audio)
        assert (states(events), cause in summary.reasons[-1]) == ([UNKNOWN, UNKNOWN], True)


def test_no_window_is_spliced_across_lost_audio(model, profile, sober):
    pieces = [part for piece in np.split(sober[: 60 * 16000], 20) for part in (piece, Gap(0.5))]
    events, summary = trip(model, [profile], *pieces)
    assert (summary.windows, summary.skipped, summary.seconds) == (0, {}, 70)
    assert sum(isinstance(event, Health) for event in events) == 20


def test_baseline_goes_stale_and_comes_back(model, profile, sober):
    events, _ = trip(model, [profile], sober, hiss(30), sober, config=IMPATIENT)
    assert states(events) == [UNKNOWN, BASELINE, UNKNOWN, BASELINE]


def test_a_flat_input_is_unknown_and_reported(model, profile, sober):
    events, summary = trip(model, [profile], sober, silence(12))
    assert (summary.state, summary.reasons) == (UNKNOWN, ("no audio",))
    events, summary = trip(model, [profile], sober, silence(12), sober)
    assert [event.status for event in events if isinstance(event, Health)] == ["no_audio", "ok"]
    assert summary.state == BASELINE


@pytest.mark.parametrize(
    "interruption", ["a lull", "a dead microphone", "lost audio", "a passenger"]
)
def test_only_sober_speech_clears_an_alarm(alarmed, sober, other_sober, interruption):
    source = {
        "a lull": hiss(150),
        "a dead microphone": silence(400),
        "lost audio": Gap(4000),
        "a passenger": np.tile(other_sober, 2),
    }
    assert states(alarmed.run([source[interruption]])) == []
    assert states(alarmed.run([sober] * 4)) == [BASELINE]


def test_an_alarm_holds_for_its_least_time(model, profile, impaired, sober):
    config = Config(alarm=AlarmConfig(hold_s=500))
    events, _ = trip(model, [profile], impaired, *[sober] * 7, config=config)
    raised, cleared = [event for event in events if isinstance(event, StateChanged)][-2:]
    assert (raised.state, cleared.state) == (ALARM, BASELINE)
    assert 500 <= cleared.t - raised.t < 515


@pytest.mark.parametrize("end", [Detector.reset, lambda detector: detector.feed(hiss(210))])
def test_the_next_trip_starts_unknown(alarmed, sober, end):
    assert states(end(alarmed)) == [UNKNOWN]
    assert states(alarmed.feed(sober)) == [BASELINE]


def test_an_alarm_survives_a_restart(alarmed, model, profile, impaired):
    restarted = Detector(model, profile)
    restarted.restore(alarmed.save())
    assert restarted.summary().evidence == alarmed.summary().evidence > 0
    events = restarted.feed(impaired)
    assert states(events) == [ALARM]
    assert events[0].t == alarmed.summary().seconds


def test_an_impaired_passenger_is_skipped(model, profile, bea, other_impaired):
    own = trip(model, [bea], other_impaired)[1]
    assert own.state in (SUSPECT, ALARM)  # were she the driver
    events, summary = trip(model, [profile], other_impaired)
    assert set(states(events)) == {UNKNOWN}
    assert summary.windows == 0
    assert summary.skipped[Skip.ANOTHER_SPEAKER] >= own.windows


def test_music_is_skipped(model, profile):
    _, summary = trip(model, [profile], *[tune(np.random.default_rng(seed)) for seed in range(8)])
    assert (summary.state, summary.windows) == (UNKNOWN, 0)
    assert summary.skipped[Skip.NOT_SPEECH] > 10


def test_the_profile_is_picked_by_the_voice(model, profile, bea, sober, other_sober):
    assert trip(model, [profile, bea], sober)[1].driver == "ana"
    assert trip(model, [profile, bea], other_sober)[1].driver == "bea"


def test_a_colleague_who_is_driven_home_raises_no_alarm(model, profile, bea, other_sober, impaired):
    audio = [other_sober[: 40 * 16000], impaired]
    events, summary = trip(model, [profile, bea], *audio)
    assert ALARM not in states(events)
    assert summary.reasons == ("ana and bea talk, and nobody has said who drives",)

    events, summary = trip(model, [profile, bea], *audio, driver="bea")
    assert {event.driver for event in events if isinstance(event, Scored)} == {"bea"}
    assert summary.state == BASELINE
    assert trip(model, [profile, bea], *audio, driver="ana")[1].state == ALARM


def test_naming_the_driver_settles_whom_the_state_is_about(
    model, profile, bea, other_sober, impaired
):
    detector = Detector(model, profile, bea)
    detector.feed(np.append(other_sober[: 40 * 16000], impaired))
    detector.name_driver("ana")
    assert states(detector.feed(impaired)) == [SUSPECT, ALARM]
    (swap,) = detector.name_driver("bea")
    assert (swap.driver, swap.previous, swap.state) == ("bea", ALARM, UNKNOWN)
    scored = detector.summary().windows
    detector.feed(impaired)
    assert (detector.summary().state, detector.summary().windows) == (UNKNOWN, scored)
    assert detector.reset()[-1].driver is None


def test_an_alarm_whose_profile_is_lost_still_ends_with_the_trip(alarmed, model):
    restarted = Detector(model, config=IMPATIENT)
    restarted.restore(alarmed.save())
    assert states(restarted.feed(hiss(210))) == [ALARM, UNKNOWN]


def test_a_new_profile_starts_the_evidence_over_and_a_colleagues_does_not(
    model, profile, bea, sober, later_speech
):
    detector = Detector(model, profile)
    detector.feed(sober)
    evidence = detector.summary().evidence
    assert detector.use(model, profile, bea, config=Config()) == []
    assert (detector.summary().state, detector.summary().evidence) == (BASELINE, evidence)
    enrolled_again = Profile.fit("ana", [later_speech.features(model)], model)
    assert states(detector.use(model, enrolled_again, config=Config())) == [UNKNOWN]
    assert detector.summary().evidence is None


def test_somebody_enrolled_under_two_names_is_one_driver(model, profile, sober):
    twins = [profile, dataclasses.replace(profile, name="twin")]
    assert trip(model, twins, sober)[1].state == BASELINE
    assert trip(model, twins, sober, driver="twin")[1].state == BASELINE


def test_misuse_is_named(model, profile):
    with pytest.raises(AudioError, match="mono"):
        Detector(model, profile).feed(np.zeros((100, 2), np.float32))
    with pytest.raises(AudioError, match="NaN"):
        Detector(model, profile).feed(np.array([np.inf], np.float32))
    with pytest.raises(ProfileError, match="another model"):
        Detector(model, dataclasses.replace(profile, model="other"))
    with pytest.raises(ProfileError, match='"bea"'):
        Detector(model, profile, driver="bea")


@pytest.mark.parametrize(
    ("moved", "named"),
    [({"f0": 2.0, "network_score": -9.0}, ["f0"]), ({"f0": -2.0, "log_duration": -0.1}, [None])],
)
def test_a_cue_that_moved_away_from_alcohol_is_no_reason(model, profile, moved, named):
    sober, evidence = model.calibration.sober, Evidence(model, [profile])
    cues = [moved.get(cue, -1e-6) for cue in model.calibration.cues]
    evidence.means["ana"] = MeanDelta(9, np.add(cues, sober.bias), 0.0)
    assert [getattr(each, "cue", None) for each in evidence.moved_cues("ana")] == named


@pytest.mark.parametrize(
    ("misuse", "said"),
    [
        (lambda model, ana: Detector(model, [ana]), "list is no profile"),
        (lambda model, ana: Detector(model, "ana"), "str is no profile"),
        (lambda model, ana: Detector(ana, model), "Profile is no model"),
        (lambda model, ana: Detector(model, ana, config={}), "dict is no configuration"),
        (lambda model, ana: Detector(model).use(model, [ana], config=Config()), "no profile"),
        (lambda model, ana: Detector(model, ana).wait(3, "bogus"), "paused"),
        (lambda model, ana: Detector(model, ana).name_driver(None), "no driver's name"),
        (lambda model, ana: Detector(model, ana).forget(None), "no driver's name"),
        (lambda model, ana: Detector(model, ana).cues(ana), "no driver's name"),
        (lambda model, ana: list(Detector(model).run(Path("trip.wav"))), "read_channels"),
        (lambda model, ana: Detector(model).summary(Path("trip.wav")), "no file's name"),
        (lambda model, ana: Detector(model).wait(3, "paused", OSError()), "no detail"),
        (lambda model, ana: Detector(model).restore(b"", enrolled=True), "no list of drivers"),
        (lambda model, ana: Config(alarm=AlarmConfig(alarm_share="1%")), "`alarm_share`"),
        (lambda model, ana: Config(trip=TripConfig(end_silence_s=None)), "`end_silence_s`"),
    ],
)
def test_a_wrong_argument_is_named(model, profile, misuse, said):
    with pytest.raises(EdgeIntoxError, match=said):
        misuse(model, profile)


@pytest.mark.parametrize("name", ["ana", "nobody"])
def test_no_cue_has_moved_before_a_driver_is_scored(model, profile, name):
    detector = Detector(model, profile)
    assert (detector.cues(name), detector.moved_cues(name)) == ({}, [])


def test_a_long_gap_is_not_blamed_on_a_muted_microphone(model, profile):
    events = Detector(model, profile).gap(20)
    details = [e.detail for e in events if isinstance(e, Health) and e.status == "no_audio"]
    assert details == ["a stretch of audio is missing"]
