import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_intox import Converter, Enrollment, read_recording
from edge_intox.audio.recording import FORMATS, load_recording, write_recording
from edge_intox.errors import AudioError
from edge_intox.events import State
from tests.support import hiss, trip


def at(rate_hz):
    return lambda x: (soxr.resample(x, 16000, rate_hz), rate_hz)


def channels(*makers):
    return lambda x: (np.column_stack([make(x) for make in makers]), 16000)


def hum(x):
    return (0.05 * np.sin(2 * np.pi * 50 * np.arange(len(x)) / 16000)).astype(np.float32)


def everything_at_once(x):
    x = soxr.resample(x, 16000, 48000) * 0.1
    return np.column_stack([np.zeros_like(x), 0.2 - x, 0.2 + x]), 48000


VARIANTS = {
    **{f"{rate} Hz": at(rate) for rate in (22050, 44100, 48000, 192000)},
    "two like channels": channels(np.copy, np.copy),
    "opposite phase": channels(np.negative, np.copy),
    "a dead channel": channels(np.zeros_like, np.copy),
    "a hissing channel": channels(lambda x: hiss(len(x) / 16000 + 1)[: len(x)], np.copy),
    "a humming channel": channels(hum, np.copy),
    "one live channel of six": channels(*[np.zeros_like] * 4, np.copy, np.zeros_like),
    "30 dB quieter": lambda x: (x * 0.03, 16000),
    "a DC offset": lambda x: (x + 0.25, 16000),
    "everything at once": everything_at_once,
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(("name", "state"), [("sober", State.BASELINE), ("impaired", State.ALARM)])
def test_a_variant_gives_the_clean_result(request, model, profile, wav, variant, name, state):
    audio = request.getfixturevalue(name)
    _, clean = trip(model, [profile], audio)
    samples, rate_hz = VARIANTS[variant](audio)
    _, changed = trip(model, [profile], *read_recording(wav(samples, rate_hz=rate_hz)))
    assert clean.state == changed.state == state
    assert changed.seconds == pytest.approx(clean.seconds, abs=0.01)
    assert changed.windows == pytest.approx(clean.windows, abs=1)
    # Windows may be cut at other places. A shift of under a second alone moves it by up to 8%.
    assert changed.evidence == pytest.approx(clean.evidence, abs=0.4, rel=0.15)


@settings(max_examples=20)
@given(st.lists(st.integers(0, 48000)))
def test_conversion_is_the_same_for_any_blocks(cuts):
    rng = np.random.default_rng(0)
    stereo = (rng.normal(size=(48000, 2)) * np.linspace([1, 0], [0, 9], 48000) ** 3).astype("f4")

    def convert(blocks):
        converter = Converter(44100, 2)
        return np.concatenate(
            [*map(converter.convert, blocks), converter.convert(stereo[:0], last=True)]
        )

    whole = convert([stereo])
    assert len(whole) == pytest.approx(48000 * 16000 / 44100, abs=1)
    assert whole.any()
    np.testing.assert_array_equal(convert(np.split(stereo, sorted(cuts))), whole)


def test_every_valid_wav_layout_opens(reference_audio):
    paths = list((reference_audio / "wav-formats").glob("*.wav"))
    assert len(paths) == 51
    for path in paths:
        expected = soundfile.info(path).duration * 16000
        assert sum(map(len, read_recording(path))) == pytest.approx(expected, abs=1), path


@pytest.mark.parametrize(
    ("name", "subtype"),
    [
        *(
            (f"Fahrt nach Köln, {kind}.wav", kind)
            for kind in ("PCM_U8", "PCM_24", "PCM_32", "DOUBLE")
        ),
        ("TRIP.FLAC", "PCM_24"),
        ("trip.ogg", "VORBIS"),
        ("trip.mp3", "MPEG_LAYER_III"),
    ],
)
def test_any_encoding_gives_the_clean_result(model, profile, impaired, tmp_path, name, subtype):
    with soundfile.SoundFile(tmp_path / name, "w", 16000, 1, subtype) as file:
        for block in np.array_split(impaired, 50):
            file.write(block)
    _, clean = trip(model, [profile], impaired)
    _, changed = trip(model, [profile], *read_recording(tmp_path / name))
    assert changed.state == clean.state == State.ALARM
    assert changed.evidence == pytest.approx(clean.evidence, abs=0.6)


@pytest.mark.parametrize("stored_hz", [8000, 16000, 48000])
def test_telephone_audio_is_unknown_against_a_wideband_profile(
    model, profile, impaired, wav, stored_hz
):
    narrow = soxr.resample(soxr.resample(impaired, 16000, 8000), 8000, stored_hz)
    _, summary = trip(model, [profile], *read_recording(wav(narrow, rate_hz=stored_hz)))
    assert (summary.state, summary.windows) == (State.UNKNOWN, 0)
    assert "narrowband" in summary.reasons[-1]


def test_a_narrowband_profile_fits_narrowband_trips_alone(model, store, parked, sober, wav):
    def narrow(samples):
        return read_recording(wav(soxr.resample(samples, 16000, 8000), rate_hz=8000))

    (enrollment := Enrollment(model)).hear(narrow(parked))
    store.save("ana", enrollment.finish(), model, "replace")
    profiles = [store.load("ana", model)]
    assert trip(model, profiles, *narrow(sober))[1].state == State.BASELINE
    assert "narrowband" in trip(model, profiles, sober)[1].reasons[-1]


@pytest.mark.parametrize(("samples", "cause"), [(8000, "8000 Hz"), (0, "no samples")])
def test_the_lab_takes_no_narrow_or_empty_recording(wav, sober, samples, cause):
    with pytest.raises(AudioError, match=rf"trip\.wav.*{cause}"):
        load_recording(wav(sober[:samples], rate_hz=samples or 16000))


def test_samples_that_are_not_numbers_are_refused(wav):
    with pytest.raises(AudioError, match=r"trip\.wav.*NaN"):
        load_recording(wav(np.array([0, np.nan, 0]), subtype="FLOAT"))


@pytest.mark.parametrize("length", [0, 0xFFFFFFFF])
@pytest.mark.parametrize(
    ("subtype", "count"), [("PCM_16", 1), ("PCM_24", 2), ("PCM_U8", 1), ("FLOAT", 3)]
)
def test_a_wav_that_was_cut_off_gives_the_same_audio(wav, sober, length, subtype, count):
    path = wav(np.column_stack([sober[:200_001]] * count), rate_hz=48000, subtype=subtype)
    whole, data = load_recording(path), bytearray(path.read_bytes())
    start = data.index(b"data") + 4
    del data[start + 4 + int.from_bytes(data[start : start + 4], "little") :]  # any padding
    data[4:8] = data[start : start + 4] = length.to_bytes(4, "little")
    path.write_bytes(data)
    np.testing.assert_allclose(load_recording(path), whole, atol=1e-6)

    show = "import edge_intox as e; print(sum(map(len, e.read_recording('-'))))"
    piped = subprocess.run([sys.executable, "-c", show], input=data, capture_output=True)
    assert piped.stdout.split() == [str(len(whole)).encode()], piped.stderr


@pytest.mark.parametrize("suffix", FORMATS)
def test_reading_in_blocks_gives_what_one_read_gives(tmp_path, sober, capfd, suffix):
    write_recording(path := tmp_path / f"trip{suffix}", sober[: 30 * 16000])
    whole, _ = soundfile.read(path, dtype="float32")
    # FFmpeg decodes Opus at 48 kHz, through other filters than libsndfile's.
    np.testing.assert_allclose(
        load_recording(path), whole, atol=0.05 if suffix == ".opus" else 1e-6
    )
    assert capfd.readouterr().err == ""
