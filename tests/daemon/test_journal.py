import logging

from edge_intox.daemon.journal import RateLimit


def test_a_fault_every_five_seconds_for_a_month_makes_a_small_log():
    now = 0
    ration, lines = RateLimit(lambda: now), []
    for now in range(0, 30 * 86400, 5):  # noqa: B007
        if ration.filter(record := logging.makeLogRecord({"msg": "no audio"})):
            lines.append(record.getMessage())
    assert len(lines) in range(30 * 144, 30 * 144 + 41)
    assert lines[-1] in ("(119 lines left out) no audio", "(120 lines left out) no audio")
