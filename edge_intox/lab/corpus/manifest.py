"""A corpus listed in a CSV file."""

import csv
from collections.abc import Iterator
from pathlib import Path

from edge_intox.errors import CorpusError
from edge_intox.lab.corpus.sessions import LIMIT_PERMILLE, SPLITS, Occasion, Recording

REQUIRED = ("path", "speaker", "session")
LABELS = {"sober": False, "intoxicated": True}
# Above any level at which a person speaks: such a column is in another unit.
MAX_PERMILLE = 6.0


def read_manifest(path: Path) -> Iterator[Recording]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file, restval="")
            reader.fieldnames = [name.strip().lower() for name in reader.fieldnames or ()]
            if missing := [name for name in REQUIRED if name not in reader.fieldnames]:
                raise CorpusError(
                    f'"{path}" has no column "{missing[0]}". Its first line must name the '
                    f"columns, with commas between them: {','.join(REQUIRED)}."
                )
            for row in reader:
                try:
                    yield from _recording(row, path.parent)
                except ValueError as error:
                    raise CorpusError(f'"{path}", line {reader.line_num}: {error}') from error
    except OSError as error:
        raise CorpusError(f'cannot read "{path}": {error.strerror}. Check the path.') from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise CorpusError(f'cannot read "{path}": {error}. Save it as CSV in UTF-8.') from error


def _recording(row: dict[str, str], folder: Path) -> Iterator[Recording]:
    if None in row:  # where DictReader puts the cells that have no column
        raise ValueError("more cells than columns. Put quotes around text that holds a comma.")
    row = {name: value.strip() for name, value in row.items()}
    if not any(row.values()):
        return
    for name in REQUIRED:
        if not row[name]:
            raise ValueError(f"{name} is empty. Fill it in.")
    if not (folder / row["path"]).is_file():
        raise ValueError(f'no file "{row["path"]}". Paths are relative to the manifest.')
    split = row.get("split", "").lower()
    if split and split not in SPLITS:
        raise ValueError(f'split is "{row["split"]}". Use one of {", ".join(SPLITS)}.')
    intoxicated, drank = _condition(row)
    occasion = Occasion(
        row["speaker"],
        row["session"],
        split,
        intoxicated,
        enrolls=not drank,
        sex=row.get("sex", "").lower()[:1],
        style=row.get("style", "").lower(),
    )
    yield Recording(occasion, folder / row["path"], row.get("transcript", ""))


def _condition(row: dict[str, str]) -> tuple[bool | None, bool]:
    """Return whether the speaker was intoxicated, and whether they had drunk at all."""
    if "label" not in row and "bac_permille" not in row:
        return None, False
    label, level = row.get("label", "").lower(), row.get("bac_permille", "")
    if not level:
        if label not in LABELS:
            raise ValueError(f'label is "{label}". Give sober, intoxicated or a bac_permille.')
        return LABELS[label], LABELS[label]
    try:
        permille = float(level)
    except ValueError:
        permille = -1
    if not 0 <= permille <= MAX_PERMILLE:
        raise ValueError(f'bac_permille is "{level}". Give a number such as 0 or 0.85.')
    intoxicated = permille > LIMIT_PERMILLE
    if label and LABELS.get(label) != intoxicated:
        raise ValueError(f'label "{label}" contradicts {level} per mille. Give only one of them.')
    return intoxicated, permille > 0
