"""The wording of every reason. Programs act on the codes in `events`, never on these phrases."""

from collections.abc import Iterable

from edge_intox import events
from edge_intox.events import Outage, Reason, Skip
from edge_intox.features.cues import CUES, Cue

OUTAGES: dict[Outage, str] = {
    "no_audio": "no audio",
    "starting": "listening is starting",
    "paused": "listening is paused",
    "stopped": "the daemon has stopped",
}
# The causes of skipped windows that are worth telling.
SKIPS = {
    Skip.CLIPPED: "the audio is clipped",
    Skip.TOO_NOISY: "it is too noisy",
    Skip.NO_PITCH: "the speech has no clear pitch",
    Skip.ANOTHER_SPEAKER: "the voice does not match the driver's (another person, or microphone)",
    Skip.TWO_VOICES: "two people talk in quick turns",
    Skip.ANOTHER_BANDWIDTH: "either the audio or the enrollment is narrowband (8 kHz)",
}


def phrases(reasons: Iterable[Reason]) -> tuple[str, ...]:
    return tuple(map(phrase, reasons))


def phrase(reason: Reason) -> str:
    match reason:
        case events.LikeBaseline():
            return "sounds like this driver's enrollment"
        case events.CueMoved(name, direction, size):
            cue = CUES[name]
            rise, fall = cue.words or (f"{cue.label} is higher", f"{cue.label} is lower")
            return (rise if direction == "up" else fall).format(size=cue.unit.text(size or 0))
        case events.CuesTogether():
            return "the cues together are more like intoxicated speech"
        case events.DriverChanged():
            return "another enrolled driver has taken over"
        case events.NoProfile(driver):
            return f"the profile of {driver} is missing" if driver else "no driver is enrolled"
        case events.TooLittleSpeech():
            return "too little of the driver's speech"
        case events.NoRecentSpeech():
            return "no recent speech from the driver"
        case events.WindowsSkipped(cause):
            return SKIPS[cause]
        case events.VoiceMismatch(driver):
            return (
                f"somebody talks, but never in the voice of {driver}: another person may be "
                "driving, or the voice may be greatly changed"
            )
        case events.SeveralDrivers(drivers):
            return f"{' and '.join(drivers)} talk, and nobody has said who drives"
        case events.NotListening(status):
            return OUTAGES[status]
        case events.NotAsked():
            return "the check could not be played"
        case events.Phrase(text):
            return text


def cue_moved(cue: Cue, change: float) -> events.CueMoved:
    """Reasons leave the car and scores do not, so a code holds no more than its phrase says."""

    is_sized = any("{size}" in each for each in cue.words or ())
    return events.CueMoved(
        cue.name,
        "up" if change > 0 else "down",
        abs(cue.unit.value(change)) if is_sized else None,
        cue.unit.name,
    )
