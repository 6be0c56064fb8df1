"""Why a state is what it is, in a person's words and units."""

import math

import numpy as np

from edge_intox.decision.evidence import Scale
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

# A cue is named once it has moved by this share of the usual difference between two sober trips.
WORTH_NAMING = 0.5


def several_talk(names: list[str]) -> str:
    return f"{' and '.join(sorted(names))} talk, and nobody has said who drives"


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
