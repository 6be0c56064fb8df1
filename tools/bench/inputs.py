"""Writes a recording to be timed: `python -m tools.bench.inputs KIND SECONDS FILE...`.

With the reference audio, the voice is a test speaker's and the road is test noise, on which
nothing is tuned. Without it, they are the demo's voice and a synthesized road.
"""

import os
import sys
from pathlib import Path

import av
import numpy as np
import soundfile
import soxr

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.audio.recording import load_recording, write_recording
from edge_intox.demo.tour import ENROLLMENT, SOBER_TRIP
from edge_intox.lab.corpus.read import read_corpus
from edge_intox.lab.corpus.sessions import by_speaker
from edge_intox.lab.simulator.noise import Noise, looped, road_noise

REFERENCE = Path(os.environ.get("EDGE_INTOX_AUDIO", ""))
HAS_REFERENCE = (REFERENCE / "speech.csv").exists()
CODECS = {".m4a": "aac", ".ts": "mp2", ".webm": "libopus", ".wma": "wmav2"}
PIECE = RATE_HZ // 2
ROAD_RMS, ROAD_S = 10 ** (-26 / 20), 120


def voice() -> tuple[Samples, Samples]:
    """Return an enrollment, and talk from other days with no silence added."""
    if not HAS_REFERENCE:
        return load_recording(ENROLLMENT), load_recording(SOBER_TRIP)
    speakers = by_speaker(read_corpus(REFERENCE / "speech.csv"), "test")
    first, *others = (s.utterances() for s in next(each for each in speakers if len(each) > 1))
    return np.concatenate(first), np.concatenate([each for other in others for each in other])


def road() -> Samples:
    rng = np.random.default_rng(0)
    sounds = Noise.load(REFERENCE / "noise" if HAS_REFERENCE else None, "test").background
    sounds = sounds or [road_noise(rng) for _ in range(3)]
    return np.concatenate([looped(sound, ROAD_S * RATE_HZ, rng) * ROAD_RMS for sound in sounds])


def encode(file: str, codec: str, samples: Samples) -> None:
    """At 48 kHz, as phones and cameras record."""
    with av.open(file, "w") as output:
        stream = output.add_stream(codec, 48_000, layout="mono", bit_rate=64_000)
        assert isinstance(stream, av.AudioStream)
        for start in range(0, len(samples), RATE_HZ):
            frame = av.AudioFrame.from_ndarray(
                samples[None, start : start + RATE_HZ], "flt", "mono"
            )
            frame.sample_rate, frame.pts = RATE_HZ, start
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))


def shuffled(sound: Samples, length: int) -> Samples:
    """The same voice for any length, in pieces of 0.5 s, since `enroll` refuses a loop."""
    pieces = sound[: len(sound) // PIECE * PIECE].reshape(-1, PIECE)
    drawn: Samples = np.random.default_rng(0).choice(pieces, length // PIECE + 1)
    return drawn.ravel()[:length]


def main(kind: str, seconds: str, *files: str) -> None:
    """Each file goes on where the last one stopped. The sound repeats when it runs out."""
    sound = road() if kind == "road" else voice()[kind != "enrollment"]
    length = round(float(seconds) * RATE_HZ) or len(sound)
    sound = shuffled(sound, length) if kind == "shuffled" else sound
    for index, file in enumerate(files):
        samples = np.resize(np.roll(sound, -index * length), length)
        if kind == "stereo":
            left = soxr.resample(samples, RATE_HZ, 48_000)
            soundfile.write(file, np.column_stack([left, left / 2]), 48_000)
        elif kind == "array":  # a microphone array: each hears the voice a little later and softer
            soundfile.write(
                file, np.column_stack([np.roll(samples, n) / (n + 1) for n in range(6)]), RATE_HZ
            )
        elif codec := CODECS.get(Path(file).suffix):
            encode(file, codec, samples)
        else:
            write_recording(Path(file), samples)


if __name__ == "__main__":
    main(*sys.argv[1:])
