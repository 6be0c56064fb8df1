"""`edge-intox evaluate`: renders every condition, runs the trials, and gathers the figures."""

import dataclasses
import itertools
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from edge_intox.errors import CorpusError
from edge_intox.lab.cache import DiskCache
from edge_intox.lab.corpus.cohorts import require_unseen
from edge_intox.lab.corpus.marking import any_simulated
from edge_intox.lab.corpus.sessions import Session, by_speaker, with_a_sober_trip
from edge_intox.lab.corpus.splits import HOW_TO_SPLIT
from edge_intox.lab.evaluation.cue_errors import aligned_phone_s
from edge_intox.lab.evaluation.experiments import Experiments
from edge_intox.lab.evaluation.renderer import (
    PROSODY_DOSES,
    EvaluationRenderer,
    Speaker,
    prosody_only,
)
from edge_intox.lab.evaluation.results import LABELLED, Results
from edge_intox.lab.evaluation.speakers import NAMED_FLEETS
from edge_intox.lab.features import ENROLLMENT
from edge_intox.lab.simulator.noise import synthesized_notes
from edge_intox.model.folder import WEIGHTS, Model

SYNTHESIZED_TUNES = 4

log = logging.getLogger(__name__)


def evaluate(
    sessions: Sequence[Session], folder: Path, renderer: EvaluationRenderer, work: Path
) -> Results:
    """`folder` is the renderer's model's."""
    model, split, sounds, cache = renderer.model, renderer.split, renderer.sounds(), DiskCache(work)
    speakers = [with_a_sober_trip(each) for each in by_speaker(sessions, split)]
    if not speakers:
        raise CorpusError(
            f"the corpus has no speakers in the {split} split. Add some. {HOW_TO_SPLIT}"
        )
    require_unseen(sessions, model.spec.cohorts, split)
    measured = [session for own in speakers for session in own]
    sober_simulated = any_simulated(s for s in measured if not s.occasion.intoxicated)
    labelled_simulated = any_simulated(s for s in measured if s.occasion.intoxicated)
    renderer = dataclasses.replace(renderer, float_graph=_float_graph(folder, model, cache))

    flat = itertools.chain.from_iterable
    features = list(flat(cache.map("rendering speakers", renderer, _with_passengers(speakers))))
    count = len(sounds.background) + len(sounds.foreground) + SYNTHESIZED_TUNES
    features += flat(cache.map("rendering non-speech", renderer.non_speech, range(count)))
    missing = max(NAMED_FLEETS) - len(
        {each.speaker for each in features if each.condition == ENROLLMENT}
    )
    features += flat(
        cache.map("enrolling a fleet", renderer, _colleagues(sessions, split, missing))
    )

    places = [(each.occasion.speaker, order) for own in speakers for order, each in enumerate(own)]
    phone_s = zip(places, cache.map("aligning phones", aligned_phone_s, measured), strict=True)

    log.info("running the detector")
    experiments = Experiments(model, features, {place: s for place, s in phone_s if s})
    if not experiments.sober:
        raise CorpusError(
            f"no {split} speaker has 30 s of sober speech to enroll with and 30 s more "
            "for a trip. Give longer recordings."
        )
    impaired = {
        f"simulated prosody, dose {d}": experiments.trips(prosody_only(d)) for d in PROSODY_DOSES
    }
    impaired[LABELLED + " (simulated)" * labelled_simulated] = experiments.recorded
    notes = experiments.unmeasured()
    if labelled_simulated:
        notes.append("sensitivity to real alcohol: the corpus's intoxicated speech is simulated")
    notes += [f"real noise: {note}" for note in synthesized_notes(renderer.noise, renderer.side)]
    if not renderer.impulse_responses():
        notes.append(f"real cabins: no --responses for {renderer.side}, so they were synthesized")
    figures = [
        replace(figure, simulated=True)
        if sober_simulated or (labelled_simulated and LABELLED in figure.condition)
        else figure
        for figure in experiments.figures()
    ]
    return Results(model.basis, model.version, split, figures, notes, experiments.sober, impaired)


def _with_passengers(speakers: list[list[Session]]) -> list[Speaker]:
    """Each of a driver's sessions gets one of the next few speakers as its passenger."""
    riders = [
        max(own, key=lambda session: len(session.paths))
        for each in speakers
        if (own := [s for s in each if s.occasion.can_enroll])
        and not any(s.occasion.mood for s in each)
    ]
    seated = []
    for index, own in enumerate(speakers):
        others = [s for s in riders if s.occasion.speaker != own[0].occasion.speaker]
        seated.append(Speaker(own, (others[index:] + others[:index])[: len(own)]))
    return seated


def _colleagues(sessions: Sequence[Session], split: str, count: int) -> list[Speaker]:
    """People from the other splits, to fill a fleet. They only enroll."""
    people = by_speaker(sessions, "dev") if split == "test" else []
    people += by_speaker(sessions, "train")
    usable = [own for each in people if (own := [s for s in each if s.occasion.can_enroll])]
    usable.sort(key=lambda own: len(own) == 1)  # those with one session may have only seconds
    # A few will have too little speech to enroll.
    return [Speaker(own[:1], None) for own in usable[: max(round(1.1 * count), 0)]]


def _float_graph(folder: Path, model: Model, cache: DiskCache) -> bytes:
    # Imported here, so that the workers do not load torch.
    from edge_intox.lab.training.export import float_trunk

    key = model.spec.sha256.get(WEIGHTS), model.spec.filterbank
    return cache.get(key, partial(float_trunk, folder))
