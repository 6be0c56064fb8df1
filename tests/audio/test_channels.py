"""Finding the driver on one of several channels, and the blocks that `Converter` takes."""

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_intox import Converter, Detector, EdgeIntoxError, Enrollment
from edge_intox.audio import Channels
from edge_intox.errors import AudioError, EnrollmentError
from edge_intox.events import Health, State
from edge_intox.frontend.segmenter import speech_windows
from edge_intox.lab.simulator.noise import looped, road_noise, tune
from tests.support import hiss, refusal, run, run_json, silence, trip

SECONDS = 45


@pytest.fixture(scope="module")
def driver(sober):
    return sober[: SECONDS * 16000]


@pytest.fixture(scope="module")
def passenger(other_sober):
    return 4 * other_sober[: SECONDS * 16000]


@pytest.fixture(scope="module")
def alone(model, profile, driver):
    return trip(model, [profile], driver)[1]


def split(*channels, cuts=(), rate_hz=16000, channel=None):
    audio = soxr.resample(np.column_stack(channels), 16000, rate_hz)
    converter = Converter(rate_hz, len(channels), channel)
    blocks = [b for part in np.split(audio, sorted(cuts)) for b in converter.split(part)]
    return blocks + converter.split(audio[:0], last=True)


def heard_beside_the_main(blocks):
    return {channel for block in blocks if isinstance(block, Channels) for channel in block.others}


@pytest.mark.parametrize("rate_hz", [16000, 48000])
@pytest.mark.parametrize("layout", ["dp", "pd", "ddddm0", "0mpd"])
def test_the_driver_is_found_beside_louder_channels(
    model, profile, driver, passenger, alone, layout, rate_hz
):
    music = np.resize(tune(np.random.default_rng(0)), len(driver))
    sounds = {"d": driver, "p": passenger, "m": music, "0": 0 * driver}
    events, summary = trip(model, [profile], *split(*map(sounds.get, layout), rate_hz=rate_hz))
    assert (summary.state, summary.seconds) == (State.BASELINE, SECONDS)
    assert summary.windows == pytest.approx(alone.windows, abs=1)
    assert summary.evidence == pytest.approx(alone.evidence, abs=0.4)
    assert [event.t for event in events] == sorted(event.t for event in events)


def test_an_impaired_driver_alarms_beside_a_louder_passenger(model, profile, impaired, other_sober):
    louder = 4 * np.resize(other_sober, len(impaired))
    assert trip(model, [profile], *split(louder, impaired + louder / 50))[1].state == State.ALARM


def test_the_driver_is_found_beside_seven_louder_channels(model, profile, driver, passenger, alone):
    talkers = [np.roll(passenger, 5 * 16000 * turn) for turn in range(7)]
    blocks = split(*talkers, driver)
    summary = trip(model, [profile], *blocks)[1]
    assert summary.windows == pytest.approx(alone.windows, abs=1)
    assert summary.evidence == pytest.approx(alone.evidence, abs=0.4)


def test_no_more_than_eight_channels_are_heard_at_once(passenger):
    blocks = split(*(np.roll(passenger, 3 * 16000 * turn) for turn in range(12)))
    assert max(len(block.others) for block in blocks if isinstance(block, Channels)) == 7


WORSE = {
    "noisy": lambda x: x + np.resize(hiss(SECONDS), len(x)) * 0.4 * x.std() / hiss(1).std(),
    "clipped": lambda x: np.clip(x / x.std(), -1.5, 1.5) / 1.5,
    "clipped when loud": lambda x: np.clip(x / x.std(), -3, 3) / 3,
    "narrowband": lambda x: 4 * soxr.resample(soxr.resample(x, 16000, 8000), 8000, 16000),
}


@pytest.mark.parametrize(("order", "rate_hz"), [(1, 16000), (-1, 48000)])
@pytest.mark.parametrize("fault", WORSE)
def test_a_worse_copy_does_not_hide_the_clean_one(model, profile, impaired, fault, order, rate_hz):
    clean = impaired[: 60 * 16000]
    expected = trip(model, [profile], clean)[1]
    channels = [WORSE[fault](clean), clean][::order]
    found = trip(model, [profile], *split(*channels, rate_hz=rate_hz))[1]
    assert found.state == expected.state == State.ALARM
    assert found.windows == pytest.approx(expected.windows, abs=1)
    assert found.evidence == pytest.approx(expected.evidence, abs=0.5)


@pytest.mark.parametrize("fault", WORSE)
def test_the_main_channel_is_the_best_copy_however_the_blocks_are_cut(driver, fault):
    both = np.column_stack([WORSE[fault](driver), driver])
    whole, converter = Converter(16000, 2).convert(both), Converter(16000, 2)
    np.testing.assert_array_equal(whole[10 * 16000 :], driver[10 * 16000 : len(whole)])
    parts = [converter.convert(part) for part in np.array_split(both, 777)]
    np.testing.assert_array_equal(np.concatenate(parts), whole)


def test_a_clean_copy_is_heard_beside_a_passenger_and_a_worse_copy(
    model, profile, driver, passenger, alone
):
    summary = trip(model, [profile], *split(8 * passenger, WORSE["clipped"](driver), driver))[1]
    assert summary.windows == pytest.approx(alone.windows, abs=1)


def test_a_driver_who_begins_late_is_heard_from_the_first_word(
    model, profile, driver, passenger, alone
):
    late = np.concatenate([hiss(SECONDS, 0.001), driver])
    summary = trip(model, [profile], *split(np.tile(passenger, 2), late))[1]
    assert summary.windows == pytest.approx(alone.windows, abs=1)


def test_words_on_two_channels_count_once(model, profile, driver, alone):
    blocks = [Channels(part, {1: part / 2}) for part in np.split(driver, SECONDS * 4)]
    summary = trip(model, [profile], *blocks)[1]
    assert (summary.windows, summary.skipped) == (alone.windows, alone.skipped)


def test_copies_and_dead_channels_are_not_heard(driver):
    rng = np.random.default_rng(0)
    road = 0.05 * looped(road_noise(rng), len(driver), rng)
    spaced = np.roll(driver, 9) + hiss(SECONDS, 0.001)
    others = -driver / 2, spaced, 0 * driver, 0 * driver + 0.2, hiss(SECONDS), road
    assert heard_beside_the_main(split(*others, driver)) == set()


def test_a_channel_that_falls_silent_is_dropped_and_is_no_dead_microphone(
    model, profile, driver, passenger
):
    blocks = split(np.append(passenger, 0 * passenger), np.tile(driver, 2))
    events, summary = trip(model, [profile], *blocks)
    assert [event for event in events if isinstance(event, Health)] == []
    assert summary.state == State.BASELINE
    blocks = split(np.tile(passenger, 3), np.concatenate([0 * driver, driver, 0 * driver]))
    assert (heard_beside_the_main(blocks), heard_beside_the_main(blocks[-2:])) == ({1}, set())


def test_short_commands_add_up_beside_a_channel_that_never_stops(model, profile, sober, passenger):
    commands = [each.samples[: 2 * 16000] for each in speech_windows(sober)[:7]]
    sparse = np.concatenate([part for each in commands for part in (silence(40), each)])
    sparse += hiss(len(sparse) / 16000, 0.002)
    expected = trip(model, [profile], sparse)[1].windows
    found = trip(model, [profile], *split(np.resize(passenger, len(sparse)), sparse))[1].windows
    # Verification may put the driver's first window in the passenger's cluster.
    assert 3 <= expected - 1 <= found <= expected


@settings(max_examples=5)
@given(cuts=st.lists(st.integers(0, 20 * 16000), max_size=200))
def test_any_cutting_into_blocks_gives_the_same_events(model, profile, driver, passenger, cuts):
    channels = passenger[: 20 * 16000], driver[: 20 * 16000]
    whole = trip(model, [profile], *split(*channels))
    assert trip(model, [profile], *split(*channels, cuts=cuts)) == whole
    assert whole[1].windows >= 3


def test_replay_finds_the_driver_and_takes_a_channel(
    store, wav, driver, passenger, alone, tmp_path
):
    options = (
        wav(np.column_stack([passenger / 4, driver / 4]), "both.wav"),
        "--profiles",
        store.folder,
    )
    (tmp_path / "config.yaml").write_text("audio: {channel: 1}")

    def windows(*more):
        return run_json("replay", *options, *more)[-1]["windows"]

    assert windows("--report", tmp_path / "trip.html") == windows("--channel", 2) == alone.windows
    assert windows("--channel", 1) == windows("--config", tmp_path / "config.yaml") == 0
    assert "no channel 3: it has 2" in refusal("replay", *options, "--channel", 3)


def test_enrollment_does_not_guess_between_two_channels_voices(
    model, parked, other_parked, wav, tmp_path
):
    channels = parked, 3 * np.resize(other_parked, len(parked))
    enrollment = Enrollment(model)
    enrollment.hear(split(*channels))
    with pytest.raises(EnrollmentError, match="--channel"):
        enrollment.finish()
    run("enroll", "ana", wav(np.column_stack(channels) / 3), "--channel", 1, "--profiles", tmp_path)
    assert run_json("replay", wav(parked), "--profiles", tmp_path)[-1]["windows"] > 10


def test_enrollment_passes_over_a_channel_of_music(model, parked, speech):
    enrollment = Enrollment(model)
    enrollment.hear(split(np.resize(tune(np.random.default_rng(0)), len(parked)), parked))
    assert enrollment.finish().seconds == pytest.approx(speech.seconds, abs=3.5)


@pytest.mark.parametrize("rate_hz", [16000, 44100])
@pytest.mark.parametrize(
    "spelt",
    [
        lambda x: np.rint(x * 32768).astype(np.int16)[:, None],
        lambda x: x.astype(np.float64)[:, None],
        lambda x: x,
        lambda x: x.tolist(),
        lambda x: np.asfortranarray(np.column_stack([x, x]).astype(np.float64)),
        lambda x: np.rint(np.column_stack([0 * x, x]) * 32768).astype(">i2"),
    ],
)
def test_any_type_of_sample_converts_alike(driver, spelt, rate_hz):
    samples = driver[2 * 16000 : 4 * 16000]
    expected = Converter(rate_hz, 1).convert(samples[:, None], last=True)
    block = spelt(samples)
    found = Converter(rate_hz, np.shape(block)[-1] if np.ndim(block) == 2 else 1).convert(
        block, last=True
    )
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        (np.zeros(100), r"reshape\(-1, 2\)"),
        (np.zeros((2, 100)), r"\(frames, 2\), got \(2, 100\)(?!.*reshape).*block\.T"),
        (b"\0\0\0\0", "frombuffer"),
        (None, "NoneType"),
        ([[0.0, 0.0], [0.0]], "expected an array"),
        (np.full((9, 2), 1e300), "infinite"),
    ],
)
def test_a_block_that_is_no_audio_is_named(block, cause):
    with pytest.raises(AudioError, match=cause):
        Converter(48000, 2).convert(block)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda d: d.feed(b"\0\1" * 160),
        lambda d: d.feed(bytearray(320)),
        lambda d: d.feed("trip.wav"),
        lambda d: d.feed(np.zeros(9, complex)),
        lambda d: d.gap(-1),
        lambda d: d.wait(float("nan")),
        lambda d: d.restore(b"junk"),
        lambda d: d.restore(b"[]"),
        lambda d: d.restore(b'[1, {"averages": 3}]'),
        lambda d: d.restore(b"[" * 100_000),
        lambda d: d.restore(None),
        lambda d: d.restore(d.save().replace(b'"cue":"', b'"cue":"x')),
        lambda d: Converter("48000", 2),
        lambda d: Converter(48000, 0),
    ],
)
def test_misuse_raises_our_own_error_and_leaves_the_trip(model, profile, impaired, misuse):
    detector = Detector(model, profile)
    list(detector.run([impaired[: 40 * 16000]]))
    before = detector.summary()
    with pytest.raises(EdgeIntoxError):
        misuse(detector)
    assert (detector.summary(), before.windows > 5) == (before, True)


def test_a_whole_number_of_any_type_picks_a_channel():
    assert Converter(16000, 2, 2.0).convert([[0.25, 0.5]]).tolist() == [0.5]
    with pytest.raises(AudioError, match=r"no channel 1\.5"):
        Converter(16000, 2, 1.5)


@pytest.mark.parametrize(("rate_hz", "channels"), [(16000, 1), (44100, 1), (44100, 2)])
def test_a_converter_takes_one_stream_in_one_way(rate_hz, channels):
    converter, block = Converter(rate_hz, channels), np.zeros((999, channels))
    converter.split(block)
    with pytest.raises(AudioError, match="either split or convert"):
        converter.convert(block)
    converter.split(block, last=True)
    with pytest.raises(AudioError, match="last block"):
        converter.split(block)


def test_a_thousand_channels_convert_in_small_blocks():
    converter, block = Converter(16000, 1024), np.zeros((16, 1024), np.float32)
    assert sum(len(converter.convert(block)) for _ in range(480)) == 480 * 16
