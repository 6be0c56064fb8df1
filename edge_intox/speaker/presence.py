"""Which of the enrolled speakers are in the car."""

from collections.abc import Mapping

# Beside the one who talks most, a speaker needs this many windows, and this share of theirs.
# Fewer are more likely to be errors of verification.
MIN_WINDOWS = 2
MIN_SHARE = 0.05


def present_speakers(windows: Mapping[str, int]) -> list[str]:
    """From each speaker's count of windows. The one who talked most comes first."""
    ranked = sorted(windows, key=lambda name: -windows[name])
    least = max(MIN_WINDOWS, MIN_SHARE * max(windows.values(), default=0))
    return ranked[:1] + [name for name in ranked[1:] if windows[name] >= least]
