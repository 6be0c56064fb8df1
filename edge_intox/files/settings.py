"""Reads a YAML file of settings into a struct, and says what is wrong with it."""

import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from edge_intox.errors import ConfigError

Settings = TypeVar("Settings")

MAX_BYTES, MAX_DEPTH = 16 * 1024, 20


def read_settings(path: Path, kind: type[Settings]) -> Settings:
    """Paths in the file are relative to it."""

    def beside(_: type, value: object) -> Path:
        if not (isinstance(value, str) and value and "\0" not in value):
            raise ValueError("Expected a path")
        return (path.parent / os.path.expanduser(value)).absolute()  # noqa: PTH111 (never raises)

    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise ConfigError(f'configuration "{path}" is over {MAX_BYTES} bytes. Is it the one?')
        settings = yaml.load(text, _Loader)
        settings = {} if settings is None else settings
        return msgspec.convert(settings, kind, strict=False, dec_hook=beside)
    except OSError as error:
        raise ConfigError(
            f'cannot read configuration "{path}": {error.strerror}. Check the path.'
        ) from error
    except (yaml.YAMLError, ValueError) as error:
        cause = " ".join(
            str(error).replace('in "<byte string>", ', "at ").replace("$.", "").split()
        )
        raise ConfigError(f'configuration "{path}": {cause}. See docs/configuration.md.') from error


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
        sections = {"audio", "alarm", "trip", "daemon", "outputs"}
        return {k: {} if v is None and k in sections else v for k, v in mapping.items()}


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_integer)
