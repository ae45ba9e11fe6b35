"""An object that lives in a process of its own, so that its work holds up no request."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

from tqdm import tqdm


class Worker:
    """Builds ``make(*args)`` in another process, which ends when this one does, however that is.

    Calling the worker with a method's name and arguments waits for that method's result, or raises
    its error. The higher its ``niceness``, the more the process gives way to others.
    """

    def __init__(self, make: Callable[..., Any], *args: Any, niceness: int = 0) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._lock = threading.Lock()
        self._process = context.Process(target=_work, args=(far_end, make, args, niceness))
        self._process.start()
        far_end.close()

    def __call__(self, method: str, *args: Any) -> Any:
        with self._lock:
            try:
                self._pipe.send((method, args))
                result = self._pipe.recv()
            except (EOFError, OSError) as error:
                problem = "The model's process has ended, perhaps for lack of memory."
                raise ChildProcessError(f"{problem} Run ofal label again.") from error
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        """End the process at once, also in the middle of a call."""
        self._process.kill()
        self._process.join()


def _work(pipe: Any, make: Callable[..., Any], args: tuple[Any, ...], niceness: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle
    threading.Thread(
        target=_exit_after, args=[multiprocessing.parent_process()], daemon=True
    ).start()
    if sys.platform != "win32":
        os.nice(niceness)
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a kill would leak
    _use_half_the_cores()
    resident = None
    while True:
        try:
            method, arguments = pipe.recv()
        except (EOFError, OSError):
            return
        try:
            resident = resident or make(*args)
            result = getattr(resident, method)(*arguments)
        except Exception as error:
            result = error
        pipe.send(result)


def _exit_after(parent: Any) -> None:
    parent.join()
    os._exit(0)


def _use_half_the_cores() -> None:
    """Two workers that each took every core would spend their time waiting for their threads."""
    import sklearn  # noqa: F401  (only libraries that are loaded can be limited)
    import torch
    from threadpoolctl import threadpool_limits

    n_threads = max(1, min(torch.get_num_threads(), (os.cpu_count() or 1) // 2))
    torch.set_num_threads(n_threads)
    threadpool_limits(n_threads)
