"""Places a speaker in a split by their name alone, so that adding speakers moves nobody."""

import hashlib
import re

# Of five equal parts of the hash's range.
PARTS = ("train", "train", "train", "dev", "test")
HOW_TO_SPLIT = "A name's hash decides its split, unless the manifest has a split column."

_RANGE = 1 << 64
_GOLDEN_RATIO = 0x9E3779B97F4A7C15  # its fractional part, in 64 bits
_LAST_NUMBER = re.compile(r"(?<![0-9])[0-9]{1,18}(?=[^0-9]*$)")


def split_of(speaker: str) -> str:
    """A name's number goes through Fibonacci hashing, which spreads consecutive ones evenly.

    So a small corpus of numbered speakers comes out near 3:1:1, and is not left to luck.
    """
    name = speaker.casefold()
    number = int(match[0]) if (match := _LAST_NUMBER.search(name)) else 0
    rest = hashlib.sha256(_LAST_NUMBER.sub("", name).encode()).digest()
    position = (int.from_bytes(rest[:8]) + number * _GOLDEN_RATIO) % _RANGE
    return PARTS[position * len(PARTS) // _RANGE]
