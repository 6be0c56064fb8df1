"""Makes recordings in any format, as phones, browsers and cameras do, and hears them."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile
import soxr

from edge_intox import read_recording
from edge_intox.audio import Gap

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


def about(seconds, within=0.2):
    return pytest.approx(seconds, abs=within)


def encoded(container, codec, *tracks, rate_hz=48000, video=None, jump=None, options=None):
    """Return a file's bytes. Each track is 16 kHz audio, as (frame,) or (frame, channel).

    `video` is the size of a picture. `jump` is (at_s, by_s), for the timestamps.
    """
    file = io.BytesIO()
    with av.open(file, "w", container, options=options) as output:
        tracks = [soxr.resample(track.reshape(len(track), -1), 16000, rate_hz) for track in tracks]
        streams = [output.add_stream(codec, rate_hz, layout=f"{t.shape[1]}c") for t in tracks]
        for stream in streams:
            stream.cctx.bit_rate = 64000 * stream.cctx.channels
        if video:
            camera = output.add_stream("libx264", 1, {"preset": "ultrafast"})
            camera.cctx.width, camera.cctx.height = video
        for second in range(max((-(-len(track) // rate_hz) for track in tracks), default=2)):
            pts = second + (jump[1] if jump and second >= jump[0] else 0)
            if video:
                picture = av.VideoFrame.from_ndarray(np.zeros(video[::-1], np.uint8), "gray")
                picture.pts = pts
                output.mux(camera.encode(picture))
            for stream, track in zip(streams, tracks, strict=True):
                if len(part := track[second * rate_hz : (second + 1) * rate_hz]):
                    frame = av.AudioFrame.from_ndarray(
                        part.reshape(1, -1), "flt", stream.cctx.layout
                    )
                    frame.sample_rate, frame.time_base = rate_hz, Fraction(1, rate_hz)
                    frame.pts = pts * rate_hz
                    output.mux(stream.encode(frame))
        for stream in output.streams:
            output.mux(stream.encode(None))
    return file.getvalue()


def written(container, encoding, samples, rate_hz=16000, channels=1):
    file = io.BytesIO()
    with soundfile.SoundFile(file, "w", rate_hz, channels, encoding, format=container) as sound:
        for block in np.array_split(soxr.resample(samples, 16000, rate_hz), 40):
            sound.write(np.column_stack([block] * channels))
    return file.getvalue()


def heard(path):
    """Return the seconds of audio, and each gap as (the seconds of audio before it, its own)."""
    seconds, gaps = 0.0, []
    for block in read_recording(path):
        if isinstance(block, Gap):
            gaps.append((seconds, block.seconds))
        else:
            seconds += len(block) / 16000
    return seconds, gaps
