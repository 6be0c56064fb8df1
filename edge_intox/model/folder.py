"""A model folder: the network, its head, and the manifest that describes and checks them."""

import hashlib
import math
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import msgspec

from edge_intox.errors import ModelError
from edge_intox.model.head import Head
from edge_intox.model.manifest import CUES, FORMAT, Calibration, Manifest
from edge_intox.model.network import Network
from edge_intox.speech.filterbank import Filterbank
from edge_intox.speech.windows import WINDOW

BUNDLED = Path(__file__).parent / "bundled"

MANIFEST = "manifest.json"
NETWORK = "network.onnx"
HEAD = "head.npz"
WEIGHTS = "weights.npz"  # in full precision, for training to start from; the detector ignores it

# Processors round int8 results differently, by far less than this share. A broken kernel does not.
KNOWN_ANSWER_TOLERANCE = 0.03
# Raise this with any change to what a profile measures, so that stored ones are rebuilt.
STATISTICS = 2


class _Versioned(msgspec.Struct):
    format: int


@dataclass(frozen=True)
class Model:
    """A loaded model. It holds no state, so any number of detectors can share one."""

    manifest: Manifest
    network: Network
    head: Head

    @classmethod
    def load(cls, folder: str | os.PathLike[str] | None = None) -> Self:
        """Load a folder made by `train` or `adapt`; by default, the bundled model."""
        folder = Path(folder or BUNDLED)
        manifest = read_manifest(folder)
        graph, head = (read_checked(folder, name, manifest) for name in (NETWORK, HEAD))
        network = Network(graph)
        if network.features_shape != manifest.filterbank.features_shape(WINDOW):
            raise _damaged(folder / MANIFEST, "the network does not fit its filterbank")
        if not _is_near(network.known_answer(), manifest.known_answer):
            raise ModelError(
                f'model "{folder}" does not give its known answer on this processor. '
                "Install another release of onnxruntime."
            )
        return cls(manifest, network, Head.from_bytes(head))

    @property
    def calibration(self) -> Calibration:
        return self.manifest.calibration

    def recalibrated(self, calibration: Calibration) -> Self:
        return replace(
            self, manifest=msgspec.structs.replace(self.manifest, calibration=calibration)
        )

    @cached_property
    def filterbank(self) -> Filterbank:
        return Filterbank(self.manifest.filterbank)

    @cached_property
    def fingerprint(self) -> str:
        """Differs between models for which a profile's statistics would differ."""
        files = self.manifest.sha256
        parts = STATISTICS, files[NETWORK], files[HEAD], self.manifest.filterbank
        return sha256(msgspec.json.encode(parts))


def read_manifest(folder: Path) -> Manifest:
    data = _read(folder / MANIFEST)
    try:
        if (found := msgspec.json.decode(data, type=_Versioned).format) != FORMAT:
            raise ModelError(
                f'model "{folder}" has format {found}, and this release reads format {FORMAT}. '
                "Upgrade edge-intox."
            )
        manifest = msgspec.json.decode(data, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _damaged(folder / MANIFEST, str(error)) from error
    if not _fits_the_cues(manifest.calibration):
        raise _damaged(folder / MANIFEST, f"its calibration does not have {len(CUES)} cues")
    return manifest


def read_checked(folder: Path, name: str, manifest: Manifest) -> bytes:
    data = _read(folder / name)
    if sha256(data) != manifest.sha256.get(name):
        raise _damaged(folder / name, "its checksum is not the manifest's")
    return data


def write_folder(folder: Path, manifest: Manifest, files: dict[str, bytes]) -> None:
    """The manifest comes last, so a folder that was left unfinished never loads."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _is_near(found: list[float], known: list[float]) -> bool:
    limit = KNOWN_ANSWER_TOLERANCE * math.hypot(*known)
    return len(found) == len(known) and math.dist(found, known) <= limit


def _fits_the_cues(calibration: Calibration) -> bool:
    sober, explanations = calibration.sober, calibration.explanations
    matrices = [sober.day, sober.window, *(each.spread for each in explanations)]
    vectors = [sober.bias, sober.bias_per_db, calibration.gains, *(e.shift for e in explanations)]
    rows = [row for matrix in matrices for row in matrix]
    return {*map(len, matrices), *map(len, vectors + rows)} == {len(CUES)}


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ModelError(
            f'cannot read model file "{path}": {error.strerror}. '
            "Give a folder made by edge-intox train."
        ) from error


def _damaged(path: Path, cause: str) -> ModelError:
    return ModelError(f'model file "{path}" is damaged: {cause}. Copy or install the model again.')
