"""Serves a study to listeners' browsers."""

import ipaddress
import re
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from filelock import FileLock, Timeout

from earbench.errors import EarbenchError, MissingExtraError
from earbench.listening.session.panel import Panel, pool_for
from earbench.listening.session.render_ahead import Renderer
from earbench.progress import say
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study
from earbench.study.listeners.amendments import refuse_unrecorded_changes, refuse_what_cannot_go_on
from earbench.study.listeners.frozen_plan import record_plan
from earbench.study.listeners.protocol import protocol_of
from earbench.study.remote.overview import listeners_links
from earbench.study.remote.programme import programme_of, refuse_what_needs_a_booth
from earbench.study.remote.reception import Reception

DEFAULT_PORT = 8640
MOST_CONNECTIONS = 4000
_POLL_S = 0.02


@dataclass(frozen=True)
class Links:
    """`listeners` are by group for open links, where a study without groups has the key "", and else by ID."""

    listeners: dict[str, str]
    experimenter: str


def serve(
    study: str | Path,
    *,
    host: str = "127.0.0.1",
    port: int = DEFAULT_PORT,
    public_url: str | None = None,
    pilot: bool = False,
) -> None:
    """Run the study's tests in listeners' browsers, until Ctrl+C. The links are printed, and outlast a restart.

    Parameters
    ----------
    study
        The study file, or its folder.
    host, port
        Where to listen. By default only this computer can connect. Port 0 is any free one.
    public_url
        The address at which a reverse proxy offers the server. The printed links begin with it.
    pilot
        Keep the data apart from real data, under links of their own.
    """
    with serving(study, host=host, port=port, public_url=public_url, pilot=pilot) as links:
        lines = [
            f"{'Pilot link' if pilot else 'Link'} for {whom or 'listeners'}: {address}"
            for whom, address in links.listeners.items()
        ]
        print(
            *lines, f"Your own page, which you should keep secret: {links.experimenter}", sep="\n", flush=True
        )
        say("Ctrl+C stops the server. The same command goes on from there, with the same links.")
        with suppress(KeyboardInterrupt):
            while True:
                time.sleep(1)


@contextmanager
def serving(
    study: str | Path,
    *,
    host: str = "127.0.0.1",
    port: int = 0,
    public_url: str | None = None,
    pilot: bool = False,
) -> Iterator[Links]:
    """The server, in a thread of its own."""
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise MissingExtraError("Serving a study", "web")
    import uvicorn

    from earbench.study.remote.web_app import web_app

    if public_url and not re.fullmatch(r"https?://[^/?#\s]+[^?#\s]*", public_url):
        raise EarbenchError(
            f"'{public_url}' is no address. Give one like `public_url='https://example.org/study'`."
        )
    opened = Study(study)
    with ExitStack() as stack:
        reception = stack.enter_context(_reception(opened, Panel(opened.data, pool_for(pilot=pilot))))
        listening = stack.enter_context(_socket(host, port))
        base = (public_url or _own_address(listening)).rstrip("/")

        def address(link: str) -> str:
            return f"{base}/{link}"

        if opened.file.remote.link == "invited":
            _invite(reception)
        _allow_open_files()
        config = uvicorn.Config(
            web_app(reception, address),
            # No log and no header is read for a listener's address.
            access_log=False,
            proxy_headers=False,
            log_config=None,
            server_header=False,
            ws="none",
            lifespan="off",
            limit_concurrency=MOST_CONNECTIONS,
            timeout_keep_alive=30,
            timeout_graceful_shutdown=2,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listening],), name="server", daemon=True)
        thread.start()
        try:
            while thread.is_alive() and not server.started:
                time.sleep(_POLL_S)
            yield Links(listeners_links(reception, address), address(reception.experimenters_link))
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def _reception(study: Study, panel: Panel) -> Iterator[Reception]:
    tests = listening_tests(study, required=True)
    refuse_what_needs_a_booth(study, tests)
    try:
        lock = FileLock(panel.data / panel.pool / ".serving.lock", timeout=0).acquire()
    except Timeout:
        raise EarbenchError(f"{study.path} is being served already. Stop that server first.") from None
    with lock, closing(Renderer()) as renderer:
        protocol, (members, unreadable) = protocol_of(study, tests), panel.readable()
        for one in unreadable:
            say(one.notice)
        if panel.pool == "pilot":
            refuse_what_cannot_go_on(study, tests, members)
        else:
            refuse_unrecorded_changes(study, protocol, members)
            if members:
                record_plan(study)
        yield Reception(study, panel, programme_of(study, tests), protocol, renderer)


def _invite(reception: Reception) -> None:
    for group in reception.groups if reception.study.file.remote.places else ():
        while reception.places.enrol(group):
            pass
    if not reception.places.seats:
        with reception.study.at("remote", "link"):
            raise EarbenchError(
                "nobody is invited. Set places in [remote], or run `earbench enrol` for each listener."
            )


def _allow_open_files() -> None:
    """Each connection is one. A shell's usual limit, 256 or 1024, would leave none for listeners' files."""
    if sys.platform != "win32":
        import resource

        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 2 * MOST_CONNECTIONS if most == resource.RLIM_INFINITY else min(2 * MOST_CONNECTIONS, most)
        if 0 <= allowed < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


def _socket(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=MOST_CONNECTIONS)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise EarbenchError(
            f"The server cannot listen on {host}, port {port}: {cause}. Choose another `host` or `port`."
        ) from None


def _own_address(listening: socket.socket) -> str:
    host, port = listening.getsockname()[:2]
    own = ipaddress.ip_address(host)
    if not own.is_loopback:
        say(
            "Other computers can connect, and nothing is encrypted. Beyond a network that you trust, put a reverse "
            "proxy with HTTPS in front; the manual shows how."
        )
    name = socket.gethostname() if own.is_unspecified else f"[{host}]" if own.version == 6 else host
    return f"http://{name}:{port}"
