"""One line that is active during an alarm, and one that pulses while the driver is assessed."""

from pathlib import Path

import gpiod
from gpiod.line import Direction, Value

from edge_intox.config import GpioConfig
from edge_intox.errors import OutputError
from edge_intox.events import State, StateChanged
from edge_intox.outputs.envelope import Envelope
from edge_intox.outputs.output import Output

CONSUMER = "edge-intox"


class Gpio(Output):
    """A line keeps its level when its process dies. So life is shown by pulses, not by a level."""

    def __init__(self, config: GpioConfig) -> None:
        self._config = config
        self.heartbeat_s = 0.5 if config.heartbeat_line else None
        self._requests: dict[str, gpiod.LineRequest] = {}
        self._state = State.UNKNOWN
        self._pulse = False

    def send(self, message: Envelope) -> None:
        if isinstance(message.event, StateChanged):
            self._state = message.event.state
        self._set(self._config.line, self._state is State.ALARM)

    def heartbeat(self) -> None:
        if self._config.heartbeat_line:
            self._pulse = not self._pulse and self._state is not State.UNKNOWN
            self._set(self._config.heartbeat_line, self._pulse)

    def probe(self) -> str:
        names = filter(None, (self._config.line, self._config.heartbeat_line))
        return ", ".join(f"{name} is free on {find_line(name)[0]}" for name in names)

    def close(self) -> None:
        for request in self._requests.values():
            request.release()

    def _set(self, name: str, active: bool) -> None:
        value = Value.ACTIVE if active else Value.INACTIVE
        # Taken out first, so that the line of a chip that was unplugged is looked for again.
        if request := self._requests.pop(name, None):
            request.set_value(request.offsets[0], value)
        else:
            chip, offset = find_line(name)
            settings = gpiod.LineSettings(
                Direction.OUTPUT, active_low=self._config.active_low, output_value=value
            )
            request = gpiod.request_lines(chip, {offset: settings}, CONSUMER)
        self._requests[name] = request


def find_line(name: str) -> tuple[str, int]:
    """By name, since chips' numbers differ between boards and kernels."""
    for path in map(str, sorted(Path("/dev").glob("gpiochip*"))):
        try:
            with gpiod.Chip(path) as chip:
                lines = list(map(chip.get_line_info, range(chip.get_info().num_lines)))
        except OSError as error:
            raise OutputError(
                f"cannot open {path}: {error.strerror}. Let the gpio group use it."
            ) from error
        for line in lines:
            if line.name == name and line.used and line.consumer != CONSUMER:
                raise OutputError(f'GPIO line "{name}" is held by "{line.consumer}". Use another.')
            if line.name == name:
                return path, line.offset
    raise OutputError(f'no GPIO line is named "{name}". Take a name from `gpioinfo`.')
