"""The table of cues: all that the product knows about each.

To add one, write a function of a `WindowAnalysis` and give it an entry. `edge-intox calibrate`
then measures it, and the model that results scores it, names it as a reason and charts it.

Model folders refer to cues by name. So a changed measurement needs a new name, and an entry stays
for as long as a released model uses it.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from operator import attrgetter

from edge_intox.features import comparisons, prosody, quality, spectral, timing, units
from edge_intox.features.analysis import WindowAnalysis
from edge_intox.kernels import Floats
from edge_intox.network.head import LOG_DURATION, SECOND_SOURCE

NETWORK_SCORE, F0, LTAS_DISTANCE = "network_score", "f0", "ltas_distance"
# What a cue needs if it is measured from the network's labels of each frame.
FRAMES = "frames"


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
    # For a `measure` that gives a vector, or a value that counts relative to the driver's own.
    comparison: comparisons.Comparison | None = None
    # The simulator's effect that it estimates. Calibration then scales it to that effect's unit.
    effect: str | None = None
    # The network's output that it needs: a readout's name, or `FRAMES`.
    needs: str | None = None
    # Another network would measure it differently.
    learned: bool = False
    # How much of it a window holds, as a weight in a trip's mean. By default it is 1.
    weight: Callable[[WindowAnalysis], float] | None = None
    # Its key in a summary's `cues`.
    key: str | None = None
    # It is for networks that do not label frames. One that does has a better cue.
    superseded: bool = False


_RANGE = Cue(
    "log_f0_excursion",
    "pitch_range",
    prosody.log_f0_excursion,
    units.PERCENT,
    title="Pitch range",
    words=("pitch range {size} wider", "pitch range {size} narrower"),
    effect="pitch_range",
    needs=FRAMES,
    learned=True,
    weight=prosody.voicing_weight,
    key="f0_range_percent",
)
_DURATION = Cue(
    "log_phone_duration",
    "slowness",
    timing.log_phone_duration,
    units.PERCENT,
    title="Time taken to speak",
    words=("speech {size} slower", "speech {size} faster"),
    effect="speech_duration",
    needs=FRAMES,
    learned=True,
    weight=timing.speech_weight,
    key="duration_percent",
)
_EFFORT = Cue(
    "voiced_alpha_ratio",
    "effort",
    spectral.voiced_alpha_ratio_db,
    units.DECIBELS,
    title="Vocal effort",
    needs=FRAMES,
    weight=prosody.voicing_weight,
    key="alpha_ratio_db",
)
_LTAS = Cue(
    "voiced_ltas_distance",
    "colour",
    spectral.voiced_ltas_db,
    comparison=comparisons.DISTANCE_FROM_MEAN,
    needs=FRAMES,
    weight=prosody.voicing_weight,
)


def _superseded(
    by: Cue,
    name: str,
    measure: Callable[[WindowAnalysis], float | Floats],
    needs: str | None = None,
) -> Cue:
    return replace(
        by,
        name=name,
        measure=measure,
        needs=needs,
        learned=bool(needs),
        weight=None,
        superseded=True,
    )


_TABLE = (
    Cue(
        F0,
        "pitch",
        prosody.mean_f0,
        units.SEMITONES,
        title="Pitch",
        words=("pitch +{size}", "pitch -{size}"),
        effect="pitch_semitones",
        weight=prosody.voicing_weight,
        key="f0_semitones",
    ),
    _RANGE,
    _superseded(_RANGE, "log_f0_range", prosody.log_f0_range),
    _DURATION,
    _superseded(_DURATION, "log_duration", prosody.log_duration, needs=LOG_DURATION),
    Cue(
        "pause_rate",
        "pauses",
        timing.pause_rate,
        units.RELATIVE,
        title="Number of pauses",
        words=("{size} more pauses", "{size} fewer pauses"),
        comparison=comparisons.RATIO_TO_OWN_RATE,
        needs=FRAMES,
        learned=True,
        weight=timing.pause_rate_weight,
        key="pause_count_percent",
    ),
    Cue(
        "log_pause_length",
        "pause_length",
        timing.log_pause_length,
        units.PERCENT,
        title="Length of pauses",
        words=("pauses {size} longer", "pauses {size} shorter"),
        needs=FRAMES,
        learned=True,
        weight=timing.pause_length_weight,
        key="pause_length_percent",
    ),
    Cue(
        "pause_share",
        "pauses",
        prosody.pause_share,
        units.POINTS,
        title="Time in pauses",
        words=("more time in pauses", "less time in pauses"),
        superseded=True,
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
    _EFFORT,
    _superseded(_EFFORT, "alpha_ratio", spectral.alpha_ratio_db),
    Cue("reverberance", "echo", spectral.reverberance, superseded=True),
    _LTAS,
    _superseded(_LTAS, LTAS_DISTANCE, spectral.ltas_db),
    Cue(SECOND_SOURCE, "second_source", quality.second_source, needs=SECOND_SOURCE, learned=True),
)
CUES = {cue.name: cue for cue in _TABLE}


def supported_cues(outputs: Collection[str]) -> list[str]:
    """The best that a network with these outputs can give."""
    return [
        cue.name
        for cue in CUES.values()
        if cue.needs in (None, *outputs) and not (cue.superseded and FRAMES in outputs)
    ]


def in_true_units(changes: Mapping[str, float]) -> dict[str, float]:
    """From changes by cue, those that have a unit, by their keys."""
    return {
        cue.key: round(cue.unit.convert(change), 2)
        for name, change in changes.items()
        if (cue := CUES[name]).key is not None
    }


def is_ltas(name: str) -> bool:
    return CUES[name].comparison is comparisons.DISTANCE_FROM_MEAN
