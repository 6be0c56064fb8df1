import json
import sqlite3
import time
from contextlib import closing

import pytest

from tests.fleet.office import NOW, health, released, state, summary, utc

NAME = "Zacharias"
SEVERAL = f"Bea and {NAME} talk, and nobody has said who drives"
ABOUT_THEM = [
    *(summary(NAME, "alarm", f"t{index}", ago_s=900 + index) for index in range(300)),
    state(NAME, "suspect", "open", 1),
    state(NAME, "suspect", "no clock", 1, ago_s=None),
    health("ok", "h", 1, problems=[{"code": "unknown_driver", "detail": "", "driver": NAME}]),
    state(
        None,
        "unknown",
        "both",
        1,
        reasons=[SEVERAL],
        reason_codes=[{"code": "several_drivers", "drivers": ["Bea", NAME]}],
    ),
    released(None, "unknown", "released", 1, reasons=[SEVERAL]),
    summary("Bea", "baseline", "changed", alarms=1, alarmed_drivers=[NAME]),
]


@pytest.fixture
def fleet(any_office):
    any_office.configure(fleet={"random_share": 1})
    any_office.take(*ABOUT_THEM, *(summary("Bea", "suspect", f"b{index}") for index in range(300)))
    any_office.log((NAME, utc(600), 0.9, "referred", "open"), ("Bea", utc(600), 0, "random", "b1"))
    any_office("status")
    return any_office


def everything(office):
    tables = "messages", "trips", "vehicles", "breath_tests", "draws", "tombstones", "settings"
    return str([office.rows(f"SELECT * FROM fleet_{table}") for table in tables])


def test_an_export_has_all_that_is_held_on_a_driver_and_nothing_of_others(fleet):
    held = fleet.held(NAME.upper())
    kinds = [each["event"] for each in held]
    assert {kind: kinds.count(kind) for kind in kinds} == {
        **{"summary": 300, "state": 2, "mention": 4, "trip": 303, "outcome": 1, "draw": 1}
    }
    assert ABOUT_THEM[0] in held
    assert "Bea" not in json.dumps(held)


def test_a_forgotten_driver_is_gone_and_the_others_are_not(fleet):
    others = fleet.held("Bea")
    printed = fleet("forget", NAME.lower())
    assert "messages: 302, trips and checks: 303, breath tests: 1, random draws: 1" in printed
    assert NAME.lower() not in everything(fleet).lower()
    assert [each["event"] for each in fleet.held("Bea")] == [each["event"] for each in others]


def test_what_comes_late_or_again_does_not_undo_it(fleet):
    fleet("forget", NAME)
    later = NOW - time.time() - 100
    late = [each | {"trip": f"unseen {each['trip']}"} for each in ABOUT_THEM]
    fleet.take(*ABOUT_THEM, *late, state(NAME, "alarm", "open", 2, ago_s=later))
    assert "1 test of a forgotten driver" in fleet.log((NAME, utc(600), 0.9, "referred", "open"))
    fleet("status")
    assert NAME not in everything(fleet)
    fleet.take(state(NAME, "alarm", "hired again", ago_s=later))
    assert (NAME, "alarm") in fleet.to_test()


@pytest.mark.parametrize("any_office", ["sqlite"], indirect=True)
def test_no_byte_of_the_name_is_left_in_sqlites_files_while_another_program_has_them_open(fleet):
    def files_with_it():
        return [
            each for each in fleet.folder.glob("fleet.db*") if NAME.encode() in each.read_bytes()
        ]

    with closing(sqlite3.connect(fleet.place)) as collector:
        collector.execute("SELECT * FROM fleet_settings").fetchall()
        fleet.take(summary(NAME, "alarm", "in the log"))
        assert len(files_with_it()) == 2
        fleet("forget", NAME)
        assert files_with_it() == []


def test_a_driver_whose_name_differs_only_in_its_case_is_another(office):
    office.take(summary("ana", "alarm", "t1"), summary("Ana", "suspect", "t2"))
    office("forget", "ana")
    assert office.to_test() == [("Ana", "suspect")]
