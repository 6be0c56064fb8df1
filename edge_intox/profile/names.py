"""What may be a driver's name, and which driver a file is named for."""

import unicodedata
from functools import lru_cache

from edge_intox.errors import ProfileError

SUFFIX = ".profile"
MAX_NAME_LENGTH = 50


def driver_name(typed: str) -> str:
    if not _is_name(name := composed(typed)):
        raise ProfileError(
            f'"{name}" cannot be a driver\'s name. Use up to {MAX_NAME_LENGTH} letters, '
            "digits, spaces and . ' - _, beginning with a letter or a digit."
        )
    return name


@lru_cache(8192)
def driver_of(file: str) -> str | None:
    """A daemon asks about every file, every few seconds."""
    name = composed(file.removesuffix(SUFFIX))
    return name if file.endswith(SUFFIX) and _is_name(name) else None


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _is_name(text: str) -> bool:
    """Letters of any script, with their marks. Nothing that a path or a terminal would act on."""
    plain = all(unicodedata.category(each)[0] in "LMN" or each in " .'-_" for each in text)
    return plain and text[:1].isalnum() and text[-1] != " " and len(text) <= MAX_NAME_LENGTH
