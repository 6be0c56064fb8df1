"""Ctrl-C stops the work, also while a codec has called back into Python."""

import io
import signal
import subprocess
from functools import partial

import pytest

from edge_intox.audio.recording import write_recording
from tests.audio.media import written
from tests.support import EDGE_INTOX


def test_ctrl_c_is_not_taken_for_the_end_of_a_recording(store, sober):
    with subprocess.Popen(
        [EDGE_INTOX, "replay", "-", "--json", "--profiles", store.folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(written("WAV", "PCM_16", sober[: 10 * 16000]))
        process.stdin.flush()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(2)  # until it waits for more
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate()
    assert (process.returncode, b'"summary"' in output, errors.strip()) == (130, False, b"")


@pytest.fixture
def interrupt(monkeypatch):
    """Call it, and Ctrl-C comes as libsndfile next asks for the position in its file."""

    class Interrupted(io.BytesIO):
        def tell(self):
            if due and self.getvalue().startswith(b"fLaC"):
                signal.raise_signal(due.pop())
            return super().tell()

    due, before = [signal.SIGINT], signal.signal(signal.SIGINT, signal.default_int_handler)
    yield partial(monkeypatch.setattr, io, "BytesIO", Interrupted)
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_stops_the_reading_of_a_profile(store, interrupt):
    with store.archive("ana") as archive:
        interrupt()
        with pytest.raises(KeyboardInterrupt):
            list(archive.speech())


def test_ctrl_c_stops_the_writing_of_a_profile(store, model, bea_speech, interrupt):
    interrupt()
    with pytest.raises(KeyboardInterrupt):
        store.save("bea", bea_speech, model)
    assert store.names() == ["ana"]


def test_ctrl_c_stops_the_writing_of_a_recording(sober, tmp_path, interrupt):
    interrupt()
    with pytest.raises(KeyboardInterrupt):
        write_recording(tmp_path / "out.flac", sober)
    assert not list(tmp_path.iterdir())
