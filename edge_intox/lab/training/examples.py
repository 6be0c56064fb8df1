"""Prepares each training speaker's clean speech, with its references. Cars are added online.

A session is cut into excerpts of about 20 s. Each is a take as recorded, and the first is also
rendered through the vocoder several times, each time on a day of its own. In an unlabelled corpus
half of the renderings get alcohol; nothing else differs between the classes.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edge_intox.audio import RATE_HZ, Samples
from edge_intox.lab.corpus.sessions import Session, stable_seed
from edge_intox.lab.simulator import effects
from edge_intox.lab.simulator.effects import Effects
from edge_intox.lab.simulator.pitch import HOP
from edge_intox.lab.simulator.singing import sung
from edge_intox.lab.simulator.vocoder import Voice
from edge_intox.lab.training.references import FRAME, References, references

EXCERPT_FRAMES = 2000
MIN_FRAMES = 100
# Of each speaker's excerpts, and at least one of each session: the vocoder is most of the cost.
RENDERED_EXCERPTS = 2
RENDERINGS = 4
DOSES = (0.7, 2.0)
# Of the renderings, in both classes. Of sober changes, Lombard speech is most like alcohol.
LOMBARD_SHARE, MOOD_SHARE = 0.4, 0.1
PCM_RMS = 1500
SUNG_SAMPLES = 4 * RATE_HZ  # of speech


@dataclass(frozen=True)
class Take:
    """One version of an excerpt: `frames` of the speaker's, from `start`."""

    start: int
    frames: int
    session: str
    source: int  # versions of the same words share this
    intoxicated: bool
    enrolls: bool
    rendered: bool = False
    # Its tempo and pauses are changed online, so that its references hold as they are.
    timing: Effects = Effects()  # noqa: RUF009 (frozen)


@dataclass(frozen=True)
class Examples:
    """One speaker's takes, end to end."""

    pcm: NDArray[np.int16]  # as (frame, sample)
    references: References
    takes: list[Take]
    song: Samples  # their first words, sung


@dataclass(frozen=True)
class ExampleBuilder:
    simulate_alcohol: bool
    seed: int

    def __call__(self, sessions: Sequence[Session]) -> Examples:
        rng = np.random.default_rng([self.seed, stable_seed(sessions[0].occasion.speaker)])
        pcm, frames, takes, start = [np.zeros((0, HOP), np.int16)], [np.zeros(0, FRAME)], [], 0
        for take, samples, known in self._takes(sessions, rng):
            scaled = samples.reshape(-1, HOP) * (PCM_RMS / (samples.std() or 1))
            pcm.append(scaled.clip(-32768, 32767).astype(np.int16))
            frames.append(known)
            takes.append(replace(take, start=start))
            start += take.frames
        speech = np.concatenate(pcm)
        words = np.asarray(speech.ravel()[:SUNG_SAMPLES] / 32768, np.float32)
        return Examples(speech, np.concatenate(frames), takes, sung(words, rng) if takes else words)

    def _takes(
        self, sessions: Sequence[Session], rng: Generator
    ) -> Iterator[tuple[Take, Samples, References]]:
        sources = itertools.count()
        for session in sessions:
            occasion, excerpts = session.occasion, _excerpts(session)
            # A lone excerpt has nothing to be compared with, and only teaches what a voice is.
            renderings = RENDERINGS if len(excerpts) * len(sessions) > 1 else 2
            for index, (samples, known) in enumerate(excerpts):
                labels = bool(occasion.intoxicated), occasion.enrolls
                take = Take(0, len(known), occasion.name, next(sources), *labels)
                yield take, samples, known
                if index * len(sessions) < RENDERED_EXCERPTS:
                    voice = Voice([samples])
                    for number in range(renderings):
                        version, changes = self._version(take, rng, with_alcohol=number % 2 == 1)
                        yield version, np.resize(voice.render(changes, rng)[0], len(samples)), known

    def _version(self, take: Take, rng: Generator, *, with_alcohol: bool) -> tuple[Take, Effects]:
        """Return a rendering's take, and the changes that the vocoder is to make."""
        changes, kind = effects.another_day(rng) + effects.speaking_style(rng), rng.random()
        if kind < LOMBARD_SHARE + MOOD_SHARE:
            raised = effects.lombard(rng.uniform(3, 20), rng)
            changes += raised if kind < LOMBARD_SHARE else effects.mood(rng)
            take = replace(take, enrolls=False)
        if self.simulate_alcohol and with_alcohol:
            changes += effects.alcohol(rng.uniform(*DOSES), rng)
            take = replace(take, intoxicated=True, enrolls=False)
        untimed = replace(changes, speech_duration=0, pause_length=0, pause_count=0, uneven_tempo=0)
        return replace(take, rendered=True, timing=changes), untimed


def _excerpts(session: Session) -> list[tuple[Samples, References]]:
    audio, known = [np.zeros((0, HOP), np.float32)], [np.zeros(0, FRAME)]
    for path, samples in zip(session.paths, session.utterances(), strict=True):
        if len(samples) >= HOP and samples.std():
            known.append(references(samples, path, session.words.get(path, "")))
            audio.append(samples[: len(known[-1]) * HOP].reshape(-1, HOP) / samples.std())
    count = max(sum(map(len, known)) // EXCERPT_FRAMES, 1)
    parts = (np.array_split(np.concatenate(each), count) for each in (audio, known))
    return [(a.ravel(), k) for a, k in zip(*parts, strict=True) if len(k) >= MIN_FRAMES]
