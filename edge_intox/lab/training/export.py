"""From PyTorch to a model folder's files: a static int8 ONNX graph, the head, and the weights."""

import io
import logging
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import torch

from edge_intox.frontend.fbank import Features, FilterbankSettings
from edge_intox.frontend.segmenter import WINDOW
from edge_intox.lab.training.resnet import MultiTaskResNet
from edge_intox.model.folder import WEIGHTS, read_spec, read_verified
from edge_intox.network.head import Head
from edge_intox.network.trunk import FRAME_OUTPUTS, INPUT, OUTPUTS

# isort: split
# After network.trunk, which turns off ONNX Runtime's telemetry.
from onnxruntime import quantization


def float_graph(module: torch.nn.Module, example: Features, outputs: list[str]) -> bytes:
    """Export a module that takes one window's features."""
    with _quiet():
        program = torch.onnx.export(
            module.eval().to(memory_format=torch.contiguous_format),
            (torch.from_numpy(example)[None, None],),
            input_names=[INPUT],
            output_names=outputs,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    # The exporter notes on every node which file, on which machine, it came from.
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del part.metadata_props[:]
    return bytes(model.SerializeToString())


def quantized(graph: bytes, examples: Iterable[Features]) -> bytes:
    """Unsigned activations and signed weights are the one pairing that is fast on x86 and Arm."""
    feeds = ({INPUT: example[None, None]} for example in examples)

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, Features] | None:
            return next(feeds, None)

    with tempfile.TemporaryDirectory() as folder, _quiet():
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        source.write_bytes(graph)
        quantization.quantize_static(
            source,
            target,
            Reader(),
            quant_format=quantization.QuantFormat.QDQ,
            # Not the average: z-normalization would magnify its rounding.
            op_types_to_quantize=["Conv", "Add", "Relu"],
            per_channel=True,
            reduce_range=True,  # or x86 without VNNI saturates
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
        return target.read_bytes()


def head_of(network: MultiTaskResNet) -> Head:
    state = {name: value.numpy() for name, value in network.state_dict().items()}
    deviation = np.sqrt(state["pooled_norm.running_var"] + network.pooled_norm.eps)
    readout = state["readout.weight"].T / deviation[:, None]
    return Head(
        population_mean=state["population_mean"],
        population_variance=state["population_variance"],
        hidden_weight=state["hidden.weight"].T,
        hidden_bias=state["hidden.bias"],
        output_weight=state["output.weight"][0],
        readout_weight=readout,
        readout_bias=state["readout.bias"] - state["pooled_norm.running_mean"] @ readout,
    )


def weights_of(network: MultiTaskResNet) -> bytes:
    file = io.BytesIO()
    np.savez(file, **{name: value.numpy() for name, value in network.state_dict().items()})
    return file.getvalue()


def load_weights(folder: Path) -> MultiTaskResNet:
    """Return a model folder's network as PyTorch had it."""
    spec = read_spec(folder)
    network = MultiTaskResNet(spec.shape, spec.filterbank, spec.readouts)
    arrays = np.load(io.BytesIO(read_verified(folder, WEIGHTS, spec)))
    network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return network.eval()


def trunk_graph(network: MultiTaskResNet, filterbank: FilterbankSettings) -> bytes:
    example = np.zeros(filterbank.features_shape(WINDOW), np.float32)
    outputs = OUTPUTS + FRAME_OUTPUTS * bool(network.shape.frame_width)
    return float_graph(network.trunk, example, outputs)


def float_trunk(folder: Path) -> bytes:
    """A model folder's trunk before it was quantized."""
    return trunk_graph(load_weights(folder), read_spec(folder).filterbank)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter and the quantizer log advice that is not for our users."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
