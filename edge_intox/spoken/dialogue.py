"""Leads a driver through a check or an enrollment by voice. It never hears its own sound."""

import time
from collections.abc import Iterable, Iterator
from typing import Self

from edge_intox.audio import Block, Gap, duration_s
from edge_intox.audio.loudspeaker import TAIL_S, Loudspeaker, Sound, tones
from edge_intox.check import Check
from edge_intox.config import Config
from edge_intox.events import Progress, State, Trouble
from edge_intox.profile.enrollment import Enrollment
from edge_intox.profile.selection import AIM_SPEECH_S, TASK_FROM_S
from edge_intox.spoken.prompts import Prompt, Prompts

START_TONES_HZ, END_TONES_HZ, TONE_S = (660, 880), (880, 660), 0.2
# Advice costs the window that is being gathered, so it waits until two have failed to come.
STUCK_S = 9.0
MAX_ADVICE = 2
# Each is asked once the enrollment has so much speech.
QUESTIONS = {TASK_FROM_S / 2: Prompt.SECOND_QUESTION, TASK_FROM_S: Prompt.TASK}
ADVICE = {
    None: Prompt.KEEP_TALKING,
    Trouble.QUIET: Prompt.TOO_QUIET,
    Trouble.CLIPPED: Prompt.CLIPPED,
    Trouble.NOISY: Prompt.TOO_NOISY,
    Trouble.ANOTHER_VOICE: Prompt.ANOTHER_VOICE,
}
# An alarm is worded as a referral is: a passenger hears it too, and neither is proof.
RESULTS = {
    State.UNKNOWN: Prompt.UNKNOWN,
    State.BASELINE: Prompt.BASELINE,
    State.SUSPECT: Prompt.REFERRED,
    State.ALARM: Prompt.REFERRED,
}


class Dialogue:
    def __init__(self, speaker: Loudspeaker, prompts: Prompts) -> None:
        self.speaker, self._prompts = speaker, prompts
        self._source: Iterator[Block] = iter(())
        self._began_at = 0.0  # on the monotonic clock, when the source did
        self._t = self._deaf_until_t = 0.0  # in seconds into the source

    @classmethod
    def configured(cls, config: Config) -> Self:
        chime = config.outputs.chime
        device = config.check.speaker or (chime.device if chime else "default")
        return cls(Loudspeaker(device, "check.speaker"), Prompts(config.check))

    def lead_check(self, check: Check, source: Iterable[Block]) -> Iterator[Progress]:
        self._begin(source, Prompt.CHECK)
        yield from self._coached(check.listen(self._heard()), {})

    def lead_enrollment(
        self, enrollment: Enrollment, source: Iterable[Block], *, learn: bool
    ) -> Iterator[Progress]:
        """The driver agrees by answering."""
        notices = [Prompt.NOTICE, *[Prompt.NOTICE_OF_LEARNING] * learn]
        self._begin(source, *notices, Prompt.CONSENT, Prompt.FIRST_QUESTION)
        yield from self._coached(enrollment.listen(self._heard(), AIM_SPEECH_S), dict(QUESTIONS))

    def say(self, prompt: Prompt) -> None:
        self._play(self._prompts.sound(prompt))

    def _begin(self, source: Iterable[Block], *prompts: Prompt) -> None:
        self._source = iter(source)
        # Nobody should talk to a dead microphone, so this waits for a block.
        self._t = duration_s(next(self._source, Gap(0)))
        self._began_at = time.monotonic() - self._t
        for prompt in prompts:
            self.say(prompt)
        self._play(tones(START_TONES_HZ, TONE_S))
        while self._t < self._deaf_until_t and (block := next(self._source, None)) is not None:
            self._t += duration_s(block)

    def _play(self, sound: Sound) -> None:
        self.speaker.play(sound)
        # Counted in the source's time, which holds however far its reader has fallen behind.
        self._deaf_until_t = time.monotonic() - self._began_at + TAIL_S

    def _heard(self) -> Iterator[Block]:
        for block in self._source:
            is_deaf = self._t < self._deaf_until_t
            self._t += duration_s(block)
            yield Gap(duration_s(block)) if is_deaf else block

    def _coached(
        self, progress: Iterable[Progress], questions: dict[float, Prompt]
    ) -> Iterator[Progress]:
        speech_s, moved_t, advised = 0.0, self._t, 0
        for now in progress:
            yield now
            if now.speech_s > speech_s:
                speech_s, moved_t = now.speech_s, self._t
            if questions and speech_s >= (due_s := min(questions)):
                self.say(questions.pop(due_s))
                advised = 0
            elif advised < MAX_ADVICE and self._t - max(moved_t, self._deaf_until_t) >= STUCK_S:
                self.say(ADVICE[now.trouble])
                advised += 1
        self._play(tones(END_TONES_HZ, TONE_S))
