"""The int8 ResNet trunk, on ONNX Runtime."""

import os
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_intox.frontend.fbank import Features
from edge_intox.network.frames import Frames, decode_frames

# Unless this is set before the import, ONNX Runtime's official builds store a device identifier
# and report usage to Microsoft.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

INPUT = "features"
OUTPUTS = ["embedding", "steps"]
FRAME_OUTPUTS = ["frame_logits", "f0_logits"]  # of a network that labels each frame


def open_session(graph: bytes | str) -> onnxruntime.InferenceSession:
    """On one thread that never spins: an idle pool would burn more than the network does."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # as fast, in a little less memory
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class TrunkOutput(NamedTuple):
    embedding: NDArray[np.float32]  # the paper's: a global average of the last feature maps
    steps: NDArray[np.float32]  # frame-level features, as (step, feature)
    frames: Frames | None


class OnnxTrunk:
    def __init__(self, graph: bytes | Callable[[], bytes]) -> None:
        """Give a function that reads the graph, and no copy of it stays in memory."""
        self._read = graph if callable(graph) else partial(bytes, graph)
        self._session = open_session(self._read())
        self._session._model_bytes = None  # kept only to retry on another provider
        self.features_shape = tuple(self._session.get_inputs()[0].shape[2:])
        self.labels_frames = FRAME_OUTPUTS[0] in [each.name for each in self._session.get_outputs()]
        self._outputs = OUTPUTS + FRAME_OUTPUTS * self.labels_frames

    def __reduce__(self) -> tuple[type[OnnxTrunk], tuple[bytes]]:
        return OnnxTrunk, (self._read(),)

    def known_answer(self) -> list[float]:
        """A self-test: the embedding of a fixed pattern, loud enough to reveal an overflow."""
        frames, bands = np.indices(self.features_shape, sparse=True)
        pattern = 4 * np.sin(frames / 5) * np.cos(bands / 9) + 2 * np.sin(frames * bands / 50)
        return [round(value, 5) for value in self(pattern.astype(np.float32)).embedding.tolist()]

    def __call__(self, features: Features) -> TrunkOutput:
        embedding, steps, *logits = self._session.run(self._outputs, {INPUT: features[None, None]})
        frames = decode_frames(*(each[0, :, 0] for each in logits)) if logits else None
        return TrunkOutput(embedding[0], np.ascontiguousarray(steps[0, :, :, 0].T), frames)
