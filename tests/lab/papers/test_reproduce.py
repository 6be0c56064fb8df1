import csv
import re
from dataclasses import replace

import msgspec
import numpy as np
import pytest

pytest.importorskip("opensmile", reason="needs the papers extra: run `make papers`")

from edge_intox.demo.tour import ENROLLMENT, IMPAIRED_TRIP, SOBER_TRIP
from edge_intox.lab.cache import DiskCache
from edge_intox.lab.corpus.cohorts import with_cohort
from edge_intox.lab.corpus.read import read_corpus
from edge_intox.lab.corpus.sessions import Recording, into_sessions
from edge_intox.lab.papers.reproduce import Plan, reproduce, study_of
from edge_intox.lab.papers.tables import SYSTEMS
from edge_intox.lab.papers.wang import Schedule
from tests.lab.mock_corpora import write_alc_of_utterances
from tests.support import refusal, run, run_json, silence

# One epoch teaches the network nothing. test_models.py shows that it learns.
QUICK = "--epochs", 1, "--runs", 1
FITTED = [name for name in SYSTEMS if name not in ("resnet", "edge-intox")]


@pytest.fixture(scope="module")
def alc(people, tmp_path_factory):
    return write_alc_of_utterances(tmp_path_factory.mktemp("alc"), people[:12], train=5, dev=3)


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("work")


@pytest.fixture(scope="module")
def rows(alc, work):
    return run_json("reproduce", alc, *QUICK, "--work", work)


def relabelled(alc, label):
    return into_sessions(
        Recording(replace(s.occasion, intoxicated=label(s.occasion)), path, s.words[path])
        for s in read_corpus(alc)
        for path in s.paths
    )


def test_every_row_of_both_papers_is_there_and_the_detector_is_last(rows):
    assert [row["paper"] for row in rows] == ["wang"] * 6 + ["bone"] * 31 + [None]
    assert all(0 <= row["uar"] <= 1 and not row["simulated"] for row in rows)
    published = [row["published"] for row in rows if row["split"] == "test"]
    assert published == [0.616, 0.669, 0.665, 0.633, 0.677, 0.671, 0.6685, 0.6814, 0.7054, None]
    assert "--epochs 1 --runs 1" in rows[3]["note"]


def test_the_systems_find_a_planted_effect(rows):
    fair = [row for row in rows if row["normalization"] != "oracle"]
    found = {name: max(row["uar"] for row in fair if row["system"] == name) for name in FITTED}
    assert min(found.values()) > 0.65, found
    assert rows[-2]["uar"] > 0.85


def test_the_detector_is_not_fitted_to_the_corpus(rows):
    """The planted effect is the opposite of what it looks for."""
    assert rows[-1]["uar"] < 0.6
    assert int(re.search(r"(\d+)% were skipped", rows[-1]["note"])[1]) < 50
    assert "speakers enrolled: 4" in rows[-1]["note"]


def test_the_detector_is_not_run_on_its_makers_and_marked_speech_is_simulated(tmp_path, model):
    (tmp_path / "corpus.csv").write_text(
        f"path,speaker,session,split,label,simulated\n{ENROLLMENT},ana,1,test,sober,\n"
        f"{SOBER_TRIP},ana,2,test,sober,no\n{IMPAIRED_TRIP},ana,3,test,intoxicated,yes\n"
    )
    sessions = read_corpus(tmp_path / "corpus.csv")
    spec = msgspec.structs.replace(model.spec, cohorts=with_cohort((), "adapted", [sessions]))
    plan = Plan(["edge-intox"], Schedule(1, 1), replace(model, spec=spec), 0)
    (row,) = reproduce(sessions, plan, DiskCache(tmp_path))
    assert (row.uar, row.simulated) == (None, True)
    assert '("ana") of the test split made this model' in row.note


def test_the_detector_finds_the_effect_that_it_looks_for(tmp_path):
    (tmp_path / "corpus.csv").write_text(
        f"path,speaker,session,split,label\n{ENROLLMENT},ana,1,test,sober\n"
        f"{SOBER_TRIP},ana,2,test,sober\n{IMPAIRED_TRIP},ana,3,test,intoxicated\n"
    )
    options = "--systems", "edge-intox", "--work", tmp_path / "work"
    (row,) = run_json("reproduce", tmp_path / "corpus.csv", *options)
    assert row["uar"] > 0.7
    assert "100.0% by the session" in row["note"]


@pytest.mark.usefixtures("rows")
def test_systems_that_learn_from_reversed_labels_are_wrong_about_new_speakers(alc, work, model):
    sessions = relabelled(alc, lambda who: who.intoxicated ^ (who.split != "test"))
    found = reproduce(sessions, Plan(FITTED, Schedule(1, 1), model, 0), DiskCache(work))
    uars = [row.uar for row in found if row.split == "test"]
    assert len(uars) == 6
    assert max(uars) < 0.35, uars


@pytest.mark.usefixtures("rows")
def test_no_system_finds_labels_that_are_not_in_the_speech(alc, work, model):
    """Only a leak beats chance on random labels.

    All the rows of one shuffle share its luck on 48 utterances, so there are several.
    """
    rng, plan = np.random.default_rng(0), Plan(FITTED, Schedule(1, 1), model, 0)
    shuffles = [relabelled(alc, lambda _: bool(rng.random() < 0.5)) for _ in range(4)]
    found = [row for sessions in shuffles for row in reproduce(sessions, plan, DiskCache(work))]
    assert np.mean([row.uar for row in found if row.split == "test"]) == pytest.approx(0.5, abs=0.1)
    # The dev split also chooses each SVM's settings, from few utterances.
    tuned = [row.uar for row in found if row.split == "dev" and row.normalization != "oracle"]
    assert np.mean(tuned) < 0.65


def test_no_test_label_reaches_a_papers_system(alc, work, rows, model):
    flipped = relabelled(alc, lambda who: who.intoxicated ^ (who.split == "test"))
    cache = DiskCache(work)
    one, other = (vars(study_of(each, cache, 0)[0]) for each in (read_corpus(alc), flipped))
    np.testing.assert_equal(one, other)
    found = reproduce(flipped, Plan(SYSTEMS[:-1], Schedule(1, 1), model, 0), cache)
    expected = [1 - row["uar"] if row["split"] == "test" else row["uar"] for row in rows[:-1]]
    assert [row.uar for row in found] == pytest.approx(expected, abs=2e-4)


def test_a_second_run_takes_what_was_kept_and_prints_the_chosen_tables(alc, work, rows):
    result = run("reproduce", alc, "--systems", "Praat, compare", "--work", work)
    assert "row 1 of " in result.stderr
    assert " 0 of " not in result.stderr  # with which every task that has work to do begins
    assert result.stdout.count("###") == 2
    assert f"| compare | {100 * rows[0]['uar']:.1f} [" in " ".join(result.stdout.split())
    assert "(61.6)" in result.stdout


def test_an_unlabelled_corpus_is_simulated_and_a_row_without_transcripts_is_marked(
    people, wav, tmp_path
):
    with (tmp_path / "corpus.csv").open("w") as file:
        manifest = csv.writer(file)
        manifest.writerow(["path", "speaker", "session", "split"])
        for person, split in zip(people, ["train", "dev"], strict=False):
            for day, speech in enumerate(person[:2]):
                for part, cut in enumerate(np.split(speech, 5)):
                    manifest.writerow([wav(cut, f"{split}{day}{part}.wav"), split, day, split])
    systems = "--systems", "rate,gmm-posteriors,edge-intox"
    *rate, mixture, detector = run_json("reproduce", file.name, *systems, "--work", tmp_path / "w")
    assert {(row["uar"], "transcripts" in row["note"]) for row in rate} == {(None, True)}
    assert (mixture["simulated"], mixture["uar"] is None) == (True, False)
    assert (detector["uar"], "no test speaker" in detector["note"]) == (None, True)


def test_bad_input_is_named(wav, tmp_path):
    (corpus := tmp_path / "corpus.csv").write_text("path,speaker,session\ntrip.wav,ana,1")
    assert '"svm"' in refusal("reproduce", corpus, "--systems", "svm")
    for make, cause in [
        (lambda: wav(silence(601)), "lasts 601 s"),
        (lambda: (tmp_path / "trip.wav").write_text("no audio"), "as audio"),
        (lambda: wav(silence(1)), "no speaker with two sessions"),
    ]:
        make()
        assert cause in run("reproduce", corpus, "--work", tmp_path / "w", status=2).stderr
