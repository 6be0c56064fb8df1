import itertools
import sys

import pytest

from edge_intox.events import State, StateChanged
from edge_intox.outputs.envelope import Envelope

collect_ignore_glob = [] if sys.platform == "linux" else ["*"]


@pytest.fixture
def publish(publisher):
    """Publish a state, or any event. Returns its sequence number."""
    numbers = itertools.count(1)

    def publish(event, driver="ana"):
        if isinstance(event, str):
            event = StateChanged(1.0, driver, State(event), None, ("a", "b"), "simulated")
        publisher.publish(message := Envelope(event, "van-7", "trip", next(numbers), "simulated"))
        return message.sequence

    return publish
