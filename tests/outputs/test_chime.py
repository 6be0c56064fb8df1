import shutil

import numpy as np
import pytest
import soundfile

from edge_intox.config import ChimeConfig
from edge_intox.errors import OutputError
from edge_intox.outputs.chime import Chime
from tests.support import eventually


@pytest.fixture
def speaker(tmp_path, monkeypatch):
    """Define an ALSA device "van" as one of its plugins. Return its recording."""
    if not shutil.which("aplay"):
        pytest.skip("needs alsa-utils")
    monkeypatch.setenv("HOME", str(tmp_path))

    def define(plugin, hardware="null"):
        played = tmp_path / "played.wav"
        (tmp_path / ".asoundrc").write_text(
            "pcm.mapped { type mmap_emul slave.pcm pulse }\n"
            "pcm.stereo { type multi slaves.a { pcm mapped channels 2 }\n"
            "  bindings.0 { slave a channel 0 } bindings.1 { slave a channel 1 } }\n"
            f'pcm.tape {{ type file slave.pcm {hardware} file "{played}" format wav }}\n'
            f"pcm.van {{ type {plugin} slave.pcm tape }}\n"
        )
        return played

    return define


@pytest.mark.parametrize("plugin", ["copy", "vdownmix"], ids=["only stereo", "only 4 to 6"])
def test_it_sounds_on_a_device_that_refuses_mono(
    speaker, microphone, publisher, publish, monkeypatch, plugin
):
    monkeypatch.setenv("PULSE_SERVER", microphone.env["PULSE_SERVER"])
    played = speaker(plugin, hardware="stereo")
    worker = publisher.add("chime", Chime(ChimeConfig("van")))
    publish("alarm")
    eventually(lambda: not worker.queue.waiting(), 10)
    assert worker.fault is None
    sound, rate_hz = soundfile.read(played, always_2d=True)
    assert sound.shape[1] == 2
    first_tone = sound[: round(0.4 * rate_hz), 0]
    assert np.abs(np.fft.rfft(first_tone)).argmax() / 0.4 == pytest.approx(1319, abs=3)


def test_a_fault_has_aplays_reason(speaker):
    with pytest.raises(OutputError, match=r'"absent" .*audio open error: No such file'):
        Chime(ChimeConfig("absent")).probe()


def test_an_alarm_that_ended_unheard_is_reported_and_not_sounded_late(speaker, publisher, publish):
    chime = Chime(ChimeConfig("van"))
    chime.retry_s = 0.05
    worker = publisher.add("chime", chime)
    publish("alarm"), publish("unknown")
    eventually(lambda: not worker.queue.waiting())
    played = speaker("copy")
    publish("baseline")
    eventually(lambda: not worker.queue.waiting())
    assert worker.fault == "an alarm of trip trip has not been delivered."
    assert not played.exists()
