"""An object that lives in a process of its own, so that its work holds up no request."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.connection import wait
from typing import Any

_LOWEST_PRIORITY = 19
_resident: Any = None


class Worker:
    """Builds ``make(*args)`` in another process, which ends when this one does, however that is.

    Calling the worker with a method's name and arguments waits for that method's result. A process
    ``in_background`` gets only the processor time that nothing else wants.
    """

    def __init__(self, make: Callable[..., Any], *args: Any, in_background: bool = False) -> None:
        context = multiprocessing.get_context("spawn")
        lifeline, self._lifeline = context.Pipe(duplex=False)
        self._process = ProcessPoolExecutor(1, context, _set_up, (lifeline, in_background))
        self._built = self._process.submit(_build, make, *args)

    def __call__(self, method: str, *args: Any) -> Any:
        self._built.result()
        return self._process.submit(_call, method, *args).result()

    def close(self) -> None:
        """End the process at once, also in the middle of a call."""
        self._lifeline.close()
        self._process.shutdown(cancel_futures=True)


def _set_up(lifeline: Any, in_background: bool) -> None:
    def exit_when_cut() -> None:
        wait([lifeline])
        os._exit(0)

    threading.Thread(target=exit_when_cut, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle
    if in_background and sys.platform != "win32":
        os.nice(_LOWEST_PRIORITY)


def _build(make: Callable[..., Any], *args: Any) -> None:
    global _resident
    import torch
    from threadpoolctl import threadpool_limits

    _resident = make(*args)
    # Two workers that each took every core would spend their time waiting for their own threads.
    n_threads = max(1, min(torch.get_num_threads(), (os.cpu_count() or 1) // 2))
    torch.set_num_threads(n_threads)
    threadpool_limits(n_threads)


def _call(method: str, *args: Any) -> Any:
    return getattr(_resident, method)(*args)
