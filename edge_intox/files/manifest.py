"""Reads a CSV manifest as people and spreadsheets save it, and says what is wrong with it."""

import csv
import itertools
import os
import re
import unicodedata
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import IO

from edge_intox.errors import ManifestError

Row = dict[str, str]

DELIMITERS = ",;\t|"
MAX_TITLE_LINES = 20
# Several times what all of LibriSpeech would take, with its transcripts.
MAX_BYTES, MAX_LINES, MAX_LINE_LENGTH = 256 << 20, 1_000_000, 65_536
# Outside these, a date is a database's way to say that there is none.
YEARS = range(1971, 3000)


def read_rows[Entry](
    path: Path, required: Sequence[str], parse: Callable[[Row], Entry]
) -> Iterator[Entry]:
    """`parse` gets cells by their column's name in lower case, and may raise ValueError."""
    line = 0
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES >> 20} MiB. Is it the one?")
        with path.open(encoding="utf-8-sig", newline="") as file:
            # Parsing a row looks for its recording, so the limits are checked before any is parsed.
            if file.seekable():
                deque(_lines(file), maxlen=0)
                file.seek(0)
            lines = _lines(file)
            above, delimiter, names = _header(lines, required)
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
            columns = {name: index for index, name in enumerate(names) if name}
            line = above + 1
            for cells in reader:
                if any(cells := [cell.strip() for cell in cells]) and not _repeats(names, cells):
                    yield parse(_row(columns, cells))
                line = above + reader.line_num + 1
    except OSError as error:
        raise ManifestError(f'cannot read "{path}": {error.strerror}. Check the path.') from error
    except UnicodeDecodeError as error:
        raise ManifestError(f'"{path}" is not text in UTF-8. Save it as "CSV UTF-8".') from error
    except csv.Error as error:
        raise ManifestError(f'"{path}", line {line}: {error}. Check its quotes.') from error
    except ValueError as error:
        raise ManifestError(f'"{path}"{f", line {line}" * bool(line)}: {error}') from error


def path_in(folder: Path, cell: str) -> Path:
    """A path is relative to its manifest's folder. It may be spelt as on Windows or a Mac."""
    if not cell or "\0" in cell:
        raise ValueError(f"path {'holds a NUL' if cell else 'is empty'}. Give a file's name.")
    if cell.isascii() and "\\" not in cell:  # it has one spelling, so the disk need not be asked
        return folder / cell
    slashed = cell.replace("\\", "/")
    spellings = [cell, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))]
    paths = (folder / spelling for spelling in spellings)
    return next(filter(os.path.exists, paths), folder / cell)


def _lines(file: IO[str]) -> Iterator[str]:
    for number in itertools.count(1):
        if not (line := file.readline(MAX_LINE_LENGTH + 1)):
            return
        if len(line) > MAX_LINE_LENGTH or number > MAX_LINES:
            raise ValueError(
                f"line {number} is past the limit of {MAX_LINES} lines of {MAX_LINE_LENGTH} "
                "characters. Split the manifest, if it is the one."
            )
        yield line


def _header(lines: Iterator[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    """Find the line that names the columns. Return its number, its delimiter and the names."""
    missing = list(required)
    for number, line in enumerate(itertools.islice(lines, MAX_TITLE_LINES + 1), start=1):
        for delimiter in sorted(DELIMITERS, key=lambda each: -line.count(each)):
            names = _names(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
            missing = min(missing, [name for name in required if name not in names], key=len)
            if not missing:
                if twice := [name for name, count in Counter(names).items() if name and count > 1]:
                    raise ValueError(f'two columns are named "{twice[0]}". Remove one.')
                return number, delimiter, names
    raise ValueError(
        f'there is no column "{missing[0]}". Name the columns above the rows: {",".join(required)}.'
    )


def _names(cells: list[str]) -> list[str]:
    return ["_".join(re.findall(r"\w+", cell.lower())) for cell in cells]


def _repeats(names: list[str], cells: list[str]) -> bool:
    """Two files that were joined have a second header. A cheap test rules out nearly all rows."""
    return names[0].partition("_")[0] in cells[0].lower() and _names(cells) == names


def _row(columns: dict[str, int], cells: list[str]) -> Row:
    if any(cells[max(columns.values()) + 1 :]):
        raise ValueError("more cells than columns. Put quotes around text that holds a comma.")
    return {name: cells[index] if index < len(cells) else "" for name, index in columns.items()}


def time_in(cell: str) -> datetime | None:
    if not cell:
        return None
    with suppress(ValueError):
        if (time := datetime.fromisoformat(cell)).year in YEARS:
            return time
    raise ValueError(
        f'time is "{cell}". Write it as 2026-03-01T08:30, leave it empty if it is not known, or '
        "give the column another name."
    )
