"""The names of trips, by which the office and a van's learned history mean the same one."""

import hashlib
import re
import uuid

from edge_intox.errors import ProfileError

# Of the trips that `replay --realtime` sends, so that no receiver takes one for real.
BENCH_PREFIX = "replay-"
# In a folder of profiles: the opaque ids of the trips that no baseline may learn from.
EXCLUSIONS, MAX_EXCLUSIONS_BYTES = "excluded-trips.txt", 2 << 20


def new_trip() -> str:
    return uuid.uuid4().hex[:12]


def recording_id(file: str | None, driver: str | None, began_utc: str | None) -> str:
    """Of a replayed recording, whose summary has no `trip`."""
    return hashlib.sha256(ascii((file, driver, began_utc)).encode()).hexdigest()[:12]


def part_id(trip: str, part: str) -> str:
    """Of something that is excluded with its trip, such as a check."""
    return f"{trip}/{part}"


def opaque_id(trip_or_part: str) -> str:
    """Only somebody who has the trip's id can tell which is meant."""
    return hashlib.sha256(trip_or_part.partition("/")[0].encode()).hexdigest()[:16]


def opaque_ids(listed: bytes) -> list[str]:
    ids = listed.decode("utf-8-sig", "replace").split()
    if len(listed) > MAX_EXCLUSIONS_BYTES or not all(re.fullmatch("[0-9a-f]{16}", e) for e in ids):
        raise ProfileError(
            f"{EXCLUSIONS} is damaged, or over {MAX_EXCLUSIONS_BYTES >> 20} MiB. Write it again: "
            "edge-intox fleet exclusions FOLDER"
        )
    return ids
