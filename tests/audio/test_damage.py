"""A recording that is cut off or damaged says what is missing."""

import numpy as np
import pytest
import soundfile

from edge_intox.audio.recording import load_recording
from edge_intox.errors import AudioError
from tests.audio.media import FORMATS, INDEXED_AT_THE_END, VIDEO, about, encoded, heard, written
from tests.support import hiss, run_json, silence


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
