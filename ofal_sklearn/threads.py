"""Keeping NumPy's threads out of torch's way.

Each has a pool whose idle threads spin for a while. Our work alternates between the two, so the
pools would take the cores from each other: on two cores, a table's fit took twice as long.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import scipy.linalg  # noqa: F401 - SciPy's own OpenBLAS must be loaded to be found
from threadpoolctl import ThreadpoolController

# The limit is process-wide, so the first block to begin sets it and the last to end lifts it.
_LOCK, _LIMIT, _OPEN_BLOCKS = threading.Lock(), ExitStack(), set[object]()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For a block or a function, NumPy and SciPy compute on the caller's thread alone.

    KMeans belongs in one too: it sets the same limit, and would put back another thread's.
    """
    block = object()
    try:
        with _LOCK:
            _OPEN_BLOCKS.add(block)
            if len(_OPEN_BLOCKS) == 1:
                _LIMIT.enter_context(_rival_pools().limit(limits=1))
        yield
    finally:
        with _LOCK:
            _OPEN_BLOCKS.discard(block)
            if not _OPEN_BLOCKS:
                _LIMIT.close()


@cache
def _rival_pools() -> ThreadpoolController:
    # A BLAS that runs on OpenMP may be torch's own.
    return ThreadpoolController().select(internal_api="openblas").select(threading_layer="pthreads")
