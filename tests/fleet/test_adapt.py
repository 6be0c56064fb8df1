import csv
import json
import re
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from msgspec.structs import replace

from edge_intox import Enrollment, Model, ProfileStore
from edge_intox.fleet.database import Database
from edge_intox.fleet.synthetic import Pilot
from edge_intox.lab.corpus.read import read_corpus
from edge_intox.lab.corpus.sessions import by_speaker
from edge_intox.lab.simulator.cabin import drive
from edge_intox.lab.simulator.effects import Effects
from edge_intox.lab.simulator.noise import Noise
from edge_intox.lab.simulator.overlap_add import OverlapAddVoice
from tests.fleet.office import DAY, Office, health, summary, utc
from tests.support import refusal, run, run_json

LOWER_AND_FLATTER = Effects(pitch_semitones=-2, pitch_range=-0.3)
PILOT_DRIVERS = 10


def synthetic(office, model, **options):
    with closing(Database(office.place, create=True)) as database:
        Pilot(model, **options).run(database, log := office.folder / "log.csv")
    return log


def shuffle(log, rng):
    with log.open() as file:
        header, *rows = csv.reader(file)
    results = rng.permutation([row[2] for row in rows])
    with log.open("w") as file:
        csv.writer(file).writerows(
            [header, *([*r[:2], x, *r[3:]] for r, x in zip(rows, results, strict=True))]
        )


def test_it_says_when_vans_do_not_share_their_cues(office):
    office.take(*(summary(f"d{n}", "baseline", f"t{n}") for n in range(20)))
    error = refusal(*office.arguments("adapt", "--out", office.folder / "model"))
    assert "20 of 20 trips and checks came without their cues. Set privacy.share_cues" in error


def test_statistics_that_no_detector_sends_are_passed_over(office, model):
    part = {"windows": 9, "cues": [1e300] * 9, "weights": [1] * 9, "noise_db": 0, "masking": 0}
    enrolled = {"windows": 17, "days": 1, "weights": [1] * 9, "scatter": [1] * 9}
    whole = {"features": model.features} | {f"enrolled_{k}": v for k, v in enrolled.items()}
    faults = [{"parts": [part]}, {"parts": []}, {"parts": [part | {"cues": [0]}]}, {}] * 5
    office.take(
        *(summary(f"d{n}", "baseline", f"t{n}", statistics=whole | e) for n, e in enumerate(faults))
    )
    assert "0 drivers have" in refusal(*office.arguments("adapt", "--out", office.folder / "model"))


def test_with_no_positives_it_recalibrates_and_keeps_the_basis(
    any_office, model, store, sober, wav
):
    """This fleet's days vary by half as much again, and its drivers talk faster than they read."""
    calibration = model.calibration
    between = (2.25 * np.array(calibration.sober.between_session)).tolist()
    faster = -0.15 * np.equal(calibration.cues, "log_phone_duration")
    days = replace(
        calibration.sober, between_session=between, bias=(calibration.sober.bias + faster).tolist()
    )
    wilder = replace(calibration, sober=days)
    synthetic(any_office, model.recalibrated(wilder), drivers=40, days=5)
    printed = any_office("adapt", "--out", out := any_office.folder / "model")
    adapted = Model.load(out)
    assert (adapted.basis, adapted.fingerprint) == ("simulated", model.fingerprint)
    assert "referred, with no positive test" in printed
    ratios = np.diag(adapted.calibration.sober.between_session) / np.diag(
        calibration.sober.between_session
    )
    assert np.median(ratios) > 1.2
    moved = np.subtract(adapted.calibration.sober.bias, calibration.sober.bias)
    assert moved[faster < 0] == pytest.approx(-0.15, abs=0.05)
    assert (
        run_json("replay", wav(sober), "--model", out, "--profiles", store.folder)[-1]["state"]
        == "baseline"
    )
    any_office.take(health("ok", vehicle="first", model=adapted.version))
    assert any_office.json("status")["model"] == adapted.version


def test_meaningless_positives_among_the_referred_are_refused(office, model):
    """They sound like the old effect, so a model that is fitted to them ranks them well."""
    synthetic(office, model, drivers=100, days=6)
    referred = office.rows(
        "SELECT driver, trip FROM fleet_trips WHERE state IN ('suspect', 'alarm')"
    )
    office.log(
        *((driver, utc(n), n % 2, "referred", trip) for n, (driver, trip) in enumerate(referred))
    )
    result = run(*office.arguments("adapt", "--out", office.folder / "model"), status=2)
    assert float(re.search(r"p = ([\d.]+)", result.stdout)[1]) > 0.02


@pytest.fixture(scope="module")
def pilot(reference_audio, model, tmp_path_factory):
    """Dev speakers enroll with one session, and drive with the others: sober, and changed."""
    folder, rng = tmp_path_factory.mktemp("pilot"), np.random.default_rng(0)
    noise, store = Noise.load(reference_audio / "noise", "train"), ProfileStore(folder / "profiles")
    speakers = by_speaker(read_corpus(reference_audio / "speech.csv"), "dev")
    trips = []
    for number, (first, *later) in enumerate(
        e for e in speakers if e[0].occasion.speaker[:2] == "ls"
    ):
        (enrollment := Enrollment(model)).hear(
            [drive(first.utterances(), noise.recorded(rng), 25, rng)]
        )
        store.save(driver := f"d{number}", enrollment.finish(), model)
        voices = [OverlapAddVoice(each.utterances()[:8]) for each in later[:3]]
        for index in range(7):
            is_changed = index >= 4
            speech = voices[index % len(voices)].render(
                LOWER_AND_FLATTER if is_changed else Effects(), rng
            )
            audio = drive(speech, noise.recorded(rng), rng.choice([10, 15, 20]), rng)
            soundfile.write(path := folder / f"{driver}-{index}.wav", audio, 16000)
            trips.append((number < PILOT_DRIVERS, path, driver, utc((1 + index) * DAY), is_changed))

    def replay(in_pilot, *options):
        rows = [
            "path,driver,time",
            *(f"{p},{d},{t}" for own, p, d, t, _ in trips if own == in_pilot),
        ]
        (folder / "cases.csv").write_text("\n".join(rows))
        return run(
            "replay", folder / "cases.csv", "--json", "--profiles", store.folder, *options
        ).stdout

    tests = [
        (driver, time, 0.9 * is_changed, "random", "")
        for own, _, driver, time, is_changed in trips
        if own
    ]
    return SimpleNamespace(replay=replay, printed=replay(True), tests=tests)


def test_a_planted_effect_is_learned_from_30_positives_and_found_in_other_drivers(pilot, office):
    office("import", "-", stdin=pilot.printed)
    assert "Above 0.5‰: 30." in office.log(*pilot.tests)
    script = "import sys; sys.modules.update(torch=None, scipy=None); "
    script += "import edge_intox.cli; edge_intox.cli.main()"
    arguments = office.arguments("adapt", "--out", out := office.folder / "model")
    result = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert "with basis recorded" in result.stdout, result

    events = map(json.loads, pilot.replay(False, "--model", out).splitlines())
    found = {False: [], True: []}
    for each in (event for event in events if event["event"] == "summary"):
        found[int(re.search(r"-(\d)\.wav", each["file"])[1]) >= 4].append(each)
    sober, changed = ([each["evidence"] or 0 for each in found[label]] for label in (False, True))
    assert np.greater.outer(changed, sober).mean() >= 0.85
    assert [each["alarms"] for each in found[False]] == [0] * 32
    assert sum(each["state"] == "suspect" for each in found[False]) <= 4  # 5% gives more in 1 of 50


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_outcomes_are_refused(pilot, office, seed):
    office("import", "-", stdin=pilot.printed)
    office.log(*pilot.tests)
    shuffle(log := office.folder / "log.csv", np.random.default_rng(seed))
    office("outcomes", log)
    result = run(*office.arguments("adapt", "--out", office.folder / "model"), status=2)
    assert "no gain that is clear of chance" in result.stderr
    assert not (office.folder / "model").exists()


def test_simulated_recordings_teach_a_simulated_model(pilot, office):
    office("import", "-", stdin=pilot.printed.replace('"kind":', '"simulated":true,"kind":'))
    office.log(*pilot.tests)
    assert "with basis simulated" in office("adapt", "--out", office.folder / "model")


def test_the_same_trips_under_other_ids_give_the_same_model(pilot, tmp_path):
    calibrations = []
    for name in "one", "another":
        (folder := tmp_path / name).mkdir()
        office = Office(folder, folder / "fleet.db")
        office("import", "-", stdin=pilot.printed.replace(".wav", f"-{name}.wav"))
        office.log(*pilot.tests)
        office("adapt", "--out", folder / "model")
        calibrations.append(Model.load(folder / "model").calibration)
    assert calibrations[0] == calibrations[1]
