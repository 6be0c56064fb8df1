"""Three tones when an alarm begins."""

from edge_intox.audio.loudspeaker import Loudspeaker, tones
from edge_intox.config import ChimeConfig
from edge_intox.outputs.envelope import Envelope
from edge_intox.outputs.output import Output

TONES_HZ, TONE_S = (1319, 1047, 1319), 0.4


class Chime(Output):
    retry_s = 15.0

    def __init__(self, config: ChimeConfig) -> None:
        self._speaker = Loudspeaker(config.device, "outputs.chime.device")

    def send(self, message: Envelope) -> None:
        if message.is_alarm:
            self._speaker.play(tones(TONES_HZ, TONE_S))

    def probe(self) -> str:
        return self._speaker.probe()

    def is_sounding(self) -> bool:
        return self._speaker.is_sounding()
