"""A profile that is moved away and back, as a sync tool does, costs its driver's trip nothing."""

import numpy as np
import pytest

from tests.support import hiss


def move(van, source, target):
    folder = van.runner.resources.store.folder
    (folder / source).rename(folder / target)
    look(van)


def look(van):
    van.runner.use(van.runner.resources.with_current_profiles())


def about(van):
    summary = van.runner.summary()
    return summary.driver, summary.state


def last_word(van):
    van.runner.reset()
    summary = van.messages("summary")[-1]
    return summary["driver"], summary["state"]


@pytest.fixture(params=["by voice", "named"])
def driven(van, request):
    van.boot()
    if request.param == "named":
        van.runner.name_driver("ana")
    return van


@pytest.fixture
def suspected(driven, impaired):
    for second in np.array_split(impaired, len(impaired) // 16000):
        if driven.state != "suspect":
            driven.hear(second)
    assert about(driven) == ("ana", "suspect")
    return driven


def test_a_suspect_stays_with_its_evidence(suspected):
    evidence = suspected.runner.summary().evidence
    move(suspected, "ana.profile", "away")
    assert about(suspected) == ("ana", "suspect")
    move(suspected, "away", "ana.profile")
    assert (about(suspected), suspected.runner.summary().evidence) == (("ana", "suspect"), evidence)


def test_a_suspect_is_neither_cleared_nor_inherited_by_a_passenger(suspected, other_sober):
    move(suspected, "ana.profile", "away")
    suspected.hear(other_sober)
    assert about(suspected) == last_word(suspected) == ("ana", "suspect")


def test_nobody_is_baseline_while_they_cannot_be_heard(driven, sober):
    driven.hear(sober, hiss(5))
    evidence = driven.runner.summary().evidence
    move(driven, "ana.profile", "away")
    driven.stop_for(5)
    assert driven.messages("state")[-1]["reason_codes"] == [{"code": "no_profile", "driver": "ana"}]
    driven.hear(sober, hiss(5))
    move(driven, "away", "ana.profile")
    assert (about(driven), driven.runner.summary().evidence) == (("ana", "baseline"), evidence)


def test_it_outlasts_restarts_meanwhile(suspected):
    evidence = suspected.runner.summary().evidence
    move(suspected, "ana.profile", "away")
    suspected.boot()
    suspected.boot()
    assert suspected.state == "unknown"
    move(suspected, "away", "ana.profile")
    assert suspected.runner.summary().evidence == evidence
    assert last_word(suspected) == ("ana", "suspect")


def test_it_does_not_return_with_another_enrollment(suspected, store, model, later_speech):
    move(suspected, "ana.profile", "away")
    store.save("ana", later_speech, model)
    look(suspected)
    assert suspected.runner.summary().evidence is None
    assert last_word(suspected)[1] == "unknown"


@pytest.mark.parametrize("is_missing_at_the_start", [False, True])
def test_it_ends_with_an_enrollment_that_is_replaced_while_the_daemon_is_stopped(
    suspected, store, model, later_speech, is_missing_at_the_start
):
    suspected.runner.stop()
    store.path("ana").unlink()
    if is_missing_at_the_start:
        suspected.boot()
    store.save("ana", later_speech, model)
    suspected.boot()
    assert suspected.runner.summary().evidence is None
    assert last_word(suspected)[1] == "unknown"


def test_it_is_erased_with_its_driver(suspected):
    move(suspected, "ana.profile", "away")
    assert suspected.runner.forget("ana")
    assert b'"ana"' not in suspected.on_the_card()
    move(suspected, "away", "ana.profile")
    assert (suspected.state, suspected.runner.summary().evidence) == ("unknown", None)
