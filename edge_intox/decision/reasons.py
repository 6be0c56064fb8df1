"""Why a state is what it is, in a person's words and units."""

import math
from collections import Counter

import numpy as np

from edge_intox.decision.evidence import Scale
from edge_intox.events import Skip
from edge_intox.model.head import Floats
from edge_intox.model.manifest import ALCOHOL_CUES, CUES

LIKE_ENROLLMENT = "sounds like this driver's enrollment"
NO_PROFILE = "no driver is enrolled"
TOO_LITTLE = "too little of the driver's speech"
STALE = "no recent speech from the driver"
OUTAGES = {
    "no_audio": "no audio",
    "starting": "listening is starting",
    "paused": "listening is paused",
    "stopped": "the daemon has stopped",
}
HINDRANCES = {
    Skip.CLIPPED: "the audio is clipped",
    Skip.TOO_NOISY: "it is too noisy",
    Skip.NO_PITCH: "the speech has no clear pitch",
    Skip.ANOTHER_SPEAKER: "another voice talks",
    Skip.ANOTHER_BANDWIDTH: "either the audio or the enrollment is narrowband (8 kHz)",
}
MIN_HINDERED_WINDOWS = 2

# A cue is named once it has moved by this share of the usual difference between two sober trips.
WORTH_NAMING = 0.5


def several_talk(names: list[str]) -> str:
    return f"{' and '.join(sorted(names))} talk, and nobody has said who drives"


def hindrance(skipped: Counter[Skip]) -> list[str]:
    """Name what keeps most windows from being scored, if anything does."""
    common = (skip for skip, count in skipped.most_common() if count >= MIN_HINDERED_WINDOWS)
    return [HINDRANCES[skip] for skip in common if skip in HINDRANCES][:1]


def describe(mean: Floats, scale: Scale, gains: list[float]) -> list[str]:
    """Name the cues that moved, the clearest first."""
    change = scale.unexplained(mean)[:ALCOHOL_CUES]
    clarity = np.abs(change) / np.sqrt(np.diag(scale.offset)[:ALCOHOL_CUES])
    return [
        _words(CUES[index], change[index] / gains[index])
        for index in np.argsort(-clarity)
        if clarity[index] >= min(WORTH_NAMING, clarity.max())
    ]


def _words(cue: str, change: float) -> str:
    up = change > 0
    percent = f"{abs(math.expm1(change)):.0%}" if abs(change) < 5 else "far"
    return {
        "network": f"the network hears {'more' if up else 'less'} of intoxicated speech",
        "pitch": f"pitch {change:+.1f} semitones",
        "pitch_range": f"pitch range {percent} {'wider' if up else 'narrower'}",
        "slowness": f"speech {percent} {'slower' if up else 'faster'}",
        "pauses": f"{'more' if up else 'less'} time in pauses",
    }[cue]
