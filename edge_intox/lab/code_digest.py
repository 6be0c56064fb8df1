"""A digest of the code that a module can run. Comments and layout are no part of it."""

import ast
import hashlib
import importlib.metadata
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

PACKAGE = "edge_intox"
ROOT = Path(__file__).parents[2]


@cache
def code_digest(module: str) -> str:
    """Covers the module, all of ours that it imports, and the versions of their libraries."""
    parts: dict[str, object] = {}
    pending = [module]
    while pending:
        if (name := pending.pop()) in parts:
            continue
        if tree := _syntax_tree(name):
            parts[name] = ast.dump(tree)
            pending += _imports(tree)
        else:
            parts[name] = _versions(name.partition(".")[0])
    return hashlib.sha256(repr(sorted(parts.items())).encode()).hexdigest()


@cache
def _syntax_tree(name: str) -> ast.Module | None:
    path = ROOT.joinpath(*name.split("."))
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    is_ours = name.partition(".")[0] == PACKAGE and path.is_file()
    return ast.parse(path.read_bytes()) if is_ours else None


def _imports(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                yield name if _syntax_tree(name) else node.module


@cache
def _versions(package: str) -> list[str]:
    names = [] if package in sys.stdlib_module_names else _distributions().get(package, [])
    return sorted({importlib.metadata.version(name) for name in names})


_distributions = cache(importlib.metadata.packages_distributions)
