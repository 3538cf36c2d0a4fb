"""The server's addresses and limits. Each begins with a link, and none holds anything else."""

import hmac
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import anyio
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from earbench.listening.front_ends.browser.views import InSitting, Message, Reply
from earbench.listening.pages import InvalidAnswer
from earbench.study.remote.overview import overview_page
from earbench.study.remote.reception import Arrival, Opening, Over, Reception, WantedSounds

MOST_BODY_BYTES = 256_000
LONGEST_UPLOAD_S = 30
LISTENERS_RATE = 20, 200
"""Requests a second, and in one burst. Each megabyte of sound counts as another request."""
OPEN_LINKS_RATE = 100, 3000
NEWCOMERS_RATE = 2, 500

_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript"}
_HEADERS = {
    "Cache-Control": "no-store, no-transform",  # Compressed, a sound's size would tell of its condition.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}


@dataclass
class _Allowance:
    per_s: float
    burst: float
    spent: float = 0.0
    as_of_s: float = field(default_factory=time.monotonic)

    def permits(self) -> bool:
        now_s = time.monotonic()
        self.spent, self.as_of_s = max(self.spent - (now_s - self.as_of_s) * self.per_s, 0.0), now_s
        if self.spent + 1 > self.burst:
            return False
        self.spent += 1
        return True


def web_app(reception: Reception, address: Callable[[str], str]) -> Starlette:
    """`address` gives the whole address of a link."""
    folders = files("earbench.listening.front_ends.browser") / "page", files(__package__) / "page"
    static = {
        file.name: file.read_bytes() for folder in folders for file in folder.iterdir() if file.is_file()
    }
    allowances: dict[str, _Allowance] = {}
    newcomers = _Allowance(*NEWCOMERS_RATE)
    # Threads of their own, so that no answer waits behind those who wait for a sound to be rendered.
    storing, rendering, arriving = (
        anyio.CapacityLimiter(16),
        anyio.CapacityLimiter(64),
        anyio.CapacityLimiter(4),
    )
    actions: dict[str, tuple[type[Message], Callable[[str, Any], Any], anyio.CapacityLimiter]] = {
        "enter": (Arrival, reception.enter, arriving),
        "begin": (Opening, reception.begin, arriving),
        "page": (InSitting, reception.page, rendering),
        "sounds": (WantedSounds, reception.sounds, rendering),
        "answer": (Reply, reception.answer, storing),
    }

    def allowance_of(link: str) -> _Allowance:
        rate = OPEN_LINKS_RATE if link in reception.open_links else LISTENERS_RATE
        return allowances.get(link) or allowances.setdefault(link, _Allowance(*rate))

    async def file(request: Request) -> Response:
        name = request.path_params["name"]
        media_type = _MEDIA_TYPES.get(name.rpartition(".")[2])
        return (
            Response(static[name], media_type=media_type)
            if media_type and name in static
            else Response(None, 404)
        )

    async def first_page(request: Request) -> Response:
        link = request.path_params.get("link", "")
        is_experimenter = hmac.compare_digest(
            link.encode(errors="replace"), reception.experimenters_link.encode()
        )
        if not is_experimenter and not reception.is_for_listeners(link):
            return PlainTextResponse(
                f"{reception.texts['unknown_link_title']}\n\n{reception.texts['unknown_link']}", 404
            )
        if not allowance_of(link).permits():
            return _too_many()
        if is_experimenter:
            return HTMLResponse(await anyio.to_thread.run_sync(overview_page, reception, address))
        return HTMLResponse(static["listener.html"])

    async def act(request: Request) -> Response:
        link, name = request.path_params["link"], request.path_params["action"]
        if name not in actions or not reception.is_for_listeners(link):
            return Response(None, 404)
        is_newcomer = name == "begin" and link in reception.open_links
        if not allowance_of(link).permits() or (is_newcomer and not newcomers.permits()):
            return _too_many()
        if (body := await _body_of(request)) is None:
            return Response(None, 413, {"Connection": "close"})
        form, action, threads = actions[name]
        try:
            message = form.model_validate_json(body)
        except ValidationError:
            return Response(None, 400)
        try:
            result = await anyio.to_thread.run_sync(action, link, message, limiter=threads)
        except Over as over:
            result = {"end": over.view}
        except InvalidAnswer:  # Its message may hold the code of a choice.
            return Response(None, 422)
        except Exception as error:
            reception.note_problem(link, error)
            return Response(None, 500)
        if isinstance(result, bytes):
            allowance_of(link).spent += len(result) / 1e6
            return Response(result, media_type="application/octet-stream")
        return Response(None, 410) if result is None else JSONResponse(result)

    app = Starlette(
        routes=[
            Route("/", _guarded(first_page)),
            Route("/page/{name}", _guarded(file)),
            Route("/{link}", _guarded(first_page)),
            Route("/{link}/{action}", _guarded(act), methods=["POST"]),
        ]
    )
    app.router.redirect_slashes = False  # Behind a proxy, it would lead to the wrong address.
    return app


def _guarded(endpoint: Callable[[Request], Awaitable[Response]]) -> Callable[[Request], Awaitable[Response]]:
    async def respond(request: Request) -> Response:
        try:
            response = await endpoint(request)
        except (TimeoutError, ClientDisconnect):
            response = Response(None, 408, {"Connection": "close"})
        response.headers.update(_HEADERS)
        return response

    return respond


def _too_many() -> Response:
    return Response(None, 429, {"Retry-After": "1"})


async def _body_of(request: Request) -> bytes | None:
    """None if it is too large."""
    body = bytearray()
    with anyio.fail_after(LONGEST_UPLOAD_S):
        async for part in request.stream():
            body += part
            if len(body) > MOST_BODY_BYTES:
                return None
    return bytes(body)
