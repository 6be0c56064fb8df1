"""A model folder: the trunk, its head, and the specification that describes and verifies them."""

import hashlib
import math
import os
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import msgspec

from edge_intox.errors import ModelError, as_path, require_type
from edge_intox.events import Basis
from edge_intox.features.cues import CUES, FRAMES, Cue
from edge_intox.files.writable import why_unwritable
from edge_intox.frontend.fbank import Filterbank
from edge_intox.frontend.segmenter import WINDOW
from edge_intox.model.calibration import Calibration
from edge_intox.model.migration import from_format_1
from edge_intox.model.spec import FORMAT, ModelSpec
from edge_intox.network.head import SPEAKER_EMBEDDING, SPEECH_LOGIT, Head
from edge_intox.network.trunk import OnnxTrunk

BUNDLED = Path(__file__).parent / "bundled"

SPEC = "manifest.json"
TRUNK = "network.onnx"
HEAD = "head.npz"
WEIGHTS = "weights.npz"  # in full precision, for training to start from; the detector ignores it

# Processors round int8 results differently, by far less than this share. A broken kernel does not.
KNOWN_ANSWER_TOLERANCE = 0.03
# Raise this with any change to how a profile is fitted, so that stored ones are rebuilt.
PROFILE_STATISTICS = 5


@dataclass(frozen=True)
class Model:
    """A loaded model. It holds no state, so any number of detectors can share one."""

    spec: ModelSpec
    trunk: OnnxTrunk
    head: Head

    @classmethod
    def load(cls, folder: str | os.PathLike[str] | None = None) -> Self:
        """Load a folder made by `train`, `calibrate` or `adapt`; by default, the bundled model."""
        folder = as_path(folder or BUNDLED, ModelError)
        spec = read_spec(folder)
        trunk = OnnxTrunk(partial(read_verified, folder.absolute(), TRUNK, spec))
        model = cls(spec, trunk, Head.from_bytes(read_verified(folder, HEAD, spec)))
        if mismatch := model._mismatch():
            raise _damaged(folder / SPEC, mismatch)
        if not _is_near(model.trunk.known_answer(), spec.known_answer):
            raise ModelError(
                f'model "{folder}" does not give its known answer on this processor. '
                "Install another release of onnxruntime."
            )
        return model

    @property
    def basis(self) -> Basis:
        return self.spec.basis

    @property
    def calibration(self) -> Calibration:
        return self.spec.calibration

    @cached_property
    def cues(self) -> list[Cue]:
        return [CUES[name] for name in self.calibration.cues]

    @property
    def outputs(self) -> set[str]:
        """Of the network, as cues name them."""
        return {*(each.name for each in self.spec.readouts), *[FRAMES] * self.trunk.labels_frames}

    def recalibrated(self, calibration: Calibration) -> Self:
        return replace(self, spec=msgspec.structs.replace(self.spec, calibration=calibration))

    @cached_property
    def filterbank(self) -> Filterbank:
        return Filterbank(self.spec.filterbank)

    @cached_property
    def fingerprint(self) -> str:
        """Differs between models that would extract other features, or fit another profile."""
        spec, calibration = self.spec, self.calibration
        network = spec.sha256[TRUNK], spec.sha256[HEAD], spec.filterbank, spec.readouts
        parts = PROFILE_STATISTICS, network, calibration.cues, calibration.min_speech_logit
        return sha256(msgspec.json.encode(parts))

    @property
    def features(self) -> str:
        """As summaries name the fingerprint. Statistics with the same one can be pooled."""
        return self.fingerprint[:12]

    @cached_property
    def network(self) -> str:
        """Differs between models that would measure a window differently. Neither `calibrate` nor
        `adapt` changes it."""
        spec, readout = self.spec, self.head.readout_weight.astype("<f4").tobytes()
        return sha256(msgspec.json.encode((spec.sha256[TRUNK], spec.filterbank, readout)))[:12]

    @cached_property
    def version(self) -> str:
        return version_of(self.spec)

    def _mismatch(self) -> str | None:
        if self.trunk.features_shape != self.spec.filterbank.features_shape(WINDOW):
            return "the network does not fit its filterbank"
        if sum(each.size for each in self.spec.readouts) != len(self.head.readout_bias):
            return "the head does not fit its readouts"
        sizes = {each.name: each.size for each in self.spec.readouts}
        nuisance = self.calibration.verification.nuisance
        if any(len(row) != sizes.get(SPEAKER_EMBEDDING, len(row)) for row in nuisance):
            return "its nuisance directions do not fit the speaker embedding"
        needed = {SPEECH_LOGIT, SPEAKER_EMBEDDING, *(cue.needs for cue in self.cues if cue.needs)}
        missing = needed - self.outputs
        return f'it has no readout "{min(missing)}"' if missing else None


def require_model(given: object) -> None:
    require_type(given, Model, ModelError, "model", "what Model.load() returns")


def version_of(spec: ModelSpec) -> str:
    """Differs between any two models, even if only a threshold does."""
    return sha256(msgspec.json.encode(spec, order="deterministic"))[:12]


def read_spec(folder: Path) -> ModelSpec:
    data = _read(folder / SPEC)
    try:
        stored = msgspec.json.decode(data, type=dict[str, Any])
        if stored["format"] == 1:
            stored = from_format_1(stored)
        if stored["format"] != FORMAT:
            raise ModelError(
                f'model "{folder}" has format {stored["format"]}, and this release reads up to '
                f"{FORMAT}. Upgrade edge-intox."
            )
        spec = msgspec.convert(stored, ModelSpec)
    except KeyError as error:
        raise _damaged(folder / SPEC, f"it has no {error}") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise _damaged(folder / SPEC, str(error)) from error
    if unknown := [name for name in spec.calibration.cues if name not in CUES]:
        raise ModelError(
            f'model "{folder}" uses the cue "{unknown[0]}", which this release cannot measure. '
            "Upgrade edge-intox."
        )
    return spec


def read_verified(folder: Path, name: str, spec: ModelSpec) -> bytes:
    data = _read(folder / name)
    if sha256(data) != spec.sha256.get(name):
        raise _damaged(folder / name, f"its checksum is not that in {SPEC}")
    return data


def read_files(folder: Path, spec: ModelSpec) -> dict[str, bytes]:
    """Those that a new model takes over. A deployed copy may have left its weights behind."""
    names = [TRUNK, HEAD, *([WEIGHTS] if (folder / WEIGHTS).exists() else [])]
    return {name: read_verified(folder, name, spec) for name in names}


def require_writable(folder: Path, *, replace: bool) -> None:
    """Raise now, and not after the fit, if a new model may not or cannot be written there."""
    if (folder / SPEC).exists() and not replace:
        raise ModelError(f'"{folder}" already holds a model. Give another --out, or --replace.')
    if why := why_unwritable(folder):
        raise ModelError(f'cannot write "{folder}": {why}. Check --out.')


def write_folder(folder: Path, spec: ModelSpec, files: dict[str, bytes]) -> None:
    """An earlier model stays whole until every new file is on the disk. Only renames then remain.

    The specification comes last, so a folder that was left unfinished never loads.
    """
    files = files | {SPEC: msgspec.json.format(msgspec.json.encode(spec)) + b"\n"}
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".new-", dir=folder) as drafts:
        for name, data in files.items():
            with Path(drafts, name).open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        for name in files:
            Path(drafts, name).replace(folder / name)
    if WEIGHTS not in files:  # an earlier model's would fail their checksum
        (folder / WEIGHTS).unlink(missing_ok=True)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _is_near(found: list[float], known: list[float]) -> bool:
    limit = KNOWN_ANSWER_TOLERANCE * math.hypot(*known)
    return len(found) == len(known) and math.dist(found, known) <= limit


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
