"""How much disk an install takes: `python -m tools.bench.sizes DISTRIBUTION...`."""

import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

import edge_intox


def files_of(names: Iterable[str]) -> set[Path]:
    """Those of the distributions, and of all that they require."""
    files: set[Path] = set()
    waiting, seen = list(names), set()
    while waiting:
        if (found := metadata.distribution(waiting.pop())).name not in seen:
            seen.add(found.name)
            files |= {Path(file.locate()) for file in found.files or ()}
            needs = map(Requirement, found.requires or ())
            waiting += [each.name for each in needs if not each.marker or each.marker.evaluate()]
    if "edge-intox" in seen:  # an editable install lists none of its own
        package = Path(edge_intox.__file__).parent
        files |= {*package.rglob("*"), *(package / "model/bundled").iterdir()}
    return files


if __name__ == "__main__":
    print(sum(file.stat().st_size for file in files_of(sys.argv[1:]) if file.is_file()))
