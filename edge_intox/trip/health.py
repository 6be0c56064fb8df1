"""Whether anything is being heard, and if not, why."""

from edge_intox.events import Health, Outage
from edge_intox.frontend.segmenter import Tick

NO_AUDIO_S = 8.0


class InputHealth:
    """Each method returns an event only for a change."""

    def __init__(self) -> None:
        self.outage: Outage | None = None
        self._detail = ""
        self._dead_s = 0.0

    def on_outage(self, t: float, status: Outage, detail: str) -> Health | None:
        if (self.outage, self._detail) == (status, detail):
            return None
        self.outage, self._detail = status, detail
        return Health(t, status, detail)

    def on_tick(self, tick: Tick) -> Health | None:
        self._dead_s = self._dead_s + tick.seconds if tick.dead else 0.0
        if tick.dead and (self.outage or self._dead_s >= NO_AUDIO_S):
            if not tick.is_speech:  # a gap has no frames, and tells nothing of the microphone
                if self.outage == "no_audio":
                    return None
                return self.on_outage(tick.t, "no_audio", "a stretch of audio is missing")
            return self.on_outage(tick.t, "no_audio", "no sound arrives: is the microphone muted?")
        if self.outage:
            self.outage = None
            return Health(tick.t, "ok", "sound is arriving")
        return None
