"""A recording is one local file, whatever its name or its content says."""

import io
import socket

import pytest

from edge_intox import read_channels
from edge_intox.errors import AudioError
from tests.audio.media import encoded, heard, written


@pytest.mark.parametrize("path", [io.BytesIO(b"RIFF"), None, 0, b"trip.wav", "a\0.wav"])
def test_what_is_no_path_raises_our_own_error(path):
    with pytest.raises(AudioError, match="path"):
        list(read_channels(path))


@pytest.fixture
def server():
    """The address of a listener of our own, to which nothing may connect."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("target", ["other.ts", "file:other.ts", "http://{}/other.ts"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:20\n#EXTINF:20,\n{}\n#EXT-X-ENDLIST\n"),
        ("list.wav", "ffconcat version 1.0\nfile '{}'\n"),
    ],
    ids=["hls", "concat"],
)
def test_a_playlist_opens_nothing(sober, saved, server, monkeypatch, name, text, target):
    monkeypatch.chdir(
        saved(encoded("mpegts", "aac", sober[: 20 * 16000], video=(64, 48)), "other.ts").parent
    )
    with pytest.raises(AudioError, match="playlist"):
        heard(saved(text.format(target.format(server)).encode(), name))


@pytest.mark.parametrize("name", ["http://{}/a.wav", "concat:a.wav|b.wav", "pipe:0", "a%d.png"])
def test_a_name_is_only_ever_a_path(sober, tmp_path, server, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AudioError, match="No such file"):
        heard(name := name.format(server))
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_bytes(written("WAV", "PCM_16", sober[: 20 * 16000]))
    assert heard(name) == (20, [])
