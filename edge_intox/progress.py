"""Says how far a long loop has come."""

import time
from collections.abc import Callable, Iterable, Iterator


def reporting[Item](
    items: Iterable[Item], every_s: float, report: Callable[[int], None]
) -> Iterator[Item]:
    """`report` is told how many are done, whenever `every_s` has passed."""
    reported = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        if (now := time.monotonic()) - reported > every_s:
            report(done)
            reported = now
