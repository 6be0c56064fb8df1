"""A corpus that a manifest lists."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from edge_intox.files.manifest import Row, path_in, read_rows, time_in
from edge_intox.lab.corpus.sessions import LIMIT_PERMILLE, SPLITS, Occasion, Recording

REQUIRED = ("path", "speaker", "session")
OCCASION_COLUMNS = ("speaker", "session", "split", "label", "bac_permille", "sex", "style")
LABELS = {"sober": False, "intoxicated": True}
YES_OR_NO = dict.fromkeys(("yes", "true", "1"), True) | dict.fromkeys(("no", "false", "0"), False)
# Above any level at which a person speaks: such a column is in another unit.
MAX_PERMILLE = 6.0
# Passing over such a column would take every recording for sober.
LIKE_A_LABEL = re.compile(r"labels?|ba[ck]|p(er|ro)_?mille|alcohol|intoxicat\w+|drunk|sober")


def read_listed(path: Path) -> Iterator[Recording]:
    folder = path.absolute().parent
    spellings: dict[str, str] = {}
    occasions: dict[tuple[str | None, ...], Occasion] = {}  # many rows share each

    def recording(row: Row) -> Recording:
        for name in REQUIRED:
            if not row[name]:
                raise ValueError(f"{name} is empty. Fill it in.")
        if not (file := path_in(folder, row["path"])).is_file():
            raise ValueError(f'no file "{row["path"]}". Paths are relative to the manifest.')
        if (cells := tuple(map(row.get, OCCASION_COLUMNS))) not in occasions:
            occasions[cells] = _occasion(row, spellings)
        time, simulated = time_in(row.get("time", "")), _simulated(row.get("simulated", ""))
        return Recording(occasions[cells], file, row.get("transcript", ""), time, simulated)

    return read_rows(path, REQUIRED, recording)


def _occasion(row: Row, spellings: dict[str, str]) -> Occasion:
    # Taken for two, one person could be both trained and tested on.
    speaker = unicodedata.normalize("NFC", row["speaker"])
    if (first := spellings.setdefault(speaker.casefold(), speaker)) != speaker:
        raise ValueError(
            f'speaker "{speaker}" is "{first}" above. Spell one person alike, and tell two '
            "apart by more than letter case."
        )
    split = row.get("split", "").lower()
    if split and split not in SPLITS:
        raise ValueError(f'split is "{row["split"]}". Use one of {", ".join(SPLITS)}.')
    intoxicated, drank = _condition(row)
    return Occasion(
        speaker,
        row["session"],
        split,
        intoxicated,
        enrolls=not drank,
        drank=drank,
        sex=row.get("sex", "").lower()[:1],
        style=row.get("style", "").lower(),
    )


def _simulated(cell: str) -> bool:
    if (answer := YES_OR_NO.get(cell.lower() or "no")) is None:
        raise ValueError(f'simulated is "{cell}". Give yes or no.')
    return answer


def _condition(row: Row) -> tuple[bool | None, bool]:
    """Return whether the speaker was intoxicated, and whether they had drunk at all."""
    if "label" not in row and "bac_permille" not in row:
        if alike := [name for name in row if any(map(LIKE_A_LABEL.fullmatch, name.split("_")))]:
            raise ValueError(
                f'column "{alike[0]}" looks like a label. Name it label or bac_permille, or else '
                "remove it."
            )
        return None, False
    label, level = row.get("label", "").lower(), row.get("bac_permille", "")
    if not level:
        if label not in LABELS:
            raise ValueError(f'label is "{label}". Give sober, intoxicated or a bac_permille.')
        return LABELS[label], LABELS[label]
    try:
        permille = float(level.replace(",", "."))
    except ValueError:
        permille = -1
    if not 0 <= permille <= MAX_PERMILLE:
        raise ValueError(f'bac_permille is "{level}". Give a number such as 0 or 0.85.')
    intoxicated = permille > LIMIT_PERMILLE
    if label and LABELS.get(label) != intoxicated:
        raise ValueError(f'label "{label}" contradicts {level} per mille. Give only one of them.')
    return intoxicated, permille > 0
