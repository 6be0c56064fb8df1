"""Stops, power cuts and summaries, on a board whose time is the test's."""

import json
import shutil
import types
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from msgspec.structs import replace

from edge_intox import clock
from edge_intox.audio import duration_s
from edge_intox.audio.blocks import in_blocks
from edge_intox.config import (
    CheckConfig,
    CommandConfig,
    Config,
    DaemonConfig,
    OutputsConfig,
    PrivacyConfig,
    TripConfig,
)
from edge_intox.daemon.erasure import erase_while_stopped
from edge_intox.daemon.keeper import TripKeeper
from edge_intox.daemon.recovery import Closed
from edge_intox.daemon.resources import Resources
from edge_intox.daemon.runner import TripRunner
from edge_intox.daemon.trip_file import TripFile
from edge_intox.daemon.trip_on_disk import TripOnDisk, trips_folder
from edge_intox.events import to_json
from edge_intox.frontend.segmenter import speech_windows
from edge_intox.outputs.envelope import Published
from edge_intox.outputs.publisher import Publisher
from tests.support import hiss

MORNING = datetime(2030, 3, 4, 6, tzinfo=UTC)
MINUTE, HOUR = 60, 3600


class Van(Publisher):
    """It notes what the outputs are sent."""

    def __init__(self, folder, profiles):
        super().__init__()
        self.sent, self.has_clock, self._folder = [], True, folder
        self._boots, self._uptime_s, self._booted = 0, 10.0, MORNING - timedelta(seconds=10)
        self.config = Config(
            profiles,
            trip=TripConfig(keep_on_disk=True),
            daemon=DaemonConfig(folder / "run", state_folder=folder / "card"),
            outputs=OutputsConfig(command=CommandConfig(("true",))),
        )

    def publish(self, message, *, only_at_the_device=False):
        if isinstance(message.event, Published) and not only_at_the_device:
            self.sent.append(json.loads(to_json(message.message())))

    def boot(self, **settings):
        self.config = replace(self.config, **settings)
        self.config.daemon.run_folder.mkdir(exist_ok=True)
        disk = TripOnDisk(trips_folder(self.config) / "van.json")
        keeper = TripKeeper(TripFile(self.config.daemon.run_folder), disk)
        self.runner = TripRunner(Resources.load(self.config), self, keeper)
        self.hear(hiss(2))

    def cut_power(self, seconds):
        shutil.rmtree(self.config.daemon.run_folder)
        self._booted += timedelta(seconds=self._uptime_s + seconds - 10)
        self._boots, self._uptime_s = self._boots + 1, 10.0

    def hear(self, *audio):
        for block in in_blocks(audio, 10 * 16000):
            self._pass(block)

    def stand(self, seconds):
        self.runner.stop_ignition()
        self._pass(Closed(seconds, None))

    def stop_for(self, seconds):
        self.stand(seconds)
        self.runner.start_ignition()
        self.hear(hiss(2))

    def messages(self, kind):
        """Each once, as a receiver would keep them."""
        firsts = {(m["trip"], m["sequence"]): m for m in reversed(self.sent)}
        return [each for each in reversed(firsts.values()) if each["event"] == kind]

    def on_the_card(self):
        return b"".join(path.read_bytes() for path in (self._folder / "card").rglob("*.json"))

    @property
    def state(self):
        return self.runner.summary().state

    def _pass(self, block):
        self._uptime_s += duration_s(block)
        self.runner.hear(block)


@pytest.fixture
def van(store, model, bea_speech, tmp_path, monkeypatch):
    store.save("bea", bea_speech, model)
    van = Van(tmp_path, store.folder)

    def utc_at(then_s):
        return van._booted + timedelta(seconds=then_s) if van.has_clock else None

    monkeypatch.setattr(clock, "time", types.SimpleNamespace(clock_gettime=lambda _: van._uptime_s))
    monkeypatch.setattr(clock, "boot", lambda: str(van._boots))
    monkeypatch.setattr(clock, "utc_at", utc_at)
    return van


def test_a_shift_of_ten_stops_and_two_power_cuts_is_one_trip_with_one_summary(van, sober):
    van.boot()
    van.runner.name_driver("ana")
    for number, talk in enumerate(np.array_split(np.tile(sober, 2), 10)):
        van.hear(talk)
        if number in (3, 7):
            van.runner.stop_ignition()
            van.cut_power(20 * MINUTE)
            van.boot()
        else:
            van.stop_for(20 * MINUTE)
        assert van.state == "baseline" or number < 2
    assert len({each["trip"] for each in van.sent}) == 1
    sequences = [each["sequence"] for each in van.sent]
    assert sequences == sorted(set(sequences))
    van.stand(3 * HOUR)
    (summary,) = van.messages("summary")
    assert summary["trip"] == van.sent[0]["trip"]
    assert (summary["kind"], summary["driver"], summary["identified"]) == ("trip", "ana", "named")
    assert (summary["state"], summary["evidence"], "cues" in summary) == ("baseline", None, False)
    assert summary["speech_s"] == 3.5 * summary["windows"] > 60
    assert summary["began_utc"] == "2030-03-04T06:00:00+00:00"
    assert "2030-03-04T09:22" < summary["ended_utc"] < "2030-03-04T09:24"
    assert summary["seconds"] == pytest.approx(3 * HOUR + 23 * MINUTE, abs=MINUTE)


def test_a_stop_closes_the_microphone_and_keeps_an_alarm(van, impaired, sober):
    van.boot()
    van.hear(impaired)
    van.stand(MINUTE)
    windows = van.runner.summary().windows
    van.hear(sober, sober)
    assert (van.runner.wants_audio(), van.runner.summary().windows) == (False, windows)
    van.cut_power(HOUR)
    van.boot()
    assert (van.runner.wants_audio(), van.state) == (True, "alarm")


@pytest.mark.parametrize("cuts_power", [False, True])
def test_after_a_long_stop_it_is_another_trip(van, impaired, cuts_power):
    van.boot()
    van.hear(impaired)
    if cuts_power:
        van.cut_power(9 * HOUR)
        van.boot()
    else:
        van.stand(9 * HOUR)
        van.stop_for(9 * HOUR)
    (summary,) = van.messages("summary")
    assert (summary["state"], summary["alarms"], summary["identified"]) == ("alarm", 1, "voice")
    assert (van.state, van.runner.trip == summary["trip"]) == ("unknown", False)


def test_another_badge_after_a_stop_begins_another_trip(van, impaired):
    van.boot()
    van.runner.name_driver("ana")
    van.hear(impaired)
    van.stop_for(MINUTE)
    van.runner.name_driver("ana")
    assert (van.state, van.messages("summary")) == ("alarm", [])
    van.stop_for(MINUTE)
    van.runner.name_driver("bea")
    (summary,), state = van.messages("summary"), van.messages("state")[-1]
    assert (summary["driver"], summary["state"]) == ("ana", "alarm")
    assert (state["driver"], state["state"], state["begins_trip"]) == ("bea", "unknown", True)


@pytest.mark.parametrize("restarts", [False, True])
def test_a_badge_puts_off_a_long_stop_but_not_the_trips_end(van, sober, restarts):
    long_s = van.config.trip.long_stop_s
    van.boot()
    van.runner.name_driver("ana")
    van.hear(sober)
    van.stand(long_s - MINUTE)
    van.runner.name_driver("ana")
    if restarts:
        van.boot()
    van.stand(long_s - MINUTE)
    assert not van.messages("summary")
    van.stand(2 * MINUTE)
    van.stand(1)
    (summary,) = van.messages("summary")
    assert summary["ended_utc"] < "2030-03-04T06:03"
    assert summary["seconds"] < 3 * MINUTE


def test_another_voice_after_a_stop_begins_another_trip(van, sober, other_sober):
    van.boot()
    van.hear(sober)
    van.stop_for(MINUTE)
    van.hear(other_sober)
    (summary,), state = van.messages("summary"), van.messages("state")[-1]
    assert (summary["driver"], summary["state"]) == ("ana", "baseline")
    assert (state["driver"], state["state"]) == ("bea", "baseline")


def test_a_passengers_remark_after_a_stop_does_not_end_an_alarm(van, impaired, other_sober):
    van.boot()
    van.hear(impaired)
    van.stop_for(MINUTE)
    van.hear(other_sober[: 20 * 16000])
    assert (van.state, van.messages("summary")) == ("alarm", [])


def test_a_named_drivers_verdict_does_not_cover_whoever_gets_in(van, sober, other_sober):
    van.boot()
    van.runner.name_driver("ana")
    van.hear(sober)
    van.stop_for(MINUTE)
    van.hear(other_sober)
    van.runner.reset()
    (summary,) = van.messages("summary")
    assert (summary["state"], summary["reason_codes"][-1]["code"]) == ("unknown", "voice_mismatch")


@pytest.mark.parametrize(("off_s", "trips"), [(20 * MINUTE, 1), (9 * HOUR, 2)])
def test_with_no_clock_the_evidence_is_kept_until_there_is_one(van, sober, off_s, trips):
    van.boot()
    van.hear(sober)
    van.stand(1)
    evidence, van.has_clock = van.runner.summary().evidence, False
    for _ in range(2):
        van.cut_power(off_s / 2)
        van.boot()
        assert (van.runner.summary().evidence, van.state) == (evidence, "unknown")
    van.runner.name_driver("ana")
    van.has_clock = True
    van.hear(hiss(2))
    assert len({each["trip"] for each in van.sent}) == trips
    assert (van.runner.summary().identified, len(van.messages("summary"))) == ("named", trips - 1)


def test_a_late_clock_does_not_end_this_mornings_alarm(van, impaired):
    van.boot()
    van.cut_power(9 * HOUR)
    van.has_clock = False
    van.boot()
    van.hear(impaired)
    van.has_clock = True
    van.hear(hiss(2))
    assert van.state == "alarm"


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


def test_a_check_is_due_once_a_shift_and_not_after_a_short_stop(van):
    van.boot(trip=TripConfig(), check=CheckConfig(at_shift_start=True))
    assert [van.runner.take_due_check() for _ in range(2)] == [True, False]
    van.stop_for(20 * MINUTE)
    van.runner.reset()
    assert not van.runner.take_due_check()
    van.cut_power(20 * MINUTE)
    van.boot()
    assert not van.runner.take_due_check()
    van.stand(9 * HOUR)
    assert not van.runner.take_due_check()
    van.stop_for(1)
    assert van.runner.take_due_check()
    van.cut_power(9 * HOUR)
    van.boot()
    assert van.runner.take_due_check()


def test_four_short_commands_an_hour_add_up_to_a_verdict_and_keep_it(van, sober):
    van.boot()
    van.runner.name_driver("ana")
    talk, states = np.concatenate([each.samples for each in speech_windows(sober)]), []
    road = hiss(15 * MINUTE, level=float(np.sort(np.abs(sober))[len(sober) // 4]))
    for command in np.split(talk[: 16 * 24000], 16):  # of 1.5 s
        van.hear(command, road)
        states.append(van.state)
    assert states.index("baseline") <= 10
    assert set(states[states.index("baseline") :]) == {"baseline"}
    assert not van.messages("summary")
