"""Keeps a process from holding on to memory that it no longer uses."""

import ctypes
import mmap
import re
import sys
from pathlib import Path

# From malloc.h.
M_MMAP_THRESHOLD, M_ARENA_MAX = -3, -8
MMAP_THRESHOLD_BYTES = 128 << 10

READ_ONLY_FILE = re.compile(rb"(\w+)-(\w+) r-[x-]p .* /")

_LIBC = ctypes.CDLL(None)


def keep_heap_small() -> None:
    """Call this before any thread starts.

    By default each thread gets an arena of its own, and large blocks stop being returned to the
    system once one has been freed. Together those cost the daemon about 2 MiB.
    """
    if mallopt := getattr(_LIBC, "mallopt", None):  # musl has none
        mallopt(M_ARENA_MAX, 1)
        mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES)


def trim_heap() -> None:
    """Give the free pages within the heap back to the system."""
    if malloc_trim := getattr(_LIBC, "malloc_trim", None):
        malloc_trim(0)


def release_startup_code() -> None:
    """Unmap the libraries' code and constants. What is used again is faulted back in.

    Most of ONNX Runtime's has run for the last time once a model is loaded. Only read-only
    mappings of files that were never written to are touched, since the files hold all of those.
    """
    if sys.platform != "linux":
        return
    mapping = None
    with Path("/proc/self/smaps").open("rb") as lines:
        for line in lines:
            if line.startswith(b"Anonymous:"):
                if mapping and line.split()[1] == b"0":
                    start, end = (int(address, 16) for address in mapping.groups())
                    size = ctypes.c_size_t(end - start)
                    _LIBC.madvise(ctypes.c_void_p(start), size, mmap.MADV_DONTNEED)
                mapping = None
            else:
                mapping = mapping or READ_ONLY_FILE.match(line)
