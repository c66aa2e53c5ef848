"""Does at start-up what would otherwise slow down the first request and the first pass."""

import ctypes
import gc
import platform
from importlib import import_module

from django.urls import get_resolver

from placement.spec.documents import parse_documents

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
SAMPLES = [
    {"kind": "Host", "name": "sample"},
    {"kind": "Service", "name": "sample", "count": 1, "run": {"command": ["sample"]}},
]


def keep_the_heap_small() -> None:
    """glibc gives threads heaps of their own, and each stays as large as it has ever been.

    With these settings they share one, and a buffer of 512 KiB or more is returned after use.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_ARENA_MAX, 1)
        mallopt(M_MMAP_THRESHOLD, 2**19)
        mallopt(M_TRIM_THRESHOLD, 2**23)  # or it would shrink and grow after every query


def warm_up() -> None:
    get_resolver().resolve("/")  # imports every view
    import_module("numpy.ma")  # as the first `np.unique` would
    for document in parse_documents(SAMPLES):  # pydantic builds each model when it is first used
        document.plain()
    gc.collect()
    gc.freeze()
