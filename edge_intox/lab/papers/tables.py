"""The rows of both papers, with their published figures, and how results are printed."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from edge_intox.lab.markdown import markdown_table


class Row(msgspec.Struct, frozen=True):
    paper: Literal["wang", "bone"] | None
    system: str
    normalization: str
    split: str
    published: float | None = None
    uar: float | None = None
    low: float | None = None  # a 95% interval, from resampling speakers
    high: float | None = None
    simulated: bool = False
    note: str | None = None


WANG_NORMALIZATIONS = ("none", "speaker", "clustered")
WANG_TABLE_II = {"compare": (0.616, 0.669, 0.665), "resnet": (0.633, 0.677, 0.671)}

BONE_NORMALIZATIONS = ("none", "global", "iterative", "naive fusion", "oracle")
BONE_TABLE_2 = {
    "all": (0.6287, 0.7104, 0.7176, 0.7258, 0.7831),
    "opensmile": (0.6439, 0.7079, 0.6838, 0.7033, 0.7471),
    "praat": (0.5950, 0.6617, 0.6323, 0.6414, 0.7114),
    "hierarchical": (0.6225, 0.7083, 0.7052, 0.7145, 0.7770),
    "rate": (0.5732, 0.5791, 0.5292, 0.5429, 0.5764),
}

ROWS = [
    *(
        Row("wang", system, normalization, "test", figure)
        for system, figures in WANG_TABLE_II.items()
        for normalization, figure in zip(WANG_NORMALIZATIONS, figures, strict=True)
    ),
    *(
        Row("bone", system, normalization, "dev", figure)
        for system, figures in BONE_TABLE_2.items()
        for normalization, figure in zip(BONE_NORMALIZATIONS, figures, strict=True)
    ),
    Row("bone", "gmm-means", "none", "dev"),
    Row("bone", "gmm-posteriors", "none", "dev"),
    Row("bone", "eigenchannels", "none", "dev"),
    Row("bone", "all", "naive fusion", "test", 0.6685),
    Row("bone", "all", "rebalanced fusion", "test", 0.6814),
    Row("bone", "fusion", "rebalanced fusion", "test", 0.7054),
    Row(None, "edge-intox", "enrollment", "test"),
]
SYSTEMS = tuple(dict.fromkeys(row.system for row in ROWS))


def markdown(rows: Sequence[Row]) -> str:
    speech = "**simulated** speech" if rows[0].simulated else "this corpus"
    lines = [
        f"Unweighted average recall in %, on {speech}. Square brackets hold 95% intervals, from",
        "resampling speakers, and round ones the published figure, on ALC.",
    ]
    for title, group in itertools.groupby(rows, _title):
        lines += ["", f"### {title}{' (simulated)' * rows[0].simulated}", "", *_table(list(group))]
    return "\n".join(lines)


def _title(row: Row) -> str:
    if row.paper != "bone":
        return "Wang, Wu and Li 2019, Table II" if row.paper else "The detector"
    if row.split == "test":
        return "Bone et al. 2011, test split"
    return f"Bone et al. 2011, {'Table 2' if row.published else 'section 2.8'}, dev split"


def _table(rows: Sequence[Row]) -> Iterator[str]:
    columns = list(dict.fromkeys(row.normalization for row in rows))
    table = []
    for system, own in itertools.groupby(rows, lambda row: row.system):
        cells = {row.normalization: _cell(row) for row in own}
        table.append([system, *(cells.get(column, "") for column in columns)])
    yield markdown_table(["system", *columns], table)
    if notes := dict.fromkeys(f"- {row.system}: {row.note}." for row in rows if row.note):
        yield from ("", *notes)


def _cell(row: Row) -> str:
    published = f" ({100 * row.published:.4g})" if row.published else ""
    if row.uar is None or row.low is None or row.high is None:
        return f"not run{published}"
    return f"{100 * row.uar:.1f} [{100 * row.low:.0f}, {100 * row.high:.0f}]{published}"
