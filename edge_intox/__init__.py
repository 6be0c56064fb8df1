"""Real-time detection of alcohol intoxication from a driver's speech. See docs/library.md."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from edge_intox.audio.convert import Converter as Converter
    from edge_intox.audio.recording import read_channels as read_channels
    from edge_intox.audio.recording import read_recording as read_recording
    from edge_intox.config import Config as Config
    from edge_intox.detector import Detector as Detector
    from edge_intox.errors import EdgeIntoxError as EdgeIntoxError
    from edge_intox.model.folder import Model as Model
    from edge_intox.profile.enrollment import Enrollment as Enrollment
    from edge_intox.profile.store import ProfileStore as ProfileStore

# Imported on first use, so that `edge-intox --help` loads neither numpy nor ONNX Runtime.
_HOMES = {
    "Config": "config",
    "Converter": "audio.convert",
    "Detector": "detector",
    "EdgeIntoxError": "errors",
    "Enrollment": "profile.enrollment",
    "Model": "model.folder",
    "ProfileStore": "profile.store",
    "read_channels": "audio.recording",
    "read_recording": "audio.recording",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
