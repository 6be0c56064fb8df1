import hashlib
import hmac
from datetime import datetime

import pytest

from edge_intox import ProfileStore
from edge_intox.errors import ManifestError
from tests.fleet.office import DAY, HOUR, summary, utc
from tests.support import run

STORED = "SELECT driver, time, bac_permille, reason FROM fleet_breath_tests"
TEST = "Zoë", datetime.fromisoformat("2026-03-01T07:30Z").timestamp(), 0.52, "random"
HEADER = "driver,time,bac_permille,reason\n"


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "Zoë,2026-03-01T08:30+01:00,0.52,random",
        "\ufeffsep=;\r\nDriver;Time;BAC permille;Reason;\r\n"
        "Zoë;2026-03-01 07:30:00Z;0,52;Random;\r\n;;;;\r\n",
        "Tests in March\n\nreason\tdriver\ttime\tbac_permille\tnote\n"
        'RANDOM \t ZOË\t2026-03-01 8:30\t".52 ‰"\tx',
        f'{HEADER}Zoe\u0308,2026-03-01 08:30,"0,52",random\n'
        f"{HEADER}zoë,2026-03-01t07:30z,5.2E-01,random",
    ],
)
def test_a_log_gives_the_same_however_it_was_saved(office, text):
    office.take(summary("Zoë", "baseline"))
    (path := office.folder / "log.csv").write_text(text, newline="")
    office("outcomes", path, "--timezone", "Europe/Berlin")
    assert office.rows(STORED) == [TEST]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("ana,2026-03-01T08:30Z,0.05%,random", "per mille"),
        ("ana,2026-03-01T08:30Z,0.25 mg/l,random", "per mille"),
        ("ana,2026-03-01T08:30Z,50,random", "per mille"),
        ("ana,2026-03-01T08:30Z,-0.1,random", "per mille"),
        ("ana,2026-03-01T08:30Z,nan,random", "per mille"),
        ("ana,2026-03-01T08:30Z,,random", "per mille"),
        ("ana,2026-03-01T08:30Z,0,52,random", "more cells"),
        ("ana,2026-03-01T08:30Z,0,hunch", "referred, random or other"),
        (",2026-03-01T08:30Z,0,random", "driver is empty"),
        ("ana,03/01/2026 08:30,0,random", "Write it as"),
        ("ana,2026-03-01,0,random", "Write it as"),
        ("ana,46082.35,0,random", "Write it as"),
        ("ana,2026-10-25T02:30,0,random", "clocks of Europe/Berlin changed"),
        ("ana,2026-03-29T02:30,0,random", "clocks of Europe/Berlin changed"),
        ("bea,2026-03-01T08:30Z,0.9,random", "the two differ"),
    ],
)
def test_a_doubtful_row_is_named_and_nothing_is_stored(office, row, cause):
    rows = [["bea,2026-03-01T08:30Z,0,random"], [row]]
    with pytest.raises(ManifestError, match=f"line 3: .*{cause}"):
        office.log(*rows, header=HEADER.strip(), options=("--timezone", "Europe/Berlin"))
    assert office.rows(STORED) == []


def test_no_zone_and_no_unit_is_guessed(office):
    with pytest.raises(ManifestError, match="no time zone"):
        office.log(("ana", "2026-03-01T08:30", 0, "random", ""))
    with pytest.raises(ManifestError, match="per mille"):
        office.log(("ana", utc(0), 0.05, "random", "%"), header=HEADER.strip() + ",unit")
    with pytest.raises(ManifestError, match='no column "bac_permille"'):
        office.log(("ana", utc(0), 0.05, "random"), header="driver,time,bac,reason")


def test_tests_are_matched_to_the_nearest_trip_within_an_hour(any_office):
    any_office.take(
        summary("ana", "alarm", "early", ago_s=10 * HOUR),
        summary("ana", "suspect", "early", 3, ago_s=10.5 * HOUR, length_s=60, kind="check"),
        summary("ana", "baseline", "late", ago_s=8 * HOUR),
        summary("bea", "baseline", "beas", ago_s=5 * HOUR),
    )
    printed = any_office.log(
        ("ana", utc(10.5 * HOUR), 0, "referred", ""),  # in a check, and in its trip
        ("ana", utc(9.5 * HOUR), 0, "random", ""),  # half an hour from both trips
        ("ana", utc(7 * HOUR), 0.51, "random", ""),
        ("ana", utc(7 * HOUR - 1), 0, "random", ""),
        ("ana", utc(HOUR), 0.5, "referred", "early"),
        ("ana", utc(5 * HOUR), 0, "random", "beas"),
    )
    assert "3 matched, 1 ambiguous, 2 unmatched" in printed
    assert f"ambiguous: ana at {utc(9.5 * HOUR)}: it may be of trip early or late" in printed
    assert f"unmatched: ana at {utc(7 * HOUR - 1)}" in printed
    tests = any_office.json("report")["tests"]
    assert tests["alarm"] == {"shifts": 1, "tested": 1, "positive": 0}
    assert tests["not_referred"] == {"shifts": 2, "tested": 1, "positive": 1}
    any_office.configure(fleet={"limit_permille": 0.2})
    assert any_office.json("report")["tests"]["alarm"]["positive"] == 1


def test_a_log_can_come_before_its_trips_and_again_and_corrected(any_office):
    assert "1 new" in any_office.log(("ana", utc(400), 0.9, "referred", ""))
    any_office.take(summary("ana", "alarm"))
    assert any_office.json("report")["tests"]["alarm"]["positive"] == 1
    assert "1 unchanged" in any_office.log(("ANA", utc(400), 0.9, "referred", ""))
    assert "1 corrected" in any_office.log(("ana", utc(400), 0.09, "referred", ""))
    assert [row[2] for row in any_office.rows(STORED)] == [0.09]


def test_a_name_in_another_letter_case_is_mended_when_the_log_comes_again(office):
    office.log(("Ana", utc(400), 0.9, "referred", ""))
    office.take(summary("ana", "alarm"))
    assert "1 matched" in office.log(("Ana", utc(400), 0.9, "referred", ""))
    assert [row[0] for row in office.rows(STORED)] == ["ana"]


def test_a_space_that_does_not_break_is_a_space(office):
    office.log(("Ana\xa0Lee", utc(400), 0.9, "referred", ""))
    assert [row[0] for row in office.rows(STORED)] == ["Ana Lee"]


def test_names_in_a_log_become_the_vans_pseudonyms(office):
    (key := office.folder / "key").write_text("k" * 32)
    office.configure(privacy={"pseudonym_key_file": str(key)})
    hidden = hmac.new(b"k" * 32, b"ana", hashlib.sha256).hexdigest()[:16]
    office.take(summary(hidden, "alarm"))
    rows = [(name, utc(400 + n), 0.9, "referred", "") for n, name in enumerate(["Ana", hidden])]
    assert "2 matched" in office.log(*rows)
    assert {each["driver"] for each in office.held("ana")} == {hidden}


def test_a_confirmed_positive_leaves_a_learned_baseline_and_stays_out(
    office, store, model, wav, sober, parked, tmp_path
):
    run("drivers", "learn", "ana", "--profiles", store.folder, stdin=b"yes\n")
    wav(sober, "a.wav"), wav(parked, "b.wav")
    (cases := tmp_path / "cases.csv").write_text(
        f"path,time\na.wav,{utc(2 * DAY)}\nb.wav,{utc(DAY)}"
    )
    replay = "replay", cases, "--learn", "--json", "--profiles", store.folder
    office("import", "-", stdin=run(*replay).stdout)
    office.log(("ana", utc(2 * DAY), 0.8, "other", ""), ("ana", utc(DAY), 0, "random", ""))
    (folder := tmp_path / "for-vans").mkdir()
    run("drivers", "export", "--all", folder, "--no-audio", "--profiles", store.folder)
    assert len(store.history("ana").trips) == 2

    assert "1 trip" in office("exclusions", folder)
    run("drivers", "sync", folder, "--profiles", store.folder)
    assert [each.time.isoformat() for each in store.history("ana").trips] == [utc(DAY)]
    run(*replay)
    assert len(ProfileStore(store.folder).history("ana").trips) == 1
    listed = (folder / "excluded-trips.txt").read_text()
    assert not [trip for (trip,) in office.rows("SELECT trip FROM fleet_trips") if trip in listed]
