"""Which of the enrolled speakers are in the car, and when one of them has taken the wheel."""

from collections.abc import Mapping

import msgspec

# Beside the one who talks most, a speaker needs this many windows, and this share of theirs.
# Fewer are more likely to be errors of verification.
MIN_WINDOWS = 2
MIN_SHARE = 0.05
# Somebody who has been the only enrolled speaker for this long has taken over the driving.
HANDOVER_S, HANDOVER_WINDOWS = 600, 6
# After a stop, it takes only so many windows before the driver's first. It takes more to end an
# alarm, which a passenger's remark must not do.
WINDOWS_AFTER_A_STOP, WINDOWS_AFTER_A_STOP_IN_ALARM = 3, 8


def present_speakers(windows: Mapping[str, int]) -> list[str]:
    """From each speaker's count of windows. The one who talked most comes first."""
    ranked = sorted(windows, key=lambda name: -windows[name])
    least = max(MIN_WINDOWS, MIN_SHARE * max(windows.values(), default=0))
    return ranked[:1] + [name for name in ranked[1:] if windows[name] >= least]


class Run(msgspec.Struct, frozen=True):
    """A speaker's talk since anybody else who is present last talked."""

    began_t: float
    windows: int


def runs_after(
    runs: Mapping[str, Run], speaker: str, t: float, *, is_present: bool
) -> dict[str, Run]:
    """Add a window. It ends the others' runs, unless it may be an error of verification."""
    last = runs.get(speaker, Run(t, 0))
    return {**({} if is_present else runs), speaker: Run(last.began_t, last.windows + 1)}


def has_got_in(run: Run, *, is_alarm: bool) -> bool:
    return run.windows >= (WINDOWS_AFTER_A_STOP_IN_ALARM if is_alarm else WINDOWS_AFTER_A_STOP)


def has_taken_over(run: Run, t: float) -> bool:
    return t - run.began_t >= HANDOVER_S and run.windows >= HANDOVER_WINDOWS
