"""The table of cues: all that the product knows about each.

To add one, write a function of a `WindowAnalysis` and give it an entry. `edge-intox calibrate`
then measures it, and the model that results scores it, names it as a reason and charts it.

Model folders refer to cues by name. So a changed measurement needs a new name, and an entry stays
for as long as a released model uses it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

from edge_intox.features import comparisons, prosody, spectral, units
from edge_intox.features.analysis import WindowAnalysis
from edge_intox.kernels import Floats
from edge_intox.network.head import LOG_DURATION

NETWORK_SCORE, F0, LTAS_DISTANCE = "network_score", "f0", "ltas_distance"


@dataclass(frozen=True)
class Cue:
    name: str  # in model folders, profiles and reason codes
    label: str  # the plain word, and the key in `Detector.cues`
    measure: Callable[[WindowAnalysis], float | Floats]
    unit: units.Unit = units.PLAIN
    # Of its chart in a report. Without one, it has no chart.
    title: str | None = None
    # Its wording as a reason, for a rise and for a fall. Without one, it is never a reason.
    words: tuple[str, str] | None = None
    # For a `measure` that gives a vector.
    comparison: comparisons.Comparison | None = None
    # The simulator's effect that it estimates. Calibration then scales it to that effect's unit.
    effect: str | None = None
    # The network's output that it needs.
    readout: str | None = None
    # It comes from the network, which may have learned the simulator's habits.
    learned: bool = False


_TABLE = (
    Cue(
        F0,
        "pitch",
        prosody.mean_f0,
        units.SEMITONES,
        title="Pitch",
        words=("pitch +{size}", "pitch -{size}"),
        effect="pitch_semitones",
    ),
    Cue(
        "log_f0_range",
        "pitch_range",
        prosody.log_f0_range,
        units.PERCENT,
        title="Pitch range",
        words=("pitch range {size} wider", "pitch range {size} narrower"),
        effect="pitch_range",
    ),
    Cue(
        "log_duration",
        "slowness",
        prosody.log_duration,
        units.PERCENT,
        title="Time taken to speak",
        words=("speech {size} slower", "speech {size} faster"),
        effect="speech_duration",
        readout=LOG_DURATION,
        learned=True,
    ),
    Cue(
        "pause_share",
        "pauses",
        prosody.pause_share,
        units.POINTS,
        title="Time in pauses",
        words=("more time in pauses", "less time in pauses"),
    ),
    Cue(
        NETWORK_SCORE,
        "network",
        attrgetter("embedding"),
        title="The network's score",
        words=(
            "the network hears more of intoxicated speech",
            "the network hears less of intoxicated speech",
        ),
        comparison=comparisons.SPEAKER_NORMALIZED_SCORE,
        learned=True,
    ),
    Cue("alpha_ratio", "effort", spectral.alpha_ratio_db, units.DECIBELS, title="Vocal effort"),
    Cue("reverberance", "echo", spectral.reverberance),
    Cue(LTAS_DISTANCE, "colour", spectral.ltas_db, comparison=comparisons.DISTANCE_FROM_MEAN),
)
CUES = {cue.name: cue for cue in _TABLE}
