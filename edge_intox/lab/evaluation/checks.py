"""The protocol's checks, each on the trips that it needs."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

import numpy as np
from msgspec.structs import replace

from edge_intox.drivers.profile import Profile
from edge_intox.events import State
from edge_intox.lab.evaluation import conditions as c
from edge_intox.lab.evaluation.figures import Figure, Row
from edge_intox.lab.evaluation.outcomes import Outcome, checked, outcome, outcomes
from edge_intox.lab.listening import (
    ENROLLMENT,
    MOODS,
    NATURAL,
    OTHER_CABIN,
    Hearing,
    Pair,
    mood_of,
    pairs,
    profile_of,
)
from edge_intox.lab.simulator.cabin import DRIVING_SNRS_DB
from edge_intox.model.folder import Model
from edge_intox.model.manifest import CUES
from edge_intox.speech.windows import WINDOW_S

FLEETS = (5, 50)
SEXES = {"f": "women", "m": "men"}


class Checks:
    def __init__(self, model: Model, hearings: Sequence[Hearing]) -> None:
        self._model, self._hearings = model, hearings
        self.pairs = cache(lambda *condition: list(pairs(hearings, model, *condition)))
        self.trips = cache(lambda *condition: outcomes(model, self.pairs(*condition)))
        natural = list(zip(self.pairs(NATURAL), self.trips(NATURAL), strict=True))
        self._sober_pairs = [pair for pair, _ in natural if not pair.trip.occasion.intoxicated]
        self._recorded_pairs = [pair for pair, _ in natural if pair.trip.occasion.intoxicated]
        self._same_day = [t for p, t in natural if p.same_day and not t.trip.occasion.intoxicated]
        self._other_day = [t for p, t in natural if not (p.same_day or t.trip.occasion.intoxicated)]
        self.sober = self._other_day + self._same_day
        self.recorded = [trip for _, trip in natural if trip.trip.occasion.intoxicated]
        self._profiles: dict[str, Profile] = {}
        for each in hearings:
            if each.condition == ENROLLMENT and (profile := profile_of([each], model)):
                self._profiles.setdefault(each.speaker, profile)

    def all(self) -> Iterator[Figure]:
        yield from self._false_alarms()
        yield from self._sober_variations()
        yield from self._detection()
        yield from self._before_the_trip()
        yield from self._controls()
        yield from self._other_voices()
        yield from self._scored_time()
        yield from self._picking_the_driver()
        yield from self._precision()
        yield from self._ablations()

    def _false_alarms(self) -> Iterator[Figure]:
        trips = self._other_day
        groups = {"all, on another day": trips, "on the enrollment's day": self._same_day}
        groups["control sessions"] = [t for t in trips if t.trip.occasion.control]
        trips = trips or self._same_day
        for snr_db in DRIVING_SNRS_DB:
            groups[f"{snr_db:.0f} dB SNR"] = [t for t in trips if t.trip.snr_db == snr_db]
        for sex, name in SEXES.items():
            groups[name] = [t for t in trips if t.trip.occasion.sex == sex]
        groups["two or more sessions enrolled"] = self._with_every_other_session(NATURAL)
        groups["an hour of talk (one session, repeated)"] = self.trips(c.HOUR)
        for name, group in groups.items():
            yield from Row("Sober trips", name, group, simulated=False).alarms()

    def _sober_variations(self) -> Iterator[Figure]:
        section, moods = "Sober trips, made harder", self.trips(c.MOOD)
        yield from Row(section, "Lombard speech", self.trips(c.LOMBARD), simulated=True).alarms()
        groups = {
            "another microphone and cabin": self.trips(OTHER_CABIN),
            "in quiet": self.trips(c.QUIET),
            "lossless audio": self.trips(c.LOSSLESS),
            "the same words, as the corpus has them": self.trips(c.LOSSY),
            "acted moods (neutral enrollment, repeated)": moods,
            **{mood: [t for t in moods if mood_of(t.trip.occasion) == mood] for mood in MOODS},
        }
        for name, group in groups.items():
            yield from Row(section, name, group, simulated=False).alarms()

    def _detection(self) -> Iterator[Figure]:
        section, sober = "Impaired trips", self.sober
        yield from Row(section, "labelled recordings", self.recorded, simulated=False).detection(
            sober
        )
        groups = {f"prosody only, dose {d}": self.trips(c.prosody_only(d)) for d in c.PROSODY_DOSES}
        groups |= {
            f"own simulator, dose {d}": self.trips(c.vocoded(d)) for d in c.VOCODER_DOSES[1:]
        }
        for name, group in groups.items():
            yield from Row(section, name, group, simulated=True).detection(sober)
        name, group = "prosody only, dose 2, Lombard speech", self.trips(c.LOMBARD_IMPAIRED)
        yield from Row(section, name, group, simulated=True).detection(self.trips(c.LOMBARD))
        name = "prosody only, dose 2, two or more sessions enrolled"
        group = self._with_every_other_session(c.prosody_only(2))
        others = self._with_every_other_session(NATURAL)
        yield from Row(section, name, group, simulated=True).detection(others)

    def _before_the_trip(self) -> Iterator[Figure]:
        def answers(group: Sequence[Pair]) -> list[Outcome]:
            return [checked(self._model, pair) for pair in group]

        groups = [
            ("sober, parked", self.pairs(ENROLLMENT), False),
            ("sober, in road noise", self._sober_pairs, False),
            ("labelled recordings, in road noise", self._recorded_pairs, False),
        ]
        for dose in c.PROSODY_DOSES:
            groups.append((f"prosody only, dose {dose}, parked", self.pairs(c.parked(dose)), True))
            name = f"own simulator, dose {dose}, in road noise"
            groups.append((name, self.pairs(c.vocoded(dose)), True))
        for name, group, simulated in groups:
            row = Row("The check", name, answers(group), simulated=simulated)
            yield from row.alarms()
            yield from row.share(
                "suspect or alarm", lambda t: t.summary.state in (State.SUSPECT, State.ALARM)
            )

    def _controls(self) -> Iterator[Figure]:
        mirrored = [t for t in self.trips(NATURAL, c.MIRROR) if not t.trip.occasion.intoxicated]
        groups = {
            "processing alone: the vocoder at dose 0": self.trips(c.vocoded(0)),
            "mirror: natural trips, enrolled at dose -2": mirrored,
        }
        for name, group in groups.items():
            row = Row("Controls", name, group, simulated=True)
            yield from row.alarms()
            yield from row.auc(self.sober)

    def _other_voices(self) -> Iterator[Figure]:
        impaired = [h for h in self._hearings if h.condition == c.prosody_only(2)]
        drivers = sorted({pair.profile.name for pair in self._sober_pairs})
        alone, same_sex = [], []
        sexes = {hearing.speaker: hearing.occasion.sex for hearing in self._hearings}
        for index, trip in enumerate(impaired):
            others = [name for name in drivers if name != trip.speaker]
            for name in others[index % len(DRIVING_SNRS_DB) :: len(DRIVING_SNRS_DB)][:8]:
                alone.append(outcome(self._model, [self._profiles[name]], trip))
                same_sex += alone[-1:] if sexes[name] == trip.occasion.sex != "" else []
        groups = {
            "only an impaired passenger speaks": alone,
            "the same, of the driver's sex": same_sex,
            "a sober driver takes turns with an impaired passenger": self.trips(
                c.PASSENGER_IMPAIRED
            ),
            "an impaired driver takes turns with a sober passenger": self.trips(c.DRIVER_IMPAIRED),
        }
        for name, group in groups.items():
            yield from Row("Other voices", name, group, simulated=True).alarms()

    def _scored_time(self) -> Iterator[Figure]:
        profiles = list(self._profiles.values())[: FLEETS[0]]
        sounds = [hearing for hearing in self._hearings if hearing.condition == c.NO_SPEECH]
        groups = {
            "the driver alone, in quiet": self.trips(c.QUIET),
            "the driver alone, driving": self.sober,
            "an impaired driver (prosody only, dose 2)": self.trips(c.prosody_only(2)),
            "noise and music": [outcome(self._model, profiles, sound) for sound in sounds],
        }
        for name, group in groups.items():
            row = Row("Time scored", name, group, simulated="impaired" in name)
            yield from row.mean("time scored", lambda t: len(t.scores) * WINDOW_S / t.trip.seconds)
            yield from row.alarms()

    def _picking_the_driver(self) -> Iterator[Figure]:
        section, rng = "Picking the profile", np.random.default_rng(0)
        for size in sorted({min(size, len(self._profiles)) for size in FLEETS} - {0, 1}):
            enrolled, strangers = [], []
            for pair in self._sober_pairs:
                others = [p for name, p in self._profiles.items() if name != pair.profile.name]
                fleet = [others[index] for index in rng.permutation(len(others))[:size]]
                enrolled.append(outcome(self._model, [pair.profile, *fleet[: size - 1]], pair.trip))
                strangers.append(outcome(self._model, fleet, pair.trip))
            for name, group in (("enrolled", enrolled), ("not enrolled", strangers)):
                row = Row(section, f"among {size}, the driver {name}", group, simulated=False)
                if group is enrolled:
                    yield from row.share(
                        "right", lambda t: t.assessed and t.summary.driver == t.speaker
                    )
                yield from row.share(
                    "wrong", lambda t: t.assessed and t.summary.driver not in (t.speaker, None)
                )
                yield from row.share("alarmed", lambda t: t.alarmed)

    def _precision(self) -> Iterator[Figure]:
        for condition in (NATURAL, c.prosody_only(2)):
            yield from self._against_float(condition)

    def _against_float(self, condition: str) -> Iterator[Figure]:
        def identity(pair: Pair) -> tuple[str, int, int, float]:
            return pair.trip.speaker, pair.enrolled_part, pair.trip.part, pair.trip.snr_db

        in_float = condition + c.IN_FLOAT, ENROLLMENT + c.IN_FLOAT
        exact = dict(zip(map(identity, self.pairs(*in_float)), self.trips(*in_float), strict=True))
        twins = {
            trip: exact[identity(pair)]
            for pair, trip in zip(self.pairs(condition), self.trips(condition), strict=True)
            if identity(pair) in exact
        }
        name = "natural speech" if condition == NATURAL else "prosody only, dose 2"
        row = Row("int8 against fp32", name, list(twins), simulated=condition != NATURAL)
        yield from row.share("same alarm", lambda t: t.alarmed == twins[t].alarmed)
        yield from row.share("same state", lambda t: t.summary.state == twins[t].summary.state)

    def _ablations(self) -> Iterator[Figure]:
        impaired = {
            "labelled recordings": self._recorded_pairs,
            "own simulator, dose 1": self.pairs(c.vocoded(1)),
            "prosody only, dose 1": self.pairs(c.prosody_only(1)),
        }
        variants: dict[str, Callable[[Sequence[Pair]], list[Outcome]]] = {
            "network alone": partial(outcomes, self._heeding(CUES[:1])),
            "cues alone": partial(outcomes, self._heeding(CUES[1:])),
            "no enrollment": lambda group: outcomes(self._model, self._without_enrollment(group)),
        }
        for variant, judge in variants.items():
            sober = judge(self._sober_pairs)
            for name, group in impaired.items():
                simulated = group is not self._recorded_pairs
                row = Row("Ablations", f"{variant}: {name}", judge(group), simulated=simulated)
                yield from row.auc(sober)

    def _with_every_other_session(self, condition: str) -> list[Outcome]:
        results = []
        for trip in self._hearings:
            if trip.condition == condition and not trip.occasion.intoxicated:
                enrollments = [
                    each
                    for each in self._hearings
                    if (each.speaker, each.condition) == (trip.speaker, ENROLLMENT)
                    and each.occasion.name != trip.occasion.name
                ]
                if len(enrollments) > 1 and (profile := profile_of(enrollments, self._model)):
                    results.append(outcome(self._model, [profile], trip))
        return results

    def _heeding(self, cues: Sequence[str]) -> Model:
        """The other cues are made to vary so much between days that they say nothing."""
        calibration = self._model.calibration
        deaf = np.diag(calibration.sober.window) * [0 if cue in cues else 1e6 for cue in CUES]
        sober = replace(calibration.sober, day=(calibration.sober.day + np.diag(deaf)).tolist())
        return self._model.recalibrated(replace(calibration, sober=sober))

    def _without_enrollment(self, group: Sequence[Pair]) -> list[Pair]:
        """Everybody's average stands in for the driver's statistics. The voice gate stays."""
        fields = ("embedding_mean", "embedding_deviation", "cue_mean", "cue_deviation", "colour")
        everybody = self._profiles.values()
        average = {name: np.mean([getattr(p, name) for p in everybody], axis=0) for name in fields}
        return [
            dataclasses.replace(pair, profile=dataclasses.replace(pair.profile, **average))
            for pair in group
        ]
