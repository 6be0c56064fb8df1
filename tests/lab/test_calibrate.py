"""`edge-intox calibrate`, in a copy of the package that has one more cue, and no torch."""

import json
import shutil

import msgspec
import numpy as np
import pytest
import soundfile

from edge_intox import Model
from edge_intox.demo.tour import ENROLLMENT
from edge_intox.model.folder import BUNDLED
from tests.golden.scenarios import HERE, chapter, samples
from tests.support import ROOT, refusal, run, run_json

# All that a new cue takes. Lively speech, and so simulated alcohol, has a wide F0 span.
FUNCTION = """
def f0_span(window: WindowAnalysis) -> float:
    return float(window.f0_semitones.max() - window.f0_semitones.min())


_TABLE = (
"""
ENTRY = """    Cue(
        "f0_span", "span", f0_span, units.SEMITONES, title="Toy span",
        words=("span {size} more", "span {size} less"),
    ),
"""
SPEAKERS = "ls61", "ls1673", "ls2902", "ls2961"


@pytest.fixture(scope="module")
def desk(tmp_path_factory, reference_audio):
    folder = tmp_path_factory.mktemp("calibrate")
    package = shutil.copytree(ROOT / "edge_intox", folder / "edge_intox")
    table = package / "features/cues.py"
    table.write_text(table.read_text().replace("_TABLE = (\n", FUNCTION + ENTRY))
    (folder / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    rows = ["path,speaker,session,split", "sealed.wav,sealed,1,test"]
    (folder / "sealed.wav").write_text("A test speaker. Opening this would fail.")
    for speaker in SPEAKERS:
        for day in (0, 1):
            soundfile.write(folder / f"{speaker}{day}.wav", chapter(speaker, day)[:800_000], 16000)
            rows.append(f"{speaker}{day}.wav,{speaker},{day},dev")
    (folder / "corpus.csv").write_text("\n".join(rows))
    return folder


def calibrate(desk, out, *options):
    arguments = desk / "corpus.csv", "--out", desk / out, "--work", desk / "work", *options
    return run("calibrate", *arguments, env={"PYTHONPATH": str(desk)})


@pytest.fixture(scope="module")
def first(desk):
    return calibrate(desk, "model")


def as_wav(desk, path):
    """Decoded as for the golden replays."""
    soundfile.write(wav := desk / f"{path.stem}.wav", samples(path), 16000, "FLOAT")
    return wav


def replay(desk, model, trip, *options):
    places = "--model", model, "--profiles", desk / "profiles"
    env = {"PYTHONPATH": str(desk)}
    run("enroll", "ana", as_wav(desk, ENROLLMENT), "--replace", *places, env=env)
    return run_json("replay", trip, *places, *options, env=env)


def spec(folder):
    return json.loads((folder / "manifest.json").read_text())


def test_a_new_cue_is_calibrated(desk, first, model):
    calibration = spec(desk / "model")["calibration"]
    assert calibration["cues"] == ["f0_span", *model.calibration.cues]
    # A window's F0 spans some semitones, and differs from the next by a few.
    assert 1 < calibration["sober"]["within_session"][0][0] ** 0.5 < 5
    (alcohol,) = [each for each in calibration["components"] if each["name"] == "alcohol"]
    assert alcohol["mean"][0] > 0.2
    assert "f0_span, sd between days" in first.stdout


def test_a_few_speakers_do_not_weaken_speaker_verification(desk, first, model):
    new, old = spec(desk / "model")["calibration"]["verification"], model.calibration.verification
    assert (new["cluster"] >= old.cluster, new["session"] >= old.session) == (True, True)
    assert new["nuisance"] == old.nuisance


def test_a_new_cue_reaches_the_score_the_reasons_and_the_report(desk, first, wav, impaired):
    # A model in which alcohol widens the span, and changes nothing else.
    only, changed = shutil.copytree(desk / "model", desk / "only"), spec(desk / "model")
    ordinary = changed["calibration"]["components"][0]
    wider = ordinary | {"causes": ["alcohol"], "mean": [1.0] + [0.0] * (len(ordinary["mean"]) - 1)}
    changed["calibration"]["components"] = [ordinary, wider]
    sober = changed["calibration"]["sober"]
    for name in ("between_session", "within_session"):
        sober[name] = np.diag(np.diag(sober[name])).tolist()
    sober["between_session"][0][0] = 0.01
    sober["masking_covariance"] = np.zeros_like(sober["between_session"]).tolist()
    changed["calibration"]["thresholds"] |= {"clear": 0.2, "suspect": 0.5}
    (only / "manifest.json").write_text(json.dumps(changed))

    *events, summary = replay(desk, only, wav(impaired), "--report", desk / "trip.html")
    assert summary["state"] in ("suspect", "alarm")
    assert len({each["score"] for each in events if each["event"] == "window"}) > 10
    reasons = dict(zip(summary["reasons"], summary["reason_codes"], strict=True))
    ((phrase, code),) = [each for each in reasons.items() if each[1]["cue"] == "f0_span"]
    assert phrase == f"span {code['size']} semitones more"
    assert "Toy span" in (desk / "trip.html").read_text()


def test_a_folder_of_format_1_works_beside_it_as_it_did(desk, first):
    trip, report = as_wav(desk, HERE / "impaired.opus"), desk / "old.html"
    summary = replay(desk, HERE / "model-1", trip, "--report", report)[-1]
    golden = json.loads((HERE / "replays/demo_impaired.jsonl").read_text().splitlines()[-1])
    assert summary["evidence"] == pytest.approx(golden["evidence"], abs=0.05)
    assert "Toy span" not in report.read_text()


def test_a_release_without_the_cue_says_so(desk, first):
    assert 'uses the cue "f0_span"' in refusal("demo", "--model", desk / "model")


def test_a_change_to_the_scorer_is_calibrated_without_rendering_again(desk, first, model):
    assert "rendering" in first.stderr
    scorer = desk / "edge_intox/scoring/mixture.py"
    original = scorer.read_text()
    scorer.write_text(original.replace("(intoxicated - sober)", "(intoxicated - sober + 5)"))
    try:
        assert "rendering" not in calibrate(desk, "eager").stderr
    finally:
        scorer.write_text(original)
    before, after = (spec(desk / name) for name in ("model", "eager"))
    old, new = (each["calibration"]["thresholds"]["alarm"] for each in (before, after))
    assert old < new
    assert before["calibration"]["sober"] == after["calibration"]["sober"]
    assert after["sha256"] == Model.load().spec.sha256


def test_fewer_false_alarms_take_a_higher_threshold(desk, first):
    calibrate(desk, "strict", "--false-alarms", 0.001)
    usual, strict = (spec(desk / name)["calibration"]["thresholds"] for name in ("model", "strict"))
    assert (strict["alarm"] > usual["alarm"], strict["target_rate"]) == (True, 0.001)


def test_four_speakers_lower_no_threshold_and_claim_no_low_rate(desk, first, model):
    old, new = model.calibration.thresholds, spec(desk / "model")["calibration"]["thresholds"]
    assert (new["alarm"] >= old.alarm, new["suspect"] >= old.suspect) == (True, True)
    assert new["false_alarm_rate"] >= 1 - 0.05 ** (1 / 4)
    assert [each["role"] for each in spec(desk / "model")["cohorts"][:-1]] == [
        each.role for each in model.spec.cohorts
    ]


def network_variances(calibration):
    """Between sessions, and the floor under that."""
    network, sober = calibration["cues"].index("network_score"), calibration["sober"]
    return sober["between_session"][network][network], sober["variance_floor"][network]


def test_the_networks_floor_is_not_borrowed_as_measured(desk, first):
    parent, changed = shutil.copytree(BUNDLED, desk / "floored"), spec(BUNDLED)
    sober = changed["calibration"]["sober"]
    sober["variance_floor"] = [100 * each for each in sober["variance_floor"]]
    (parent / "manifest.json").write_text(json.dumps(changed))
    calibrate(desk, "borrowed", "--model", parent)
    found, usual = (network_variances(spec(desk / n)["calibration"]) for n in ("borrowed", "model"))
    assert found == pytest.approx(usual)
    assert usual[1] > 0


def test_nor_is_the_floor_that_format_1_stored_as_measured(desk, first):
    calibrate(desk, "from-1", "--model", HERE / "model-1")
    inflated, _ = network_variances(msgspec.to_builtins(Model.load(HERE / "model-1").calibration))
    measured, floor = network_variances(spec(desk / "from-1")["calibration"])
    assert measured < 0.5 * inflated
    assert floor > 0


def test_too_few_speakers_are_refused_at_once(tmp_path, wav, parked):
    (tmp_path / "corpus.csv").write_text(f"path,speaker,session,split\n{wav(parked).name},a,1,dev")
    error = refusal("calibrate", tmp_path / "corpus.csv", "--out", tmp_path / "model")
    assert "0 speakers to calibrate on" in error
    assert not (tmp_path / "model").exists()
