"""A profile on disk: a zip of profile.json and one file for each enrollment session.

The statistics suit one model. The speech is kept so that they can be rebuilt for any other. A
session without audio has its measurements instead, which serve every model of one network.
"""

import io
import itertools
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import IO, Annotated, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from edge_intox.audio import RATE_HZ
from edge_intox.errors import ProfileError
from edge_intox.frontend.segmenter import WINDOW
from edge_intox.kernels import Floats
from edge_intox.model.folder import Model
from edge_intox.profile.enrollment import SoberSpeech
from edge_intox.profile.history import History
from edge_intox.profile.measured import MeasuredSpeech, MeasuredWindow
from edge_intox.profile.migration import format_1_fingerprint, from_format_1
from edge_intox.profile.profile import MAX_SESSIONS, Profile, Voiceprint
from edge_intox.profile.session import StoredSession
from edge_intox.workers import away_from_signals

FORMAT = 3
CONTENTS = "profile.json"
NOTICE = (
    "This file holds {}.\n"
    "That is biometric data: copy it only with their consent, and delete it once it is imported.\n"
)
WITH_AUDIO = "recordings of a person's voice, and a voiceprint made from them"
WITHOUT_AUDIO = "a person's voiceprint, but no recording"

Speech = SoberSpeech | MeasuredSpeech

# More than the longest session takes without any compression.
MAX_MEMBER_BYTES = 9_000_000
MAX_BYTES = MAX_SESSIONS * MAX_MEMBER_BYTES


_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError)


class Packed(NamedTuple):
    stored: StoredSession
    content: bytes


class _Versioned(msgspec.Struct, frozen=True):
    format: int


class _Contents(_Versioned, frozen=True):
    """Earlier formats lack some fields. `statistics` is read only if its fingerprint fits."""

    sessions: Annotated[list[StoredSession], Meta(min_length=1, max_length=MAX_SESSIONS)]
    statistics: msgspec.Raw
    name: str | None = None  # for an import; in the store, the file's name counts
    # The driver's consent to learning. Only an export has its trips: the store keeps those apart.
    history: History | None = None
    withdrawn_at: Annotated[datetime, Meta(tz=True)] | None = None  # when that consent last ended


class _Fingerprinted(msgspec.Struct, frozen=True):
    model: str


class Archive:
    """Reads one, which may have come from anywhere. Nothing in it is unpacked to disk or run."""

    def __init__(self, file: IO[bytes], label: str, *, verify: bool = True) -> None:
        self._label = label
        with self._explained():
            self._read_contents(file)
            # Otherwise damage to the speech would show only at the next change of model.
            if verify and (damaged := self._zip.testzip()):
                raise zipfile.BadZipFile(f"{damaged} fails its checksum")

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
        self.withdrawn_at = contents.withdrawn_at
        self.has_audio = any(session.has_audio for session in self.sessions)

    def voiceprint(self, name: str, model: Model) -> Voiceprint | None:
        """None if the statistics are for another model."""
        with self._explained():
            if msgspec.json.decode(self.statistics, type=_Fingerprinted).model != model.fingerprint:
                return None
            return replace(_decode_voiceprint(self.statistics), name=name)

    def excerpt(self, windows: int) -> Speech:
        """The start of the first session, or all of it if it has no audio."""
        session, content = next(self.packed())
        if session.has_audio:
            start = {"snr_db": session.snr_db[:windows], "joins": None, "task_windows": 0}
            session = msgspec.structs.replace(session, **start)
        with self._explained():
            return _speech(session, content)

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

    def speech(self) -> Iterator[Speech]:
        """One session at a time, since ten take up to 78 MB."""
        with self._explained():
            yield from itertools.starmap(_speech, self.packed())

    def packed(self) -> Iterator[Packed]:
        """The sessions as they are stored, to be copied."""
        for index, session in enumerate(self.sessions):
            with self._explained():
                content = self._zip.read(_session_file(index, session))
            yield Packed(session, content)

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
    if not path.is_file() and path.exists():
        raise ProfileError(f'"{path}" is not a regular file, so it is no profile. Check the path.')
    return path.open("rb")


def write_archive(
    file: IO[bytes],
    name: str,
    sessions: Iterable[Speech | Packed],
    statistics: Callable[[], Profile | msgspec.Raw],
    history: History | None = None,
    withdrawn_at: datetime | None = None,
) -> None:
    """`statistics` is called last, so that they can be worked out as the sessions go by."""
    stored: list[StoredSession] = []
    # A bare ZipInfo has a fixed date. A board with no clock says 1970, which zip refuses.
    with zipfile.ZipFile(file, "w") as archive:
        for index, session in enumerate(sessions):
            stored.append(session.stored)
            archive.writestr(zipfile.ZipInfo(_session_file(index, stored[-1])), _content(session))
        has_audio = any(session.has_audio for session in stored)
        notice = NOTICE.format(WITH_AUDIO if has_audio else WITHOUT_AUDIO)
        archive.writestr(zipfile.ZipInfo("NOTICE.txt"), notice)
        encoded = msgspec.Raw(msgspec.json.encode(statistics(), enc_hook=np.ndarray.tolist))
        contents = _Contents(FORMAT, stored, encoded, name, history, withdrawn_at)
        archive.writestr(zipfile.ZipInfo(CONTENTS), msgspec.json.encode(contents))


def _speech(session: StoredSession, content: bytes) -> Speech:
    windows = len(session.snr_db)
    if not session.has_audio:
        kind = Annotated[list[MeasuredWindow | None], Meta(min_length=windows, max_length=windows)]
        return MeasuredSpeech(session, msgspec.json.decode(content, type=kind))
    import soundfile  # here and below, since a daemon that only listens never needs it

    flac = io.BytesIO(content)
    pcm = away_from_signals(lambda: soundfile.read(flac, windows * WINDOW, dtype="int16")[0])
    facts = session.snr_db, session.is_live, session.joins, session.task_windows, session.consent
    return SoberSpeech(session.enrolled_at, pcm.reshape(windows, WINDOW), *facts)


def _content(speech: Speech | Packed) -> bytes | memoryview:
    if isinstance(speech, Packed):
        return speech.content
    if isinstance(speech, MeasuredSpeech):
        return msgspec.json.encode(speech.windows)
    import soundfile

    flac = io.BytesIO()
    away_from_signals(lambda: soundfile.write(flac, speech.pcm.ravel(), RATE_HZ, format="FLAC"))
    return flac.getbuffer()


def _array(_: type, values: object) -> Floats:
    return np.array(values, np.float32)


_decode_voiceprint = msgspec.json.Decoder(Voiceprint, dec_hook=_array).decode


def _session_file(index: int, session: StoredSession) -> str:
    return f"session-{index + 1}.{'flac' if session.has_audio else 'json'}"
