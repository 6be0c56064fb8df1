import time

from tests.fleet.office import DAY, HOUR, health, state, summary, utc

NASTY = "<script>\x1b[2J'; DROP TABLE fleet_trips; --\n%s"


def test_the_referred_are_listed_gravest_first(any_office):
    any_office.take(
        summary("ana", "suspect", "t1"),
        state("bea", "alarm", "t2", 1),
        state("bea", "baseline", "t2", 2),
        state("cem", "suspect", "t3", 1),
        state("cem", "baseline", "t3", 2),
        state(
            "dan", "unknown", "t4", 1, reason_codes=[{"code": "voice_mismatch", "driver": "dan"}]
        ),
        summary("eva", "alarm", "t5", ago_s=2 * DAY),
        summary("fay", "baseline", "t6"),
    )
    assert any_office.to_test() == [("bea", "alarm"), ("ana", "suspect"), ("dan", "voice_mismatch")]


def test_a_test_answers_a_referral_but_not_a_later_alarm(any_office):
    any_office.take(state("ana", "suspect", sequence=1, ago_s=3 * HOUR))
    any_office.log(("ana", utc(2.5 * HOUR), 0, "referred", ""))
    any_office.take(
        summary("ana", "suspect", sequence=2, ago_s=2 * HOUR, kind="check", length_s=HOUR)
    )
    assert any_office.to_test() == []
    any_office.take(state("ana", "alarm", sequence=3, ago_s=HOUR))
    assert any_office.to_test() == [("ana", "alarm")]


def test_an_alarm_of_a_recordings_earlier_driver_is_theirs(office):
    office.take(summary("bea", "baseline", alarms=1, alarmed_drivers=["ana"]))
    assert office.to_test() == [("ana", "alarm")]


def test_every_van_is_listed_with_its_faults(any_office, model):
    problem = {"code": "configuration_refused", "detail": "", "driver": None}
    vans = {
        "well": [health("ok"), health("audio_lost", sequence=3)],
        "parked": [health("paused")],
        "deaf": [health("no_audio"), health("audio_lost", sequence=3)],
        "refused": [health("ok", problems=[problem])],
        "empty": [state(None, "unknown", reason_codes=[{"code": "no_profile"}])],
        "late": [health("ok", "t2", 1, ago_s=60), health("no_audio", "t1", 8, ago_s=600)],
    }
    for name, messages in vans.items():
        any_office.take(*(each | {"vehicle": name, "model": model.version} for each in messages))
    any_office.take(*(health("ok", vehicle=f"old-{index}") for index in range(9)))
    assert {van["vehicle"]: van["faults"] for van in any_office.json("status")["vans"]} == {
        **{"well": [], "parked": [], "late": [], "deaf": ["deaf"]},
        **{"refused": ["misconfigured"], "empty": ["misconfigured"]},
        **{f"old-{index}": ["old_model"] for index in range(9)},
    }
    assert "deaf: deaf" in any_office("status")


def test_the_draw_is_fixed_for_a_day_and_stored_with_its_probability(any_office, monkeypatch):
    any_office.take(*(summary(f"d{index}", "baseline", f"t{index}") for index in range(1000)))
    any_office.take(*(summary(f"gone{n}", "baseline", f"g{n}", ago_s=9 * DAY) for n in range(99)))
    any_office.configure(fleet={"random_share": 0.2})
    today = any_office.json("status")["to_test"]
    assert 130 < len(today) < 270  # over 5 standard deviations
    assert {(e["driver"][0], e["reason"], e["probability"]) for e in today} == {
        ("d", "random", 0.2)
    }
    assert any_office.held(today[0]["driver"])[-1]["probability"] == 0.2
    any_office.configure(fleet={"random_share": 0.5})
    assert any_office.json("status")["to_test"] == today
    tomorrow = time.time() + DAY
    monkeypatch.setattr("time.time", lambda: tomorrow)
    drawn = {each["driver"] for each in any_office.json("status")["to_test"]}
    assert 410 < len(drawn) < 590
    assert not drawn >= {each["driver"] for each in today}


def test_a_name_stays_text_in_sql_html_and_the_terminal(any_office):
    any_office.take(summary(NASTY, "alarm", vehicle=NASTY), health("no_audio", vehicle=NASTY))
    any_office.take(summary("ana", "unknown", "t2", reason_codes=[{"code": NASTY}]))
    any_office("report", page := any_office.folder / "report.html")
    assert any_office.to_test() == [(NASTY, "alarm")]
    assert page.read_text().count("&lt;script&gt;") == 2
    assert "<script" not in page.read_text()
    printed = any_office("status") + any_office("forget", NASTY)
    assert printed.count(r"<script>\x1b[2J'; DROP TABLE fleet_trips; --\n%s") == 4
    assert any_office.to_test() == []
