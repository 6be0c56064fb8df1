"""A button between a GPIO line and ground, which starts a spoken check."""

from collections.abc import Generator
from datetime import timedelta

import gpiod
from gpiod.line import Bias, Edge

from edge_intox.outputs.gpio import CONSUMER, find_line

DEBOUNCE = timedelta(milliseconds=50)
WAIT_S = 1.0


def presses(line: str) -> Generator[bool]:
    """Yield at least once a second whether it was pressed. A press during a check is dropped."""
    chip, offset = find_line(line)
    settings = gpiod.LineSettings(
        edge_detection=Edge.FALLING, bias=Bias.PULL_UP, debounce_period=DEBOUNCE
    )
    with gpiod.request_lines(chip, {offset: settings}, CONSUMER) as request:
        while True:
            yield (is_pressed := request.wait_edge_events(WAIT_S))
            while is_pressed and request.wait_edge_events(0):
                request.read_edge_events()
