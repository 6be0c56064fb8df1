"""Linux's sound cards. PortAudio's names hold only a card's short name and its number."""

import re
from dataclasses import dataclass
from pathlib import Path

from edge_intox.audio.portaudio import as_text

CARDS = Path("/proc/asound/cards")
# The kernel prints "%2i [%-15s]: %s - %s\n" with the number, the id, the driver and the short name,
# and the long name on a line below.
ENTRY = re.compile(r"^ ?(\d+) (\[(.*?) *\]: .*\n.*)", re.MULTILINE)


@dataclass(frozen=True)
class Card:
    id: str
    names: str  # all that the kernel prints after its number
    only_plays: bool


def sound_cards() -> dict[int, Card]:
    """By their numbers, which change from boot to boot. There are none on a Mac."""
    try:
        text = as_text(CARDS.read_bytes())
    except OSError:
        return {}
    return {
        int(number): Card(card_id, names, _only_plays(CARDS.parent / f"card{number}"))
        for number, names, card_id in ENTRY.findall(text)
    }


def _only_plays(folder: Path) -> bool:
    """Unless the kernel was built without them, it has "pcm0p" to play and "pcm0c" to capture."""
    return any(folder.glob("pcm*p")) and not any(folder.glob("pcm*c"))
