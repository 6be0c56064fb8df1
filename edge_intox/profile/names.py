"""What may be a driver's name, and which driver a file is named for."""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from edge_intox.errors import ProfileError, require_type

SUFFIX = ".profile"
MAX_NAME_LENGTH = 50
MAX_NAMES_SHOWN = 5


def driver_name(typed: str) -> str:
    if not _is_name(name := as_name(typed)):
        raise ProfileError(
            f'"{name}" cannot be a driver\'s name. Use up to {MAX_NAME_LENGTH} letters, '
            "digits, spaces and . ' - _, beginning with a letter or a digit."
        )
    return name


def as_name(typed: str) -> str:
    """As profiles have it, however its accents were typed."""
    require_type(typed, str, ProfileError, "driver's name", "a str")
    return composed(typed)


def in_brief(names: Sequence[str]) -> str:
    more = len(names) - MAX_NAMES_SHOWN
    return ", ".join(names[:MAX_NAMES_SHOWN]) + f" and {more} more" * (more > 0)


def suggestion(typed: str, enrolled: Sequence[str]) -> str:
    """A sentence on whom an unknown name may mean."""
    import difflib  # not above, since it would slow every start

    if len(enrolled) <= MAX_NAMES_SHOWN:
        return f"Enrolled: {', '.join(enrolled) or 'nobody'}."
    names = {name.casefold(): name for name in enrolled}
    if closest := [names[each] for each in difflib.get_close_matches(typed.casefold(), names)]:
        return f"The closest of {len(enrolled)} enrolled: {', '.join(closest)}."
    return f"None of the {len(enrolled)} enrolled has a name like it."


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
