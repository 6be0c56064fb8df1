"""Which windows of a sitting are enrolled. It needs no audio, so the lab enrolls with it too."""

import math
from collections import Counter

import numpy as np

from edge_intox.errors import EnrollmentError
from edge_intox.events import Skip, Skipped
from edge_intox.frontend.segmenter import WINDOW_S, Tick
from edge_intox.model.calibration import Verification
from edge_intox.model.extractor import Extracted, WindowFeatures
from edge_intox.network.head import length_normalized

MIN_SPEECH_S = 30
AIM_SPEECH_S = 90
# More of one day adds little, and the profile keeps all that it uses.
MAX_SPEECH_S = 245
MAX_WINDOWS = round(MAX_SPEECH_S / WINDOW_S)

ADVICE = {
    Skip.NOT_SPEECH: "Much of it is not speech: turn off the radio, and talk.",
    Skip.CLIPPED: "Much of it is clipped: lower the microphone's gain.",
    Skip.TOO_NOISY: "Much of it is too noisy: park, and turn off the fan.",
    Skip.NO_PITCH: "Much of it has no clear pitch: talk in an ordinary voice.",
    Skip.ANOTHER_SPEAKER: "It holds more than one voice: only the driver may talk.",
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
        """Return the candidates in the largest cluster of speaker embeddings, by index."""
        if not self.candidates:
            return []
        embeddings = np.array([window.speaker_embedding for window in self.candidates])
        alike = embeddings @ embeddings.T >= self._verification.same_speaker
        centroid = length_normalized(embeddings[alike[alike.sum(axis=1).argmax()]].sum(axis=0))
        return list(np.flatnonzero(embeddings @ centroid >= self._verification.same_speaker))

    def chosen(self, source_name: str) -> list[int]:
        """Return the candidates to enroll, by index, or raise why they will not do."""
        if self._is_silent:
            raise EnrollmentError(
                f"{source_name} is silent. Check that the microphone is connected and not muted."
            )
        own = self.main_speaker()
        if (speech_s := len(own) * WINDOW_S) < MIN_SPEECH_S:
            others = Counter({Skip.ANOTHER_SPEAKER: len(self.candidates) - len(own)})
            advice = f"Talk for longer: about {AIM_SPEECH_S} s is best."
            if (lost := self.skipped + others).total() > len(own) / 3:
                advice = ADVICE[lost.most_common(1)[0][0]]
            raise EnrollmentError(
                f"{source_name} has {math.floor(speech_s)} s of usable speech, and enrollment "
                f"needs {MIN_SPEECH_S} s. {advice}"
            )
        return own
