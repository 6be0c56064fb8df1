"""Where a WAV's audio ends.

FFmpeg either trusts the stated length, and loses what a recorder wrote after it last updated that,
or ignores it, and plays the tags that follow the audio. It is told to ignore it, and the tags are
dropped here.
"""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import av

from edge_intox.audio.container import Source

# After any byte of padding: the file's end, another WAV, or a chunk's name and a length under
# 16 MiB. Sound does not look like these.
AFTER_THE_AUDIO = re.compile(
    rb"\0?(\Z|(RIFF|RF64)....WAVE|[A-Za-z_][A-Za-z0-9_ ]{3}(?P<length>...)\0)", re.DOTALL
)
# Programs that write to a pipe state about 2 or 4 GiB.
UNKNOWN_LENGTHS = range(0x7FF0_0000, 1 << 32)


class WavPackets:
    def __init__(self, packets: Iterator[av.Packet[Any]], source: Source) -> None:
        self._packets, self._head, self._is_live = packets, source.head, source.is_live
        self.stated_bytes = 0  # of audio; 0 if not known
        self.tag_bytes = 0

    def __iter__(self) -> Iterator[av.Packet[Any]]:
        end = None
        for packet in self._packets:
            if packet.pos is not None:
                if end is None:
                    file_bytes, self.stated_bytes = self._lengths(packet.pos)
                    end = packet.pos + self.stated_bytes
                if packet.pos <= end < packet.pos + packet.size:
                    both = [packet, *itertools.islice(self._packets, 1)]
                    data, audio_bytes = b"".join(map(bytes, both)), end - packet.pos
                    if found := AFTER_THE_AUDIO.match(data, audio_bytes):
                        first_tag = int.from_bytes(found["length"] or b"", "little")
                        self.tag_bytes = max(file_bytes - end, first_tag)
                        yield _with_data(packet, data[:audio_bytes])
                        return
                    if self.stated_bytes and not self._is_live:
                        rest = _without_padding(itertools.chain(both[1:], self._packets))
                        sound = list(itertools.islice(rest, 1))
                        goes_on = sound or any(data[audio_bytes:])
                        yield packet if goes_on else _with_data(packet, data[:audio_bytes])
                        yield from itertools.chain(sound, rest)
                        return
                    yield from both
                    continue
            yield packet

    def _lengths(self, start: int) -> tuple[int, int]:
        """Of the file and of the audio, as stated. RF64 has 64 bits for each."""
        head = self._head
        fields = (head[4:8], head[start - 4 : start])
        if head[12:16] == b"ds64":
            fields = (head[20:28], head[28:36])
        riff, audio = (
            int.from_bytes(f, "big" if head[:4] == b"RIFX" else "little") for f in fields
        )
        return riff + 8, 0 if audio in UNKNOWN_LENGTHS else audio


def _without_padding(packets: Iterator[av.Packet[Any]]) -> Iterator[av.Packet[Any]]:
    """Zeros are silence only if sound follows. At the end, they are space that was reserved."""
    held_sizes: list[int] = []
    for packet in packets:
        if bytes(packet) == bytes(packet.size):
            held_sizes.append(packet.size)
        else:
            yield from (_with_data(packet, bytes(size)) for size in held_sizes)
            yield packet
            held_sizes.clear()


def _with_data(packet: av.Packet[Any], data: bytes) -> av.Packet[Any]:
    shorter = av.Packet(data)
    shorter.stream = packet.stream
    return shorter
