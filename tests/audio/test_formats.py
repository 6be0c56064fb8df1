"""Every kind of file is heard to its end, or says what is missing."""

import csv
import io
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile

from edge_intox import Detector, Enrollment, ProfileStore, read_channels, read_recording
from edge_intox.audio import duration_s
from edge_intox.audio.chain import Chain
from edge_intox.audio.recording import load_recording
from edge_intox.errors import AudioError
from edge_intox.events import State
from tests.audio.media import encoded, heard, written
from tests.support import hiss, run_json, silence

VIDEO = {"video": (64, 48)}
FRAGMENTED = {"movflags": "empty_moov", "frag_duration": "1000000"}


FORMATS = {
    "wav": lambda x: written("WAV", "PCM_16", x),
    "aiff": lambda x: written("AIFF", "PCM_16", x),
    "flac": lambda x: written("FLAC", "PCM_16", x),
    "ogg": lambda x: written("OGG", "VORBIS", x),
    "mp3": lambda x: written("MP3", "MPEG_LAYER_III", x),
    "headerless.mp3": lambda x: encoded("mp3", "libmp3lame", x, options={"write_xing": "0"}),
    "aac": lambda x: encoded("adts", "aac", x),
    "m4a": lambda x: encoded("ipod", "aac", x, rate_hz=44100),
    "mp4": lambda x: encoded("mp4", "aac", x, **VIDEO),
    "fragmented.mp4": lambda x: encoded("mp4", "aac", x, options=FRAGMENTED, **VIDEO),
    "mov": lambda x: encoded("mov", "pcm_s16le", x, **VIDEO),
    "webm": lambda x: encoded("webm", "libopus", x),
    "live.webm": lambda x: encoded("webm", "libopus", x, options={"live": "1"}),
    "wma": lambda x: encoded("asf", "wmav2", x, rate_hz=44100),
    "avi": lambda x: encoded("avi", "libmp3lame", x, **VIDEO),
    "ts": lambda x: encoded("mpegts", "aac", x, **VIDEO),
    "mkv": lambda x: encoded("matroska", "flac", x, **VIDEO),
}
INDEXED_AT_THE_END = {"m4a", "mp4", "mov"}


@pytest.fixture(scope="module")
def talk(sober):
    return sober[: 20 * 16000]


@pytest.fixture(scope="module")
def files(talk):
    return {name: make(talk) for name, make in FORMATS.items()}


@pytest.fixture
def piped(tmp_path):
    """A named pipe that gives the data, and then stays open until `hang_up` is set."""

    def pipe(data, hang_up=None):
        def write():
            with path.open("wb", buffering=0) as file:
                file.write(data)
                assert hang_up is None or hang_up.wait(60)

        os.mkfifo(path := tmp_path / "pipe")
        writer.submit(write)
        return path

    with ThreadPoolExecutor() as writer:
        yield pipe


def about(seconds, within=0.2):
    return pytest.approx(seconds, abs=within)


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


@pytest.mark.parametrize("name", ["wav", "aiff", "flac", "mp3", "webm", "mkv", "avi"])
def test_what_a_cut_off_file_lacks_is_a_gap(files, saved, name):
    seconds, gaps = heard(saved(files[name][: len(files[name]) // 2]))
    assert (seconds, gaps) == (about(10, 1.5), [(seconds, 0)])


@pytest.mark.parametrize(
    "make",
    [
        lambda x: written("CAF", "PCM_16", x),
        lambda x: encoded("caf", "pcm_alaw", x),
        lambda x: encoded("avi", "pcm_s16le", x, **VIDEO),
    ],
)
def test_a_count_of_frames_is_a_stated_length(saved, talk, make):
    data = make(talk)
    assert heard(saved(data)) == (about(20), [])
    seconds, gaps = heard(saved(data[: len(data) // 2]))
    assert (seconds, gaps) == (about(10, 1.5), [(seconds, 0)])


def test_an_avi_that_was_streamed_states_no_length(files, saved):
    data = bytearray(files["avi"])
    at = data.index(b"auds") + 32
    data[at : at + 4] = (1 << 30).to_bytes(4, "little")  # as `ffmpeg -f avi -` leaves it
    assert heard(saved(data)) == (about(20), [])


def damaged(data, start, end):
    start, end = int(start * len(data)), int(end * len(data))
    return data[:start] + bytes(end - start) + data[end:]


@pytest.mark.parametrize(
    "name", ["flac", "ogg", "mp3", "headerless.mp3", "m4a", "webm", "live.webm", "wma", "ts", "mkv"]
)
def test_a_damaged_stretch_is_a_gap(files, saved, name):
    seconds, gaps = heard(path := saved(damaged(files[name], 0.5, 0.6)))
    assert (gaps[0][0], seconds + sum(lost_s for _, lost_s in gaps)) == (
        about(10, 1.5),
        about(20, 1),
    )
    assert seconds > 13
    with pytest.raises(AudioError, match="damaged"):
        load_recording(path)


@pytest.mark.parametrize("hole_bytes", [1 << 17, 1 << 21])
@pytest.mark.parametrize("name", ["ogg", "ts", "flac", "mkv"])
def test_a_long_damaged_stretch_is_a_gap(files, saved, piped, name, hole_bytes):
    tenth = len(data := files[name]) // 10
    data = data[: 5 * tenth] + bytes(hole_bytes) + data[6 * tenth :]
    for give in (saved, piped):
        seconds, gaps = heard(give(data))
        assert (gaps[0][0], seconds + sum(s for _, s in gaps)) == (about(10, 1.5), about(20, 1))


@pytest.mark.parametrize("fill", [bytes, np.random.default_rng(0).bytes], ids=["zeros", "noise"])
@pytest.mark.parametrize("kind", [("mp2", "mp2"), ("mp3", "libmp3lame"), ("ac3", "ac3")])
@pytest.mark.parametrize("frames_lost", [12, 400])
def test_a_format_without_timestamps_loses_as_much_as_its_bytes_tell(
    saved, talk, kind, fill, frames_lost
):
    no_header = {"write_xing": "0", "id3v2_version": "0"} if kind[0] == "mp3" else None
    data = encoded(*kind, talk, options=no_header)
    start, size = 192 * 200, 192 * frames_lost  # on a frame's edge; 64 kbit/s
    seconds, gaps = heard(saved(data[:start] + fill(size) + data[start + size :]))
    lost_s = size / 8000
    assert (seconds, sum(s for _, s in gaps)) == (about(20 - lost_s), about(lost_s, lost_s / 5))


def test_a_noisy_stretch_in_ogg_is_a_gap(files, saved):
    half, noise = len(files["ogg"]) // 2, np.random.default_rng(0).bytes(1 << 18)
    seconds, gaps = heard(saved(files["ogg"][:half] + noise + files["ogg"][half:]))
    assert (len(gaps), seconds + gaps[0][1]) == (1, about(20, 1))


@pytest.mark.parametrize("name", sorted(FORMATS.keys() - INDEXED_AT_THE_END - {"wav", "aiff"}))
def test_an_unread_end_is_an_error(files, saved, name):
    half = len(files[name]) // 2
    with pytest.raises(AudioError, match="cannot be read past"):
        heard(saved(files[name][:half] + b"\x55" * half + bytes(1 << 21)))


@pytest.mark.parametrize("name", ["flac", "mp3", "webm", "mkv"])
def test_zeros_within_the_stated_length_are_an_error(files, saved, name):
    with pytest.raises(AudioError, match="cannot be read past"):
        heard(saved(damaged(files[name], 0.5, 1)))


@pytest.mark.parametrize("name", ["ogg", "headerless.mp3", "aac", "ts", "live.webm"])
def test_zeros_at_the_end_are_a_gap_where_no_length_is_stated(files, saved, name):
    seconds, gaps = heard(saved(damaged(files[name], 0.5, 1)))
    assert (seconds, gaps[-1]) == (about(10, 1.5), (seconds, 0))


@pytest.mark.parametrize("name", FORMATS)
def test_space_that_a_recorder_reserved_is_not_audio(files, saved, piped, name):
    data = files[name] + bytes(3 << 20)
    assert len(load_recording(saved(data))) / 16000 == about(20)
    if name not in INDEXED_AT_THE_END | {"wav"}:
        assert heard(piped(data))[0] == about(20)


@pytest.mark.parametrize(
    "kind", [("WAV", "PCM_16"), ("AIFF", "PCM_16"), ("FLAC", "PCM_16"), ("OGG", "OPUS")]
)
def test_zeros_that_the_header_counts_do_not_change_the_result(store, saved, sober, kind):
    talk = sober[: 40 * 16000]
    plain, padded, empty = (
        run_json("replay", saved(written(*kind, audio)), "--profiles", store.folder)[-1]
        for audio in (talk, np.append(talk, silence(20)), silence(20))
    )
    assert (padded["state"], padded["reasons"]) == ("baseline", plain["reasons"])
    assert (empty["state"], empty["reasons"][0]) == ("unknown", "no audio")


def test_zeros_do_not_bring_back_a_state_that_had_gone_stale(store, wav, sober, tmp_path):
    (config := tmp_path / "config.yaml").write_text("alarm: {stale_s: 20}")
    path = wav(np.concatenate([sober[: 40 * 16000], hiss(100), silence(20)]))
    events = run_json("replay", path, "--profiles", store.folder, "--config", config)
    assert "baseline" in [event.get("state") for event in events]
    assert events[-1]["state"] == "unknown"


def test_silence_after_a_stale_length_is_kept_if_sound_follows(saved, talk):
    data = bytearray(written("WAV", "PCM_16", np.concatenate([talk, 0 * talk, talk])))
    whole, at = load_recording(saved(data)), data.index(b"data") + 4
    data[at : at + 4] = (25 * 32000).to_bytes(4, "little")
    np.testing.assert_array_equal(load_recording(saved(data)), whole)


@pytest.mark.parametrize("container", ["AIFF", "CAF", "W64"])
def test_a_length_that_ffmpeg_cannot_ignore_is_named(saved, talk, container):
    short, whole = (written(container, "PCM_16", x) for x in (talk[:80000], talk))
    header = len(short) - 2 * 80000
    for data in (short[:header] + whole[header:], short + whole):
        with pytest.raises(AudioError, match=r"past 5\.0 s.*joined.*length is out of date"):
            heard(saved(data))


@pytest.mark.parametrize("container", ["AIFF", "W64", "AU"])
def test_a_header_that_was_never_finished_is_named(saved, talk, tmp_path, container):
    with soundfile.SoundFile(path := tmp_path / "live", "w", 16000, 1, format=container) as sound:
        sound.write(talk)
        at_the_power_cut = path.read_bytes()
    with pytest.raises(AudioError, match="length is out of date"):
        heard(saved(at_the_power_cut))


def test_a_caf_that_a_pipe_cannot_give_asks_for_a_file(piped, talk):
    with pytest.raises(AudioError, match="as a file"):
        heard(piped(encoded("caf", "alac", talk[:16000])))


@pytest.mark.parametrize("tracks", [1, 2])
@pytest.mark.parametrize(("container", "codec"), [("mp4", "aac"), ("webm", "libopus")])
@pytest.mark.parametrize(("by_s", "reported_s"), [(5, 5), (7200, 0)])
def test_a_jump_in_the_timestamps_is_a_gap(saved, talk, container, codec, tracks, by_s, reported_s):
    path = saved(encoded(container, codec, *[talk[:64000]] * tracks, jump=(2, by_s)))
    assert heard(path) == (about(4, 0.4), [(about(2, 0.4), about(reported_s))])


@pytest.mark.parametrize(("name", "state"), [("sober", "baseline"), ("impaired", "alarm")])
def test_a_cut_off_file_gives_the_state_of_what_is_left(request, store, saved, name, state):
    data = written("FLAC", "PCM_16", np.tile(request.getfixturevalue(name), 2))
    events = run_json("replay", saved(data[: len(data) // 2]), "--profiles", store.folder)
    assert "audio_lost" in [event.get("status") for event in events]
    assert events[-1]["state"] == state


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
