"""Reads a YAML file of settings into a struct, and says what is wrong with it."""

import os
import re
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import yaml

from edge_intox.errors import ConfigError

MAX_BYTES, MAX_DEPTH = 16 * 1024, 20
# In quotes, or else up to a comment or the end of the line or of the mapping.
SCALAR = r"""("[^"\n]*"|'[^'\n]*'|[^\s"'\[{#](?:(?! #)[^,}\n])*)"""


def read_settings[Settings](path: Path, kind: type[Settings]) -> Settings:
    """Paths in the file are relative to it."""
    try:
        settings = yaml.load(_read(path), _Loader)
        settings = {} if settings is None else settings
        return msgspec.convert(settings, kind, strict=False, dec_hook=lambda _, v: _beside(path, v))
    except OSError as error:
        raise ConfigError(
            f'cannot read configuration "{path}": {error.strerror}. Check the path.'
        ) from error
    except (yaml.YAMLError, ValueError) as error:
        cause = " ".join(
            str(error).replace('in "<byte string>", ', "at ").replace("$.", "").split()
        )
        raise ConfigError(f'configuration "{path}": {cause}. See docs/configuration.md.') from error


def stated_path(path: Path, section: str, key: str) -> Path | None:
    """One setting of a file that is sound YAML, whatever is wrong with its other settings."""
    with suppress(ConfigError, OSError, yaml.YAMLError, ValueError, LookupError, TypeError):
        return _beside(path, yaml.load(_read(path), _Loader)[section][key])
    return None


def mentioned_paths(path: Path, key_pattern: str) -> list[Path]:
    """The paths after such keys, even in broken YAML. They are guesses, to be checked."""
    try:
        text = re.sub(r"(?m)^\s*#.*", "", _read(path).decode(errors="replace"))
    except ConfigError, OSError:
        return []
    found = []
    for value in re.findall(rf"""(?i)\b{key_pattern}["']?[ \t]*[:=][ \t]*{SCALAR}""", text):
        with suppress(yaml.YAMLError, ValueError):
            found.append(_beside(path, yaml.load(value, _Loader)))
    return found


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        text = file.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise ConfigError(f'configuration "{path}" is over {MAX_BYTES} bytes. Is it the one?')
    return text


def _beside(path: Path, value: object) -> Path:
    if not (isinstance(value, str) and value and "\0" not in value):
        raise ValueError("Expected a path")
    return (path.parent / os.path.expanduser(value)).absolute()  # noqa: PTH111 (never raises)


class _Loader(yaml.SafeLoader):
    def fetch_more_tokens(self) -> None:
        if self.flow_level + len(self.indents) > MAX_DEPTH:
            raise ValueError(f"line {self.line + 1} is nested more than {MAX_DEPTH} deep")
        super().fetch_more_tokens()

    def construct_integer(self, node: yaml.ScalarNode) -> int:
        """YAML would take 060 for octal."""
        return int(node.value) if node.value.isdecimal() else self.construct_yaml_int(node)

    def fetch_alias(self) -> None:
        """A few lines of aliases can stand for gigabytes, and no setting needs one."""
        raise ValueError(f"line {self.line + 1} has an alias. Write the value out")

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """Refuse a repeated key, which YAML would let win silently. Allow empty sections."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise ValueError(
                        f"`{key.value}` is given again on line {key.start_mark.line + 1}"
                    )
                seen.add(key.value)
        mapping = super().construct_mapping(node, deep)
        sections = {"audio", "alarm", "trip", "check", "privacy", "daemon", "outputs", "fleet"}
        return {k: {} if v is None and k in sections else v for k, v in mapping.items()}


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_integer)
