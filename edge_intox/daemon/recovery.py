"""A microphone that is waited for, and opened again, for ever."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass

from edge_intox.audio import Block, Gap
from edge_intox.audio.microphone import capture, configured_microphone
from edge_intox.audio.portaudio import look_again
from edge_intox.config import AudioConfig
from edge_intox.errors import AudioError, MicrophoneError

# While the microphone is closed, a pause, a reload or a stop is noticed this soon.
STEP_S = 0.75
# Listing devices is expensive, but scoring must resume within seconds of one's return.
FIRST_RETRY_S, LAST_RETRY_S = STEP_S, 3 * STEP_S


@dataclass(frozen=True)
class Closed(Gap):
    """Time with the microphone closed: for `cause`, or with None because nobody wanted it."""

    cause: str | None


class Microphone:
    """Yields something every few seconds, whatever happens, so that its reader stays alive."""

    def __init__(self, settings: Callable[[], AudioConfig], is_wanted: Callable[[], bool]) -> None:
        self._settings, self._is_wanted = settings, is_wanted
        self.name: str | None = None  # of the device, while it delivers
        self._counted_at = time.monotonic()
        self._causes: list[str] = []

    def __iter__(self) -> Iterator[Block]:
        retry_s = FIRST_RETRY_S
        while True:
            if not self._is_wanted():
                yield from self._closed(STEP_S, None)
                continue
            try:
                yield from self._open()
            except (MicrophoneError, AudioError) as error:
                retry_s = min(2 * retry_s, LAST_RETRY_S) if self._causes else FIRST_RETRY_S
                # A device can alternate between two errors. Report each once, not at every try.
                self._causes += [] if str(error) in self._causes else [str(error)]
                yield from self._closed(retry_s, self._causes[-1])

    def _open(self) -> Iterator[Block]:
        look_again()
        device = configured_microphone(settings := self._settings())
        try:
            with closing(capture(device)) as source:
                for block in source:
                    self.name, self._causes, self._counted_at = device.name, [], time.monotonic()
                    yield block
                    if not self._is_wanted() or self._settings() != settings:
                        break
        finally:
            self.name = None
        yield from self._closed(0, None)

    def _closed(self, seconds: float, cause: str | None) -> Iterator[Closed]:
        for step in range(round(seconds / STEP_S) + 1):
            time.sleep(STEP_S if step else 0)
            before, self._counted_at = self._counted_at, time.monotonic()
            yield Closed(self._counted_at - before, cause)
