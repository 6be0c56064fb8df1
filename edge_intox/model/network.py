"""The int8 ResNet, on ONNX Runtime."""

import os

import numpy as np
from numpy.typing import NDArray

from edge_intox.speech.filterbank import Features

# Unless this is set before the import, ONNX Runtime's official builds store a device identifier
# and report usage to Microsoft.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

INPUT = "features"
OUTPUTS = ["embedding", "steps"]


def open_session(graph: bytes | str) -> onnxruntime.InferenceSession:
    """On one thread that never spins: an idle pool would burn more than the network does."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class Network:
    def __init__(self, graph: bytes) -> None:
        self._graph, self._session = graph, open_session(graph)
        self.features_shape = tuple(self._session.get_inputs()[0].shape[2:])

    def __reduce__(self) -> tuple[type["Network"], tuple[bytes]]:
        return Network, (self._graph,)

    def known_answer(self) -> list[float]:
        """The embedding of a pattern that is as loud as any speech, which shows any overflow."""
        frames, bands = np.indices(self.features_shape, sparse=True)
        pattern = 4 * np.sin(frames / 5) * np.cos(bands / 9) + 2 * np.sin(frames * bands / 50)
        return [round(value, 5) for value in self(pattern.astype(np.float32))[0].tolist()]

    def __call__(self, features: Features) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Return the window's embedding, and its features along time as (step, feature)."""
        embedding, steps = self._session.run(OUTPUTS, {INPUT: features[None, None]})
        return embedding[0], np.ascontiguousarray(steps[0, :, :, 0].T)
