"""The detector itself, on the papers' test speakers."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from edge_intox.audio import Block
from edge_intox.audio.recording import read_recording
from edge_intox.detector import Detector
from edge_intox.errors import EnrollmentError
from edge_intox.events import Scored, Skipped
from edge_intox.lab.corpus.sessions import Occasion, Session, by_speaker, with_a_sober_trip
from edge_intox.lab.papers.study import UnsupportedError
from edge_intox.lab.parallel import run_all
from edge_intox.model.folder import Model
from edge_intox.profile.enrollment import Enrollment
from edge_intox.profile.profile import Profile
from edge_intox.profile.selection import MIN_SPEECH_S


class Trip(NamedTuple):
    """One session. A window that was skipped has no score."""

    occasion: Occasion
    scores: list[float | None]
    evidence: float | None


def trips(sessions: Sequence[Session], model: Model) -> list[Trip]:
    speakers = [with_a_sober_trip(each) for each in by_speaker(sessions, "test")]
    found = run_all("running the detector", partial(_speaker_trips, model), speakers)
    if not any(found):
        raise UnsupportedError(f"no test speaker has {MIN_SPEECH_S} s of sober speech to enroll on")
    return list(itertools.chain.from_iterable(found))


def _speaker_trips(model: Model, sessions: Sequence[Session]) -> list[Trip]:
    """The first session that is enough enrolls, and is not scored."""
    for enrolled in (session for session in sessions if session.occasion.can_enroll):
        enrollment = Enrollment(model)
        enrollment.hear(_audio(enrolled))
        try:
            profile = Profile.fit("driver", [enrollment.finish().features(model)], model)
        except EnrollmentError:
            continue
        return [_trip(model, profile, each) for each in sessions if each is not enrolled]
    return []


def _trip(model: Model, profile: Profile, session: Session) -> Trip:
    detector = Detector(model, profile)
    windows = [each for each in detector.run(_audio(session)) if isinstance(each, Scored | Skipped)]
    scores = [each.score if isinstance(each, Scored) else None for each in windows]
    return Trip(session.occasion, scores, detector.summary().evidence)


def _audio(session: Session) -> Iterator[Block]:
    return itertools.chain.from_iterable(map(read_recording, session.paths))
