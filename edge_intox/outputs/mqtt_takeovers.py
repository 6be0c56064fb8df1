"""Notices a second client with our id. The broker lets each of the two push the other off."""

import logging
import math

from edge_intox.clock import uptime_s

# Not every broker says why it hangs up. So many hang-ups in a row are taken for take-overs.
MIN_HANGUPS = 3
FIRST_PAUSE_S, MAX_PAUSE_S = 15, 60
# They have ended after this long without one. The other client pauses too, so they come in turns.
CALM_S = 3 * MAX_PAUSE_S

log = logging.getLogger(__name__)


class Takeovers:
    def __init__(self, client_id: str) -> None:
        self._why = (
            f'the broker hangs up, probably because another client has the id "{client_id}". '
            "Give each van its own outputs.mqtt.client_id. If each has one, check the network."
        )
        self._hangups, self._pause_s, self._last_s = 0, 0, -math.inf

    def on_hangup(self, *, is_takeover: bool) -> None:
        """`is_takeover` if the broker has said so."""
        if self._calm_s >= CALM_S:
            self.start_over()
        self._hangups, self._last_s = self._hangups + 1, uptime_s()
        if self._pause_s:
            self._pause_s = min(2 * self._pause_s, MAX_PAUSE_S)
        elif is_takeover or self._hangups >= MIN_HANGUPS:
            self._pause_s = FIRST_PAUSE_S
            log.warning("output mqtt: %s", self._why)

    def start_over(self) -> None:
        """The hang-ups so far are long past, or had another cause."""
        self._hangups = self._pause_s = 0

    def why(self) -> str | None:
        return self._why if self._pause_s and self._calm_s < CALM_S else None

    @property
    def is_paused(self) -> bool:
        """Whether to stay off the broker while there is nothing to send."""
        return self._calm_s < self._pause_s

    @property
    def _calm_s(self) -> float:
        return uptime_s() - self._last_s
