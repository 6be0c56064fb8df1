"""Keeps the daemon from holding on to memory that it no longer uses."""

import ctypes
import mmap
import re
from pathlib import Path

# From malloc.h.
M_MMAP_THRESHOLD, M_ARENA_MAX = -3, -8
MMAP_THRESHOLD_BYTES = 128 << 10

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
    """Unmap the libraries' pages of machine code. Those that run again are faulted back in.

    Most of ONNX Runtime's has run for the last time once a model is loaded. Only executable,
    read-only mappings of files are touched, since those hold nothing that is not in the file.
    """
    code = re.findall(rb"(?m)^(\w+)-(\w+) r-xp .* /", Path("/proc/self/maps").read_bytes())
    for start, end in ((int(low, 16), int(high, 16)) for low, high in code):
        _LIBC.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)
