"""Walks a newcomer through an enrollment and two trips. No profile is written."""

import importlib.util
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import click
import numpy as np
import soundfile

from edge_intox.audio import Block, Samples, main_samples
from edge_intox.audio.blocks import paced
from edge_intox.config import Config
from edge_intox.detector import Detector
from edge_intox.model.folder import Model
from edge_intox.profile.enrollment import Enrollment
from edge_intox.profile.profile import Profile
from edge_intox.views.guide import Capture, enroll_by_microphone
from edge_intox.views.scripts import Script
from edge_intox.views.trip import is_live, show_trip

ENROLLMENT, SOBER_TRIP, IMPAIRED_TRIP = (
    Path(__file__).with_name(f"{name}.opus") for name in ("enrollment", "sober", "impaired")
)
DOSE = 2.5
# For somebody who is watching, a recorded trip runs at this many times its own pace.
SPEED = 6

# With the microphone, each part ends with enough speech or at its limit: four minutes in all.
ENROLLMENT_SPEECH_S, ENROLLMENT_LIMIT_S = 60, 150
TRIP_WINDOWS, TRIP_LIMIT_S = 12, 90

CAUTION = (
    "The bundled model learned intoxication from simulation, and has never been\n"
    "tested on real intoxicated speech. `baseline` means only that a voice sounds\n"
    "like its enrollment."
)


def bundled(path: Path) -> Samples:
    """One of the demo's recordings, at the 16 kHz that it has. FFmpeg decodes Opus at 48 kHz."""
    samples: Samples = soundfile.read(path, dtype="float32")[0]
    return samples


def with_bundled_voice(model: Model, config: Config) -> None:
    click.echo("All audio here is synthetic: a text-to-speech voice, synthesized road noise,")
    click.echo("and simulated effects of alcohol. The detector is the real one.")
    _heading("1. Enrollment, in a parked car")
    enrollment = Enrollment(model)
    enrollment.hear([bundled(ENROLLMENT)])
    speech = enrollment.finish()
    click.echo(f"Learned the voice from {speech.seconds:.0f} s of speech.")
    profile = Profile.fit("demo", [speech.features(model)], model)
    _heading("2. A trip in the same voice")
    _recorded_trip(Detector(model, profile, config=config), [bundled(SOBER_TRIP)])
    _heading(f"3. A trip with simulated impairment (dose {DOSE:g})")
    _recorded_trip(Detector(model, profile, config=config), [bundled(IMPAIRED_TRIP)])


def with_microphone(
    model: Model, name: str, capture: Callable[[float], Capture], config: Config, script: Script
) -> None:
    """`capture` opens the microphone of that `name`, for so many seconds at most."""
    click.echo("This takes under five minutes. Nothing is stored: no audio, and no profile.")
    _heading("1. Enrollment")
    speech = enroll_by_microphone(
        model, name, capture(ENROLLMENT_LIMIT_S), script, ENROLLMENT_SPEECH_S
    )
    profile = Profile.fit("you", [speech.features(model)], model)

    _heading("2. A trip")
    click.echo("Keep talking as you were, for about a minute: say what you did yesterday.")
    click.echo("Acting drunk is no test. People imitate a stereotype, not what alcohol does.")
    detector = Detector(model, profile, config=config)
    said: list[Samples] = []

    def until_enough(source: Iterable[Block]) -> Iterator[Block]:
        for block in source:
            said.append(main_samples(block))
            yield block
            if detector.summary().windows >= TRIP_WINDOWS:
                return

    with capture(TRIP_LIMIT_S) as source:
        summary = show_trip(name, detector, until_enough(source))

    if importlib.util.find_spec("pyworld") is None:
        click.echo('\nTo score your speech with simulated alcohol too: pip install ".[simulate]"')
    elif summary.windows:
        from edge_intox.lab.simulator.effects import typical_alcohol
        from edge_intox.lab.simulator.vocoder import Voice

        _heading(
            f"3. You can stop talking. The same speech, with simulated effects (dose {DOSE:g})"
        )
        changed = Voice([np.concatenate(said)]).render(
            typical_alcohol(DOSE), np.random.default_rng(0)
        )
        _recorded_trip(Detector(model, profile, config=config), changed)


def _recorded_trip(detector: Detector, source: Iterable[Block]) -> None:
    show_trip(f"A recording, at {SPEED}x", detector, paced(source, SPEED) if is_live() else source)


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)
