import json
import stat

import numpy as np
import pytest

from edge_intox.fleet import estimates, strata
from edge_intox.fleet.trips import Concern
from tests.fleet.office import DAY, summary, utc
from tests.support import refusal, run


def add(office, groups, first=0):
    """Each group is a state, its shifts, and the tests of the first ones as (reason, result)."""
    messages, rows = [], []
    for state, shifts, tests in groups:
        for index in range(shifts):
            trip = first + len(messages)
            messages.append(summary(f"d{trip % 97}", state, f"t{trip}", ago_s=DAY + trip))
            rows += [
                (f"d{trip % 97}", utc(trip), each[1], each[0], f"t{trip}")
                for each in tests[index : index + 1]
            ]
    office.take(*messages)
    office.log(*rows)


def results(reason, positives, negatives):
    return [(reason, 0.9)] * positives + [(reason, 0)] * negatives


def test_the_figures_are_weighted_for_who_was_tested(any_office):
    unfair = results("other", 30, 0) + results("referred", 5, 0)
    add(
        any_office,
        [
            ("alarm", 20, results("referred", 10, 10)),
            ("suspect", 180, results("referred", 15, 75) + results("other", 9, 0)),
            ("baseline", 3800, results("random", 2, 188) + unfair),
        ],
    )
    report = any_office.json("report")
    # 10 + 30 drinkers are among the 200 referred, and 40 among the others.
    values = [
        report[key]["value"] for key in ("sensitivity", "right_referrals", "prevalence", "gain")
    ]
    assert values == pytest.approx([0.5, 0.2, 0.02, 10])
    assert report["tests_left_out"] == {"other_reason": 39, "shift_not_referred": 5}
    assert report["referrals"]["share"]["value"] == pytest.approx(175 / 3975, abs=1e-4)
    assert (report["verdict"], list(report["more_tests"])) == ("works", ["sensitivity"])


def test_a_random_test_counts_by_the_inverse_of_its_days_probability():
    tested = [
        strata.Tested("ana", Concern.NONE, True, 0.5),
        strata.Tested("bea", Concern.NONE, False, 0.1),
    ]
    (stratum,) = strata.stratified([strata.Shifts("ana", Concern.NONE, 1, 100)], tested)
    assert stratum.share[0] == pytest.approx(2 / 12)


def test_without_random_tests_it_cannot_tell_and_asks_for_them(office):
    add(office, [("suspect", 100, results("referred", 40, 60)), ("baseline", 1900, [])])
    office("report", page := office.folder / "report.html")
    report = office.json("report")
    assert (report["verdict"], report["sensitivity"], report["gain"]) == ("cannot_tell", None, None)
    assert report["right_referrals"]["value"] == 0.4
    assert report["more_tests"]["verdict"]["random"] > 0
    assert "no random tests" in page.read_text()
    assert stat.S_IMODE(page.stat().st_mode) == 0o600


def test_referrals_that_are_no_better_than_chance_get_a_no(office):
    add(
        office,
        [
            ("suspect", 500, results("referred", 50, 450)),
            ("baseline", 2000, results("random", 100, 900)),
        ],
    )
    assert office.json("report")["verdict"] == "does_not_work"


def test_a_shift_with_a_check_is_promised_more_referrals(any_office):
    checks = [summary("ana", "baseline", f"t{n}", 1, kind="check") for n in range(10)]
    silent = summary("ana", "unknown", "s", kind="check", reason_codes=[{"code": "not_asked"}])
    any_office.take(*checks, silent, *(summary("ana", "baseline", f"t{n}") for n in range(20)))
    report = any_office.json("report")
    assert report["checks"] == {"total": 11, "assessed": 10, "why_not": {"not_asked": 1}}
    assert report["referrals"]["promised"] == pytest.approx((0.05 + 1 - 0.95**2) / 2, abs=1e-4)


def test_it_names_the_driver_on_whom_referrals_gather(office):
    add(office, [("suspect", 97, []), ("baseline", 1843, [])])
    office.take(
        *(summary("ana", "suspect", f"a{n}") for n in range(9)), summary("bea", "alarm", "b")
    )
    first, *others = office.json("report")["most_referred"]
    assert (first["driver"], first["beyond_chance"]) == ("ana", True)
    assert not any(each["beyond_chance"] for each in others)


def test_since_leaves_out_the_earlier_trips_and_tests(any_office):
    any_office.take(summary("ana", "alarm", "t1", ago_s=9 * DAY), summary("ana", "alarm", "t2"))
    any_office.log(("ana", utc(9 * DAY), 1, "referred", ""))
    report = any_office.json("report", "--since", utc(3 * DAY)[:10])
    assert report["tests"]["alarm"] == {"shifts": 1, "tested": 0, "positive": 0}


def test_a_fleet_with_no_trips_has_a_report(office):
    office.log(("ana", utc(0), 1, "referred", ""))
    assert "cannot tell" in office("report", office.folder / "report.html")


def test_a_report_never_takes_the_place_of_another_file(office):
    office.take(summary("ana", "alarm"))
    assert "no HTML page" in refusal(*office.arguments("report", office.place))
    assert office.count() == 1


def generated(rng, drivers, shifts, random_share):
    """Drinking, being caught and being referred in error all gather on some drivers."""
    size = drivers, shifts
    is_drunk = rng.random(size) < rng.beta(0.3, 9.7, (drivers, 1))
    chance = np.where(is_drunk, rng.beta(3, 3, (drivers, 1)), rng.beta(1.5, 28.5, (drivers, 1)))
    is_referred = rng.random(size) < chance
    is_alarm = is_referred & (rng.random(size) < np.where(is_drunk, 0.6, 0.15))
    levels = np.select([is_alarm, is_referred], [Concern.ALARM, Concern.SUSPECT], Concern.NONE)
    is_tested = rng.random(size) < np.select([is_alarm, is_referred], [0.95, 0.6], random_share)
    tested = [
        strata.Tested(str(row), Concern(levels[row, column]), is_drunk[row, column], None)
        for row, column in np.argwhere(is_tested)
    ]
    counts = {level: (levels == level).sum(axis=1).tolist() for level in Concern}
    alike = [
        strata.Shifts(str(row), level, 1, n)
        for level in Concern
        for row, n in enumerate(counts[level])
    ]
    return strata.stratified(alike, tested)


@pytest.mark.parametrize(
    ("drivers", "shifts", "random_share"), [(40, 100, 0.03), (200, 100, 0.05), (1000, 10, 0.02)]
)
def test_the_intervals_cover_the_truth_about_as_often_as_they_claim(drivers, shifts, random_share):
    prevalence, sensitivity, false_referrals = 0.03, 0.5, 0.05
    right = (
        prevalence * sensitivity / (prevalence * sensitivity + (1 - prevalence) * false_referrals)
    )
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        found = generated(rng, drivers, shifts, random_share)
        figures = *estimates.accuracy(found)[:2], estimates.right_referrals(found)
        truths = sensitivity, right / prevalence, right
        covered.append([e.low <= truth <= e.high for e, truth in zip(figures, truths, strict=True)])
    # Where only one or two random tests are positive, an interval cannot help being wide.
    assert np.mean(covered, axis=0).min() >= 0.9
    assert np.mean(covered) < 0.98


def test_the_tests_that_it_asks_for_are_about_enough():
    rng, widths = np.random.default_rng(0), []
    for _ in range(15):
        found = generated(rng, 1000, 40, 0.005)
        more = estimates.more_tests(found, estimates.knows_sensitivity)
        share = (found[0].tests + more.random) / found[0].shifts[0]
        _, low, high = estimates.accuracy(generated(rng, 1000, 40, share)).sensitivity
        widths.append(high - low)
    assert np.median(widths) == pytest.approx(estimates.SENSITIVITY_WIDTH, abs=0.06)


def test_the_demo_goes_from_nothing_to_a_report_that_says_that_it_is_synthetic(tmp_path, office):
    assert "Does it work (synthetic)? Yes" in run("fleet", "demo", tmp_path / "demo").stdout
    assert "This pilot is synthetic" in (tmp_path / "demo/synthetic-report.html").read_text()
    report = run(
        "fleet", "report", "--json", env={"EDGE_INTOX_DATABASE": str(tmp_path / "demo/fleet.db")}
    )
    assert json.loads(report.stdout)["synthetic"]
    office.take(summary("ana", "alarm"))
    assert "holds a real fleet" in refusal("fleet", "demo", tmp_path, "--database", office.place)
    assert office.count() == 1
