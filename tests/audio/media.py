"""Makes recordings in any format, as phones, browsers and cameras do, and hears them."""

import io
from fractions import Fraction

import av
import numpy as np
import soundfile
import soxr

from edge_intox import read_recording
from edge_intox.audio import Gap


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
