"""The trips of the golden replays. They use only the documented library, so any release runs them.

To record them again after a deliberate change: python -m tests.golden.scenarios NAME...
"""

import csv
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

import edge_intox
from edge_intox import Detector, Enrollment, Model, ProfileStore
from edge_intox.events import to_json

HERE = Path(__file__).parent
DEMO = Path(edge_intox.__file__).parent / "demo"


def samples(*paths):
    """All are 16 kHz mono. FFmpeg would decode Opus at 48 kHz, which moves scores a little."""
    return np.concatenate([soundfile.read(path, dtype="float32")[0] for path in paths])


def demo(name):
    """The demo as it was released. Only its impaired trip has changed."""
    return samples((HERE if name == "impaired" else DEMO) / f"{name}.opus")


def hiss(seconds):
    return np.random.default_rng(0).normal(0, 0.003, seconds * 16000).astype(np.float32)


def chapter(speaker, number, snr_db=None):
    """Two minutes of a LibriSpeech dev speaker, in traffic if `snr_db` is given."""
    folder = Path(os.environ["EDGE_INTOX_AUDIO"])
    with (folder / "speech.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["speaker"] == speaker]
    session = list(dict.fromkeys(row["session"] for row in rows))[number]
    speech = samples(*(folder / row["path"] for row in rows if row["session"] == session))
    speech = speech[: 120 * 16000]
    if snr_db is None:
        return speech
    noise = np.resize(samples(*folder.glob("noise/train/cabin/traffic.*")), len(speech))
    return speech + noise * np.float32(speech.std() / noise.std() * 10 ** (-snr_db / 20))


def enrolled(model, name, *sessions):
    with tempfile.TemporaryDirectory() as folder:
        store = ProfileStore(folder)
        for index, audio in enumerate(sessions):
            enrollment = Enrollment(model)
            enrollment.hear([audio])
            store.save(name, enrollment.finish(), model, "add" if index else "new")
        return store.load(name, model)


def replayed(detector, *audio):
    return [*detector.run(audio), detector.summary()]


def demo_sober(model):
    return replayed(Detector(model, enrolled(model, "ana", demo("enrollment"))), demo("sober"))


def demo_impaired(model):
    return replayed(Detector(model, enrolled(model, "ana", demo("enrollment"))), demo("impaired"))


def demo_stored_profile(model):
    """The profile has two sessions, and release 0.2.0 stored it."""
    detector = Detector(model, ProfileStore(HERE).load("two-sessions", model))
    return replayed(detector, demo("impaired"))


def demo_eventful_trip(model):
    detector = Detector(model, enrolled(model, "ana", demo("enrollment")))
    sober, impaired = demo("sober"), demo("impaired")
    return [
        *detector.feed((sober[: 30 * 16000] * 30).clip(-1, 1)),
        *detector.feed(sober[: 40 * 16000]),
        *detector.feed(np.zeros(12 * 16000, np.float32)),
        *detector.gap(2.5),
        *detector.feed(np.tile(impaired, 2)),
        *detector.wait(30, "paused", "a break"),
        *detector.feed(np.tile(sober, 4)),
        *detector.feed(hiss(620)),
        *detector.reset(),
        detector.summary(),
    ]


def real_quiet(model):
    return replayed(Detector(model, enrolled(model, "ana", chapter("ls84", 0))), chapter("ls84", 1))


def real_in_traffic(model):
    profile = enrolled(model, "ben", chapter("ls174", 0, 25), chapter("ls174", 1, 25))
    return replayed(Detector(model, profile), chapter("ls174", 2, 10))


def real_stranger(model):
    detector = Detector(model, enrolled(model, "ana", chapter("ls1673", 0)))
    return replayed(detector, chapter("ls2961", 0, 15), chapter("ls1673", 1, 15))


def real_two_enrolled(model):
    """Recorded with 0.3.0. Release 0.2.0 scored the window at 137 s, which joins both voices."""
    profiles = [enrolled(model, name, chapter(name, 0)) for name in ("ls61", "ls2902")]
    detector = Detector(model, *profiles)
    turns = [chapter(name, 1, 20)[: 45 * 16000] for name in ("ls61", "ls2902")]
    return [*detector.run(turns), *detector.name_driver("ls61"), *replayed(detector, *turns)]


SCENARIOS = {name: each for name, each in vars().items() if name.startswith(("demo_", "real_"))}

if __name__ == "__main__":
    for name in sys.argv[1:]:
        lines = [to_json(event) + "\n" for event in SCENARIOS[name](Model.load(HERE / "model-1"))]
        (HERE / f"replays/{name}.jsonl").write_text("".join(lines))
