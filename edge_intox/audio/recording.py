"""Recordings, from a file or a pipe, as blocks of 16 kHz mono."""

import io
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import soundfile

from edge_intox.audio import RATE_HZ, Block, Samples
from edge_intox.audio.convert import Converter
from edge_intox.errors import AudioError

STDIN = "-"
FORMATS = {
    ".wav": ("WAV", "PCM_16"),
    ".flac": ("FLAC", "PCM_16"),
    ".ogg": ("OGG", "VORBIS"),
    ".opus": ("OGG", "OPUS"),
    ".mp3": ("MP3", "MPEG_LAYER_III"),
}

# Samples of all channels in one read: this bounds memory, and the delay on a live pipe.
BLOCK_SAMPLES, PIPE_SAMPLES = 1 << 17, 1 << 15

EMPTY_DATA, MAX_HEADER_BYTES = b"data\0\0\0\0", 1 << 16
PLAIN_ENCODINGS = {"PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"}


def read_recording(path: str | os.PathLike[str]) -> Iterator[Samples]:
    """Yield a recording in blocks, in constant memory. A path of "-" is a WAV on stdin."""
    with _opened(path) as (sound, file):
        yield from _decode(sound, file)


def read_channels(path: str | os.PathLike[str], channel: int | None = None) -> Iterator[Block]:
    """The same, with every channel that holds a sound of its own, or only `channel`, from 1."""
    with _opened(path) as (sound, file):
        converter = Converter(sound.samplerate, sound.channels, channel)
        for block in _blocks(sound, file):
            yield from converter.split(block)
        yield from converter.split(np.empty((0, sound.channels), np.float32), last=True)


def load_recording(path: str | os.PathLike[str]) -> Samples:
    """Return a whole recording, for the lab. That must not learn from a lack of treble."""
    with _opened(path) as (sound, file):
        if sound.samplerate < RATE_HZ:
            raise AudioError(f"its rate is {sound.samplerate} Hz. Record at {RATE_HZ} Hz or more.")
        if not len(samples := np.concatenate(list(_decode(sound, file)))):
            raise AudioError("it has a header but no samples. Record it again.")
        return samples


def stated_seconds(path: Path) -> float:
    """The length that a recording's header gives. Nothing is decoded."""
    with _opened(path) as (sound, _):
        return float(sound.frames / sound.samplerate)


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[tuple[soundfile.SoundFile, IO[bytes]]]:
    name = "standard input" if path == STDIN else f'"{path}"'
    try:
        with open(0, "rb", closefd=False) if path == STDIN else Path(path).open("rb") as file:
            if file.seekable() and os.fstat(file.fileno()).st_size == 0:
                raise AudioError("it is empty. Record it again.")
            # libsndfile closes the descriptor when it fails, even if told not to: it gets its own.
            with _Stream(os.dup(file.fileno())) as sound:
                yield sound, file
    except OSError as error:
        raise AudioError(f"cannot read {name}: {error.strerror}. Check the path.") from error
    except soundfile.LibsndfileError as error:
        raise AudioError(
            f"cannot read {name} as audio: {error.error_string.rstrip('.')}. "
            f"Convert it: {_conversion(path)}"
        ) from error
    except AudioError as error:
        raise AudioError(f"cannot use {name}: {error}") from error


def _conversion(path: str | os.PathLike[str]) -> str:
    if path == STDIN:
        return "ffmpeg -i FILE -f wav -"
    source = Path(path).absolute()  # or ffmpeg could take it for an option, or for an address
    target = source.with_suffix(".flac" if source.suffix.lower() == ".wav" else ".wav")
    return shlex.join(["ffmpeg", "-i", str(source), str(target)])


class _Stream(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Or soundfile would seek after every read, which is slow, and garbles an MP3."""
        return False


def _decode(sound: soundfile.SoundFile, file: IO[bytes]) -> Iterator[Samples]:
    converter = Converter(sound.samplerate, sound.channels)
    yield from map(converter.convert, _blocks(sound, file))
    yield converter.convert(np.empty((0, sound.channels), np.float32), last=True)


def _blocks(sound: soundfile.SoundFile, file: IO[bytes]) -> Iterator[Samples]:
    if not sound.frames and sound.format in ("WAV", "WAVEX") and sound.subtype in PLAIN_ENCODINGS:
        yield from _beyond_the_header(sound, file)
    # libsndfile turns integers into floats one by one, at ten times numpy's cost.
    stored, scale = ("int16", 2**-15) if sound.subtype == "PCM_16" else ("float32", 1)
    frames = (BLOCK_SAMPLES if file.seekable() else PIPE_SAMPLES) // sound.channels
    while len(block := sound.read(frames, stored, always_2d=True)):
        yield block * np.float32(scale)


def _beyond_the_header(sound: soundfile.SoundFile, file: IO[bytes]) -> Iterator[Samples]:
    """A recorder that lost its power leaves the length at 0, with all the samples behind it."""
    if file.seekable():  # a pipe already stands there
        header = os.pread(file.fileno(), MAX_HEADER_BYTES, 0)
        if EMPTY_DATA not in header:
            return
        os.lseek(file.fileno(), header.find(EMPTY_DATA) + len(EMPTY_DATA), os.SEEK_SET)
    layout = {"samplerate": sound.samplerate, "channels": sound.channels, "subtype": sound.subtype}
    # Whole frames, whether a sample has 1, 2, 3, 4 or 8 bytes.
    while data := file.read(24 * sound.channels * max(PIPE_SAMPLES // 12 // sound.channels, 1)):
        raw = io.BytesIO(data)
        yield soundfile.read(raw, -1, dtype="float32", always_2d=True, format="RAW", **layout)[0]


def writable_format(path: Path) -> tuple[str, str]:
    """Return the container and the encoding that a file's suffix asks for."""
    if path.suffix.lower() not in FORMATS:
        raise AudioError(f'cannot write "{path}". End its name in {", ".join(FORMATS)}.')
    return FORMATS[path.suffix.lower()]


def write_recording(path: Path, samples: Samples, compression: float | None = None) -> None:
    """Write 16 kHz mono, turned down if it would clip."""
    container, encoding = writable_format(path)
    samples = samples / max(np.abs(samples).max(initial=0), 1)
    with (
        path.open("wb") as file,
        soundfile.SoundFile(
            file, "w", RATE_HZ, 1, encoding, format=container, compression_level=compression
        ) as sound,
    ):
        # The Vorbis encoder overflows its stack on one long write.
        for start in range(0, len(samples), PIPE_SAMPLES):
            sound.write(samples[start : start + PIPE_SAMPLES])
