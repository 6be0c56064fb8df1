"""What calibration and evaluation have in common: enrollments and trips, heard by a model."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from edge_intox.audio import Samples
from edge_intox.drivers.enrollment import MAX_WINDOWS, MIN_SPEECH_S, main_voice
from edge_intox.drivers.profile import Profile
from edge_intox.lab.corpus.sessions import Occasion, Session
from edge_intox.lab.shelf import Shelf
from edge_intox.model.analyzer import Analyzer, Heard, Observation
from edge_intox.model.folder import Model
from edge_intox.speech.windows import WINDOW_S
from edge_intox.workers import Job

ENROLLMENT = "enrollment"
NATURAL = "natural"
OTHER_CABIN = "other cabin"
MOODS = ("angry", "happy", "sad")


@dataclass(frozen=True)
class Hearing:
    """One session, under one condition."""

    occasion: Occasion
    part: int  # which of the speaker's sessions
    condition: str
    snr_db: float
    heard: list[Heard] = field(repr=False)
    seconds: float = field(
        default=0.0, kw_only=True
    )  # of the recordings, without the silences added

    @property
    def speaker(self) -> str:
        return self.occasion.speaker

    @property
    def observations(self) -> list[Observation]:
        return [each for each in self.heard if isinstance(each, Observation)]


@dataclass(frozen=True)
class Pair:
    """A trip, and a profile from another part of the same speaker's speech."""

    profile: Profile
    trip: Hearing
    enrolled_part: int
    same_day: bool


def hear(model: Model, audio: Samples) -> list[Heard]:
    analyzer = Analyzer(model)
    return [*analyzer.feed(audio), *analyzer.finish()]


def mood_of(occasion: Occasion) -> str | None:
    return next((mood for mood in MOODS if occasion.style.endswith(mood)), None)


def can_enroll(occasion: Occasion) -> bool:
    return occasion.enrolls and not mood_of(occasion)


def with_a_sober_trip(sessions: Sequence[Session]) -> list[Session]:
    """If a speaker was recorded sober only once, keep half of that for a trip."""
    sober = [session for session in sessions if not session.occasion.intoxicated]
    if len(sober) != 1 or len(sober[0].paths) < 2:
        return list(sessions)
    (only,) = sober
    half = (len(only.paths) + 1) // 2
    return [
        Session(only.occasion, only.paths[:half]),
        Session(replace(only.occasion, enrolls=False), only.paths[half:]),
        *(session for session in sessions if session is not only),
    ]


def profile_of(enrollments: Sequence[Hearing], model: Model) -> Profile | None:
    """Keep what `enroll` would keep, and return None where it would refuse."""
    sessions = []
    for enrollment in enrollments:
        if heard := enrollment.observations[:MAX_WINDOWS]:
            own = [each for each, keep in zip(heard, main_voice(heard, model), strict=True) if keep]
            sessions += [own] if len(own) * WINDOW_S >= MIN_SPEECH_S else []
    return Profile.of(enrollments[0].speaker, sessions, model) if sessions else None


def pairs(
    hearings: Sequence[Hearing], model: Model, condition: str, enrolled_as: str = ENROLLMENT
) -> Iterator[Pair]:
    """Every ordered pair of a speaker's sessions."""
    trips = [hearing for hearing in hearings if hearing.condition == condition]
    for enrollment in hearings:
        if enrollment.condition == enrolled_as and (profile := profile_of([enrollment], model)):
            for trip in trips:
                if trip.speaker == enrollment.speaker and trip.part != enrollment.part:
                    same_day = trip.occasion.name == enrollment.occasion.name
                    yield Pair(profile, trip, enrollment.part, same_day)


def hear_all(
    task: str, work: Callable[[Job], Iterable[Hearing]], jobs: Sequence[Job], folder: Path, key: str
) -> list[Hearing]:
    """Do each job once: its result stays in `folder`, for a run that is interrupted."""
    results = Shelf(folder).keep_each(task, partial(_listed, work), jobs, key)
    return [hearing for result in results for hearing in result]


def _listed(work: Callable[[Job], Iterable[Hearing]], job: Job) -> list[Hearing]:
    return list(work(job))
