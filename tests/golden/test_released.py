"""What release 0.2.0 printed, stored and documented, against today's code."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from edge_intox import Detector, Model, ProfileStore
from edge_intox.config import load_config
from edge_intox.events import State, to_json
from edge_intox.profile.archive import Archive
from tests.golden.scenarios import DEMO, HERE, SCENARIOS, demo
from tests.support import EDGE_INTOX, run, trip

NUMBER = re.compile(r"\d+(?:\.\d+)?")
# Phrases are for people, and may be reworded.
REWORDED = {
    "another voice talks": "the voice does not match the driver's (another person, or microphone)"
}
EXAMPLES = (HERE / "examples.md").read_text()


@pytest.fixture(scope="module")
def released_model():
    return Model.load(HERE / "model-1")


def assert_same(event, golden):
    """Fields may be added. Processors round differently, which moves scores a little."""
    for key, expected in golden.items():
        if key in ("score", "evidence") and expected is not None:
            assert event[key] == pytest.approx(expected, abs=0.05), event
        elif key == "snr_db":
            assert event[key] == pytest.approx(expected, abs=0.11), event
        elif key == "reasons":
            for found, wanted in zip(event[key], expected, strict=True):
                assert NUMBER.sub("", found) == NUMBER.sub("", REWORDED.get(wanted, wanted))
                for a, b in zip(NUMBER.findall(found), NUMBER.findall(wanted), strict=True):
                    assert abs(int(a.replace(".", "")) - int(b.replace(".", ""))) <= 1, event
        else:
            assert event[key] == expected, event


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_golden_replay_gives_the_same_events(request, name, released_model):
    if name.startswith("real_"):
        request.getfixturevalue("reference_audio")
    events = SCENARIOS[name](released_model)
    golden = (HERE / f"replays/{name}.jsonl").read_text().splitlines()
    for event, line in zip(events, golden, strict=True):
        assert_same(json.loads(to_json(event)), json.loads(line))


def test_a_stored_profile_of_one_session_needs_no_rebuilding(released_model, impaired, tmp_path):
    """Its speech is made unreadable, and it still scores as a profile rebuilt from that speech."""
    source, store = HERE / "one-session.profile", ProfileStore(tmp_path)
    with source.open("rb") as file:
        rebuilt = store.save_all("ana", Archive(file, "").speech(), released_model, "new")
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(store.path("ana"), "w") as new:
        new.writestr("profile.json", old.read("profile.json"))
    migrated = store.load("ana", released_model)
    found, expected = (trip(released_model, [each], impaired)[0] for each in (migrated, rebuilt))
    for event, golden in zip(found, expected, strict=True):
        fields = json.loads(to_json(golden))
        fields.pop("reason_codes", None)
        assert_same(json.loads(to_json(event)), fields)
    assert migrated.f0_semitones == pytest.approx(rebuilt.f0_semitones, abs=0.01)
    scatters = (each.baseline.within_scatter for each in (migrated, rebuilt))
    assert next(scatters) == pytest.approx(next(scatters), rel=0.05)


def test_a_saved_trip_goes_on(released_model):
    detector = Detector(released_model, ProfileStore(HERE).load("two-sessions", released_model))
    detector.restore((HERE / "saved-trip.json").read_bytes())
    golden = json.loads((HERE / "replays/demo_stored_profile.jsonl").read_text().splitlines()[-1])
    kept = {key: golden[key] for key in ("driver", "state", "reasons", "evidence", "seconds")}
    assert_same(json.loads(to_json(detector.summary())), kept)
    assert detector.summary().state is State.ALARM


def test_cues_keep_their_documented_names(released_model):
    detector = Detector(released_model, ProfileStore(HERE).load("two-sessions", released_model))
    list(detector.run([demo("impaired")]))
    golden = json.loads((HERE / "cues.json").read_text())
    cues = detector.cues("two-sessions")
    assert list(cues) == list(golden)
    for name, (change, deviation) in golden.items():
        assert cues[name].change == pytest.approx(change, abs=0.02 * deviation)
        assert cues[name].sober_deviation == pytest.approx(deviation, rel=0.01)


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", EXAMPLES, re.DOTALL)


@pytest.fixture
def desk(tmp_path, monkeypatch, wav, sober):
    """A folder with the files that the examples name."""
    (tmp_path / "trips").mkdir()
    copies = {"parked": "enrollment", "trip": "sober", "trips/a": "sober", "simulated": "impaired"}
    for name, source in copies.items():
        shutil.copy(DEMO / f"{source}.opus", tmp_path / f"{name}.wav")
    wav(sober[:16000], "short.wav")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{Path(EDGE_INTOX).parent}:{os.environ['PATH']}")
    return tmp_path


@pytest.mark.parametrize(("index", "printed"), [(0, "BASELINE"), (1, "^baseline$"), (2, "^17$")])
def test_the_released_library_examples_run(desk, index, printed):
    run("enroll", "ana", "parked.wav")
    command = [sys.executable, "-c", examples("python")[index]]
    result = subprocess.run(command, capture_output=True, text=True)
    assert re.search(printed, result.stdout), result.stderr


def test_the_released_replay_examples_run(desk, hook):
    (desk / "cases.csv").write_text(*examples("csv"))
    (desk / "bench.yaml").write_text(json.dumps({"outputs": {"command": hook.settings}}))
    subprocess.run(["sh", "-ec", "".join(examples("sh"))], check=True)
    assert 'tests="2" failures="0"' in (desk / "results.xml").read_text()
    assert (desk / "trips.html").exists()
    assert hook.heard("state")


def test_the_released_configurations_load(tmp_path):
    configs = []
    for text in examples("yaml"):
        (tmp_path / "config.yaml").write_text(text)
        configs.append(load_config(tmp_path / "config.yaml"))
    assert configs[0].alarm.hold_s == 60
    assert configs[1].outputs.mqtt.host == "broker.example.com"
