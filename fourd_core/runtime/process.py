"""Settings of the allocator and of OpenMP. They hold for the whole process, so only our own programs change them."""

import ctypes
import os
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
KEPT_BYTES, LARGEST_BLOCK = 128 << 20, 32 << 20
SPIN_COUNT = 1000


def keep_freed_memory() -> None:
    """Otherwise each frame's arrays go back to the system, and the next frame's are faulted in a page at a time.

    All threads share one heap, so that each reuses what the others have freed, and a long clip needs no more of it.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)
        mallopt(M_MMAP_THRESHOLD, LARGEST_BLOCK)
        mallopt(M_ARENA_MAX, 1)


def limit_spinning() -> None:
    """Call it before torch is imported. Its idle threads otherwise spin for milliseconds after every operation, on
    cores that another job or program needs."""
    os.environ.setdefault("GOMP_SPINCOUNT", str(SPIN_COUNT))
