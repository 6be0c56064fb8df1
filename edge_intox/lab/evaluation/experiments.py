"""The protocol's experiments, each on the trials that it needs."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial

import numpy as np
from msgspec.structs import replace

from edge_intox.features.cues import NETWORK_SCORE
from edge_intox.frontend.segmenter import WINDOW_S
from edge_intox.lab.corpus.read import SOBER_PREFIX
from edge_intox.lab.corpus.sessions import MOODS
from edge_intox.lab.evaluation import cue_errors, speakers
from edge_intox.lab.evaluation import renderer as c
from edge_intox.lab.evaluation.figures import Figure, Row
from edge_intox.lab.evaluation.learning import learned_baselines
from edge_intox.lab.evaluation.shifts import sober_shifts
from edge_intox.lab.features import ENROLLMENT, NATURAL, OTHER_CABIN, SessionFeatures
from edge_intox.lab.outcomes import Outcome, check_outcome, outcome, outcomes
from edge_intox.lab.simulator.cabin import DRIVING_SNRS_DB
from edge_intox.lab.trials import Trial, enroll, trials, with_task
from edge_intox.model.folder import Model
from edge_intox.profile.baseline import Baseline
from edge_intox.profile.profile import Profile

SEXES = {"f": "women", "m": "men"}


class Experiments:
    def __init__(
        self, model: Model, sessions: Sequence[SessionFeatures], aligned: cue_errors.AlignedTempos
    ) -> None:
        # A few people with many sittings each would outweigh the rest, so they have their own rows.
        self._sittings = [each for each in sessions if each.speaker.startswith(SOBER_PREFIX)]
        sessions = [each for each in sessions if not each.speaker.startswith(SOBER_PREFIX)]
        self._model, self._sessions, self._aligned = model, sessions, aligned
        self.trials = cache(lambda *condition: list(trials(sessions, model, *condition)))
        self.trips = cache(lambda *condition: outcomes(model, self.trials(*condition)))
        natural = list(zip(self.trials(NATURAL), self.trips(NATURAL), strict=True))
        sober = [(trial, trip) for trial, trip in natural if not trial.intoxicated]
        self._sober_trials = [trial for trial, _ in sober]
        self._recorded_trials = [trial for trial, _ in natural if trial.intoxicated]
        self._same_day = [trip for trial, trip in sober if trial.same_day]
        self._other_day = [trip for trial, trip in sober if not trial.same_day]
        self.sober = self._other_day + self._same_day
        self.recorded = [trip for trial, trip in natural if trial.intoxicated]
        self._profiles: dict[str, Profile] = {}
        for each in sessions:
            if each.condition == ENROLLMENT and (profile := enroll([each], model)):
                self._profiles.setdefault(each.speaker, profile)

    def unmeasured(self) -> list[str]:
        needs = {
            "sensitivity to real alcohol: the corpus has no intoxicated speech": self.recorded,
            "false alarms on another day: nobody has two sober sessions": self._other_day,
            "moods: no recording's style is angry, happy or sad": self.trips(c.MOOD),
            "the codec's effect: no --lossless originals": self.trips(c.LOSSLESS),
        }
        return [note for note, trips in needs.items() if not trips]

    def figures(self) -> Iterator[Figure]:
        yield from self._false_alarms()
        yield from self._sober_variations()
        yield from self._detection()
        yield from self._cues()
        yield from self._more_sober_speech()
        yield from self._learning()
        yield from self._before_the_trip()
        yield from self._controls()
        yield from self._other_voices()
        yield from self._scored_time()
        yield from self._speakers()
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
            **{f"{name}, 10 dB down": self.trips(name) for name in c.SECOND_SOURCES},
            "in quiet": self.trips(c.QUIET),
            "lossless audio": self.trips(c.LOSSLESS),
            "the same words, as the corpus has them": self.trips(c.LOSSY),
            "acted moods (neutral enrollment, repeated)": moods,
            **{mood: [t for t in moods if t.trip.occasion.mood == mood] for mood in MOODS},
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

    def _cues(self) -> Iterator[Figure]:
        conditions = {"road noise": NATURAL, "another microphone and cabin": OTHER_CABIN}
        conditions |= {f"{name}, 10 dB down": name for name in c.SECOND_SOURCES}
        sober = [trip for trip in self.sober if trip.assessed]
        yield from cue_errors.errors(self._model, self._sessions, conditions, sober)
        natural = list(zip(self.trials(NATURAL), self.trips(NATURAL), strict=True))
        yield from cue_errors.tempo(natural, self._aligned)

    def _more_sober_speech(self) -> Iterator[Figure]:
        def on_another_day(condition: str) -> dict[Trial, Outcome]:
            group = [t for t in trials(self._sittings, self._model, condition) if not t.same_day]
            return dict(zip(group, outcomes(self._model, group), strict=True))

        section, natural = "The speakers of --sober", on_another_day(NATURAL)
        sober = list(natural.values())
        yield from Row(section, "sober, on another day", sober, simulated=False).alarms()
        styles: dict[str, list[Outcome]] = defaultdict(list)
        for trial, trip in natural.items():
            if (style := trip.trip.occasion.style) != (enrolled := trial.enrollment.occasion.style):
                styles[f"{style} speech against a {enrolled} enrollment"].append(trip)
        for name, group in styles.items():
            yield from Row(section, name, group, simulated=False).alarms()
        group = list(on_another_day(c.LOMBARD).values())
        yield from Row(section, "Lombard speech", group, simulated=True).alarms()
        for dose in c.PROSODY_DOSES:
            group = list(on_another_day(c.prosody_only(dose)).values())
            row = Row(section, f"prosody only, dose {dose}", group, simulated=True)
            yield from row.detection(sober)

    def _learning(self) -> Iterator[Figure]:
        section, conditions = "A learned baseline", (c.prosody_only(2), c.LOMBARD)
        yield from learned_baselines(self._model, self._sessions, section, *conditions)
        section += ", for the speakers of --sober"
        yield from learned_baselines(self._model, self._sittings, section, *conditions)

    def _before_the_trip(self) -> Iterator[Figure]:
        model, parked = self._model, self.trials(ENROLLMENT)
        groups = [
            ("sober, parked", parked, False),
            ("sober, in road noise", self._sober_trials, False),
            ("labelled recordings, in road noise", self._recorded_trials, False),
        ]
        for dose in c.PROSODY_DOSES:
            groups.append((f"prosody only, dose {dose}, parked", self.trials(c.parked(dose)), True))
            name = f"own simulator, dose {dose}, in road noise"
            groups.append((name, self.trials(c.vocoded(dose)), True))
        for name, group, simulated in groups:
            answers = [check_outcome(model, trial) for trial in group]
            yield from Row("The check", name, answers, simulated=simulated).alarms()
        for name, group, simulated in groups:
            answers = [check_outcome(model, with_task(each, model), spoken=True) for each in group]
            yield from Row("The spoken check", name, answers, simulated=simulated).alarms()
        yield from sober_shifts(model, parked, self._sober_trials)

    def _controls(self) -> Iterator[Figure]:
        mirrored = [t for t in self.trips(NATURAL, c.MIRROR) if not t.trip.occasion.intoxicated]
        groups = {
            "processing alone: the vocoder at dose 0": self.trips(c.vocoded(0)),
            "processing alone: overlap-add at dose 0": self.trips(c.prosody_only(0)),
            "mirror: natural trips, enrolled at dose -2": mirrored,
        }
        for name, group in groups.items():
            row = Row("Controls", name, group, simulated=True)
            yield from row.alarms()
            yield from row.auc(self.sober)

    def _other_voices(self) -> Iterator[Figure]:
        impaired = [h for h in self._sessions if h.condition == c.prosody_only(2)]
        drivers = sorted({trial.profile.name for trial in self._sober_trials})
        alone, same_sex = [], []
        sexes = {session.speaker: session.occasion.sex for session in self._sessions}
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
            "a sober driver chats with an impaired passenger": self.trips(
                c.CHAT_PASSENGER_IMPAIRED
            ),
            "an impaired driver chats with a sober passenger": self.trips(c.CHAT_DRIVER_IMPAIRED),
        }
        for name, group in groups.items():
            yield from Row("Other voices", name, group, simulated=True).alarms()

    def _scored_time(self) -> Iterator[Figure]:
        profiles = list(self._profiles.values())[: speakers.FLEETS[0]]
        sounds = [session for session in self._sessions if session.condition == c.NON_SPEECH]
        impaired = self.trips(c.prosody_only(2))
        groups = {
            "the driver alone, in quiet": self.trips(c.QUIET),
            "the driver alone, driving": self.sober,
            "an impaired driver (prosody only, dose 2)": impaired,
            "noise and music": [outcome(self._model, profiles, sound) for sound in sounds],
        }
        for name, group in groups.items():
            row = Row("Time scored", name, group, simulated=group is impaired)
            yield from row.mean("time scored", lambda t: len(t.scored) * WINDOW_S / t.trip.seconds)
            yield from row.alarms()

    def _speakers(self) -> Iterator[Figure]:
        profiles, drivers = list(self._profiles.values()), {t.speaker for t in self._sober_trials}
        yield from speakers.picking_the_driver(self._model, self._sober_trials, profiles)
        yield from speakers.a_named_driver(self._model, self._sober_trials, profiles)
        enrollments = [
            s for s in self._sessions if s.condition == ENROLLMENT and s.speaker in drivers
        ]
        yield from speakers.adding_a_session(self._model, enrollments)

    def _precision(self) -> Iterator[Figure]:
        for condition in (NATURAL, c.prosody_only(2)):
            yield from self._against_float(condition)

    def _against_float(self, condition: str) -> Iterator[Figure]:
        def identity(trial: Trial) -> object:
            return trial.pair, trial.trip.snr_db

        in_float = condition + c.IN_FLOAT, ENROLLMENT + c.IN_FLOAT
        exact = dict(zip(map(identity, self.trials(*in_float)), self.trips(*in_float), strict=True))
        twins = {
            trip: exact[identity(trial)]
            for trial, trip in zip(self.trials(condition), self.trips(condition), strict=True)
            if identity(trial) in exact
        }
        name = "natural speech" if condition == NATURAL else "prosody only, dose 2"
        row = Row("int8 against fp32", name, list(twins), simulated=condition != NATURAL)
        yield from row.share("same alarm", lambda t: t.alarmed == twins[t].alarmed)
        yield from row.share("same state", lambda t: t.summary.state == twins[t].summary.state)

    def _ablations(self) -> Iterator[Figure]:
        impaired = {
            "labelled recordings": self._recorded_trials,
            "own simulator, dose 1": self.trials(c.vocoded(1)),
            "prosody only, dose 1": self.trials(c.prosody_only(1)),
            "prosody only, dose 2": self.trials(c.prosody_only(2)),
        }
        others = set(self._model.calibration.cues) - {NETWORK_SCORE}
        variants: dict[str, Callable[[Sequence[Trial]], list[Outcome]]] = {
            "network alone": partial(outcomes, self._using_only([NETWORK_SCORE])),
            "cues alone": partial(outcomes, self._using_only(others)),
            "no enrollment": lambda group: outcomes(self._model, self._without_enrollment(group)),
        }
        for variant, run in variants.items():
            sober = run(self._sober_trials)
            for name, group in impaired.items():
                simulated = group is not self._recorded_trials
                row = Row("Ablations", f"{variant}: {name}", run(group), simulated=simulated)
                yield from row.auc(sober)

    def _with_every_other_session(self, condition: str) -> list[Outcome]:
        results = []
        for trip in self._sessions:
            if trip.condition == condition and not trip.occasion.intoxicated:
                enrollments = [
                    each
                    for each in self._sessions
                    if (each.speaker, each.condition) == (trip.speaker, ENROLLMENT)
                    and each.occasion.name != trip.occasion.name
                ]
                if len(enrollments) > 1 and (profile := enroll(enrollments, self._model)):
                    results.append(outcome(self._model, [profile], trip))
        return results

    def _using_only(self, cues: Collection[str]) -> Model:
        """Give the other cues so much variance between sessions that they carry no evidence."""
        calibration, sober = self._model.calibration, self._model.calibration.sober
        extra = np.diag(sober.within_session) * [0 if c in cues else 1e6 for c in calibration.cues]
        sober = replace(sober, between_session=(sober.between_session + np.diag(extra)).tolist())
        return self._model.recalibrated(replace(calibration, sober=sober))

    def _without_enrollment(self, group: Sequence[Trial]) -> list[Trial]:
        """The population's average takes the place of the driver's baseline. Verification stays."""
        everybody = [profile.baseline for profile in self._profiles.values()][
            : max(speakers.FLEETS)
        ]
        references = {
            cue: np.mean([each.references[cue] for each in everybody], axis=0)
            for cue in everybody[0].references
        }
        mean = np.mean([each.mean for each in everybody], axis=0)
        variance = np.mean([each.within_scatter / each.windows for each in everybody], axis=0)

        def averaged(profile: Profile) -> Profile:
            sessions = tuple(
                dataclasses.replace(session, mean=mean, scatter=variance * session.windows)
                for session in profile.baseline.sessions
            )
            return dataclasses.replace(profile, baseline=Baseline(sessions, references))

        return [dataclasses.replace(trial, profile=averaged(trial.profile)) for trial in group]
