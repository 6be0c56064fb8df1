import json
import random
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from edge_intox.errors import FleetError
from tests.fleet.office import DAY, HOUR, NOW, Office, health, released, state, summary, utc
from tests.support import refusal, run

TRIPS = (
    "SELECT trip, driver, state, peak, began, ended FROM fleet_trips ORDER BY trip, check_sequence"
)
SILENT = [{"code": "too_little_speech"}]


def test_messages_give_the_same_trips_in_any_order_and_however_often_they_come(any_office):
    def shift(trip):
        return [
            state(None, "unknown", trip, 1, 4000, reason_codes=SILENT),
            health("no_audio", trip, 2, 3900),
            summary("ana", "baseline", trip, 3, 3800, length_s=60, kind="check"),
            state("ana", "suspect", trip, 4, 3000),
            state("ana", "alarm", trip, 5, 2000),
            state("ana", "baseline", trip, 6, 1000),
            health("ok", trip, 7, 900),
            # After a power cut, the summary names nobody.
            summary(None, "unknown", trip, 8, 500, length_s=3600, reason_codes=SILENT),
        ]

    for seed in range(6):
        messages = [each | {"vehicle": f"van-{seed}"} for each in shift(f"t{seed}")] * 2
        random.Random(seed).shuffle(messages)
        for start in range(0, len(messages), 3):
            any_office.take(*messages[start : start + 3])
    expected = (
        ("ana", "baseline", 3, NOW - 4100, NOW - 500),
        ("ana", "baseline", 0, NOW - 3860, NOW - 3800),
    )
    assert any_office.rows(TRIPS) == [(f"t{seed}", *row) for seed in range(6) for row in expected]
    assert any_office.count() == 6 * 8
    assert {van["health"] for van in any_office.json("status")["vans"]} == {"ok"}


def test_a_van_of_the_released_version_has_trips_without_summaries(any_office):
    too_noisy = ["too little of the driver's speech", "it is too noisy"]
    any_office.take(
        released(None, "unknown", "t1", 1, 900, reasons=too_noisy),
        released("ana", "suspect", "t2", 2, 800),
        released("ana", "unknown", "t2", 3, 200, reasons=["no recent speech from the driver"]),
    )
    assert any_office.json("report")["trips"] == {
        "total": 2,
        "assessed": 1,
        "why_not": {"too noisy": 1},
    }
    assert any_office.to_test() == [("ana", "suspect")]
    assert any_office.json("status")["vans"][0]["faults"] == ["old_model"]


def test_a_trip_with_no_clock_is_referred_and_is_matched_by_its_id(any_office):
    any_office.take(summary("ana", "alarm", ago_s=None))
    assert any_office.to_test() == [("ana", "alarm")]
    assert "1 unmatched" in any_office.log(("ana", utc(0), 0.9, "referred", ""))
    assert "1 matched" in any_office.log(("ana", utc(0), 0.9, "referred", "t1"))


BAD = {
    "malformed": [
        b"{",
        b"[]",
        b"\xff\xfe",
        b'{"event": "state", "sequence": 1, "x": ' + b"[" * 30_000 + b"]" * 30_000 + b"}",
        *(
            json.dumps(state("ana", "alarm") | fault).encode()
            for fault in (
                {"state": "drunk"},
                {"state": None},
                {"driver": "a\0b"},
                {"driver": "\ud800"},
                {"trip": "t" * 200},
                {"sequence": 2**64},
                {"utc": "2026-03-01T08:30:00"},
                {"utc": "0001-01-01T00:00:00+01:00"},
            )
        ),
    ],
    "oversized": [json.dumps(state("ana", "alarm", reasons=["x" * 200_000])).encode()],
    "newer_schema": [json.dumps(state("ana", 7, schema=2)).encode()],
}


def test_bad_lines_are_counted_and_stop_nothing(any_office):
    newer = state("ana", "suspect", reason_codes=[{"code": "new", "size": 1}], colour="red")
    lines = [*(line for lines in BAD.values() for line in lines), json.dumps(newer).encode()]
    assert "line 1:" in any_office("import", "-", stdin=b"\r\n".join(lines))
    assert any_office.json("status")["rejected"] == {cause: len(BAD[cause]) for cause in BAD}
    assert any_office.held("ana")[0] == newer


def test_a_replay_is_imported_once_and_a_new_one_takes_its_place(
    office, store, wav, sober, impaired
):
    files = wav(sober, "sober.wav"), wav(impaired, "impaired.wav")
    printed = run("replay", *files, "--json", "--profiles", store.folder).stdout
    assert (
        "Stored 2 messages" in run(*office.arguments("import", "-"), stdin=printed.encode()).stdout
    )
    assert "Stored 0 messages; 2 had" in office("import", "-", stdin="\ufeff" + printed)
    assert office.to_test() == [("ana", "alarm")]
    assert "1 matched" in office.log(("ana", utc(9 * DAY), 0, "random", files[0]))
    office("import", "-", stdin=printed.replace('"state":"baseline"', '"state":"suspect"'))
    assert sorted(office.rows("SELECT state FROM fleet_trips")) == [("alarm",), ("suspect",)]


def test_a_replay_on_a_bench_refers_nobody(office):
    office.take(state("ana", "alarm", "replay-1"))
    assert (office.to_test(), office.json("report")["trips"]["total"]) == ([], 0)


@pytest.mark.parametrize(("content", "cause"), [(b"", "no summary"), (b"driver,time\n", "line 1")])
def test_a_file_without_messages_is_an_error(office, content, cause):
    assert cause in refusal(*office.arguments("import", "-"), stdin=content)


def test_the_database_is_its_owners_alone_even_if_it_was_made_beforehand(office):
    Path(office.place).touch(0o644)
    office.take(state("ana", "alarm"))
    with closing(sqlite3.connect(office.place)) as reader:
        reader.execute("SELECT * FROM fleet_trips")
        assert [stat.S_IMODE(e.stat().st_mode) for e in office.folder.glob("fleet.db*")] == [
            0o600
        ] * 3


def test_a_mistyped_database_is_an_error_and_not_an_empty_fleet(any_office):
    with pytest.raises(FleetError, match="there is no fleet"):
        any_office("status")
    assert not list(any_office.folder.glob("*.db"))


def test_another_file_is_left_as_it_is(office):
    Path(office.place).write_text("driver,time\n" * 100)
    assert "not a database" in refusal(*office.arguments("import", "-"))
    assert Path(office.place).read_text() == "driver,time\n" * 100


@pytest.mark.parametrize(
    "url",
    ["postgres://u:sesame@127.0.0.1:1/x", "mysql://u:sesame@h/x", "postgresql://u:se@sesame@h/x"],
)
def test_an_error_never_shows_a_password(tmp_path, url):
    assert "sesame" not in refusal(*Office(tmp_path, url).arguments("status"))


def test_a_newer_schema_is_refused(office):
    office.take(state("ana", "alarm"))
    with closing(sqlite3.connect(office.place, autocommit=True)) as connection:
        connection.execute("UPDATE fleet_settings SET value = '2' WHERE key = 'schema'")
    assert "has schema 2" in refusal(*office.arguments("status"))


def test_records_expire_by_their_own_time_once_that_is_set(any_office):
    any_office.take(
        summary("ana", "alarm", "old", ago_s=900 * DAY), summary("ana", "alarm", "new", ago_s=HOUR)
    )
    any_office.log(("ana", utc(40 * DAY), 0, "random", ""), ("ana", utc(HOUR), 0, "random", ""))
    assert len(any_office.held("ana")) == 6
    any_office.configure(fleet={"keep_days": 30})
    assert [each["event"] for each in any_office.held("ana")] == ["summary", "trip", "outcome"]


def test_by_default_records_expire_two_years_after_they_were_stored(office, monkeypatch):
    office.take(summary("ana", "alarm"))
    monkeypatch.setattr("time.time", lambda: NOW + 729 * DAY)
    assert office.held("ana")
    monkeypatch.setattr("time.time", lambda: NOW + 732 * DAY)
    assert not office.held("ana")


def test_a_command_without_the_configuration_keeps_what_that_keeps(office, monkeypatch):
    office.configure(fleet={"keep_days": 3650})
    office.take(summary("ana", "alarm"))
    office.configure()
    monkeypatch.setattr("time.time", lambda: NOW + 1000 * DAY)
    assert office.held("ana")
