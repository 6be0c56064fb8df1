import json
import re

import pytest

from edge_intox import Model, ProfileStore
from edge_intox.events import State
from edge_intox.lab.adaptation import fit, pipeline
from edge_intox.lab.corpus.read import read_corpus
from edge_intox.model.folder import BUNDLED
from tests.lab.mock_corpora import write_manifest
from tests.support import refusal, run, run_json


def aucs(output):
    return [
        float(value) for value in re.findall(r"([\d.]+) \(\S+ to \S+\) (?:before|after)", output)
    ]


def test_a_planted_effect_is_found_on_new_speakers(people, tmp_path, wav, store):
    manifest, out = write_manifest(tmp_path, people[:14], shuffled=False), tmp_path / "adapted"
    before, after = aucs(run("adapt", manifest, "--out", out).stdout)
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
    outcomes, fits, tested = pipeline.outcomes, [], []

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
    assert "no gain" in result.stderr
    assert not out.exists()


def test_too_few_speakers_are_refused(people, tmp_path):
    manifest = write_manifest(tmp_path, people[:4], shuffled=False)
    assert "too little data: 4 speakers" in refusal("adapt", manifest, "--out", tmp_path / "out")
