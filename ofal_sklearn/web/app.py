"""The addresses of the live page, and who may reach them."""

import inspect
import secrets

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ofal_sklearn.files.spelling import CANNOT_TELL
from ofal_sklearn.pages.rendering import render_page
from ofal_sklearn.web.session import CALLS, Session

LOOPBACK = "127.0.0.1"
_HEADERS = [
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
]
_POLICY = (
    "default-src 'none'; img-src 'self' data:; connect-src 'self'; style-src 'unsafe-inline'; "
    "script-src 'nonce-{}'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)


def make_app(session: Session, token: str) -> Starlette:
    """Everything lies under ``/token/``. No address names a file."""

    def page(request: Request) -> Response:
        nonce = secrets.token_urlsafe()
        html = render_page(
            "live/page.html",
            title=session.views.dataset.path.resolve().name,
            nonce=nonce,
            task={"cannotTell": CANNOT_TELL, "hasPictures": session.views.has_pictures},
        )
        return HTMLResponse(html, headers={"content-security-policy": _POLICY.format(nonce)})

    async def call(request: Request) -> Response:
        name, arguments = request.path_params["name"], await request.json()
        if name not in CALLS:
            raise ValueError(f"There is no call {name!r}.")
        try:
            inspect.signature(getattr(session, name)).bind(**arguments)
        except TypeError as error:
            raise ValueError(f"{name}: {error}.") from error
        tab = str(arguments.pop("tab"))
        return JSONResponse(await run_in_threadpool(session.call, name, tab, arguments))

    def leave(request: Request) -> Response:
        session.tabs.leave(request.path_params["tab"])
        return Response(status_code=204)

    def picture(request: Request) -> Response:
        content, media_type = session.picture(**request.path_params)
        return Response(content, 200, {"cache-control": "private, max-age=600"}, media_type)

    def predictions(request: Request) -> Response:
        return Response(session.predictions(), 200, {"cache-control": "no-store"}, "text/csv")

    routes = [
        Route("/", page),
        Route("/calls/{name}", call, methods=["POST"]),
        Route("/leave/{tab}", leave, methods=["POST"]),
        Route("/pictures/{size}/{row:int}", picture),
        Route("/predictions.csv", predictions),
    ]
    return Starlette(
        routes=[Mount(f"/{token}", routes=routes)],
        middleware=[Middleware(Guard, token)],
        exception_handlers=dict.fromkeys([ValueError, OSError], _refuse),
    )


def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, OSError):
        return PlainTextResponse(error.strerror or str(error), 500)
    return PlainTextResponse(str(error), 400)


class Guard:
    """Refuses a request without the token, or by way of another host's name or another site."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        app = self._app
        if scope["type"] == "http" and not self._admits(Request(scope)):
            app = PlainTextResponse("Open the whole address that ofal label printed.", 403)
        await app(scope, receive, send_with_headers)

    def _admits(self, request: Request) -> bool:
        host = request.headers.get("host", "")
        token = request.scope["path"].removeprefix("/").partition("/")[0]
        return (
            # Any port, since a tunnel may bring this one to another.
            host.partition(":")[0] in (LOOPBACK, "localhost")
            and request.headers.get("origin", f"http://{host}") == f"http://{host}"
            and secrets.compare_digest(token.encode(), self._token.encode())
        )
