import csv
import signal
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from scipy.stats import mannwhitneyu

from edge_intox import Enrollment, Model
from edge_intox.audio.tag import SIMULATED_TAG
from edge_intox.lab.corpus.read import read_corpus
from edge_intox.profile.profile import Profile
from tests.lab.mock_corpora import write_alc
from tests.support import EDGE_INTOX, refusal, run, run_json, trip

pytestmark = pytest.mark.usefixtures("lab")


def test_the_papers_shape_has_the_papers_layers():
    import torch

    from edge_intox.lab.training.resnet import resnet
    from edge_intox.network.shape import NetworkShape

    network = resnet(NetworkShape(stem_stride=1, blocks=2))
    assert network(torch.zeros(1, 1, 352, 64)).shape == (1, 128, 352 // 8, 8)
    assert sum(weight.numel() for weight in network.parameters()) == pytest.approx(0.70e6, rel=0.01)


def test_frames_that_are_not_the_main_voices_hardly_count_in_the_embedding():
    import torch

    from edge_intox.lab.training.export import load_weights
    from edge_intox.model.folder import BUNDLED

    trunk = load_weights(BUNDLED).trunk
    features = torch.randn(1, 1, 174, 144, generator=torch.Generator().manual_seed(0))
    changed = torch.cat([features[:, :, :150], features[:, :, 150:] + 3], dim=2)

    def moved(speaks_until):
        logits = torch.where(torch.arange(174) < speaks_until, 9.0, -9.0).expand(1, 3, 1, -1)
        with trunk.frames.register_forward_hook(lambda *call: call[-1]._replace(logits=logits)):
            before, after = (trunk.outputs(each)[0] for each in (features, changed))
        return (after - before).norm()

    assert moved(speaks_until=80) < 0.05 * moved(speaks_until=174)


@pytest.fixture(scope="module")
def trained(people, tmp_path_factory):
    """A model from a corpus whose planted trips are labelled intoxicated."""
    folder = tmp_path_factory.mktemp("trained")
    corpus, out = write_alc(folder / "alc", people[:10]), folder / "model"
    soundfile.write(folder / "reader.wav", np.concatenate(people[10][:2]), 16000)
    (folder / "sober.csv").write_text("path,speaker,session\nreader.wav,reader,1")
    result = run("train", corpus, "--out", out, "--steps", 20, "--sober", folder / "sober.csv")
    return SimpleNamespace(corpus=corpus, model=out, log=result.stderr)


def planted_auc(model, people):
    """How often a planted trip ranks above a plain one. Nearly all of them must be scored."""
    evidence = []
    for parked, *trips in people:
        enrollment = Enrollment(model)
        enrollment.hear([parked])
        profile = Profile.fit("driver", [enrollment.finish().features(model)], model)
        evidence.append([trip(model, [profile], audio)[1].evidence for audio in trips])
    plain, planted = ([e for e in side if e is not None] for side in zip(*evidence, strict=True))
    assert min(len(plain), len(planted)) >= len(people) - 1, evidence
    return mannwhitneyu(planted, plain).statistic / (len(planted) * len(plain))


def test_a_planted_effect_in_alc_is_learned_and_measured(trained, tmp_path):
    corpus, out = trained.corpus, trained.model
    assert "went unmeasured" in trained.log
    assert Model.load(out).spec.provenance["training_speakers"] == 3 + 1
    spec, bundled = Model.load(out).spec, Model.load().spec
    added = [(each.role, len(each.names.split())) for each in spec.cohorts[len(bundled.cohorts) :]]
    assert added == [("trained", 3 + 1), ("calibrated", 4)]
    assert spec.calibration.thresholds.alarm > bundled.calibration.thresholds.alarm
    assert spec.calibration.thresholds.false_alarm_rate == 1  # nobody was sober on two days
    assert not any(spec.calibration.sober.variance_floor)
    assert {file.name for file in out.iterdir()} == {
        "manifest.json",
        "network.onnx",
        "head.npz",
        "weights.npz",
    }

    rows = run_json(
        "evaluate",
        corpus,
        "--model",
        out,
        "--out",
        tmp_path / "report",
        "--work",
        tmp_path / "work",
    )
    figures = {(row["condition"], row["measure"]): row for row in rows if "measure" in row}
    auc = figures["labelled recordings", "trip AUC"]
    assert (auc["basis"], auc["simulated"], auc["speakers"]) == ("recorded", False, 3)
    assert auc["value"] > 0.85
    assert figures["prosody only, dose 2", "trip AUC"]["simulated"]
    assert any("another day" in row.get("unmeasured", "") for row in rows)
    assert "dose 2 (simulated)" in (tmp_path / "report/README.md").read_text()
    assert (tmp_path / "report/det.png").stat().st_size > 10000

    # A manifest's mark is no part of the cache's key, so this renders nothing.
    from edge_intox.lab.evaluation.protocol import evaluate
    from edge_intox.lab.evaluation.renderer import EvaluationRenderer

    marked = [replace(each, simulated=each.occasion.intoxicated) for each in read_corpus(corpus)]
    renderer = EvaluationRenderer(Model.load(out), "test", None, None, None, 0)
    found = evaluate(marked, out, renderer, tmp_path / "work").figures
    assert {each.simulated for each in found if "labelled" in each.condition} == {True}
    assert {each.simulated for each in found if each.section == "Sober trips"} == {False}


def test_the_labels_decide_which_trips_of_new_speakers_rank_higher(trained, people, tmp_path):
    """A pipeline that ignores the labels ranks alike both times, and a dead one scores nothing."""
    corpus = write_alc(tmp_path / "alc", people[:10], reversed_labels=True)
    sealed = [path for path in corpus.rglob("*.wav") if int(path.name[:3]) >= 7]
    assert len(sealed) == 9
    for path in sealed:
        path.write_text(f"{path.name} is a test speaker's. Opening this would fail.")
    # One tagged recording, of a speaker who trains, is enough to decide the basis.
    audio, rate = soundfile.read(tagged := next(corpus.rglob("0001*.wav")))
    with soundfile.SoundFile(tagged, "w", rate, 1) as sound:
        sound.comment = SIMULATED_TAG
        sound.write(audio)
    run("train", corpus, "--out", tmp_path / "model", "--steps", 20)
    assert Model.load(tmp_path / "model").basis == "simulated"
    assert planted_auc(Model.load(trained.model), people[11:]) > 0.8
    assert planted_auc(Model.load(tmp_path / "model"), people[11:]) < 0.2


def test_unlabelled_speech_trains_a_new_shape_across_an_interruption(people, tmp_path, wav):
    with (tmp_path / "corpus.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["path", "speaker", "session", "split"])
        for index, (first, second, _) in enumerate(people[:6]):
            for session, audio in enumerate([first, second][: 1 if index < 3 else 2]):
                soundfile.write(tmp_path / f"{index}-{session}.wav", audio, 16000)
                rows.writerow(
                    [f"{index}-{session}.wav", index, session, "train" if index < 3 else "dev"]
                )
        (tmp_path / "sealed.wav").write_text("A test speaker. Opening this would fail.")
        rows.writerow(["sealed.wav", "sealed", 0, "test"])
    out = tmp_path / "model"
    arguments = ["train", tmp_path / "corpus.csv", "--out", out, "--steps", "150"]
    arguments += ["--stem-stride", "4", "--widths", "8,16", "--blocks", "1", "--bands", "80"]

    with subprocess.Popen([EDGE_INTOX, *arguments], stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("step 100,") for line in process.stderr)
        process.send_signal(signal.SIGKILL)
    assert "manifest.json" in refusal("demo", "--model", out)
    assert "resuming after step 100" in run(*arguments).stderr

    spec = Model.load(out).spec
    assert (spec.basis, spec.shape.widths, spec.filterbank.bands) == ("simulated", (8, 16), 80)
    options = "--model", out, "--profiles", tmp_path / "profiles"
    run("enroll", "x", wav(people[0][0], "a.wav"), wav(people[0][1], "b.wav"), *options)
    assert run_json("replay", wav(people[0][1]), *options)[-1]["windows"] > 3


def test_a_corpus_that_is_too_small_is_refused_at_once(tmp_path, wav, parked):
    (tmp_path / "corpus.csv").write_text(f"path,speaker,session\n{wav(parked).name},ana,1")
    assert "1 speakers to train on" in refusal(
        "train", tmp_path / "corpus.csv", "--out", tmp_path / "m"
    )
