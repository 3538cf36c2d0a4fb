"""Serve the page and `interface` to a browser that knows the secret address."""

import json
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from socketserver import ThreadingTCPServer
from sys import platform
from typing import Any

from pydantic import ValidationError

from earbench.errors import EarbenchError
from earbench.listening.desk.desk import Desk
from earbench.listening.desk.view.interface import ACTIONS, Supervising, desk_state
from earbench.listening.pages import ConsentDeclined, SessionStopped

_MOST_BYTES = 100_000
_FAREWELL_S = 0.2
"""For the outcome to reach the pages that wait for it."""
_FILES = {
    "": ("desk.html", "text/html"),
    "desk.css": ("desk.css", "text/css"),
    **{
        name: (name, "text/javascript")
        for name in ("desk.js", "dom.js", "marking.js", "session.js", "track.js")
    },
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


@contextmanager
def open_view(supervisor: Supervising, desk: Desk, port: int = 0) -> Iterator[str]:
    """Serve the view on 127.0.0.1 and give its address, which ends in a slash. Port 0 is any free one."""
    token, outcome = secrets.token_urlsafe(12), Future[dict[str, Any]]()
    try:
        server = _Server(("127.0.0.1", port), partial(_Handler, supervisor, desk, token, outcome))
    except (OSError, OverflowError) as error:
        raise EarbenchError(
            f"The experimenter's view cannot use port {port} ({error}). Choose another."
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), name="view", daemon=True).start()
        normal, text = (
            False,
            "The session was interrupted. Look at its terminal. Every answered trial is stored.",
        )
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}/{token}/"
            normal, text = True, "The visit is over, and every answer is stored. You can close this page."
        except ConsentDeclined:
            normal, text = True, "The listener did not consent, and nothing of this session was stored."
            raise
        except SessionStopped:
            normal, text = (
                True,
                "The session was ended early. Every answer is stored; the same command goes on.",
            )
            raise
        except EarbenchError as error:
            text = f"The session has stopped. {error}"
            raise
        finally:
            with suppress(EarbenchError):  # A file that cannot be read has been reported already.
                outcome.set_result({"normal": normal, "text": text, "session": supervisor.snapshot()})
            time.sleep(_FAREWELL_S)
            server.shutdown()


class _Server(ThreadingTCPServer):
    """Not `HTTPServer`, whose look-up of this computer's name can take many seconds without a network."""

    daemon_threads = True
    request_queue_size = 32
    # On Windows this option would let two sessions share a port.
    allow_reuse_address = platform != "win32"


class _Handler(BaseHTTPRequestHandler):
    timeout = 10

    def __init__(
        self,
        supervisor: Supervising,
        desk: Desk,
        token: str,
        outcome: Future[dict[str, Any]],
        *connection: Any,
    ) -> None:
        self._outcome = outcome
        self._supervisor, self._desk, self._prefix = supervisor, desk, f"/{token}/"
        with suppress(ConnectionError):  # The browser was closed.
            super().__init__(*connection)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep the polling, and the secret, out of the terminal."""

    def do_GET(self) -> None:
        self._answer(self._get)

    def do_POST(self) -> None:
        self._answer(self._post)

    def _answer(self, route: Callable[[str], None]) -> None:
        # Any port will do, since a tunnel may have its own.
        is_local = self.headers.get("Host", "").partition(":")[0].lower() in ("127.0.0.1", "localhost")
        prefix, name = self.path[: len(self._prefix)], self.path[len(self._prefix) :]
        if not is_local or not secrets.compare_digest(prefix.encode(), self._prefix.encode()):
            return self._fail(
                HTTPStatus.FORBIDDEN, "Open the whole address that the running session printed."
            )
        try:
            route(name)
        except ValidationError as error:
            first = error.errors()[0]
            self._fail(HTTPStatus.BAD_REQUEST, ": ".join([*map(str, first["loc"]), first["msg"]]))
        except EarbenchError as error:
            self._fail(HTTPStatus.CONFLICT, str(error))

    def _get(self, name: str) -> None:
        if name == "desk":
            self._send_json(desk_state(self._desk))
        elif name == "session":
            self._send_json(self._supervisor.snapshot())
        elif name == "outcome":
            self._send_json(self._outcome.result())
        elif name in _FILES:
            file_name, media_type = _FILES[name]
            self._send(HTTPStatus.OK, media_type, (files(__package__) / "page" / file_name).read_bytes())
        else:
            self._fail(HTTPStatus.NOT_FOUND, "There is no such page.")

    def _post(self, name: str) -> None:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > _MOST_BYTES:
            return self._fail(
                HTTPStatus.BAD_REQUEST, f"The limit is {_MOST_BYTES // 1000} kB. Shorten the text."
            )
        body = self.rfile.read(int(length))
        if name not in ACTIONS:
            return self._fail(HTTPStatus.NOT_FOUND, "There is no such action.")
        ACTIONS[name].model_validate_json(body or b"{}").apply(self._supervisor, self._desk)
        self._send_json(desk_state(self._desk))

    def _fail(self, status: HTTPStatus, message: str) -> None:
        self._send_json({"error": message}, status)

    def _send_json(self, content: dict[str, Any], status: HTTPStatus = HTTPStatus.OK) -> None:
        self._send(status, "application/json", json.dumps(content).encode())

    def _send(self, status: HTTPStatus, media_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{media_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        for name, value in _HEADERS.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
