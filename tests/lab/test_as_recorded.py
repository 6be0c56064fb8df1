"""`evaluate --as-recorded`, where none of the lab's libraries can be imported."""

import shutil

import numpy as np
import pytest

from edge_intox.demo.tour import ENROLLMENT, IMPAIRED_TRIP, SOBER_TRIP
from tests.support import ROOT, refusal, run, run_json

OTHER = [ROOT / f"tests/fixtures/other-{name}.opus" for name in ("parked", "sober", "impaired")]


@pytest.fixture
def corpus(tmp_path):
    rows = ["path,speaker,session,label,split,simulated"]
    for speaker, split, paths in (
        ("ana", "train", (ENROLLMENT, SOBER_TRIP, IMPAIRED_TRIP)),
        ("bea", "test", OTHER),
    ):
        for path, label in zip(paths, ("sober", "sober", "intoxicated"), strict=True):
            shutil.copy(path, tmp_path)
            simulated = label == "intoxicated"
            rows.append(f"{path.name},{speaker},{path.stem},{label},{split},{simulated}")
    (tmp_path / "corpus.csv").write_text("\n".join(rows))
    return tmp_path / "corpus.csv"


def test_every_speaker_is_scored_as_replay_would_with_the_base_install(corpus, tmp_path):
    for name in ("torch", "scipy", "matplotlib", "pyworld", "pocketsphinx", "onnx"):
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    options = "--as-recorded", "--out", tmp_path / "out"
    rows = run_json("evaluate", corpus, *options, env={"PYTHONPATH": str(tmp_path)})
    figures = {(row["condition"], row["measure"]): row for row in rows if "measure" in row}
    sober, labelled = (
        figures[c, "alarmed"] for c in ("all, on another day", "labelled recordings")
    )
    assert (sober["speakers"], sober["trips"], sober["simulated"]) == (2, 4, False)
    assert (labelled["trips"], labelled["simulated"]) == (4, True)
    assert "every speaker, as recorded" in (tmp_path / "out/README.md").read_text()

    alarms = 0
    for *enrollments, impaired in ((ENROLLMENT, SOBER_TRIP, IMPAIRED_TRIP), OTHER):
        for enrollment in enrollments:
            run("enroll", "x", enrollment, "--replace", "--profiles", tmp_path / "p")
            alarms += run_json("replay", impaired, "--profiles", tmp_path / "p")[-1]["alarms"] > 0
    assert labelled["count"] == alarms > 0


def counts(tmp_path, trip, permille, *options):
    rows = f"{ENROLLMENT},ana,1,0\n{trip},ana,2,{permille}"
    (tmp_path / "two.csv").write_text(f"path,speaker,session,bac_permille\n{rows}")
    rows = run_json("evaluate", tmp_path / "two.csv", "--as-recorded", *options)
    return {(row["condition"], row["measure"]): row["count"] for row in rows if "measure" in row}


def test_the_driver_is_found_on_the_quieter_channel(tmp_path, wav, impaired, other_sober):
    both = wav(np.column_stack([impaired / 4, np.resize(other_sober, len(impaired))]))
    assert counts(tmp_path, both, 1.2)["labelled recordings", "alarmed"] == 1


def test_somebody_under_the_limit_is_no_false_alarm(tmp_path):
    found = counts(tmp_path, IMPAIRED_TRIP, 0.4)
    assert {condition for condition, _ in found} == {"after drinking, at up to 0.5 per mille"}


def test_the_configured_shares_are_used(tmp_path, wav, impaired):
    """On a trip whose evidence lies between the thresholds of two shares."""
    trip, config, alarms = wav(impaired[: 43 * 16000]), tmp_path / "config.yaml", []
    for share in (0.002, 0.02):
        config.write_text(f"alarm: {{alarm_share: {share}}}")
        found = counts(tmp_path, trip, 1.2, "--config", config)
        alarms.append(found["labelled recordings", "alarmed"])
    assert alarms == [0, 1]


def test_another_readme_is_not_overwritten(corpus, tmp_path):
    (tmp_path / "README.md").write_text("Mine")
    assert "would be lost" in refusal("evaluate", corpus, "--as-recorded", "--out", tmp_path)
    assert (tmp_path / "README.md").read_text() == "Mine"


def test_a_corpus_with_nothing_to_compare_is_refused(tmp_path):
    (tmp_path / "corpus.csv").write_text(f"path,speaker,session\n{ENROLLMENT},ana,1")
    result = run("evaluate", tmp_path / "corpus.csv", "--as-recorded", status=2)
    assert "another session to score" in result.stderr


def test_options_that_would_change_the_recordings_are_refused(corpus, tmp_path):
    assert "Leave out" in refusal("evaluate", corpus, "--as-recorded", "--noise", tmp_path)
