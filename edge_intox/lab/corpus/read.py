"""Opens a corpus of any supported kind."""

import logging
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from edge_intox.errors import CorpusError
from edge_intox.lab.corpus.alc import is_alc, read_alc
from edge_intox.lab.corpus.librispeech import read_librispeech
from edge_intox.lab.corpus.listed import read_listed
from edge_intox.lab.corpus.repeats import require_no_repeats
from edge_intox.lab.corpus.sessions import LIMIT_PERMILLE, Session, into_sessions
from edge_intox.progress import reporting

# Before the names of the speakers of `--sober`, who may share a name with one of the corpus's.
SOBER_PREFIX = "sober/"
REPORT_EVERY_S = 10

log = logging.getLogger(__name__)


def read_corpora(path: Path, sober: Path | None, channel: str) -> list[Session]:
    """With more speech that is all sober, and so is left unlabelled."""
    sessions = _sessions(path, channel)
    for session in _sessions(sober, channel) if sober else []:
        if session.occasion.intoxicated:
            raise CorpusError(f'"{sober}" has intoxicated speech. Give it as CORPUS, not --sober.')
        speaker = SOBER_PREFIX + session.occasion.speaker
        occasion = replace(session.occasion, speaker=speaker, intoxicated=None)
        sessions.append(replace(session, occasion=occasion))
    require_no_repeats(sessions)
    return sessions


def read_corpus(path: Path, channel: str = "car") -> list[Session]:
    """Read a CSV manifest, or a folder of ALC or LibriSpeech. `channel` is ALC's microphone."""
    return read_corpora(path, None, channel)


def _sessions(path: Path, channel: str) -> list[Session]:
    if not path.is_dir():
        recordings = read_listed(path)
    else:
        walk = os.walk(path.resolve(), followlinks=True)
        files = sorted(Path(folder, name) for folder, _, names in walk for name in names)
        recordings = read_alc(files, channel) if is_alc(files) else read_librispeech(files)
    report = partial(log.info, 'reading "%s": %d recordings so far', path)
    if not (sessions := into_sessions(reporting(recordings, REPORT_EVERY_S, report))):
        raise CorpusError(
            f'no recordings in "{path}". Give a CSV manifest, or a folder of ALC or LibriSpeech.'
        )
    drinking = [session.occasion for session in sessions if session.occasion.drank]
    if drinking and not any(occasion.intoxicated for occasion in drinking):
        log.info(
            'note: no level in "%s" is above %s per mille, so no recording counts as intoxicated. '
            "If the levels are in percent, multiply them by 10.",
            path,
            LIMIT_PERMILLE,
        )
    return sessions
