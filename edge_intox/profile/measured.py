"""A session without its audio: what one network measured in each window.

That is all that a profile is fitted from, so it serves every model that has the same network.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import msgspec
import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from edge_intox.errors import ProfileError
from edge_intox.features.cues import NETWORK_SCORE, is_ltas
from edge_intox.features.spectral import LTAS_SUBBANDS
from edge_intox.kernels import Floats
from edge_intox.model.extractor import WindowFeatures
from edge_intox.model.folder import Model
from edge_intox.network.head import SPEAKER_EMBEDDING
from edge_intox.profile.baseline import SoberSession
from edge_intox.profile.enrollment import SoberSpeech
from edge_intox.profile.history import Number
from edge_intox.profile.session import StoredSession


class MeasuredWindow(msgspec.Struct, frozen=True):
    """Its bytes are little-endian float32."""

    noise_db: Number
    masking: Number
    narrowness: Number
    speech_logit: Number
    f0_semitones: Number
    speaker_embedding: bytes
    cues: dict[str, tuple[bytes, Annotated[float, Meta(ge=0, lt=1e3)]]]  # each with its weight


@dataclass(frozen=True)
class MeasuredSpeech:
    stored: StoredSession
    windows: list[MeasuredWindow | None]  # None where the network could measure nothing

    @classmethod
    def of(cls, speech: SoberSpeech, model: Model) -> Self:
        # Another calibration may take for speech what this one does not.
        ungated = model.recalibrated(replace(model.calibration, min_speech_logit=-np.inf))
        windows = [_measured(e, model) if e else None for e in speech.window_features(ungated)]
        return cls(replace(speech.stored, joins=None, network=model.network), windows)

    def features(self, model: Model) -> SoberSession:
        """It has no windows under another network."""
        stored, least = self.stored, model.calibration.min_speech_logit
        windows = [
            _features(each, model) if each and each.speech_logit >= least else None
            for each in (self.windows if stored.network == model.network else ())
        ]
        return SoberSession.of(stored, windows)


def _measured(window: WindowFeatures, model: Model) -> MeasuredWindow:
    def packed(values: float | Floats) -> bytes:
        return np.asarray(values, "<f4").tobytes()

    cues = zip(model.calibration.cues, window.weights.tolist(), strict=True)
    return MeasuredWindow(
        window.noise_db,
        window.masking,
        window.narrowness,
        window.speech_logit,
        window.f0_semitones,
        packed(window.speaker_embedding),
        {name: (packed(window.measurements[name]), weight) for name, weight in cues},
    )


def _features(window: MeasuredWindow, model: Model) -> WindowFeatures:
    def unpacked(data: bytes, size: int) -> Floats:
        values = np.frombuffer(data, "<f4", len(data) // 4)
        # A single NaN is a cue that the window holds none of.
        if len(values) != size or np.isinf(values).any() or (size > 1 and np.isnan(values).any()):
            raise ProfileError(
                "a profile without audio lacks what this model measures. "
                "Export it again, with this model."
            )
        return values

    measurements: dict[str, float | Floats] = {}
    for name in model.calibration.cues:
        size = len(model.spec.known_answer) if name == NETWORK_SCORE else 1
        size = LTAS_SUBBANDS if is_ltas(name) else size
        values = unpacked(window.cues.get(name, (b"", 0))[0], size)
        measurements[name] = values if size > 1 else values.item()
    sizes = {each.name: each.size for each in model.spec.readouts}
    return WindowFeatures(
        t=0.0,
        channel=None,
        snr_db=0.0,
        noise_db=window.noise_db,
        masking=window.masking,
        narrowness=window.narrowness,
        speech_logit=window.speech_logit,
        f0_semitones=window.f0_semitones,
        speaker_embedding=unpacked(window.speaker_embedding, sizes[SPEAKER_EMBEDDING]),
        thirds=[],
        utterances=[],
        measurements=measurements,
        weights=np.array([window.cues[name][1] for name in measurements]),
    )
