import json
import re
from types import SimpleNamespace

import numpy as np
import pytest

from edge_intox import Model, ProfileStore
from edge_intox.audio.tag import SIMULATED_TAG
from edge_intox.events import State
from edge_intox.lab.adaptation import fit, pipeline
from edge_intox.lab.adaptation.extraction import NOISY, speaker_features
from edge_intox.lab.corpus.cohorts import FITTED, recognized
from edge_intox.lab.corpus.read import read_corpus
from edge_intox.lab.corpus.sessions import Occasion, Session, by_speaker
from edge_intox.lab.features import ENROLLMENT, NATURAL, SessionFeatures, extract
from edge_intox.lab.outcomes import outcomes
from edge_intox.lab.simulator.cabin import drive
from edge_intox.lab.simulator.noise import Noise
from edge_intox.lab.statistics import Estimate
from edge_intox.lab.trials import trials
from edge_intox.model.folder import BUNDLED
from tests.lab.mock_corpora import write_manifest
from tests.support import refusal, run, run_json


def aucs(output):
    return [
        float(value) for value in re.findall(r"([\d.]+) \(\S+ to \S+\) (?:before|after)", output)
    ]


def p_value(output):
    return float(re.search(r"p = ([\d.]+)", output)[1])


@pytest.fixture(scope="module")
def adapted(people, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapted")
    manifest, out = write_manifest(folder, people[:14], shuffled=False), folder / "model"
    output = run("adapt", manifest, "--out", out).stdout
    return SimpleNamespace(manifest=manifest, out=out, output=output, model=Model.load(out))


def test_few_speakers_lower_no_threshold_and_claim_only_what_they_show(adapted, model):
    old, new = model.calibration.thresholds, adapted.model.calibration.thresholds
    assert (new.alarm >= old.alarm, new.suspect >= old.suspect) == (True, True)
    # With no alarm in 14 speakers, this rate would still have a chance of 5%.
    assert new.false_alarm_rate == pytest.approx(1 - 0.05 ** (1 / 14), abs=0.002)
    assert re.search(rf"alarm threshold +{old.alarm:.3f} +{new.alarm:.3f}", adapted.output)
    assert "14 sober trips as recorded: 0 before, 0 after" in adapted.output
    assert p_value(adapted.output) == 0.01


def test_new_speakers_on_other_days_in_road_noise_do_not_start_alarming(adapted, reference_audio):
    model, rng, features = adapted.model, np.random.default_rng(0), []
    noise = Noise.load(reference_audio / "noise", "train")
    for own in by_speaker(read_corpus(reference_audio / "speech.csv"), "dev"):
        for order, session in enumerate(own if own[0].occasion.speaker.startswith("ls") else []):
            speech = session.utterances()
            for condition, snr_db in ((ENROLLMENT, 25.0), (NATURAL, 5.0 + 5 * (order % 3))):
                stream = extract(model, drive(speech, noise.recorded(rng), snr_db, rng))
                source = session.occasion, order, None, condition, snr_db
                features.append(SessionFeatures(*source, stream))
    trips = outcomes(model, trials(features, model, NATURAL))
    assert sum(trip.assessed for trip in trips) > 90
    assert sum(trip.alarmed for trip in trips) <= 0.02 * len(trips)


def test_an_adapted_model_knows_who_made_it_and_has_no_cap(adapted, model):
    spec = adapted.model.spec
    assert spec.cohorts[:-1] == model.spec.cohorts
    assert len(recognized(read_corpus(adapted.manifest), spec.cohorts, FITTED, "train")) == 14
    assert not any(spec.calibration.sober.variance_floor)


def test_simulated_halves_of_one_day_give_a_simulated_model_that_claims_no_rate(people, tmp_path):
    manifest = write_manifest(tmp_path, people[:14], shuffled=False, tag=SIMULATED_TAG)
    header, *rows = manifest.read_text().splitlines()
    manifest.write_text("\n".join([f"{header},time", *(f"{row},2026-03-01" for row in rows)]))
    output = run("adapt", manifest, "--out", tmp_path / "model").stdout
    spec = Model.load(tmp_path / "model").spec
    assert (spec.basis, spec.calibration.thresholds.false_alarm_rate) == ("simulated", 1)
    assert "speakers (simulated)" in output
    assert "with basis simulated" in output
    assert any(spec.calibration.sober.variance_floor)


def test_the_driver_is_heard_on_the_quieter_channel(model, wav, parked, sober, other_sober):
    def windows(trip):
        files = {"1": wav(parked, "parked.wav"), "2": wav(trip)}
        own = [Session(Occasion("ana", name), (file,)) for name, file in files.items()]
        features = speaker_features(model, None, own)
        found = (t for each in (NATURAL, NOISY) for t in trials(features, model, each))
        return [len(each.scored) for each in outcomes(model, (t for t in found if t.trip.order))]

    alone = windows(sober)
    assert min(alone) > 8
    beside_a_passenger = np.column_stack([sober / 4, np.resize(other_sober, len(sober))])
    assert windows(beside_a_passenger) == pytest.approx(alone, abs=3)


def test_a_gain_that_permuted_labels_reach_is_refused():
    gain, auc = Estimate(0.2, 0.1, 0.3), Estimate(0.8, 0.7, 0.9)
    results = [pipeline.Adaptation(14, auc, auc, gain, p, [], None, {}) for p in (0.01, 0.1)]
    assert [each.is_better for each in results] == [True, False]


def test_a_planted_effect_is_found_on_new_speakers(adapted, people, tmp_path, wav, store):
    out = adapted.out
    before, after = aucs(adapted.output)
    assert after > max(0.9, before + 0.25)

    alarms, options = [], ("--model", out, "--profiles", tmp_path / "fleet")
    for index, (enrollment, plain, planted) in enumerate(people[14:]):
        run("enroll", index, wav(enrollment), *options)
        trips = wav(plain, "plain.wav"), wav(planted, "planted.wav")
        events = run_json("replay", *trips, "--driver", index, *options)
        summaries = [event for event in events if event["event"] == "summary"]
        assert State.UNKNOWN not in [each["state"] for each in summaries]
        alarms.append([each["alarms"] > 0 for each in summaries])
        assert events[-1]["basis"] == "recorded"
    false_alarms, hits = map(sum, zip(*alarms, strict=True))
    assert false_alarms == 0
    assert hits >= 3
    # A profile from before the adaptation is rebuilt for it.
    assert ProfileStore(store.folder).load("ana", Model.load(out)).windows > 10
    assert (
        json.loads((out / "manifest.json").read_text())["provenance"]["adapted_on_speakers"] >= 12
    )


def test_each_speaker_is_scored_by_a_head_that_was_fitted_without_them(
    people, tmp_path, monkeypatch
):
    """The ridge lets a head learn too little by heart for a leak to show in the AUC."""
    fits, tested = [], []

    def noting_fit(trips, *arguments, **options):
        result = fit.fit(trips, *arguments, **options)
        fits.append((result.weights[1:], {each.speaker for each in trips}))
        return result

    def noting_outcomes(model, trials):
        trials = list(trials)
        speakers = {each.speaker for each in trials}
        weights = model.head.hidden_weight[:, -2]
        tested.extend((speakers, known) for each, known in fits if (each == weights).all())
        return outcomes(model, trials)

    monkeypatch.setattr(pipeline, "fit", noting_fit)
    monkeypatch.setattr(pipeline, "p_value", lambda *_, **__: 1.0)
    monkeypatch.setattr(pipeline, "outcomes", noting_outcomes)
    sessions = read_corpus(write_manifest(tmp_path, people[:14], shuffled=False))
    result = pipeline.adapt(sessions, BUNDLED, 0.01)
    assert len(set().union(*(speakers for speakers, _ in tested))) >= result.speakers >= 12
    assert not any(speakers & known for speakers, known in tested)


@pytest.mark.parametrize("seed", range(2))
def test_labels_that_contradict_each_other_give_no_model(people, tmp_path, seed):
    manifest = write_manifest(tmp_path, people[:14], shuffled=True, seed=seed)
    out = tmp_path / "adapted"
    result = run("adapt", manifest, "--out", out, status=2)
    assert int(re.search(r"on (\d+) held-out speakers", result.stdout)[1]) >= 12
    low, high = map(float, re.search(r"\((\S+) to (\S+)\) after", result.stdout).groups())
    assert low < 0.5
    assert high - low > 0.1  # trips that all get one score give 0.5 in every resample
    assert aucs(result.stdout)[1] < 0.7
    assert p_value(result.stdout) > 0.05
    assert "no gain" in result.stderr
    assert not out.exists()


def test_too_few_speakers_are_refused(people, tmp_path):
    manifest = write_manifest(tmp_path, people[:4], shuffled=False)
    assert "too little data: 4 speakers" in refusal("adapt", manifest, "--out", tmp_path / "out")
