"""Makes a peer's model: `python -m tools.bench.peer_models MODEL`.

Its weights are random, which makes no difference to its cost.
"""

import io
import pickle
import sys
from pathlib import Path

import numpy as np

from edge_intox.audio.recording import load_recording
from edge_intox.demo.tour import SOBER_TRIP
from edge_intox.frontend.fbank import Filterbank, FilterbankSettings
from edge_intox.frontend.segmenter import speech_windows
from edge_intox.network.shape import RESNET18

COMPARE_FEATURES = 6373


def resnet18(name: str) -> bytes:
    import torch

    from edge_intox.lab.training import export
    from edge_intox.lab.training.resnet import resnet

    trunk = resnet(RESNET18)
    network = torch.nn.Sequential(trunk, torch.nn.AdaptiveAvgPool2d(1)).eval()
    if name.endswith(".pt"):
        torch.save(network, file := io.BytesIO())
        return file.getvalue()
    filterbank = Filterbank(FilterbankSettings())
    windows = [filterbank(each.samples) for each in speech_windows(load_recording(SOBER_TRIP))]
    graph = export.float_graph(network, windows[0], outputs=["embedding"])
    return export.quantized(graph, windows) if "int8" in name else graph


def svm() -> bytes:
    from sklearn.svm import LinearSVC

    features = np.random.default_rng(0).normal(size=(10, COMPARE_FEATURES))
    return pickle.dumps(LinearSVC().fit(features, np.arange(10) % 2))


if __name__ == "__main__":
    model = Path(sys.argv[1])
    model.write_bytes(svm() if model.suffix == ".svm" else resnet18(model.name))
