"""Casts the speakers, has the model hear every condition, and gathers the figures."""

import dataclasses
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_intox.errors import CorpusError
from edge_intox.events import Basis
from edge_intox.lab.corpus.sessions import Session, by_speaker
from edge_intox.lab.evaluation.checks import FLEETS, Checks
from edge_intox.lab.evaluation.conditions import PROSODY_DOSES, Cast, Studio, prosody_only
from edge_intox.lab.evaluation.figures import Figure
from edge_intox.lab.evaluation.outcomes import Outcome
from edge_intox.lab.listening import ENROLLMENT, can_enroll, hear_all, mood_of, with_a_sober_trip
from edge_intox.model.folder import Model
from edge_intox.speech.windows import WINDOW

SYNTHESIZED_TUNES = 4

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Results:
    basis: Basis
    split: str
    figures: list[Figure]
    unmeasured: list[str]
    sober: list[Outcome]
    impaired: dict[str, list[Outcome]]  # for the plots


def evaluate(sessions: Sequence[Session], studio: Studio, work: Path) -> Results:
    model, sounds = Model.load(studio.model), studio.sounds()
    speakers = [with_a_sober_trip(each) for each in by_speaker(sessions, studio.split)]
    if not speakers:
        raise CorpusError(f"the corpus has no speakers in the {studio.split} split. Add some.")
    studio = dataclasses.replace(studio, float_graph=_float_graph(studio.model, model, work))
    key = repr((model.fingerprint, model.calibration.gates.speech, studio))

    hearings = hear_all("hearing speakers", studio, _casts(speakers), work, key)
    count = len(sounds.background) + len(sounds.foreground) + SYNTHESIZED_TUNES
    hearings += hear_all("hearing noise", studio.without_speech, range(count), work, key)
    missing = max(FLEETS) - len({h.speaker for h in hearings if h.condition == ENROLLMENT})
    hearings += hear_all(
        "enrolling a fleet", studio, _extras(sessions, studio.split, missing), work, key
    )

    log.info("running the detector")
    checks = Checks(model, hearings)
    if not checks.sober:
        raise CorpusError(
            f"no {studio.split} speaker has 30 s of sober speech to enroll with and 30 s more "
            "for a trip. Give longer recordings."
        )
    figures = list(checks.all())
    impaired = {
        f"simulated prosody, dose {d}": checks.trips(prosody_only(d)) for d in PROSODY_DOSES
    }
    impaired["labelled recordings"] = checks.recorded
    unmeasured = _unmeasured(figures, studio)
    return Results(model.manifest.basis, studio.split, figures, unmeasured, checks.sober, impaired)


def _casts(speakers: list[list[Session]]) -> list[Cast]:
    """Each of a driver's sessions gets one of the next few speakers as its passenger."""
    riders = [
        max(own, key=lambda session: len(session.paths))
        for each in speakers
        if (own := [s for s in each if can_enroll(s.occasion)])
        and not any(mood_of(s.occasion) for s in each)
    ]
    casts = []
    for index, own in enumerate(speakers):
        others = [s for s in riders if s.occasion.speaker != own[0].occasion.speaker]
        casts.append(Cast(own, (others[index:] + others[:index])[: len(own)]))
    return casts


def _extras(sessions: Sequence[Session], split: str, count: int) -> list[Cast]:
    """People from the other splits, to fill a fleet. They only enroll."""
    people = by_speaker(sessions, "dev") if split == "test" else []
    people += by_speaker(sessions, "train")
    return [
        Cast([next(session for session in each if can_enroll(session.occasion))], None)
        for each in people
        if sum(can_enroll(session.occasion) for session in each) > 1
    ][: max(count, 0)]


def _float_graph(folder: Path, model: Model, work: Path) -> Path:
    # Here, so that the workers do not load torch.
    from edge_intox.lab.training.export import float_graph, load_weights

    example = model.filterbank(np.zeros(WINDOW, np.float32))
    path = work / "float.onnx"
    path.write_bytes(float_graph(load_weights(folder).trunk, example))
    return path


def _unmeasured(figures: Sequence[Figure], studio: Studio) -> list[str]:
    conditions = {figure.condition for figure in figures}
    needs = {
        "labelled recordings": "sensitivity to real alcohol: the corpus has no intoxicated speech",
        "all, on another day": "false alarms on another day: nobody has two sober sessions",
        "angry": "moods: no recording's style is angry, happy or sad",
        "lossless audio": "the codec's effect: no --lossless originals",
    }
    notes = [note for condition, note in needs.items() if condition not in conditions]
    notes += [] if studio.noise else ["real noise: no --noise, so it was synthesized"]
    notes += [] if studio.responses else ["real cabins: no --responses, so they were synthesized"]
    return notes
