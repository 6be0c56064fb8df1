from datetime import UTC, datetime

import pytest

from edge_intox import clock
from edge_intox.events import Health
from edge_intox.outputs import envelope


def test_a_message_that_waited_for_the_clock_gets_the_time_when_it_was_made(monkeypatch):
    old = envelope.Envelope(
        Health(1.0, "ok", ""), "van", "trip", 1, "simulated", clock.uptime_s() - 7200
    )
    monkeypatch.setattr(clock, "is_set", lambda: False)
    assert old.message().utc is None
    monkeypatch.setattr(clock, "is_set", lambda: True)
    age = datetime.now(UTC) - datetime.fromisoformat(old.message().utc)
    assert age.total_seconds() == pytest.approx(7200, abs=60)
