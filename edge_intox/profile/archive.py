"""A profile on disk: a zip of profile.json and one FLAC file for each enrollment session.

The statistics suit one model. The speech is kept so that they can be rebuilt for any other.
"""

import io
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import IO, Annotated

import msgspec
import numpy as np
from msgspec import Meta

from edge_intox.audio import RATE_HZ
from edge_intox.errors import ProfileError
from edge_intox.frontend.segmenter import WINDOW, WINDOW_S, Joins
from edge_intox.kernels import Floats
from edge_intox.model.folder import Model
from edge_intox.profile.enrollment import SoberSpeech
from edge_intox.profile.history import History
from edge_intox.profile.migration import format_1_fingerprint, from_format_1
from edge_intox.profile.profile import MAX_SESSIONS, Profile
from edge_intox.profile.selection import MAX_WINDOWS

FORMAT = 3
CONTENTS = "profile.json"
NOTICE = (
    "This file holds recordings of a person's voice, and a voiceprint made from them.\n"
    "That is biometric data: copy it only with their consent, and delete it once it is imported.\n"
)

# More than the longest session takes without any compression.
MAX_MEMBER_BYTES = 9_000_000
MAX_BYTES = MAX_SESSIONS * MAX_MEMBER_BYTES


_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError)


class StoredSession(msgspec.Struct, frozen=True):
    enrolled_at: datetime
    snr_db: Annotated[list[float], Meta(min_length=1, max_length=MAX_WINDOWS)]  # of each window
    is_live: bool = False
    joins: list[Joins] | None = None  # of each window

    def __post_init__(self) -> None:
        joins = [join for window in self.joins or () for join in window or ()]
        is_inside = all(0 < sample < WINDOW and 0 <= cut_s < 1e9 for sample, cut_s in joins)
        if not is_inside or len(self.joins or self.snr_db) != len(self.snr_db):
            raise ValueError("its joins do not fit its windows")

    @property
    def speech_s(self) -> float:
        return len(self.snr_db) * WINDOW_S


class _Versioned(msgspec.Struct, frozen=True):
    format: int


class _Contents(_Versioned, frozen=True):
    """Earlier formats lack some fields. `statistics` is read only if its fingerprint fits."""

    sessions: Annotated[list[StoredSession], Meta(min_length=1, max_length=MAX_SESSIONS)]
    statistics: msgspec.Raw
    name: str | None = None  # for an import; in the store, the file's name counts
    # The driver's consent to learning. Only an export has its trips: the store keeps those apart.
    history: History | None = None


class _Fingerprinted(msgspec.Struct, frozen=True):
    model: str


class Archive:
    """Reads one, which may have come from anywhere. Nothing in it is unpacked to disk or run."""

    def __init__(self, file: IO[bytes], label: str) -> None:
        self._label = label
        with self._explained():
            self._read_contents(file)

    def _read_contents(self, file: IO[bytes]) -> None:
        if file.seek(0, io.SEEK_END) > MAX_BYTES:
            raise zipfile.BadZipFile("it is larger than any profile")
        self._zip = zipfile.ZipFile(file)
        sizes = [member.file_size for member in self._zip.infolist()]
        if max(sizes, default=0) > MAX_MEMBER_BYTES or sum(sizes) > MAX_BYTES:
            raise zipfile.BadZipFile("it unpacks to more than any profile")
        data = self._zip.read(CONTENTS)
        if (found := msgspec.json.decode(data, type=_Versioned).format) > FORMAT:
            raise ProfileError(
                f'cannot read "{self._label}": it has format {found}, and this release reads up '
                f"to {FORMAT}. Upgrade edge-intox."
            )
        contents = msgspec.json.decode(data, type=_Contents)
        self.name, self.sessions = contents.name, contents.sessions
        self.statistics, self.history = contents.statistics, contents.history
        # Verify the speech now. Otherwise damage would show only at the next change of model.
        if damaged := self._zip.testzip():
            raise zipfile.BadZipFile(f"{damaged} fails its checksum")

    def profile(self, name: str, model: Model) -> Profile | None:
        """Return the stored statistics, or None if they are for another model."""
        with self._explained():
            fingerprint = msgspec.json.decode(self.statistics, type=_Fingerprinted).model
            if fingerprint == model.fingerprint:
                stored = msgspec.json.decode(self.statistics, type=Profile, dec_hook=_array)
                return replace(stored, name=name)
            if len(self.sessions) == 1 and fingerprint == format_1_fingerprint(model):
                return from_format_1(self.statistics, name, self.sessions[0].enrolled_at, model)
            return None

    def speech(self) -> Iterator[SoberSpeech]:
        """One session at a time, since ten take up to 78 MB."""
        import soundfile  # here and below, since a daemon that only listens never needs it

        for index, session in enumerate(self.sessions):
            windows = len(session.snr_db)
            with self._explained():
                flac = io.BytesIO(self._zip.read(_speech_file(index)))
                pcm = soundfile.read(flac, windows * WINDOW, dtype="int16")[0].reshape(
                    windows, WINDOW
                )
            yield SoberSpeech(
                session.enrolled_at, pcm, session.snr_db, session.is_live, session.joins
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            raise ProfileError(
                f'profile "{self._label}" is damaged: {error}. '
                "Restore it, or enroll again with --replace."
            ) from error


def open_archive_file(path: Path) -> IO[bytes]:
    """A device or a pipe could block, or never end."""
    if path.exists() and not path.is_file():
        raise ProfileError(f'"{path}" is not a regular file, so it is no profile. Check the path.')
    return path.open("rb")


def write_archive(
    file: IO[bytes],
    name: str,
    sessions: Iterable[SoberSpeech],
    statistics: Callable[[], Profile | msgspec.Raw],
    history: History | None = None,
) -> None:
    """`statistics` is called last, so that they can be worked out as the sessions go by."""
    import soundfile

    stored: list[StoredSession] = []
    # A bare ZipInfo has a fixed date. A board with no clock says 1970, which zip refuses.
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("NOTICE.txt"), NOTICE)
        for session in sessions:
            flac = io.BytesIO()
            soundfile.write(flac, session.pcm.ravel(), RATE_HZ, format="FLAC")
            archive.writestr(zipfile.ZipInfo(_speech_file(len(stored))), flac.getbuffer())
            facts = session.enrolled_at, session.snr_db, session.is_live, session.joins
            stored.append(StoredSession(*facts))
        encoded = msgspec.Raw(msgspec.json.encode(statistics(), enc_hook=np.ndarray.tolist))
        contents = _Contents(FORMAT, stored, encoded, name, history)
        archive.writestr(zipfile.ZipInfo(CONTENTS), msgspec.json.encode(contents))


def _array(_: type, values: object) -> Floats:
    return np.array(values, np.float32)


def _speech_file(index: int) -> str:
    return f"session-{index + 1}.flac"
