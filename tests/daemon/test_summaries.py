"""A trip's summary, and what is kept on the card for it."""

import json

import pytest

from edge_intox.config import (
    OutputsConfig,
    PrivacyConfig,
    TripConfig,
)
from edge_intox.daemon import erasure
from edge_intox.daemon.control import claimed
from edge_intox.daemon.erasure import erase_while_stopped, leave_out_of_learning_while_stopped
from edge_intox.daemon.protocol import run_folder
from edge_intox.errors import DaemonError
from tests.daemon.van import HOUR, MINUTE
from tests.support import hiss


def test_by_default_a_power_cut_leaves_a_summary_and_nothing_of_the_driver(van, impaired):
    van.boot(trip=TripConfig())
    van.hear(impaired, hiss(5 * MINUTE))
    assert b"ana" not in van.on_the_card()
    van.cut_power(MINUTE)
    van.boot()
    (summary,) = van.messages("summary")
    assert (summary["trip"], summary["driver"], summary["alarms"]) == (van.sent[0]["trip"], None, 1)
    assert (summary["ended_utc"][:16], van.state) == ("2030-03-04T06:05", "unknown")


def test_with_no_output_nothing_is_written_to_the_card(van, sober):
    van.boot(trip=TripConfig(), outputs=OutputsConfig())
    van.hear(sober)
    van.stop_for(MINUTE)
    assert van.on_the_card() == b""


def test_a_summary_that_the_power_cut_overtakes_is_sent_again(van, sober):
    van.boot()
    van.hear(sober)
    van.runner.reset()
    first, van.sent = van.messages("summary"), []
    van.cut_power(MINUTE)
    van.boot()
    assert van.messages("summary") == first != []


def test_a_silent_trip_has_a_summary_and_a_night_in_the_yard_has_none(van):
    van.boot()
    for _ in range(3):
        van.stand(3 * HOUR)
    van.runner.reset()
    (summary,) = van.messages("summary")
    assert (summary["state"], summary["windows"], van.runner.wants_audio()) == ("unknown", 0, True)
    assert summary["reason_codes"] == [{"code": "too_little_speech"}]


def test_cues_are_in_a_summary_only_if_they_are_shared(van, impaired):
    for shares in False, True:
        van.boot(privacy=PrivacyConfig(share_cues=shares))
        van.hear(impaired)
        van.runner.reset()
    plain, shared = van.messages("summary")
    assert "semitones" not in json.dumps(plain)
    assert (shared["cues"]["f0_semitones"] > 1, shared["evidence"] > 0) == (True, True)


@pytest.mark.parametrize("is_running", [True, False])
def test_a_deleted_driver_leaves_the_card(van, store, impaired, is_running):
    van.boot()
    van.hear(impaired)
    van.runner.reset()
    van.hear(impaired[: 5 * 16000])
    assert b'"ana"' in van.on_the_card()
    store.delete("ana")
    if is_running:
        van.runner.forget("ana")
    else:
        van.cut_power(MINUTE)
        erase_while_stopped(van.config, "ana")
    assert b'"ana"' not in van.on_the_card()


def test_a_trip_on_the_card_is_left_out_of_learning_after_an_erasure(van, store, sober):
    store.set_learning("ana", agreed=True)
    van.boot()
    van.hear(sober)
    van.runner.stop_ignition()
    for erases in False, True:
        van.cut_power(MINUTE)
        if erases:
            leave_out_of_learning_while_stopped(van.config, "ana")
        van.boot()
        assert bool(van.runner.lessons()) is not erases


def test_no_daemon_starts_until_an_erasure_has_reached_the_outbox(van, impaired, monkeypatch):
    van.boot()
    van.hear(impaired)
    van.cut_power(MINUTE)
    (folder := run_folder(van.config)).mkdir(exist_ok=True)
    refused = []

    def start_a_daemon(config, name):
        with pytest.raises(DaemonError), claimed(folder):
            pass
        refused.append(name)

    monkeypatch.setattr(erasure, "erase_stored", start_a_daemon)
    erase_while_stopped(van.config, "ana")
    with claimed(folder):
        assert refused == ["ana"]
