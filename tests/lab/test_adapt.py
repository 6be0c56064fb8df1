import json
import re

import pytest

from edge_intox import Model, ProfileStore
from edge_intox.events import State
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
        alarms.append([e["state"] == State.ALARM for e in events if e["event"] == "summary"])
        assert events[-1]["basis"] == "recorded"
    false_alarms, hits = map(sum, zip(*alarms, strict=True))
    assert false_alarms == 0
    assert hits >= 3
    # A profile from before the adaptation is rebuilt for it.
    assert ProfileStore(store.folder).load("ana", Model.load(out)).windows > 10
    assert (
        json.loads((out / "manifest.json").read_text())["provenance"]["adapted_on_speakers"] >= 12
    )


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_labels_give_chance_and_no_model(people, tmp_path, seed):
    manifest = write_manifest(tmp_path, people[:14], shuffled=True, seed=seed)
    out = tmp_path / "adapted"
    result = run("adapt", manifest, "--out", out, status=2)
    assert aucs(result.stdout)[1] < 0.7
    assert "no gain" in result.stderr
    assert not out.exists()


def test_too_few_speakers_are_refused(people, tmp_path):
    manifest = write_manifest(tmp_path, people[:4], shuffled=False)
    assert "too little data: 4 speakers" in refusal("adapt", manifest, "--out", tmp_path / "out")
