"""`evaluate --as-recorded`, where none of the lab's libraries can be imported."""

import shutil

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


def test_a_corpus_with_nothing_to_compare_is_refused(tmp_path):
    (tmp_path / "corpus.csv").write_text(f"path,speaker,session\n{ENROLLMENT},ana,1")
    result = run("evaluate", tmp_path / "corpus.csv", "--as-recorded", status=2)
    assert "another session to score" in result.stderr


def test_options_that_would_change_the_recordings_are_refused(corpus, tmp_path):
    assert "Leave out" in refusal("evaluate", corpus, "--as-recorded", "--noise", tmp_path)
