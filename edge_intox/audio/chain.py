"""Splits a chained Ogg, or FLAC files that were joined, into their links.

FFmpeg reads on through a chain only while the codec, the rate and the channels stay the same.
"""

import re
from collections.abc import Callable, Iterator

# By a file's signature: what shows that a link is under way, and what then begins the next.
# An Ogg link begins with one page for each of its streams, all flagged as the first.
PATTERNS = {
    b"OggS": (re.compile(rb"OggS\0[\0\1\4\5]"), re.compile(rb"OggS\0\x02\0{8}")),
    b"fLaC": (re.compile(rb"fLaC"), re.compile(rb'fLaC[\0\x80]\0\0"')),
}
LONGEST_PATTERN = 14


class Chain:
    """Reads like a pipe that ends with each link."""

    def __init__(self, signature: bytes, read: Callable[[int], bytes]) -> None:
        """`read` gives what follows the signature."""
        self._under_way, self._next_link = PATTERNS[signature]
        self._read, self._ahead = read, signature
        self._is_under_way = False

    def links(self) -> Iterator[Callable[[int], bytes]]:
        """Read each to its end before asking for the next."""
        while self._ahead:
            self._is_under_way = False
            yield self._read_link

    def _read_link(self, size: int) -> bytes:
        wanted = size
        while len(self._ahead) < wanted + LONGEST_PATTERN and (more := self._read(size)):
            self._ahead += more
            wanted = 1  # a live pipe is not waited for
        # A pattern may lie across two reads, so the last bytes wait for the next.
        end = min(size, max(len(self._ahead) - LONGEST_PATTERN, 0) or len(self._ahead))
        start = 0
        if not self._is_under_way:
            found = self._under_way.search(self._ahead)
            self._is_under_way = bool(found and found.start() < end)
            start = found.end() if found else end
        if found := self._next_link.search(self._ahead, start):
            end = min(end, found.start())
        data, self._ahead = self._ahead[:end], self._ahead[end:]
        return data
