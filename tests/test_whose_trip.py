"""Whom a trip and its alarm are about, as people and profiles come and go."""

import dataclasses

import numpy as np
import pytest

from edge_intox import Config, Detector
from edge_intox.cli.setup import Setup
from edge_intox.config import TripConfig
from edge_intox.events import (
    DriverChanged,
    LikeBaseline,
    NoProfile,
    Scored,
    State,
    StateChanged,
    VoiceMismatch,
)
from edge_intox.profile.profile import Profile
from tests.support import hiss, run, states, trip

UNKNOWN, BASELINE, SUSPECT, ALARM = State


@pytest.fixture(scope="module")
def bea(model, bea_speech):
    return Profile.fit("bea", [bea_speech.features(model)], model)


@pytest.fixture(scope="module")
def bea_for(other_sober):
    return lambda seconds: np.resize(other_sober, seconds * 16000)


@pytest.fixture
def alarmed(model, profile, bea, impaired):
    detector = Detector(model, profile, bea)
    assert states(detector.feed(impaired))[-1] == ALARM
    return detector


def changes(events):
    return [(e.driver, e.state) for e in events if isinstance(e, StateChanged)]


def test_after_ten_minutes_alone_the_trip_is_the_second_speakers(
    model, profile, bea, sober, bea_for
):
    events, summary = trip(model, [profile, bea], sober, bea_for(700))
    (_, second) = [e for e in events if isinstance(e, StateChanged) and e.begins_trip]
    first_word = next(e.t for e in events if isinstance(e, Scored) and e.driver == "bea")
    assert 600 <= second.t - first_word < 615
    assert (summary.driver, summary.state) == ("bea", BASELINE)


def test_the_first_drivers_alarm_ends_under_their_own_name(alarmed, bea_for):
    assert changes(alarmed.feed(bea_for(590))) == []
    ending, opening, assessed = [
        e for e in alarmed.feed(bea_for(40)) if isinstance(e, StateChanged)
    ]
    assert (ending.driver, ending.previous, ending.begins_trip) == ("ana", ALARM, False)
    assert ending.reason_codes == (DriverChanged(),)
    assert (opening.previous, opening.begins_trip) == (UNKNOWN, True)
    assert (assessed.driver, assessed.state) == ("bea", BASELINE)
    summary = alarmed.summary()
    assert (summary.driver, summary.alarms, summary.alarmed_drivers) == ("bea", 1, ("ana",))


def test_a_driver_who_says_a_word_now_and_then_keeps_the_trip(alarmed, impaired, bea_for):
    turns = [bea_for(400), impaired[: 15 * 16000], bea_for(400)]
    assert changes(alarmed.run(turns)) == []


def test_a_remark_after_a_long_silence_takes_no_trip_over(alarmed, bea_for):
    assert changes(alarmed.run([hiss(700), bea_for(60)])) == []


def test_a_named_driver_never_changes_by_voice(alarmed, bea_for):
    alarmed.name_driver("ana")
    assert changes(alarmed.feed(bea_for(700))) == []
    assert (alarmed.summary().driver, alarmed.summary().state) == ("ana", ALARM)


def test_a_name_given_after_a_long_silence_lasts(model, profile, bea):
    detector = Detector(model, profile, bea)
    detector.feed(hiss(1))
    detector.process([dataclasses.replace(detector.last_tick, seconds=4000)])
    detector.name_driver("bea")
    detector.feed(hiss(5))
    assert detector.summary().driver == "bea"


@pytest.mark.parametrize("restarts", [False, True])
def test_an_alarm_returns_with_its_driver(alarmed, model, profile, bea, bea_for, restarts):
    before = alarmed.summary()
    assert changes(alarmed.name_driver("bea")) == [("bea", UNKNOWN)]
    assert changes(alarmed.feed(bea_for(40))) == [("bea", BASELINE)]
    if restarts:
        saved, alarmed = alarmed.save(), Detector(model, profile, bea)
        alarmed.restore(saved)
    assert changes(alarmed.name_driver("ana"))[-1] == ("ana", ALARM)
    after = alarmed.summary()
    assert (after.reasons, after.evidence) == (before.reasons, before.evidence)
    assert after.alarms == (0 if restarts else 1)


def test_an_alarm_and_its_evidence_outlast_a_missing_profile(alarmed, model, profile, bea):
    before = alarmed.summary()
    assert alarmed.use(model, bea, config=Config()) == []
    assert alarmed.use(model, dataclasses.replace(profile), bea, config=Config()) == []
    assert alarmed.summary() == before


def test_a_named_driver_whose_profile_is_missing_stays_named(model, profile, bea, bea_for):
    detector = Detector(model, profile, bea, driver="ana")
    detector.use(model, bea, config=Config())
    detector.feed(bea_for(30))
    summary = detector.summary()
    assert (summary.driver, summary.windows, summary.reason_codes) == (
        "ana",
        0,
        (NoProfile("ana"),),
    )


@pytest.mark.parametrize("named", ["ana", "bea"])
def test_nothing_is_left_of_a_driver_who_is_forgotten(alarmed, named):
    alarmed.name_driver(named)
    events = alarmed.forget("ana")
    assert [e.begins_trip for e in events] == [True] * (named == "ana")
    assert (alarmed.summary().driver, alarmed.summary().state) == ("bea", UNKNOWN)
    assert b"ana" not in alarmed.save()


def test_replay_with_a_named_driver_loads_the_colleagues_too(store, model, bea_speech):
    store.save("bea", bea_speech, model)
    detector = Setup(None, profiles=store.folder).detector("ana")
    assert detector.summary().driver == "ana"
    assert changes(detector.name_driver("bea"))[-1] == ("bea", UNKNOWN)


def test_a_colleague_who_would_pass_alone_is_caught_as_a_rival(model, profile, bea, other_sober):
    halfway = profile.speaker_embedding + 0.7 * bea.speaker_embedding
    alike = dataclasses.replace(profile, speaker_embedding=halfway / np.linalg.norm(halfway))
    assert alike.speaker_embedding @ bea.speaker_embedding < 0.7
    assert trip(model, [alike], other_sober, driver="ana")[1].windows > 10
    assert trip(model, [alike, bea], other_sober, driver="ana")[1].windows == 0


def test_replay_prints_one_summary_about_the_last_driver(
    store, model, bea_speech, wav, impaired, bea_for, tmp_path
):
    store.save("bea", bea_speech, model)
    options = wav(np.append(impaired, bea_for(650))), "--profiles", store.folder
    printed = run("replay", *options, "--report", tmp_path / "trip.html").stdout
    assert printed.count("windows scored") == 1
    assert "baseline (bea: " in printed
    assert "1 alarm (ana)" in printed
    page = (tmp_path / "trip.html").read_text()
    assert all(f'">{name}</text>' in page for name in ("ana", "bea"))


def test_a_restart_without_the_named_drivers_profile_holds_the_alarm_and_the_name(
    alarmed, model, profile, bea, bea_for
):
    alarmed.name_driver("ana")
    restarted = Detector(model, bea)
    restarted.restore(alarmed.save(), enrolled=["bea"])
    assert set(changes(restarted.feed(bea_for(30)))) == {("ana", UNKNOWN)}
    assert changes(restarted.use(model, profile, bea, config=Config())) == [("ana", ALARM)]


def test_a_named_driver_whose_voice_never_matches_is_said_to(model, profile, other_sober, sober):
    def codes(*audio, **options):
        return trip(model, [profile], *audio, **options)[1].reason_codes

    assert VoiceMismatch("ana") in codes(other_sober, driver="ana")
    assert VoiceMismatch("ana") not in codes(other_sober)  # nobody said that ana drives
    assert VoiceMismatch("ana") not in codes(other_sober[: 15 * 16000], driver="ana")
    assert codes(other_sober, sober, driver="ana") == (LikeBaseline(),)


@pytest.fixture
def suspected(model, profile, bea, impaired):
    detector = Detector(model, profile, bea, driver="ana")
    seconds = np.array_split(impaired, len(impaired) // 16000)
    assert any(SUSPECT in states(detector.feed(second)) for second in seconds)
    return detector


def test_a_verdict_lasts_as_long_as_its_enrollment(suspected, store, model, speech, later_speech):
    before = suspected.summary()
    for same in store.load("ana", model), store.save("ana", speech, model, "replace"):
        assert suspected.use(model, same, config=Config()) == []
        assert suspected.summary() == before
    grown = store.save("ana", later_speech, model, "add")
    assert changes(suspected.use(model, grown, config=Config())) == [("ana", UNKNOWN)]
    assert suspected.trip_summary().state == UNKNOWN


def test_a_wrong_badge_does_not_take_the_verdict_out_of_the_summary(suspected):
    before = suspected.trip_summary()
    suspected.name_driver("bea")
    assert suspected.trip_summary().state == UNKNOWN
    suspected.restore(suspected.save())
    suspected.name_driver("ana")
    assert suspected.trip_summary() == before


def test_a_held_verdict_is_erased_with_its_driver(suspected):
    suspected.name_driver("bea")
    suspected.forget("ana")
    assert b"ana" not in suspected.save()


def test_a_carried_alarm_outlasts_a_trip_that_ends_in_silence(alarmed, model, profile, bea):
    alarmed.use(model, profile, bea, config=Config(trip=TripConfig(end_silence_s=30)))
    alarmed.note_stop()
    alarmed.name_driver("bea")
    alarmed.feed(hiss(35))
    assert [each.driver for each in alarmed.ended_summaries()] == ["ana", "bea"]
    assert changes(alarmed.name_driver("ana")) == [("ana", ALARM)]
