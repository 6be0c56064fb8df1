"""From a van's daemon, through a broker, to the office and back."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.fleet.office import Office, utc
from tests.support import eventually


@pytest.mark.parametrize("share_cues", [False, True])
def test_a_trip_and_its_check_reach_the_database(
    daemon, store, broker, tmp_path, sober, impaired, share_cues
):
    office, outputs = Office(tmp_path, tmp_path / "fleet.db"), {"mqtt": broker.settings}
    office.configure(outputs=outputs)
    daemon.configure(
        profiles=str(store.folder), outputs=outputs, privacy={"share_cues": share_cues}
    )
    with office.collecting(), ThreadPoolExecutor() as pool:
        daemon.start(hurried=True)
        daemon.tell("driver", name="ana")
        check = pool.submit(daemon.run, "check")
        while not check.done():
            for start in range(0, len(sober), 80_000):
                daemon.hear(sober[start : start + 80_000])
        daemon.hear(impaired), daemon.hear(impaired), daemon.hear(impaired)
        eventually(lambda: office.to_test() == [("ana", "alarm")])
        daemon.tell("reset")
        daemon.stop()
        eventually(lambda: office.json("status")["vans"][0]["faults"] == ["offline"])
    summaries = [each for each in office.held("ana") if each["event"] == "summary"]
    assert [(e["kind"], e["state"]) for e in summaries] == [
        ("check", "baseline"),
        ("trip", "alarm"),
    ]
    assert ["statistics" in each for each in summaries] == [share_cues] * 2
    office.log(("ana", utc(0), 0.9, "referred", summaries[0]["trip"]))
    assert office.json("report")["tests"]["alarm"] == {"shifts": 1, "tested": 1, "positive": 1}


def test_a_running_daemon_unlearns_a_trip_with_a_positive_test(
    daemon, store, hook, tmp_path, sober
):
    office = Office(tmp_path, tmp_path / "fleet.db")
    store.set_learning("ana", agreed=True)
    daemon.configure(profiles=str(store.folder), outputs={"command": hook.settings})
    daemon.start(hurried=True)
    daemon.hear(sober), daemon.tell("reset")
    eventually(lambda: store.history("ana").trips)
    office.take(summary := eventually(lambda: hook.heard("summary"))[0])
    office.log(("ana", utc(0), 0.9, "random", summary["trip"]))
    (folder := tmp_path / "for-vans").mkdir()
    office("exclusions", folder)
    daemon.run("drivers", "sync", folder)
    assert (store.names(), store.history("ana").trips) == (["ana"], ())
