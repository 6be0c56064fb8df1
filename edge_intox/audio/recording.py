"""Recordings, from a file or a pipe, as blocks at 16 kHz."""

import io
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import av
import numpy as np

from edge_intox.audio import RATE_HZ, Block, Channels, Gap, Samples
from edge_intox.audio.container import Source, opened
from edge_intox.audio.convert import Converter
from edge_intox.audio.decoding import audio_streams, decode
from edge_intox.audio.track import Pcm
from edge_intox.errors import AudioError
from edge_intox.files.private import replacing
from edge_intox.workers import away_from_signals

# A file with one of these suffixes is taken for a recording, so it is an error if it is none.
SUFFIXES = {
    *(".wav", ".w64", ".rf64", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".caf"),
    *(".m4a", ".aac", ".amr", ".wma", ".mka", ".au", ".ac3", ".mp2", ".wv"),
    *(".mp4", ".m4v", ".mov", ".3gp", ".webm", ".mkv", ".avi", ".ts", ".mts", ".m2ts", ".wmv"),
}
# What can be written, as libsndfile names it.
FORMATS = {
    ".wav": ("WAV", "PCM_16"),
    ".flac": ("FLAC", "PCM_16"),
    ".ogg": ("OGG", "VORBIS"),
    ".opus": ("OGG", "OPUS"),
    ".mp3": ("MP3", "MPEG_LAYER_III"),
}
# The Vorbis encoder overflows its stack on one long write.
WRITE_SAMPLES = 1 << 15


def read_recording(path: str | os.PathLike[str]) -> Iterator[Samples | Gap]:
    """Yield mono blocks, in constant memory, and a `Gap` for a damaged or missing stretch.

    A path of "-" is standard input.
    """
    with opened(path) as file:
        yield from _converted(decode(file), _mono)


def read_channels(path: str | os.PathLike[str], channel: int | None = None) -> Iterator[Block]:
    """The same, with every channel that holds a sound of its own, or only `channel`, from 1."""
    with opened(path) as file:
        yield from _converted(decode(file), Converter.split, channel)


def load_recording(path: str | os.PathLike[str]) -> Samples:
    """Return a whole recording, for the lab."""
    return np.concatenate(_whole(path, _mono))


def load_channels(path: Path) -> list[Samples | Channels]:
    """The same, in the blocks of `read_channels`."""
    return _whole(path, Converter.split)


def stated_seconds(path: Path) -> float:
    """The length that a recording's header gives, or 0. Nothing is decoded."""
    with opened(path) as file, Source(file).open() as container:
        audio_streams(container)
        return (container.duration or 0) / av.time_base


def is_recording(path: Path) -> bool:
    """By its suffix or, failing that, by its content."""
    if path.suffix.lower() in SUFFIXES:
        return True
    if not os.path.isfile(path):  # noqa: PTH113 (never raises; a pipe would wait for its writer)
        return False
    try:
        with opened(path) as file, Source(file).open() as container:
            return bool(container.streams.audio)
    except AudioError:
        return False


def _whole[Converted](
    path: str | os.PathLike[str], convert: Callable[..., Iterable[Converted]]
) -> list[Converted]:
    """The lab must not learn from a splice or lost treble."""
    with opened(path) as file:
        blocks = list(_converted(map(_wideband, decode(file)), convert))
        if any(isinstance(block, Gap) for block in blocks[:-1]):
            raise AudioError("a stretch of it is damaged or missing. Copy or record it again.")
        if not (parts := [block for block in blocks if not isinstance(block, Gap)]):
            raise AudioError("it has a header but no samples. Record it again.")
        return parts


def _converted[Converted](
    decoded: Iterable[Pcm | Gap],
    convert: Callable[..., Iterable[Converted]],
    channel: int | None = None,
) -> Iterator[Converted | Gap]:
    """A gap, or a change of the rate or the channels, starts a new converter."""

    def layout(block: Pcm | Gap) -> tuple[int, int] | None:
        return (block.rate_hz, block.samples.shape[1]) if isinstance(block, Pcm) else None

    for kind, run in itertools.groupby(decoded, layout):
        converter = Converter(*kind, channel) if kind else None
        for block in run:
            yield from convert(converter, block.samples) if isinstance(block, Pcm) else [block]
        if kind:
            yield from convert(converter, np.empty((0, kind[1]), np.float32), last=True)


def _mono(converter: Converter, samples: Samples, *, last: bool = False) -> list[Samples]:
    return [converter.convert(samples, last=last)]


def _wideband(block: Pcm | Gap) -> Pcm | Gap:
    if isinstance(block, Pcm) and block.rate_hz < RATE_HZ:
        raise AudioError(f"its rate is {block.rate_hz} Hz. Record at {RATE_HZ} Hz or more.")
    return block


def writable_format(path: Path) -> tuple[str, str]:
    """Return the container and the encoding that a file's suffix asks for."""
    if path.suffix.lower() not in FORMATS:
        raise AudioError(f'cannot write "{path}". End its name in {", ".join(FORMATS)}.')
    return FORMATS[path.suffix.lower()]


def write_recording(
    path: Path, samples: Samples, compression: float | None = None, comment: str = ""
) -> None:
    """Write 16 kHz mono, turned down if it would clip. A failure leaves `path` as it was."""
    import soundfile  # not above, since a replay has no memory to spare

    container, encoding = writable_format(path)
    samples = samples / np.abs(samples).max(initial=1)
    # In memory first: libsndfile's callbacks would swallow the error of a full disk.
    encoded = io.BytesIO()

    def encode() -> None:
        with soundfile.SoundFile(
            encoded, "w", RATE_HZ, 1, encoding, format=container, compression_level=compression
        ) as sound:
            if comment:
                sound.comment = comment
            for start in range(0, len(samples), WRITE_SAMPLES):
                sound.write(samples[start : start + WRITE_SAMPLES])

    away_from_signals(encode)
    try:
        with replacing(path) as file:
            file.write(encoded.getbuffer())
    except OSError as error:
        raise AudioError(f'cannot write "{path}": {error.strerror}. Check its folder.') from error
