"""A private folder in memory for each run folder, which outlasts the daemon but not a reboot.

A run folder that is on disk gets one with a random name, so that nobody can make it first, and a
link to it, so that it is found again whatever the environment is then.
"""

import os
import shutil
import stat
import zlib
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

MOUNTS = Path("/proc/self/mountinfo")
LINK = "in-memory"
# The unit's own folder comes first: its RemoveIPC empties /dev/shm at every restart.
PARENT_VARIABLES = ("RUNTIME_DIRECTORY", "XDG_RUNTIME_DIR")
SHARED_MEMORY = "/dev/shm"


def memory_folder(run_folder: Path) -> Path | None:
    """The one that it has now, if any."""
    with suppress(OSError):
        if _is_safe(run_folder.stat(), run_folder, forbidden=0o022):
            return run_folder
        folder = (run_folder / LINK).readlink()
        # A run folder that was copied holds the link of the original.
        if folder.name.startswith(_prefix(run_folder)) and _is_safe(folder.lstat(), run_folder):
            return folder
    return None


def new_memory_folder(run_folder: Path) -> Path | None:
    """None if there is no tmpfs that this user can write to."""
    parents = [os.environ.get(name, "").partition(":")[0] for name in PARENT_VARIABLES]
    for parent in filter(Path.is_absolute, map(Path, [*parents, SHARED_MEMORY])):
        try:
            if not _is_in_memory(parent.stat()):
                continue
            _remove_orphans(parent, run_folder)
            folder = Path(mkdtemp(prefix=_prefix(run_folder), dir=parent))
        except OSError:
            continue
        if os.geteuid() == 0:  # or the service could not read what root's command left for it
            os.chown(folder, run_folder.stat().st_uid, -1)
        (run_folder / LINK).unlink(missing_ok=True)
        (run_folder / LINK).symlink_to(folder)
        return folder
    return None


def _remove_orphans(parent: Path, run_folder: Path) -> None:
    """They are left when a run folder is deleted, and with it the link."""
    for folder in parent.glob(_prefix(run_folder) + "*"):
        if _is_safe(folder.lstat(), run_folder):
            shutil.rmtree(folder, ignore_errors=True)


def _prefix(run_folder: Path) -> str:
    return f"edge-intox-{zlib.crc32(bytes(run_folder.resolve())):08x}-"


def _is_safe(found: os.stat_result, run_folder: Path, forbidden: int = 0o077) -> bool:
    """Root acts for whoever owns the run folder."""
    owner = os.geteuid() or run_folder.stat().st_uid
    is_private = found.st_uid == owner and not found.st_mode & forbidden
    return stat.S_ISDIR(found.st_mode) and is_private and _is_in_memory(found)


def _is_in_memory(found: os.stat_result) -> bool:
    device = f"{os.major(found.st_dev)}:{os.minor(found.st_dev)}".encode()
    # proc(5): the third field is the device, and the first after " - " the file system's type.
    return any(
        line.split()[2] == device and line.partition(b" - ")[2].startswith((b"tmpfs ", b"ramfs "))
        for line in MOUNTS.read_bytes().splitlines()
    )
