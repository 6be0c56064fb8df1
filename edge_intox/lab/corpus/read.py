"""Opens a corpus of any supported kind."""

import os
from pathlib import Path

from edge_intox.errors import CorpusError
from edge_intox.lab.corpus.alc import is_alc, read_alc
from edge_intox.lab.corpus.librispeech import read_librispeech
from edge_intox.lab.corpus.listed import read_listed
from edge_intox.lab.corpus.sessions import Session, into_sessions


def read_corpus(path: Path, channel: str = "car") -> list[Session]:
    """Read a CSV manifest, or a folder of ALC or LibriSpeech. `channel` is ALC's microphone."""
    if not path.is_dir():
        recordings = read_listed(path)
    else:
        walk = os.walk(path, followlinks=True)
        files = sorted(Path(folder, name) for folder, _, names in walk for name in names)
        recordings = read_alc(files, channel) if is_alc(files) else read_librispeech(files)
    if not (sessions := into_sessions(recordings)):
        raise CorpusError(
            f'no recordings in "{path}". Give a CSV manifest, or a folder of ALC or LibriSpeech.'
        )
    return sessions
