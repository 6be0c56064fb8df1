"""Keeps glibc's allocator from holding on to memory that the daemon has freed."""

import ctypes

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
