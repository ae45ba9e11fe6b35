"""Start the workers and the server, and stop them again."""

import logging
import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

import uvicorn

from ofal_sklearn.project.project import Project
from ofal_sklearn.web.adviser import Adviser
from ofal_sklearn.web.app import LOOPBACK, make_app
from ofal_sklearn.web.background import log
from ofal_sklearn.web.session import Session
from ofal_sklearn.web.worker import Worker

# Both give way to a key. Neither has the lowest priority: on a busy machine it would then sit on
# the project's lock.
_ADVISER_NICENESS, _TRAINER_NICENESS = 4, 10


def serve(
    project: Project,
    *,
    port: int = 0,
    open_browser: bool = True,
    announce: Callable[[str], None] = print,
) -> None:
    """Serve the labelling page of ``project`` on the loopback address, until Ctrl-C.

    Three processes share the project's file. This one only writes answers and hands out rows, an
    adviser chooses the rows, and a trainer trains the network with what time is left. The last two
    need no orderly end, since all that they store is one transaction.
    """
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        listener = stack.enter_context(_listen(port))
        adviser = stack.enter_context(
            closing(Worker(Adviser, project.path, niceness=_ADVISER_NICENESS))
        )
        trainer = stack.enter_context(
            closing(Worker(Project.open, project.path, niceness=_TRAINER_NICENESS))
        )
        session, token = Session(project, adviser, trainer), secrets.token_urlsafe(18)
        session.background.advise()
        session.background.start()
        stack.callback(session.background.stop)

        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/{token}/"
        announce(f"Label at {address}")
        announce("Each answer is saved as you give it. Ctrl-C stops.")
        stack.callback(log.setLevel, log.level)
        log.setLevel(max(log.level, logging.WARNING))  # the page itself says what each step did
        if open_browser:  # a browser in the terminal would not return
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        config = uvicorn.Config(
            make_app(session, token),
            log_level="warning",
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=1,
        )
        uvicorn.Server(config).run([listener])


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise OSError(
            f"Port {port} cannot be used. Choose another, or leave out --port."
        ) from error
    # Connections inherit this. Without it, each reply waits 40 ms between its head and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
