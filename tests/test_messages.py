"""What the product really prints and sends, against the published JSON Schema."""

import json

import jsonschema
import msgspec
import pytest

from edge_intox.audio import Gap
from edge_intox.config import CommandConfig
from edge_intox.events import Health, Message, to_json
from edge_intox.outputs.command import Command
from edge_intox.outputs.envelope import Envelope
from tests.golden.scenarios import HERE
from tests.support import ROOT, eventually, hiss, silence, trip


@pytest.fixture(scope="module")
def schema():
    document = json.loads((ROOT / "docs/messages.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(document)
    return jsonschema.Draft202012Validator(document)


@pytest.fixture(scope="module")
def events(model, profile, sober, impaired):
    clipped = (sober[: 20 * 16000] * 30).clip(-1, 1)
    audio = clipped, sober[: 30 * 16000], silence(10), Gap(1), hiss(1), impaired, impaired
    events, summary = trip(model, [profile], *audio)
    return [*events, summary]


def test_every_event_fits_the_schema_and_reads_back(schema, events):
    for event in events:
        schema.validate(json.loads(line := to_json(event)))
        assert msgspec.json.decode(line, type=Message) == event
    assert len({type(event) for event in events}) == 5


def test_each_phrase_has_its_code(events):
    rows = [json.loads(to_json(event)) for event in events if hasattr(event, "reasons")]
    codes = {
        phrase: code
        for row in rows
        for phrase, code in zip(row["reasons"], row["reason_codes"], strict=True)
    }
    assert codes["the audio is clipped"] == {"code": "windows_skipped", "cause": "clipped"}
    assert codes["no audio"] == {"code": "not_listening", "status": "no_audio"}
    slower = [(p, c) for p, c in codes.items() if c.get("cue") == "log_phone_duration"]
    assert slower
    assert all(phrase == f"speech {code['size']:.0f}% slower" for phrase, code in slower)


def test_an_outputs_messages_fit_the_schema(schema, events, publisher, hook):
    publisher.add("command", Command(CommandConfig((str(hook.path),), heartbeat_s=0.1)))
    for sequence, event in enumerate(events):
        publisher.publish(Envelope(event, "van-7", "trip", sequence, "simulated"))
    eventually(lambda: hook.heard("heartbeat"))
    for kind in ("state", "health", "heartbeat"):
        message = eventually(lambda kind=kind: hook.heard(kind))[-1]
        schema.validate(message)
        assert (message["schema"], message["vehicle"], message["basis"]) == (
            1,
            "van-7",
            "simulated",
        )


def test_the_messages_of_the_earlier_release_are_read_as_version_1(schema):
    lines = (HERE / "replays/demo_eventful_trip.jsonl").read_text().splitlines()
    assert all(schema.is_valid(json.loads(line)) for line in lines)
    assert {msgspec.json.decode(line, type=Message).schema for line in lines} == {1}


@pytest.mark.parametrize("wrong", [{"status": "sober"}, {"t": "noon"}, {"event": "verdict"}])
def test_the_schema_refuses_what_is_no_message(schema, wrong):
    assert not schema.is_valid(json.loads(to_json(Health(1.0, "ok", ""))) | wrong)
