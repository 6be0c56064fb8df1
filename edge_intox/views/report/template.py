"""Fills a page's template. Jinja escapes all that it is given, so names stay text."""

from collections.abc import Callable, Mapping
from pathlib import Path

import jinja2

from edge_intox.files.private import replacing
from edge_intox.views.text import counted, note, printable


def write_page(
    path: Path, template: str, filters: Mapping[str, Callable[..., object]], **values: object
) -> None:
    """Only its owner can read it: it says who may have been drinking."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "printable": printable, **filters}
    page = environment.get_template(template).stream(values)
    with replacing(path) as file:
        page.dump(file, "utf-8")
    note(f"Wrote {printable(str(path))}.")
