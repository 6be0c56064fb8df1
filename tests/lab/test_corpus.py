import itertools
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from edge_intox.errors import CorpusError, ManifestError
from edge_intox.lab.corpus.read import read_corpora, read_corpus
from tests.lab.mock_corpora import write_alc_recording, write_challenge_splits
from tests.support import run

RNG = np.random.default_rng(0)


def sound():
    return RNG.uniform(-1, 1, 9)


@pytest.fixture
def manifest(tmp_path):
    def read(text, more_files=()):
        for name in ("a", "b", "c", *more_files):
            (tmp_path / f"{name}.wav").write_text(str(name))
        (tmp_path / "corpus.csv").write_text(text, "utf-8")
        return read_corpus(tmp_path / "corpus.csv")

    return read


def test_a_manifest_as_a_spreadsheet_saves_it(manifest, tmp_path):
    (session,) = manifest(
        "\ufeffPath, Speaker ,SESSION,Label\r\na.wav,ana,1,Sober\r\n,,,\r\n\r\n"
        "b.wav,ana,1,sober \r\n"
    )
    assert session.paths == (tmp_path / "a.wav", tmp_path / "b.wav")
    assert session.occasion.intoxicated is False


def test_a_manifest_as_a_german_spreadsheet_saves_it(manifest):
    sessions = manifest(
        "Studie 2;;;\nPath;Speaker;Session;BAC (permille)\na.wav;x;1;0,4\nb.wav;x;2;0,85"
    )
    assert [each.occasion.intoxicated for each in sessions] == [False, True]


def test_intoxicated_means_above_the_limit_and_only_abstinence_enrolls(manifest):
    sessions = manifest(
        "path,speaker,session,bac_permille\na.wav,x,1,0\nb.wav,x,2,0.5\nc.wav,x,3,0.51"
    )
    facts = [(each.occasion.intoxicated, each.occasion.enrolls) for each in sessions]
    assert facts == [(False, True), (False, False), (True, False)]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("", 'no column "path"'),
        ("path,speaker\na.wav,x", 'no column "session"'),
        ("path,speaker,session\n", "no recordings"),
        ("path,speaker,session\nd.wav,x,1", 'line 2: no file "d.wav"'),
        ("path,speaker,session\na.wav,,1", "line 2: speaker is empty"),
        ("path,speaker,session,label\na.wav,x,1,tipsy", 'line 2: label is "tipsy"'),
        ("path,speaker,session,label\na.wav,x,1,sober\nb.wav,x,2,", 'line 3: label is ""'),
        ("path,speaker,session,bac_permille\na.wav,x,1,0,9", "line 2: more cells"),
        ("path,speaker,session,bac_permille\na.wav,x,1,80", 'bac_permille is "80"'),
        ("path,speaker,session,label,bac_permille\na.wav,x,1,sober,0.9", "contradicts"),
        ("path,speaker,session,BAC\na.wav,x,1,0.9", 'column "bac" looks like a label'),
        ("path,speaker,session\na.wav,Ana,1\nb.wav,ana,2", 'line 3: speaker "ana" is "Ana"'),
        ("path,speaker,session,simulated\na.wav,x,1,partly", 'simulated is "partly"'),
        ("path,speaker,session,split\na.wav,x,1,val", 'split is "val"'),
        ("path,speaker,session,split\na.wav,x,1,train\nb.wav,x,2,test", '"x" is in both'),
    ],
)
def test_a_fault_in_a_manifest_is_named(manifest, text, named):
    with pytest.raises((CorpusError, ManifestError), match=named):
        manifest(text)


@pytest.mark.parametrize("file", ["a.wav", "copy.wav"])
@pytest.mark.parametrize("again", ["y,1", "x,2", "x,1"])
def test_a_recording_that_is_listed_twice_is_refused(manifest, tmp_path, file, again):
    (tmp_path / "copy.wav").write_text("a")
    speaker, session = again.split(",")
    first = 'a.wav" .speaker "x", session "1".'
    second = f'{file}" .speaker "{speaker}", session "{session}".'
    with pytest.raises(CorpusError, match=f"{first} and .*{second} are the same recording"):
        manifest(f"path,speaker,session\na.wav,x,1\nb.wav,z,1\n{file},{again}")


def test_recordings_that_differ_only_at_their_ends_are_two(manifest, tmp_path):
    for name in "de":
        (tmp_path / f"{name}.wav").write_text(" " * 100_000 + name)
    assert len(manifest("path,speaker,session\nd.wav,x,1\ne.wav,y,1")) == 2


@pytest.mark.parametrize(
    ("content", "named"),
    [("first", '"sober/ls7", session "2". are the same'), ("second", "are one person")],
)
def test_sober_speech_may_not_repeat_the_corpus(tmp_path, content, named):
    for file, text in (("corpus/7-1-0000.flac", "first"), ("sober/7-2-0000.opus", content)):
        (tmp_path / file).parent.mkdir()
        (tmp_path / file).write_text(text)
    with pytest.raises(CorpusError, match=named):
        read_corpora(tmp_path / "corpus", tmp_path / "sober", "car")


def test_levels_in_percent_are_pointed_out(manifest, tmp_path):
    manifest("path,speaker,session,bac_permille\na.wav,x,1,0\nb.wav,x,2,0.08")
    note, error = run(
        "adapt", tmp_path / "corpus.csv", "--out", tmp_path / "model", status=2
    ).stderr.splitlines()
    assert "in percent" in note
    assert "no recording counts as intoxicated" in error


@pytest.mark.parametrize("kind", ["manifest", "librispeech", "alc"])
def test_adding_speakers_moves_nobody_to_another_split(manifest, tmp_path, kind):
    def splits(numbers):
        if kind == "manifest":
            sessions = manifest(
                "path,speaker,session" + "".join(f"\n{n}.wav,p{n},1" for n in numbers), numbers
            )
        else:
            for n in numbers:
                name = f"{n}-1-0000.flac" if kind == "librispeech" else f"{n:03}2001002_m_00.wav"
                (tmp_path / name).write_text(name)
            sessions = read_corpus(tmp_path)
        return {each.occasion.speaker: each.occasion.split for each in sessions}

    few, fifty, more = splits(range(20, 26)), splits(range(1, 51)), splits(range(60))
    assert few.items() < fifty.items() < more.items()
    assert set(few.values()) == {"train", "dev", "test"}
    assert Counter(fifty.values()) == pytest.approx({"train": 30, "dev": 10, "test": 10}, abs=2)


def test_names_without_numbers_are_divided_three_to_one_to_one(manifest):
    names = ["".join(letters) for letters in itertools.product("aeiounmlrs", repeat=3)]
    sessions = manifest("path,speaker,session" + "".join(f"\n{n}.wav,{n},1" for n in names), names)
    counts = Counter(each.occasion.split for each in sessions)
    assert counts == pytest.approx({"train": 600, "dev": 200, "test": 200}, abs=45)


@pytest.mark.parametrize("layout", ["download", "original", "emu"])
def test_alc_without_par_files_keeps_one_take_of_each_prompt(tmp_path, layout):
    for prompt, take in [(1, 0), (1, 1), (8, 0), (8, 1), (8, 2), (10, 0)]:
        write_alc_recording(tmp_path, layout, 6, 1001, prompt, sound(), 0.0009, take=take)
    for file in list(tmp_path.rglob("*.par")):
        file.unlink()
    write_challenge_splits(tmp_path, TEST=[6])  # it lists the first take of prompt 1
    (session,) = read_corpus(tmp_path)
    assert [path.stem.lower()[7:] for path in session.paths] == ["001_m_00", "008_m_02", "010_m_00"]


@pytest.mark.parametrize("given", ["corpus", "corpus/list.csv"])
def test_a_recording_that_is_a_link_keeps_its_own_name(tmp_path, monkeypatch, given):
    """git-annex and DVC keep a corpus so. A public speaker is known by the name."""
    (tmp_path / "corpus").mkdir()
    (tmp_path / "SHA256-1f").write_text("a")
    (link := tmp_path / "corpus/84-1-0000.flac").symlink_to("../SHA256-1f")
    (tmp_path / "corpus/list.csv").write_text(f"path,speaker,session\n{link.name},ls84,1")
    monkeypatch.chdir(tmp_path)
    assert [session.paths for session in read_corpus(Path(given))] == [(link,)]


def test_librispeech_is_split_by_its_subsets(tmp_path):
    for subset, speaker, chapter in [
        ("train-clean-100", 1, 10),
        ("train-clean-100", 1, 11),
        ("dev-other", 2, 20),
        ("test-clean", 3, 30),
    ]:
        folder = tmp_path / "LibriSpeech" / subset / str(speaker) / str(chapter)
        folder.mkdir(parents=True)
        (folder / f"{speaker}-{chapter}-0000.flac").write_text(str(chapter))
    found = {(s.occasion.speaker, s.occasion.name, s.occasion.split) for s in read_corpus(tmp_path)}
    assert found == {
        ("ls1", "10", "train"),
        ("ls1", "11", "train"),
        ("ls2", "20", "dev"),
        ("ls3", "30", "test"),
    }


@pytest.mark.parametrize("layout", ["download", "original", "emu"])
@pytest.mark.parametrize("channel", ["car", "headset"])
def test_alc_reads_alike_in_each_layout(tmp_path, layout, channel):
    def write(speaker, session, prompt, bak, **options):
        write_alc_recording(tmp_path, layout, speaker, session, prompt, sound(), bak, **options)

    write(6, 1006, 1, 0.0009)  # its annotation has no items
    write(6, 1006, 8, 0.0009, aco="false")
    write(6, 1006, 8, 0.0009, take=1)
    write(6, 2014, 2, 0)
    write(6, 2014, 8, 0)
    write(6, 5001, 2, 0)
    write(7, 3002, 8, 0.0005)
    write(8, 1101, 8, 0.00051)
    write_challenge_splits(tmp_path, TRAIN=[], D1=[7], TEST=[6])

    sessions = read_corpus(tmp_path, channel)
    assert {
        (o.speaker, o.name, o.split, o.intoxicated, o.enrolls, o.control, o.sex, len(session.paths))
        for session in sessions
        for o in [session.occasion]
    } == {
        ("alc006", "1006", "test", True, False, False, "f", 2),
        ("alc006", "2014", "test", False, True, False, "f", 1),
        ("alc006", "2014", "test", False, False, False, "f", 1),
        ("alc006", "5001", "test", False, False, True, "f", 1),
        ("alc007", "3002", "dev", False, False, False, "f", 1),
        ("alc008", "1101", "train", True, False, False, "f", 1),
    }
    letters = {path.stem.lower().split("_")[1] for session in sessions for path in session.paths}
    assert letters == {"m" if channel == "car" else "h"}
