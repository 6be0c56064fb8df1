"""Watches the input of an enrollment or a check, so that the talker can be told what to mend."""

import numpy as np

from edge_intox.audio import RATE_HZ, Block, duration_s, main_samples
from edge_intox.audio.level import SILENCE_DBFS, clips, level_dbfs
from edge_intox.events import Progress, Skip, Trouble

# Longer than a pause for thought, and long enough to read the advice.
MEMORY_S = 4
FRAME = RATE_HZ // 10
QUIET_DBFS = -50
# Between the loud and the quiet frames of speech that is clear of the noise.
LEAST_RANGE_DB = 10
# Noisier speech is still used, but a parked car allows better.
ADVISED_SNR_DB = 15
# An enrollment or a check ends after this long without usable speech.
PATIENCE_S = 25

TROUBLES = {
    Skip.CLIPPED: Trouble.CLIPPED,
    Skip.TOO_NOISY: Trouble.NOISY,
    Skip.NOT_SPEECH: Trouble.NOISY,
    Skip.ANOTHER_SPEAKER: Trouble.ANOTHER_VOICE,
    Skip.TWO_VOICES: Trouble.ANOTHER_VOICE,
}


class InputMonitor:
    def __init__(self) -> None:
        self._recent = np.empty(0, np.float32)
        self._trouble: Trouble | None = None
        self._shown_for_s = 0.0

    def skipped(self, reason: Skip) -> None:
        if reason in TROUBLES:
            self._show(TROUBLES[reason])

    def used(self, snr_db: float) -> None:
        if snr_db < ADVISED_SNR_DB:
            self._show(Trouble.NOISY)

    def progress(self, block: Block, speech_s: float) -> Progress:
        samples = main_samples(block)
        self._recent = np.concatenate([self._recent, samples])[-MEMORY_S * RATE_HZ :]
        self._shown_for_s += duration_s(block)
        if clips(samples):
            self._show(Trouble.CLIPPED)
        elif self._shown_for_s >= MEMORY_S:
            self._trouble = self._in_the_levels()
        return Progress(speech_s, round(level_dbfs(samples), 1), self._trouble)

    def _show(self, trouble: Trouble) -> None:
        self._trouble, self._shown_for_s = trouble, 0

    def _in_the_levels(self) -> Trouble | None:
        """Faint or masked speech never passes the VAD, so it shows only in the raw levels."""
        frames = self._recent[: len(self._recent) // FRAME * FRAME].reshape(-1, FRAME)
        if max(map(level_dbfs, frames), default=SILENCE_DBFS) < QUIET_DBFS:
            return Trouble.QUIET
        levels = sorted(map(level_dbfs, np.diff(frames)))  # pre-emphasis removes harmless rumble
        return Trouble.NOISY if levels[-1] - levels[0] < LEAST_RANGE_DB else None
