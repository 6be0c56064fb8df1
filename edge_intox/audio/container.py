"""Opens one local file or pipe with FFmpeg, which can then reach nothing else."""

import errno
import io
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import av
from av.container import InputContainer

from edge_intox.audio import chain
from edge_intox.errors import AudioError, require_type

STDIN = "-"
MAX_UNREAD_BYTES = 64 << 20  # more than any index or tag
HEAD_BYTES = 1 << 18
# FFmpeg reads these formats straight through, and gathers all that lies between two frames in
# memory. So a longer run of zeros is cut down to this.
GATHERING_FORMATS, MAX_ZEROS = {"mp3", "ac3", "eac3", "flac"}, 1 << 20
# AIFF, CAF, W64 and AU: FFmpeg has no option to ignore the length in their headers.
LENGTH_BOUND = re.compile(rb"FORM....AIF|caff|riff|\.snd", re.DOTALL)
STALE_LENGTH_CURE = (
    "If its header's length is out of date, as after a power cut, import it into an audio editor "
    "as raw data, and export it as WAV."
)
# The bytes that mark a file's start. They leave out an MP4's first four, which are a length, and
# reach far enough to tell an MXF's header from its footer.
SIGNATURE = slice(4, 14)

OPTIONS = {
    # No protocol has this name, so a playlist can open neither an address nor another file.
    "protocol_whitelist": "none",
    # Probing would decode pictures, at 12 MiB for each one of a 4K video.
    "max_pixels": "1",
    # A recorder that loses its power leaves a WAV's length at 0, or at what it last wrote.
    "ignore_length": "1",
    # Probing holds audio back: from a live pipe in time, and from a video in memory.
    "analyzeduration": "500000",
    "max_probe_packets": "4",
    # How far to look for the next packet of a TS, after damage.
    "resync_size": str(MAX_UNREAD_BYTES),
}
# Each packet of a WAV costs a turn of Python's loop, and the first few are probed byte by byte.
# So a long file gets large packets, and a short one or a pipe small ones.
WAV_PACKETS, MIN_PACKET_BYTES, MAX_PACKET_BYTES = 256, 1 << 12, 1 << 16


class Source:
    """The bytes that FFmpeg reads. It never sees the path, which it could take for an address."""

    def __init__(
        self, file: io.FileIO, read: Callable[[int], bytes] | None = None, first: bytes = b""
    ) -> None:
        """The whole file, which can seek; or else a stream of `first` and what `read` gives."""
        self._file, self._read, self._first = file, read or file.read, first
        self._is_whole, self.is_live = read is None, not _is_regular(file)
        # The suffix helps to tell formats that have no signature.
        suffix = str(file.name).rpartition(".")[2]
        self.name = f"recording.{suffix}" if suffix.isascii() and suffix.isalnum() else "recording"
        self.head = bytearray()  # the first bytes, which a pipe cannot give twice
        self.padding_bytes = 0  # the zeros that end what has been read
        self._at = 0  # the offset in what FFmpeg is given
        self._cuts_zeros = False
        self._tail = b""  # a signature may lie across two reads
        self._last_file_at = 0  # by the signatures that have been read

    def open(self) -> InputContainer:
        size = os.fstat(self._file.fileno()).st_size // WAV_PACKETS if self.seekable() else 0
        packet_bytes = min(max(size, MIN_PACKET_BYTES), MAX_PACKET_BYTES)
        try:
            container = av.open(self, "r", options=OPTIONS | {"max_size": str(packet_bytes)})
        except av.InvalidDataError as error:
            if self.is_length_bound:
                raise AudioError(f"FFmpeg cannot use its header. {self.cure}") from error
            raise
        self._cuts_zeros = container.format.name in GATHERING_FORMATS
        return container

    @property
    def is_length_bound(self) -> bool:
        return bool(LENGTH_BOUND.match(self.head))

    @property
    def cure(self) -> str:
        """For a recording of which nothing can be decoded."""
        as_file = "Give it as a file, not a pipe. " * self.is_live
        return as_file + (STALE_LENGTH_CURE if self.is_length_bound else "Copy or export it again.")

    def seekable(self) -> bool:
        return self._is_whole and not self.is_live

    def tell(self) -> int:
        return self._at

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        try:
            self._at = self._file.seek(offset, whence)
        except OSError:  # a damaged header points anywhere, and FFmpeg knows what to do then
            return -errno.EINVAL
        self.padding_bytes = 0
        return self._at

    def read(self, size: int) -> bytes:
        data, self._first = self._first or self._read(size), b""
        while self._cuts_zeros and self.padding_bytes >= MAX_ZEROS and _is_zeros(data):
            data = self._read(size)
        if self._at == len(self.head) < HEAD_BYTES:
            self.head += data
        self._at += len(data)
        recent = self._tail + data
        self._tail = recent[-SIGNATURE.stop :]
        if (found := recent.rfind(self.head[SIGNATURE])) >= 0:
            file_at = self._at - len(recent) + found - SIGNATURE.start
            self._last_file_at = max(self._last_file_at, file_at)
        if _is_zeros(data):
            self.padding_bytes += len(data)
        elif data:
            self.padding_bytes = len(data) - len(data.rstrip(b"\0"))
        return data

    def bytes_after(self, offset: int) -> int:
        """It reads on to find that and `padding_bytes`, though not for ever, so ask this last."""
        if self.seekable() and not self._cuts_zeros:  # a cut moves the offsets
            self.seek(offset)
        while self._at - self.padding_bytes - offset < MAX_UNREAD_BYTES and self.read(HEAD_BYTES):
            pass
        return self._at - offset

    def has_file_after(self, offset: int) -> bool:
        """Whether another of its kind was joined to it. This also reads on."""
        if self.seekable():
            self.seek(offset)
        while self._last_file_at <= offset and self.read(HEAD_BYTES):
            pass
        return self._last_file_at > offset


def links_of(file: io.FileIO) -> Iterator[Source]:
    """Nearly every recording is one link. Read each to its end before asking for the next."""
    signature = b""
    while len(signature) < 4 and (more := file.read(4 - len(signature))):
        signature += more
    if not signature:
        raise AudioError("it is empty. Record it again.")
    if signature in chain.PATTERNS:
        yield from (Source(file, read) for read in chain.Chain(signature, file.read).links())
    elif _is_regular(file):
        file.seek(0)
        yield Source(file)
    else:
        yield Source(file, file.read, signature)


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[io.FileIO]:
    """Every fault within becomes an `AudioError` that names the recording."""
    cure = "a file's, or pass the samples through a Converter"
    require_type(path, str | os.PathLike, AudioError, "recording's path", cure)
    name = "standard input" if path == STDIN else f'"{path}"'
    try:
        file = io.FileIO(0, closefd=False) if path == STDIN else io.FileIO(path)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise AudioError(f"cannot read {name}: {cause}. Check the path.") from error
    try:
        with file:
            yield file
    except av.FFmpegError as error:
        raise AudioError(
            f"cannot read {name} as audio: {error.strerror}. "
            "Give a recording itself, not a playlist. If it is one, copy or export it again."
        ) from error
    except OSError as error:
        raise AudioError(f"cannot read {name}: {error.strerror}. Copy it again.") from error
    except AudioError as error:
        raise AudioError(f"cannot use {name}: {error}") from error


def _is_zeros(data: bytes) -> bool:
    return bool(data) and data == bytes(len(data))


def _is_regular(file: io.FileIO) -> bool:
    return stat.S_ISREG(os.fstat(file.fileno()).st_mode)
