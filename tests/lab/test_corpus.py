import numpy as np
import pytest

from edge_intox.errors import CorpusError, ManifestError
from edge_intox.lab.corpus.read import read_corpus
from tests.lab.mock_corpora import write_alc_recording, write_challenge_splits


@pytest.fixture
def manifest(tmp_path):
    def read(text):
        for name in "abc":
            (tmp_path / f"{name}.wav").touch()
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
        ("path,speaker,session,split\na.wav,x,1,val", 'split is "val"'),
        ("path,speaker,session,split\na.wav,x,1,train\nb.wav,x,2,test", '"x" is in both'),
    ],
)
def test_a_fault_in_a_manifest_is_named(manifest, text, named):
    with pytest.raises((CorpusError, ManifestError), match=named):
        manifest(text)


def test_librispeech_is_split_by_its_subsets(tmp_path):
    for subset, speaker, chapter in [
        ("train-clean-100", 1, 10),
        ("train-clean-100", 1, 11),
        ("dev-other", 2, 20),
        ("test-clean", 3, 30),
    ]:
        folder = tmp_path / "LibriSpeech" / subset / str(speaker) / str(chapter)
        folder.mkdir(parents=True)
        (folder / f"{speaker}-{chapter}-0000.flac").touch()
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
        write_alc_recording(tmp_path, layout, speaker, session, prompt, np.zeros(9), bak, **options)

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
