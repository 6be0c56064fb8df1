"""Times the library from within: `python -m tools.bench.library PROFILES WAV WHAT`.

WHAT is `latencies`, `stages`, `new-model`, or the seconds in each block to be fed.
"""

import json
import signal
import sys
import time
from pathlib import Path
from types import FrameType

from edge_intox import Detector, Model, ProfileStore, read_recording
from edge_intox.audio import RATE_HZ
from edge_intox.audio.microphone import BLOCK_S
from edge_intox.audio.recording import load_recording
from edge_intox.config import Config
from edge_intox.daemon.resources import Resources
from edge_intox.events import Scored

# Time goes to the innermost of these modules or packages that is at work.
STAGES = {
    "audio": "Reading",
    "frontend.vad": "Voice activity",
    "frontend.segmenter": "Windows",
    "frontend.fbank": "Filterbank",
    "network.trunk": "Network",
    "model.extractor": "Other cues and gates",
    "detector": "Voices, evidence and alarm",
}
SAMPLE_EVERY_S = 0.0005


def feeding(detector: Detector, wav: str, block_s: float) -> dict[str, object]:
    """The CPU time of `feed` alone."""
    samples, size = load_recording(wav), round(block_s * RATE_HZ)
    started = time.process_time()
    for start in range(0, len(samples), size):
        detector.feed(samples[start : start + size])
    return {"cpu_s": time.process_time() - started}


def latencies(detector: Detector, wav: str) -> dict[str, object]:
    """How long each call took that scored a window, with blocks as a microphone's."""
    samples, size, latencies_s = load_recording(wav), round(BLOCK_S * RATE_HZ), []
    for start in range(0, len(samples), size):
        started = time.perf_counter()
        events = detector.feed(samples[start : start + size])
        if any(isinstance(event, Scored) for event in events):
            latencies_s.append(time.perf_counter() - started)
    return {"latencies_s": latencies_s}


def stages(detector: Detector, wav: str) -> dict[str, float]:
    """Sampled, since a tracing profiler would make the stages with most Python look worst."""
    spent_s: dict[str, float] = dict.fromkeys(STAGES.values(), 0.0)
    last = time.thread_time()

    def sample(_signal: int, frame: FrameType | None) -> None:
        nonlocal last
        elapsed_s = time.thread_time() - last
        while frame:
            module = frame.f_globals["__name__"].removeprefix("edge_intox.")
            if stage := STAGES.get(module) or STAGES.get(module.partition(".")[0]):
                spent_s[stage] += elapsed_s
                break
            frame = frame.f_back
        last = time.thread_time()

    signal.signal(signal.SIGALRM, sample)
    signal.setitimer(signal.ITIMER_REAL, SAMPLE_EVERY_S, SAMPLE_EVERY_S)
    list(detector.run(read_recording(wav)))
    signal.setitimer(signal.ITIMER_REAL, 0)
    return {stage: seconds / sum(spent_s.values()) for stage, seconds in spent_s.items()}


def new_model(profiles: str, wav: str) -> None:
    """As a daemon starts when its profiles are another model's: until a window is scored."""
    resources = Resources.load(Config(profiles=Path(profiles)))
    detector = Detector(resources.model, *resources.profiles.values())
    next(event for event in detector.run(read_recording(wav)) if isinstance(event, Scored))


def main(profiles: str, wav: str, what: str) -> None:
    if what == "new-model":
        return new_model(profiles, wav)
    model, store = Model.load(), ProfileStore(profiles)
    detector = Detector(model, *(store.load(name, model) for name in store.names()))
    if what in ("latencies", "stages"):
        print(json.dumps((latencies if what == "latencies" else stages)(detector, wav)))
    else:
        print(json.dumps(feeding(detector, wav, block_s=float(what))))
    return None


if __name__ == "__main__":
    main(*sys.argv[1:])
