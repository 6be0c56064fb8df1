"""Simulated speech never passes for recorded."""

import pytest

from edge_intox.audio.recording import FORMATS, load_recording
from edge_intox.lab.corpus.marking import any_simulated
from edge_intox.lab.corpus.read import read_corpus
from tests.support import run


@pytest.mark.parametrize("suffix", FORMATS)
def test_what_simulate_writes_is_known_for_simulated(tmp_path, wav, sober, suffix):
    source, target = wav(sober[:48000]), tmp_path / f"out{suffix}"
    run("simulate", source, target, "--dose", 0)
    (tmp_path / "corpus.csv").write_text(f"path,speaker,session\n{source},a,1\n{target},a,2")
    sessions = read_corpus(tmp_path / "corpus.csv")
    assert [any_simulated([each]) for each in sessions] == [False, True]
    assert len(load_recording(target)) == pytest.approx(48000, rel=0.1)
