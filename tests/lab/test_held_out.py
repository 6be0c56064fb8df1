"""What made a model never measures it: neither speakers nor noise."""

from pathlib import Path

import msgspec
import numpy as np
import pytest
import soundfile

from edge_intox.errors import CorpusError
from edge_intox.lab.cache import digest
from edge_intox.lab.calibration.pipeline import divide
from edge_intox.lab.corpus.cohorts import (
    EVERY_ROLE,
    FITTED,
    recognized,
    require_unseen,
    with_cohort,
)
from edge_intox.lab.corpus.read import read_corpus
from edge_intox.lab.corpus.sessions import by_speaker
from edge_intox.lab.evaluation.renderer import EvaluationRenderer
from edge_intox.lab.simulator.noise import Noise, synthesized_notes
from tests.support import refusal


@pytest.fixture
def corpus(tmp_path):
    def read(folder, *rows):
        """A row is a speaker, their split, and what their recording holds."""
        (tmp_path / folder).mkdir()
        lines = ["path,speaker,session,split"]
        for index, (speaker, split, content) in enumerate(map(str.split, rows)):
            (tmp_path / folder / f"{index}.wav").write_text(content)
            lines.append(f"{index}.wav,{speaker},{index},{split}")
        (tmp_path / folder / "corpus.csv").write_text("\n".join(lines))
        return read_corpus(tmp_path / folder / "corpus.csv")

    return read


@pytest.fixture
def cohorts(corpus):
    first = corpus("first", "ana train A", "1 train B", "ben dev C")
    trained = with_cohort((), "trained", by_speaker(first, "train"))
    return with_cohort(trained, "calibrated", by_speaker(first, "dev"))


@pytest.mark.parametrize(
    ("rows", "refused"),
    [
        (["ana test A"], "ana"),
        (["renamed test A", "renamed test new"], "renamed"),
        (["ben test C"], "ben"),
        (["ana test new", "1 train B"], "ana"),
        (["ana dev A"], "ana"),
    ],
)
def test_somebody_who_made_a_model_cannot_measure_it(corpus, cohorts, rows, refused):
    with pytest.raises(CorpusError, match=f'1 speaker \\("{refused}"\\)'):
        require_unseen(corpus("second", *rows), cohorts, rows[0].split()[1])


def test_namesakes_in_another_corpus_are_other_people(corpus, cohorts):
    sessions = corpus("second", "ana test X", "1 test Y", "2 train A", "ben dev C")
    assert recognized(sessions, cohorts, EVERY_ROLE, "train", "dev", "test") == {"2", "ben"}
    require_unseen(sessions, cohorts, "test")
    require_unseen(sessions, cohorts, "dev")
    assert not {"ana", "ben"} & set(msgspec.json.encode(cohorts).decode().replace('"', " ").split())


def test_those_who_trained_a_model_do_not_calibrate_it(corpus, cohorts):
    rows = ["ana dev A", "ben train C", "ben train D", "cem dev E"]
    _, held_out = divide(corpus("second", *rows), cohorts)
    assert {own[0].occasion.speaker for own in held_out} == {"ben", "cem"}


def test_the_bundled_model_records_the_speakers_that_made_it(model, reference_audio):
    sessions, cohorts = read_corpus(reference_audio / "speech.csv"), model.spec.cohorts
    training, held_out = ({own[0].occasion.speaker for own in part} for part in divide(sessions))
    splits = "train", "dev", "test"
    assert recognized(sessions, cohorts, FITTED, *splits) == training
    assert recognized(sessions, cohorts, ["calibrated"], *splits) == held_out
    assert len(training) == model.spec.provenance["training_speakers"]


@pytest.mark.usefixtures("lab")
def test_evaluate_refuses_a_librispeech_reader_in_another_encoding(reference_audio, tmp_path):
    readers = [own[0] for own in divide(read_corpus(reference_audio / "speech.csv"))[0]]
    session = next(each for each in readers if each.occasion.speaker.startswith("ls"))
    name, file = session.occasion.speaker, session.paths[0].with_suffix(".flac").name
    (tmp_path / file).write_text("Other bytes.")
    (tmp_path / "corpus.csv").write_text(f"path,speaker,session,split\n{file},{name},1,test")
    error = refusal("evaluate", tmp_path / "corpus.csv", "--work", tmp_path / "work")
    assert f'("{name}") of the test split trained' in error


def write_sounds(folder, names):
    """Each is told from the others by its length."""
    for length, name in enumerate(names, start=100):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, np.full(length, 0.1), 16000)
    return folder


def sides(folder):
    return [
        {len(s) - 100 for s in Noise.load(folder, side).background} for side in ("train", "test")
    ]


def test_a_flat_noise_folder_is_divided_and_stays_so_as_it_grows(tmp_path):
    train, test = sides(write_sounds(tmp_path / "a", [f"{n}.wav" for n in range(12)]))
    assert (train | test, train & test) == (set(range(12)), set())
    assert min(len(train), len(test)) > 1
    more = sides(write_sounds(tmp_path / "b", [f"{99 - n}.wav" for n in range(20)]))
    assert (train < more[0], test < more[1]) == (True, True)


@pytest.mark.parametrize(
    ("names", "given", "expected"),
    [
        (["train/a.wav", "test/b.wav", "c.wav"], "", [{0}, {1}]),
        (["train/a.wav", "b.wav"], "", [{0}, {1}]),
        (["cars/a.wav", "Test/b.wav"], "", [{0}, {1}]),
        (["train/a.wav", "train/b.wav"], "", [{0, 1}, set()]),
        (["train/a.wav", "test/b.wav"], "test", [set(), {1}]),
        (
            [*(f"train/cabin/{n}.wav" for n in range(6)), "test/b.wav"],
            "train/cabin",
            [{*range(6)}, set()],
        ),
        (["test/noise/train/a.wav", "test/noise/b.wav"], "test/noise", [{0}, {1}]),
        (["train/a.wav", "test/b.wav", "train/._a.wav"], "", [{0}, {1}]),
    ],
)
def test_subfolders_decide_the_side_of_noise(tmp_path, names, given, expected):
    folder = write_sounds(tmp_path, names) / given
    assert sides(folder) == expected
    notes = [bool(synthesized_notes(folder, side)) for side in ("train", "test")]
    assert notes == [not side for side in expected]


def test_a_home_named_test_is_no_side(tmp_path):
    assert all(sides(write_sounds(tmp_path / "test/noise", [f"{n}.wav" for n in range(12)])))


def test_the_current_folder_is_known_by_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(write_sounds(tmp_path / "train", [f"{n}.wav" for n in range(6)]))
    assert sides(Path()) == [set(range(6)), set()]


def test_a_side_may_be_a_link_and_the_cache_sees_through_it(tmp_path):
    folder = write_sounds(tmp_path, ["elsewhere/a.wav", "noise/test/b.wav"]) / "noise"
    (folder / "train").symlink_to(tmp_path / "elsewhere")
    assert sides(folder) == [{0}, {1}]
    before = digest(folder)
    write_sounds(tmp_path, ["elsewhere/c.wav"])
    assert digest(folder) != before


@pytest.mark.parametrize("copy", ["test/b.wav", "b.wav"])
def test_noise_with_a_copy_on_the_other_side_is_refused(tmp_path, copy):
    write_sounds(write_sounds(tmp_path, ["train/a.wav"]), [copy])
    with pytest.raises(CorpusError, match=r'a\.wav" and .*b\.wav" are the same recording'):
        sides(tmp_path)


def test_noise_that_is_on_neither_side_is_named(tmp_path, caplog):
    with caplog.at_level("INFO"):
        sides(write_sounds(tmp_path, ["train/a.wav", "test/b.wav", "dev/c.wav"]))
    (note,) = caplog.messages
    assert "dev/c.wav" in note


def test_no_impulse_response_serves_both_dev_and_test(model, tmp_path):
    def names(folder, split):
        renderer = EvaluationRenderer(model, split, None, folder, None, 0)
        return [path.name for path in renderer.impulse_responses()]

    flat = write_sounds(tmp_path / "flat", ["rooms/a.wav", "rooms/b.wav"])
    divided = write_sounds(tmp_path / "divided", ["train/rooms/a.wav", "test/rooms/b.wav"])
    assert (names(flat, "dev"), names(flat, "test")) == ([], ["a.wav", "b.wav"])
    assert (names(divided, "dev"), names(divided, "test")) == (["a.wav"], ["b.wav"])
