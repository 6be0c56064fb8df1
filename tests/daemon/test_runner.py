"""The trip in progress, fed faster than real time."""

import json
import shutil

import pytest

from edge_intox import clock
from edge_intox.audio import Gap
from edge_intox.config import ChimeConfig, Config
from edge_intox.daemon.keeper import TripKeeper
from edge_intox.daemon.resources import Resources
from edge_intox.daemon.runner import TripRunner
from edge_intox.daemon.trip_file import TripFile
from edge_intox.daemon.trip_on_disk import TripOnDisk
from edge_intox.events import State, StateChanged
from edge_intox.outputs.chime import Chime
from edge_intox.outputs.stream import Stream
from tests.support import eventually


@pytest.fixture
def start(store, tmp_path, publisher):
    def started():
        keeper = TripKeeper(TripFile(tmp_path), TripOnDisk(tmp_path / "on-disk.json"))
        return TripRunner(Resources.load(Config(store.folder)), publisher, keeper)

    return started


def test_a_restart_keeps_the_evidence_but_does_not_claim_baseline(start, publisher, sober):
    (runner := start()).hear(sober)
    assert runner.summary().state == State.BASELINE
    runner.stop()
    restarted = start()
    assert publisher.latest[StateChanged].event.state == State.UNKNOWN
    assert publisher.latest[StateChanged].sequence > 4
    assert restarted.summary().evidence == runner.summary().evidence


def test_a_pause_outlasts_a_restart_and_nothing_is_scored_in_it(start, sober):
    start().pause()
    (runner := start()).hear(sober)
    assert (runner.wants_audio(), runner.summary().windows) == (False, 0)
    runner.resume()
    runner.hear(sober)
    assert runner.summary().state == State.BASELINE


def test_many_losses_of_audio_are_added_up(start, publisher, sober):
    lines, runner = [], start()
    publisher.add("lines", Stream(lines.append))
    for block in [Gap(0.5), sober[:8000]] * 21:
        runner.hear(block)
    runner.stop()
    publisher.retire(publisher.workers)
    lost = [json.loads(line)["detail"] for line in lines if b"audio_lost" in line]
    assert lost == ["0.5 s went missing", "10.0 s went missing"]


def test_a_reboot_ends_the_trip(start, impaired, tmp_path, monkeypatch):
    start().hear(impaired)
    assert start().summary().state == State.ALARM
    (tmp_path / "boot_id").write_text("another boot")
    monkeypatch.setattr(clock, "BOOT_ID", tmp_path / "boot_id")
    assert start().summary().state == State.UNKNOWN


@pytest.mark.parametrize(
    "damage", [lambda data: data[:50], lambda data: data.replace(b'"f0":', b'"f0":[],"x":')]
)
def test_a_damaged_trip_file_does_not_keep_it_from_starting(start, impaired, tmp_path, damage):
    start().hear(impaired)
    path = TripFile(tmp_path).path
    path.write_bytes(damage(path.read_bytes()))
    assert start().summary().state == State.UNKNOWN


def test_an_alarm_outlasts_a_new_profile_but_not_the_drivers_deletion(
    start, store, model, speech, impaired, tmp_path
):
    (runner := start()).hear(impaired)
    store.save("ana", speech, model, "replace")
    runner.use(runner.resources.with_current_profiles())
    assert runner.summary().state == State.ALARM
    assert b"ana" in TripFile(tmp_path).path.read_bytes()
    store.delete("ana")
    runner.forget("ana")
    runner.use(runner.resources.with_current_profiles())
    assert (runner.summary().state, runner.summary().driver) == (State.UNKNOWN, None)
    assert b"ana" not in TripFile(tmp_path).path.read_bytes()


def test_nothing_is_scored_while_the_chime_plays(start, publisher, impaired):
    if not shutil.which("aplay"):
        pytest.skip("needs alsa-utils")
    (runner := start()).hear(impaired)
    scored = runner.summary().windows
    publisher.add("chime", Chime(ChimeConfig("null")))
    eventually(publisher.is_sounding)
    runner.hear(impaired)
    assert runner.summary().windows == scored
    eventually(lambda: not publisher.is_sounding())
    runner.hear(impaired)
    assert runner.summary().windows > scored
