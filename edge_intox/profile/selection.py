"""Which windows of a sitting are enrolled. It needs no audio, so the lab enrolls with it too."""

import itertools
import math
from collections import Counter

import numpy as np

from edge_intox.errors import EnrollmentError
from edge_intox.events import Skip, Skipped
from edge_intox.features.quality import same_bandwidth
from edge_intox.frontend.segmenter import WINDOW_S, Tick
from edge_intox.model.calibration import Verification
from edge_intox.model.extractor import Extracted, WindowFeatures
from edge_intox.network.head import length_normalized
from edge_intox.profile.clusters import second_speaker, second_speaker_in_turns

MIN_SPEECH_S = 30
AIM_SPEECH_S = 90
# At the microphone, what follows this much speech is the task of the spoken check.
TASK_FROM_S = 49
# More of one day adds little, and the profile keeps all that it uses.
MAX_SPEECH_S = 245
MAX_WINDOWS = round(MAX_SPEECH_S / WINDOW_S)
# With more than this share in another voice, the driver could be either.
MAX_OTHER_VOICE_SHARE = 1 / 3
# Of a session, or of the shorter of two. Unrelated speech seldom passes for a repeat.
MAX_REPEATED_SHARE = 0.25
# A short recording may be looped to reach `MIN_SPEECH_S`, if it has this much. It counts once.
MIN_UNREPEATED_S = 15

ADVICE = {
    Skip.NOT_SPEECH: "Much of it is not speech: turn off the radio, and talk.",
    Skip.CLIPPED: "Much of it is clipped: lower the microphone's gain.",
    Skip.TOO_NOISY: "Much of it is too noisy: park, and turn off the fan.",
    Skip.NO_PITCH: "Much of it has no clear pitch: talk in an ordinary voice.",
    Skip.ANOTHER_SPEAKER: "It holds more than one voice: only the driver may talk.",
    Skip.ANOTHER_BANDWIDTH: "Part of it is narrowband (8 kHz): use one microphone.",
}


class WindowSelection:
    def __init__(self, verification: Verification) -> None:
        self._verification = verification
        self._is_silent = True
        self.candidates: list[WindowFeatures] = []
        self.skipped: Counter[Skip] = Counter()
        self.is_full = False  # some speech went unused

    def add(self, item: Extracted) -> bool:
        """Return whether it became a candidate."""
        if self.is_full:
            return False
        if isinstance(item, Tick):
            self._is_silent &= item.dead
        elif isinstance(item, Skipped):
            self.skipped[item.reason] += 1
        elif len(self.candidates) < MAX_WINDOWS:
            self.candidates.append(item)
            return True
        else:
            self.is_full = True
        return False

    def main_speaker(self) -> list[int]:
        """Return the candidates in the voice and the bandwidth that most are in, by index."""
        if not (indices := self._of_the_main_bandwidth()):
            return []
        embeddings = np.array([self.candidates[index].speaker_embedding for index in indices])
        alike = embeddings @ embeddings.T >= self._verification.same_speaker
        centroid = length_normalized(embeddings[alike[alike.sum(axis=1).argmax()]].sum(axis=0))
        is_own = embeddings @ centroid >= self._verification.same_speaker
        # A similar voice passes that test window by window, and shows only as a cluster.
        is_own[is_own] = ~second_speaker(embeddings[is_own], self._verification)
        own = list(itertools.compress(indices, is_own))
        thirds = [self.candidates[index].thirds for index in own]
        return list(itertools.compress(own, ~second_speaker_in_turns(thirds, self._verification)))

    def other_voice_s(self) -> float:
        return (len(self._of_the_main_bandwidth()) - len(self.main_speaker())) * WINDOW_S

    def _of_the_main_bandwidth(self) -> list[int]:
        bands = [window.narrowness for window in self.candidates]
        median = sorted(bands)[len(bands) // 2] if bands else 0
        return [index for index, band in enumerate(bands) if same_bandwidth(band, median)]

    def chosen(self, source_name: str) -> list[int]:
        """Return the candidates to enroll, by index, or raise why they will not do."""
        if self._is_silent and not self.candidates:
            raise EnrollmentError(
                f"{source_name} is silent. Check that the microphone is connected and not muted."
            )
        own, other_s = self.main_speaker(), self.other_voice_s()
        if other_s > MAX_OTHER_VOICE_SHARE * max(len(own) * WINDOW_S + other_s, MIN_SPEECH_S):
            raise EnrollmentError(
                f"{source_name} holds more than one voice: {len(own) * WINDOW_S:.0f} s of one "
                f"alone, and {other_s:.0f} s with others. Only the driver may talk."
            )
        if (speech_s := len(own) * WINDOW_S) < MIN_SPEECH_S:
            others = Counter({Skip.ANOTHER_SPEAKER: round(other_s / WINDOW_S)})
            others[Skip.ANOTHER_BANDWIDTH] = len(self.candidates) - len(own) - others.total()
            advice = f"Talk for longer: about {AIM_SPEECH_S} s is best."
            if (lost := self.skipped + others).total() > len(own) / 3:
                advice = ADVICE[lost.most_common(1)[0][0]]
            raise EnrollmentError(
                f"{source_name} has {math.floor(speech_s)} s of usable speech, and enrollment "
                f"needs {MIN_SPEECH_S} s. {advice}"
            )
        return own
