import functools
import json
import os
import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import onnx
import pytest
from msgspec.structs import replace

from edge_intox import Model, ProfileStore
from edge_intox.errors import ModelError
from edge_intox.frontend.fbank import Filterbank
from edge_intox.frontend.segmenter import speech_windows
from edge_intox.model.calibration import Calibration
from edge_intox.model.folder import BUNDLED, TRUNK
from edge_intox.network.head import length_normalized
from edge_intox.network.trunk import onnxruntime
from tests.support import ROOT, trip


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(BUNDLED, tmp_path / "model")


def test_the_optimized_graph_holds_only_integer_convolutions(tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    onnxruntime.InferenceSession(BUNDLED / TRUNK, options, providers=["CPUExecutionProvider"])
    kinds = Counter(node.op_type for node in onnx.load(tmp_path / "optimized.onnx").graph.node)
    # The stem, two in each of four blocks, three shortcuts, the one along time, and the eleven
    # that label frames.
    assert {kind: count for kind, count in kinds.items() if "Conv" in kind} == {"QLinearConv": 24}


@pytest.mark.usefixtures("lab")
def test_int8_and_the_numpy_head_agree_with_pytorch(model, profile, speech, sober, impaired):
    import torch

    from edge_intox.lab.training.export import load_weights

    filterbank = Filterbank(model.spec.filterbank)
    trips = np.array([filterbank(w.samples) for w in speech_windows(np.append(sober, impaired))])
    enrollment = np.array([filterbank(pcm / np.float32(32768)) for pcm in speech.pcm])
    network = load_weights(BUNDLED)
    with torch.no_grad():
        embeddings, readouts, frames = network(torch.from_numpy(trips)[:, None])
        references, *_ = network(torch.from_numpy(enrollment)[:, None])
        expected_scores = network.output(network.compared(references, embeddings))[:, 0].numpy()

    outputs = [model.trunk(features) for features in trips]
    mean, std = profile.baseline.references["network_score"]
    normalized = (np.array([each.embedding for each in outputs]) - mean) / std
    # The head has no output bias, which would cancel against the driver's baseline.
    errors = model.head.score(normalized) + network.output.bias.item() - expected_scores
    assert np.sqrt(np.mean(errors**2)) < 0.1 * expected_scores.std()
    read = [model.head.read(each.steps, model.spec.readouts) for each in outputs]
    phones = np.array([each.frames.onset.sum() for each in outputs])
    np.testing.assert_allclose(phones, frames.logits[:, 2].sigmoid().sum((1, 2)), rtol=0.05)
    voices = np.array([length_normalized(each["speaker_embedding"]) for each in read])
    expected_voices = torch.nn.functional.normalize(readouts["speaker_embedding"]).numpy()
    assert (voices * expected_voices).sum(axis=1).mean() > 0.98


@pytest.mark.parametrize("name", ["manifest.json", "network.onnx", "head.npz"])
@pytest.mark.parametrize("damage", ["missing", "empty", "cut short", "not text"])
def test_a_damaged_file_is_named(copy, name, damage):
    data = (copy / name).read_bytes()
    (copy / name).unlink()
    if damage != "missing":
        remains = {
            "empty": b"",
            "cut short": data[:-9],
            "not text": data[:40] + b"\xff" + data[41:],
        }
        (copy / name).write_bytes(remains[damage])
    with pytest.raises(ModelError, match=name):
        Model.load(copy)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda m: m.update(format=99), "format 99.*Upgrade"),
        (lambda m: m["calibration"]["gains"].pop(), "cues throughout"),
        (lambda m: m["calibration"]["thresholds"].update(alarm=-9), "thresholds must rise"),
        (lambda m: m["filterbank"].update(bands=40), "network does not fit"),
        (lambda m: m["calibration"]["cues"].__setitem__(0, "jitter"), '"jitter".*Upgrade'),
        (lambda m: m["readouts"][0].update(name="tempo"), 'no readout "speech_logit"'),
        (lambda m: m["calibration"]["cues"].__setitem__(0, "log_duration"), 'no readout "log_dur'),
        (lambda m: m["readouts"].pop(), "head does not fit"),
        (lambda m: m.update(format=1), "damaged: it has no 'gates'"),
    ],
)
def test_a_manifest_that_cannot_work_is_refused(copy, edit, cause):
    manifest = json.loads((copy / "manifest.json").read_text())
    edit(manifest)
    (copy / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(ModelError, match=cause):
        Model.load(copy)


def _doubled(record, name):
    return replace(record, **{name: np.multiply(getattr(record, name), 2).tolist()})


def _changes(old):
    """One for each field of a calibration."""
    verification = old.verification
    levels = set(verification.__struct_fields__) - {"nuisance", "few_profiles"}
    stricter = {name: getattr(verification, name) + 0.05 for name in levels} | {"nuisance": []}
    sober = functools.reduce(_doubled, old.sober.__struct_fields__, old.sober)
    return {
        "cues": (*old.cues[:2], *old.cues[:1:-1]),
        "gains": _doubled(old, "gains").gains,
        "min_speech_logit": None,
        "verification": replace(verification, **stricter),
        "sober": sober,
        "components": [_doubled(each, "mean") for each in old.components],
        "thresholds": replace(old.thresholds, suspect=5.0, alarm=9.0),
        "inflated_cues": ("f0",),
        "check": None,
        "task_check": None,
    }


@pytest.mark.parametrize("part", Calibration.__struct_fields__)
def test_a_stored_profile_scores_as_a_rebuilt_one_after_any_recalibration(
    model, store, speech, impaired, tmp_path, part
):
    value = _changes(model.calibration)[part]
    if part == "min_speech_logit":  # high enough to reject some of the enrollment
        value = float(np.quantile([w.speech_logit for w in speech.features(model).windows], 0.3))
    changed = model.recalibrated(replace(model.calibration, **{part: value}))
    stored = ProfileStore(store.folder).load("ana", changed)
    rebuilt = ProfileStore(tmp_path / "rebuilt").save("ana", speech, changed)
    found, expected = (trip(changed, [each], impaired)[1] for each in (stored, rebuilt))
    assert found.evidence is not None
    assert (found, stored.windows) == (expected, rebuilt.windows)


def test_onnx_runtime_keeps_no_device_identifier(tmp_path):
    env = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    code = "import edge_intox; edge_intox.Model.load()"
    subprocess.run([sys.executable, "-c", code], env=env, cwd=ROOT, check=True)
    assert list(tmp_path.iterdir()) == []
