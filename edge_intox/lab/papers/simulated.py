"""Makes a corpus in the shape of ALC from sober speech.

Each speaker is sober on one day, and at dose 1 on another. Both days go through the vocoder, or a
system would only have to detect that. As in ALC, two thirds are sober, and half of that enrolls.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from edge_intox.audio.recording import load_recording, stated_seconds, write_recording
from edge_intox.errors import CorpusError
from edge_intox.lab.cache import DiskCache
from edge_intox.lab.corpus.sessions import SPLITS, Session, by_speaker, stable_seed
from edge_intox.lab.simulator import effects
from edge_intox.lab.simulator.vocoder import Voice

DOSE = 1
PART_S, MIN_SESSION_S = 60, 45


def simulated_corpus(sessions: Sequence[Session], cache: DiskCache, seed: int) -> list[Session]:
    days = [_two_days(own) for split in SPLITS for own in by_speaker(sessions, split)]
    jobs = [(two, [list(day.words.items()) for day in two]) for two in days if len(two) == 2]
    if not jobs:
        raise CorpusError(
            f"the corpus has no labels, and no speaker with two sessions of {MIN_SESSION_S} s to "
            "simulate them from. Add a label or a bac_permille column."
        )
    made = cache.map("simulating", partial(_speaker, cache, seed), jobs)
    return [session for each in made for session in each]


def _two_days(sessions: Sequence[Session]) -> list[Session]:
    """The two longest, cut to the length that is used."""
    lengths = [(_ends_s(each.paths), each) for each in sessions if each.occasion.can_enroll]
    longest = sorted(lengths, key=lambda each: -each[0][-1])
    return [
        replace(session, paths=session.paths[: np.searchsorted(ends_s, parts * PART_S) + 1])
        for (ends_s, session), parts in zip(longest, (2, 1), strict=False)
        if ends_s[-1] >= MIN_SESSION_S
    ]


def _ends_s(paths: Iterable[Path]) -> list[float]:
    return list(np.cumsum([stated_seconds(path) for path in paths]))


def _speaker(cache: DiskCache, seed: int, job: tuple[list[Session], object]) -> list[Session]:
    """The job holds the transcripts again, since they are no part of a session's key."""
    days, _ = job
    rng, made = np.random.default_rng([seed, stable_seed(days[0].occasion.speaker)]), []
    for day, dose in zip(days, (0, DOSE), strict=True):
        paths = tuple(cache.path((_speaker, seed, days, path), ".flac") for path in day.paths)
        speech = Voice(map(load_recording, day.paths)).render(effects.alcohol(dose, rng), rng)
        for path, samples in zip(paths, speech, strict=True):
            write_recording(path, samples)
        words = {new: day.words[old] for new, old in zip(paths, day.paths, strict=True)}
        occasion = replace(day.occasion, intoxicated=dose > 0, enrolls=False)
        half = 0 if dose else len(paths) // 2
        made += [Session(replace(occasion, enrolls=True, unpaired=True), paths[:half], words)]
        made += [Session(occasion, paths[half:], words)]
    return [session for session in made if session.paths]
