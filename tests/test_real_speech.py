"""The bundled model on real people: each enrolls on one day, and drives on another.

They are dev speakers in training noise, so no test speaker or test noise can choose anything. The
thresholds were set on such speakers, which makes this a check of the promises, and no measurement.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.stats import binom

from edge_intox import Detector, Enrollment
from edge_intox.audio.recording import load_recording
from edge_intox.errors import EnrollmentError
from edge_intox.events import Skip, Skipped, State, StateChanged, WindowsSkipped
from edge_intox.lab.corpus.read import read_corpus
from edge_intox.lab.corpus.sessions import by_speaker
from edge_intox.lab.simulator import second_source, turns
from edge_intox.lab.simulator.cabin import PARKED_SNR_DB, drive
from edge_intox.lab.simulator.effects import typical_alcohol
from edge_intox.lab.simulator.overlap_add import OverlapAddVoice
from edge_intox.model.extractor import FeatureExtractor, WindowFeatures
from edge_intox.profile.baseline import SoberSession
from edge_intox.profile.profile import Profile, require_addable
from edge_intox.profile.selection import WindowSelection
from tests.support import trip

SPEAKERS = 18
ENROLLMENT_S, TRIP_S, SNR_DB = 70, 50, 15
NOISES = "highway", "road", "engine-inside"
# The shares of trips that the thresholds are set for.
ALARMS, SUSPECTS = 0.01, 0.05
UNASSESSED = 0.1
# 5% of all strangers are assessed, and they are nearly all in the half that has the driver's sex.
SAME_SEX_STRANGERS = 0.10
# Likewise, 2% of other people's sessions can be added to a profile.
SAME_SEX_SESSIONS = 0.04


def at_most(rate, trips):
    """The count that a promised rate keeps to, 19 times in 20."""
    return binom.ppf(0.95, trips, rate)


@dataclass
class Person:
    """The trips are features, which any number of detectors can score."""

    sex: str
    enrolled: SoberSession
    profile: Profile
    sober: list
    impaired: list
    over_a_song: list
    words: list


def opening(session, seconds):
    utterances = []
    for path in session.paths:
        if sum(map(len, utterances)) < seconds * 16000:
            utterances.append(load_recording(path))
    return utterances


def later(features, seconds):
    return [
        Skipped(each.t + seconds, each.reason)
        if isinstance(each, Skipped)
        else replace(each, t=each.t + seconds)
        for each in features
    ]


@pytest.fixture(scope="module")
def drivers(reference_audio, model):
    folder = reference_audio / "noise/train/cabin"
    noises = itertools.cycle([load_recording(folder / f"{name}.opus") for name in NOISES])

    def features(audio):
        extractor = FeatureExtractor(model)
        return [*extractor.feed(audio), *extractor.finish()]

    def person(first, second, *_):
        noise, rng = next(noises), np.random.default_rng(0)
        enrollment = Enrollment(model)
        enrollment.hear([drive(opening(first, ENROLLMENT_S), noise, PARKED_SNR_DB, rng)])
        enrolled = enrollment.finish().features(model)
        words = opening(second, TRIP_S)
        trips = words, OverlapAddVoice(words).render(typical_alcohol(2), rng)
        return Person(
            first.occasion.sex,
            enrolled,
            Profile.fit(first.occasion.speaker, [enrolled], model),
            *(features(drive(each, noise, SNR_DB, rng)) for each in trips),
            features(second_source.under(drive(words, noise, SNR_DB, rng), song, rng)),
            words,
        )

    speakers = by_speaker(read_corpus(reference_audio / "speech.csv"), "dev")
    singer = next(each for each in speakers if not each[0].occasion.speaker.startswith("ls"))
    music = load_recording(reference_audio / "noise/train/music/vibe-ace.opus")
    song = second_source.song(opening(singer[0], 15), music, np.random.default_rng(0))
    found = [person(*each) for each in speakers if each[0].occasion.speaker.startswith("ls")]
    assert len(found) == SPEAKERS
    return found


@pytest.fixture(scope="module")
def pairs(drivers):
    """Each driver with each other person of the same sex."""
    found = [(a, b) for a, b in itertools.permutations(drivers, 2) if a.sex == b.sex]
    assert len(found) == 2 * 9 * 8
    return found


@pytest.fixture
def result(model):
    def summary(driver, features):
        detector = Detector(model, driver.profile)
        detector.process(features)
        return detector.summary()

    return summary


def test_sober_drivers_are_assessed_and_seldom_suspected(drivers, result):
    summaries = [result(each, each.sober) for each in drivers]
    states = [each.state for each in summaries]
    assert states.count(State.UNKNOWN) <= UNASSESSED * SPEAKERS
    assert sum(each.alarms > 0 for each in summaries) <= at_most(ALARMS, SPEAKERS)
    assert states.count(State.BASELINE) >= SPEAKERS - at_most(SUSPECTS, SPEAKERS)


def test_a_song_under_a_sober_voice_is_seldom_referred(drivers, result):
    states = [result(each, each.over_a_song).state for each in drivers]
    assert states.count(State.BASELINE) >= SPEAKERS - at_most(2 * SUSPECTS, SPEAKERS)
    assert states.count(State.ALARM) <= at_most(ALARMS, SPEAKERS)


def test_simulated_impairment_of_the_same_words_ranks_higher(drivers, result):
    trips = [(result(each, each.sober), result(each, each.impaired)) for each in drivers]
    higher = [b.state != State.UNKNOWN and b.evidence > a.evidence for a, b in trips]
    assert sum(higher) > binom.ppf(0.999, SPEAKERS, 0.5)
    raised = [impaired.state in (State.SUSPECT, State.ALARM) for _, impaired in trips]
    assert sum(raised) > at_most(SUSPECTS, SPEAKERS)


@pytest.mark.parametrize("snr_db", [25, 10])
def test_a_really_raised_voice_does_not_alarm(reference_audio, model, snr_db):
    """One talker's ten sentences of each kind, repeated, in quiet and over a road."""
    plain, raised = (
        list(map(load_recording, sorted(reference_audio.glob(f"lombard/{kind}-*")))) * 5
        for kind in ("plain", "lombard")
    )
    noise, rng = (
        load_recording(reference_audio / "noise/train/cabin/road.opus"),
        np.random.default_rng(0),
    )
    (enrollment := Enrollment(model)).hear([drive(plain, noise, PARKED_SNR_DB, rng)])
    detector = Detector(model, Profile.fit("talker", [enrollment.finish().features(model)], model))
    list(detector.run([drive(raised, noise, snr_db, rng)]))
    summary = detector.summary()
    assert (summary.alarms, summary.windows > 10) == (0, True)
    assert summary.cues["f0_semitones"] == pytest.approx(3.1, abs=0.7)


def test_a_stranger_of_the_same_sex_is_seldom_assessed(pairs, result):
    summaries = [result(driver, stranger.sober) for driver, stranger in pairs]
    refused = [s.state == State.UNKNOWN and Skip.ANOTHER_SPEAKER in s.skipped for s in summaries]
    assert refused.count(False) <= at_most(SAME_SEX_STRANGERS, len(pairs))


def test_an_impaired_passenger_of_the_same_sex_leaves_a_sober_trip_as_it_is(pairs, result):
    """The driver talks, and then the passenger. The rates are those of any sober trip."""
    summaries = [
        result(driver, driver.sober + later(passenger.impaired, driver.sober[-1].t))
        for driver, passenger in pairs
    ]
    assert sum(each.alarms > 0 for each in summaries) <= at_most(ALARMS, len(pairs))
    at_baseline = sum(each.state == State.BASELINE for each in summaries)
    assert at_baseline >= len(pairs) - at_most(SUSPECTS, len(pairs))


def test_a_stranger_of_the_same_sex_can_seldom_be_added_to_a_profile(pairs, model):
    def is_added(driver, other):
        try:
            require_addable("driver", [driver.enrolled], other.enrolled, model)
        except EnrollmentError:
            return False
        return True

    assert sum(itertools.starmap(is_added, pairs)) <= at_most(SAME_SEX_SESSIONS, len(pairs))


def test_the_owners_other_days_can_be_added(drivers, model):
    def is_added(driver):
        windows = [each for each in driver.sober if isinstance(each, WindowFeatures)]
        try:
            require_addable("driver", [driver.enrolled], SoberSession(None, windows), model)
        except EnrollmentError:
            return False
        return True

    assert list(map(is_added, drivers)).count(False) <= at_most(0.05, SPEAKERS)


def test_an_enrollment_of_two_people_is_seldom_taken_for_one(pairs, drivers, model):
    def is_refused(*people):
        selection = WindowSelection(model.calibration.verification)
        for windows in zip(*(person.enrolled.windows for person in people), strict=False):
            selection.candidates += windows
        try:
            selection.chosen("it")
        except EnrollmentError as error:
            return "more than one voice" in str(error)
        return False

    assert not any(map(is_refused, drivers))
    assert [is_refused(*pair) for pair in pairs].count(False) <= at_most(0.04, len(pairs))


@pytest.fixture(scope="module")
def neighbours(drivers):
    """Each driver, with the next one of their sex."""
    ordered = sorted(drivers, key=lambda each: each.sex)
    return [(a, b) for a, b in itertools.pairwise(ordered) if a.sex == b.sex]


def test_a_conversation_is_seldom_enrolled(neighbours, model):
    def is_enrolled(driver, other):
        talk = turns.conversation(driver.words, other.words, np.random.default_rng(0))
        (enrollment := Enrollment(model)).hear([talk])
        try:
            return bool(enrollment.finish())
        except EnrollmentError as error:
            return "more than one voice" not in str(error)

    assert sum(itertools.starmap(is_enrolled, neighbours)) <= at_most(0.05, len(neighbours))


def test_a_chatting_passenger_is_not_scored_as_the_driver(neighbours, model):
    """The passenger talks as much as the driver, and most windows hold both."""
    chatting = alone = shared = 0
    for driver, other in neighbours:
        talk = turns.conversation(driver.words, other.words, np.random.default_rng(0))
        summary = trip(model, [driver.profile], talk)[1]
        chatting += summary.windows
        shared += summary.skipped.get(Skip.TWO_VOICES, 0)
        alone += trip(model, [driver.profile], np.concatenate(driver.words))[1].windows
    assert 0.2 * alone < chatting < 0.8 * alone < chatting + shared


def test_a_named_driver_who_chats_is_told_why_there_is_no_verdict(neighbours, model):
    """In turns of 1.5 s, every window holds both voices."""
    causes = set()
    for driver, other in neighbours[::3]:
        voices = [np.concatenate(each.words)[: TRIP_S * 16000] for each in (driver, other)]
        parts = [np.array_split(0.05 * voice / voice.std(), TRIP_S * 2 // 3) for voice in voices]
        detector = Detector(model, driver.profile, driver=driver.profile.name)
        for event in detector.run(itertools.chain.from_iterable(zip(*parts, strict=True))):
            causes |= set(getattr(event, "reason_codes", ()))
    assert WindowsSkipped(Skip.TWO_VOICES) in causes


@pytest.mark.parametrize("seconds", [6, 20])
def test_a_recording_that_is_looped_is_one_voice(drivers, model, seconds):
    """The shorter has only five distinct thirds, which now and then split by chance."""
    two_voices = 0
    for driver in drivers[::2]:
        looped = np.resize(np.concatenate(driver.words)[: seconds * 16000], TRIP_S * 16000)
        (enrollment := Enrollment(model)).hear([looped])
        assert enrollment.other_voice_s < 0.2 * enrollment.speech_s
        two_voices += trip(model, [driver.profile], looped)[1].skipped.get(Skip.TWO_VOICES, 0)
    assert two_voices <= 0.1 * len(drivers[::2]) * TRIP_S / 3.5


def test_short_commands_are_one_voice(drivers, reference_audio, model):
    """Many thirds of their windows are mostly pause."""
    noise = load_recording(reference_audio / "noise/train/cabin/road.opus")
    for driver in drivers:
        commands = np.array_split(np.concatenate(driver.words), TRIP_S)
        enrollment = Enrollment(model)
        enrollment.hear([drive(commands, noise, PARKED_SNR_DB, np.random.default_rng(0))])
        assert enrollment.other_voice_s < 0.2 * enrollment.speech_s


@pytest.mark.parametrize("size", [2, SPEAKERS])
def test_a_named_driver_is_assessed_and_an_enrolled_colleague_is_not(drivers, model, size):
    def is_assessed(named, other, features):
        fleet = [named, other] if size == 2 else drivers
        detector = Detector(model, *(each.profile for each in fleet), driver=named.profile.name)
        events = detector.process(features)
        return any(isinstance(e, StateChanged) and e.state != State.UNKNOWN for e in events)

    everybody = list(itertools.permutations(drivers, 2))
    passed = sum(is_assessed(named, other, other.sober) for named, other in everybody)
    assert passed <= at_most(0.003, len(everybody))
    assessed = [is_assessed(named, other, named.sober) for named, other in everybody]
    assert np.mean(assessed) >= 0.9
