"""Guides a person through an enrollment at the microphone."""

from collections.abc import Iterable
from contextlib import closing

from edge_intox.audio.microphone import Device, capture
from edge_intox.drivers.enrollment import Enrollment, SoberSpeech
from edge_intox.model.folder import Model
from edge_intox.views.text import note, printable

REPORT_EVERY_S = 10

# Talk in a car is not read aloud, and the two differ, so most of an enrollment is free talk.
PROMPT = """\
Talk alone and in your everyday voice, with the radio off. Pauses are fine. Begin by reading:

    The road to the coast climbs through two villages and a pine forest. If the bridge
    is closed, turn left at the bakery and follow the river for about six miles.

Then answer freely: How do you get from home to work? What did you eat this week?
Where did you last go on holiday, and what would you do there again?
"""


def enroll_by_microphone(
    model: Model, device: Device, speech_s: float, limit_s: float | None = None
) -> SoberSpeech:
    enrollment = Enrollment(model)
    with closing(capture(device, limit_s)) as source:
        guide(f'"{device.name}"', enrollment.listen(source, speech_s), speech_s)
    return enrollment.finish(f'microphone "{device.name}"')


def guide(microphone: str, progress: Iterable[float], speech_s: float) -> None:
    note(PROMPT)
    note(f"Listening to {printable(microphone)}.")
    reported_s = 0.0
    for heard_s in progress:
        if reported_s + REPORT_EVERY_S <= heard_s < speech_s:
            reported_s = heard_s
            note(f"  {heard_s:.0f} of {speech_s:.0f} s of speech")
