"""Which channel each speaker is scored on. Two microphones can hear the same words."""

from typing import NamedTuple

from edge_intox.model.extractor import WindowFeatures
from edge_intox.profile.profile import Voiceprint

# A speaker's channel is given up once it has had no window of theirs for this long.
TIMEOUT_S = 15.0
# How fast the channel's match to the profile follows its windows.
SMOOTHING = 0.3


class _Choice(NamedTuple):
    channel: int | None
    t: float
    cosine: float


class SpeakerChannels:
    """Keeps each speaker on one channel, until another matches their profile better by `lead`."""

    def __init__(self, lead: float) -> None:
        self._lead = lead
        self._choices: dict[str, _Choice] = {}

    def is_duplicate(self, window: WindowFeatures, speaker: Voiceprint) -> bool:
        cosine = float(window.speaker_embedding @ speaker.speaker_embedding)
        if (last := self._choices.get(speaker.name)) and window.t - last.t < TIMEOUT_S:
            if window.channel == last.channel:
                cosine = last.cosine + SMOOTHING * (cosine - last.cosine)
            elif cosine < last.cosine + self._lead:
                return True
        self._choices[speaker.name] = _Choice(window.channel, window.t, cosine)
        return False
