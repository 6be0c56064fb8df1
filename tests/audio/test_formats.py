"""Every kind of file is heard to its end, or refused with the cause."""

import csv
import io
import threading

import numpy as np
import pytest
import soundfile

from edge_intox import Detector, Enrollment, ProfileStore, read_channels, read_recording
from edge_intox.audio import duration_s
from edge_intox.audio.chain import Chain
from edge_intox.audio.recording import load_recording
from edge_intox.errors import AudioError
from edge_intox.events import State
from tests.audio.media import (
    FORMATS,
    INDEXED_AT_THE_END,
    VIDEO,
    about,
    encoded,
    heard,
    written,
)


def summary(model, profile, path):
    list((detector := Detector(model, profile)).run(read_channels(path)))
    return detector.summary()


@pytest.mark.parametrize("name", FORMATS)
def test_any_format_gives_the_sound_that_went_in(files, saved, talk, name, capfd):
    samples = load_recording(path := saved(files[name], f"trip.{name}"))
    assert heard(path) == (about(20), [])

    def envelope(x):
        """Coarse, since some formats keep the encoder's delay."""
        return x[: 18 * 16000].reshape(-1, 32000).std(axis=1)

    np.testing.assert_allclose(envelope(samples), envelope(talk), atol=0.2 * talk.std())
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", sorted(FORMATS.keys() - INDEXED_AT_THE_END))
def test_a_pipe_is_read_whole(files, piped, name):
    assert heard(piped(files[name])) == (about(20), [])


def test_a_pipe_cannot_give_what_needs_its_end_first(files, piped):
    with pytest.raises(AudioError, match="as a file"):
        heard(piped(files["m4a"]))


@pytest.mark.parametrize("name", ["wav", "mp3", "ogg", "live.webm", "ts"])
def test_a_live_pipe_is_heard_before_it_ends(files, piped, name):
    data, hang_up = files[name], threading.Event()
    watchdog = threading.Timer(30, hang_up.set)
    watchdog.start()
    blocks, seconds = read_recording(piped(data[: len(data) // 4], hang_up)), 0
    while seconds < 1.5:
        seconds += duration_s(next(blocks))
    assert not hang_up.is_set()
    watchdog.cancel()
    hang_up.set()


def test_the_awkward_recordings_give_the_clean_result(reference_audio, model, tmp_path):
    with (reference_audio / "speech.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["speaker"] == "ls84"]
    enrollment = Enrollment(model)
    for row in (row for row in rows if row["session"] == rows[0]["session"]):
        enrollment.hear(read_recording(reference_audio / row["path"]))
    profile = ProfileStore(tmp_path).save("ana", enrollment.finish(), model)
    found = {p.stem: summary(model, profile, p) for p in (reference_audio / "awkward").iterdir()}
    assert found.pop("passenger-louder-on-the-right").windows >= 5
    assert {each.state for each in found.values()} == {found["clean"].state}
    # This reader acts several characters, so a window or two of the eight is not taken for hers.
    cut_off, clean = found.pop("cut-off"), found["clean"].windows
    assert clean >= 6
    assert (cut_off.seconds, cut_off.windows + sum(cut_off.skipped.values())) == (about(36), 7)
    for name, each in found.items():
        assert each.windows + sum(each.skipped.values()) >= 8, name
        assert (each.seconds, abs(each.windows - clean) <= 1) == (about(40), True), name


@pytest.mark.parametrize("rates", [(16000, 16000), (16000, 48000), (48000, 16000)])
@pytest.mark.parametrize("channels", [(1, 1), (1, 2), (2, 1)])
@pytest.mark.parametrize(
    "kind", [("OGG", "VORBIS"), ("OGG", "OPUS"), ("MP3", "MPEG_LAYER_III"), ("FLAC", "PCM_16")]
)
def test_joined_files_are_one_recording(saved, talk, kind, rates, channels):
    parts = [written(*kind, talk[:48000], *each) for each in zip(rates, channels, strict=True)]
    assert heard(saved(b"".join(parts))) == (about(6), [])


@pytest.mark.parametrize("size", [1, 13, 14, 15, 4096])
def test_a_chain_is_split_however_its_bytes_arrive(talk, size):
    parts = [written("OGG", codec, talk[:8000]) for codec in ("VORBIS", "OPUS", "OPUS")]
    file = io.BytesIO(b"".join(parts))
    links = Chain(file.read(4), lambda _: file.read(size)).links()
    assert [b"".join(iter(lambda read=read: read(999), b"")) for read in links] == parts


@pytest.mark.parametrize("name", ["wav", "aiff", "m4a", "wma"])
def test_files_that_cannot_be_joined_are_an_error(files, saved, name):
    with pytest.raises(AudioError, match=r"past 20\.0 s.*joined"):
        heard(saved(files[name] * 2))


@pytest.mark.parametrize("kind", [("asf", "wmav2"), ("asf", "flac"), ("adx", "adpcm_adx")])
def test_a_pipe_does_not_hide_a_file_that_was_joined(piped, talk, kind):
    with pytest.raises(AudioError, match="joined"):
        heard(piped(encoded(*kind, talk[: 12 * 16000], rate_hz=16000) * 2))


@pytest.mark.parametrize("kind", [("wav", "pcm_s64le"), ("mxf_opatom", "pcm_s16le")])
def test_a_rare_format_gives_the_samples_that_went_in(saved, talk, kind):
    samples = load_recording(saved(encoded(*kind, talk)))
    assert np.std(samples - talk) < 0.1 * talk.std()


@pytest.mark.parametrize(
    ("suffix", "kind"), [("ul", ("mulaw", "pcm_mulaw")), ("sw", ("s16le", "pcm_s16le"))]
)
def test_the_rate_of_raw_samples_is_not_guessed(saved, talk, suffix, kind):
    with pytest.raises(AudioError, match="no header to give its rate"):
        heard(saved(encoded(*kind, talk, rate_hz=16000), f"call.{suffix}"))


@pytest.mark.parametrize("length", [0, 1024, 0xFFFFFFFF])
@pytest.mark.parametrize(
    "kind", [("WAV", "PCM_16"), ("WAV", "IMA_ADPCM"), ("WAV", "MS_ADPCM"), ("RF64", "PCM_24")]
)
def test_a_wav_with_a_stale_length_is_read_to_its_end(saved, piped, talk, kind, length):
    data = bytearray(written(*kind, talk))
    at = 28 if kind[0] == "RF64" else data.index(b"data") + 4
    data[at : at + 4] = length.to_bytes(4, "little")
    assert heard(saved(data)) == (about(20), [])
    assert heard(piped(data)) == (about(20), [])


@pytest.mark.parametrize("frames", [65536, 65535, 20001])  # a packet ends at the first
@pytest.mark.parametrize("kind", [("WAV", "PCM_16"), ("WAV", "PCM_U8"), ("RF64", "FLOAT")])
@pytest.mark.parametrize("name", [b"LIST", b"id3 "])
def test_the_tags_behind_a_wav_are_not_audio(saved, piped, talk, kind, frames, name):
    data = bytearray(written(*kind, talk[:frames]))
    whole = soundfile.read(io.BytesIO(data), dtype="float32")[0]
    data += name + (200_000).to_bytes(4, "little") + b"\xff" * 200_000
    at = 20 if kind[0] == "RF64" else 4
    data[at : at + 4] = (len(data) - 8).to_bytes(4, "little")
    np.testing.assert_array_equal(load_recording(saved(data)), whole)
    np.testing.assert_array_equal(load_recording(piped(data)), whole)


def test_a_caf_that_a_pipe_cannot_give_asks_for_a_file(piped, talk):
    with pytest.raises(AudioError, match="as a file"):
        heard(piped(encoded("caf", "alac", talk[:16000])))


@pytest.mark.parametrize("order", [1, -1])
def test_the_driver_is_found_on_any_audio_stream(
    model, profile, saved, impaired, other_sober, order
):
    tracks = [other_sober[: 30 * 16000], impaired][::order]
    found = summary(model, profile, saved(encoded("matroska", "flac", *tracks, rate_hz=16000)))
    assert (found.state, found.seconds) == (State.ALARM, about(len(impaired) / 16000))


def test_a_stream_that_begins_midway_is_heard_or_an_error(files, saved, piped, talk):
    data = files["ts"] + encoded("mpegts", "mp2", talk, options={"mpegts_start_pid": "777"})
    assert heard(saved(data)) == (about(40, 0.5), [])
    with pytest.raises(AudioError, match="joined"):  # a pipe does not tell of it in advance
        heard(piped(data))


def test_a_video_without_audio_says_so(saved):
    with pytest.raises(AudioError, match="no audio stream"):
        heard(saved(encoded("mp4", "aac", **VIDEO)))


def test_too_many_channels_are_refused_with_the_limit(saved, talk):
    assert heard(saved(written("WAV", "PCM_16", talk[:8000], channels=64))) == (0.5, [])
    with pytest.raises(AudioError, match="1024 channels, and the limit is 64"):
        heard(saved(written("WAV", "PCM_16", talk[:8000], channels=1024)))
