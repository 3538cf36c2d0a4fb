"""Messages name Python's arguments in backticks. On the command line, they become the running command's flags."""

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import typer

from earbench.errors import EarbenchError
from earbench.wording import as_typed

_ARGUMENT = re.compile(r"`(\w+)(?:=([^`]+))?`")
_running: ContextVar[Any] = ContextVar("command", default=None)


@contextmanager
def running(command: Any) -> Iterator[None]:
    """Within this, `tell` and refusals show the flags of this command."""
    token = _running.set(command)
    try:
        yield
    except EarbenchError as error:
        raise EarbenchError(with_flags(str(error), command)) from error
    finally:
        _running.reset(token)


def tell(text: str, *, as_result: bool = False) -> None:
    """Print a note, caution or problem that came from the library; a result goes to standard output."""
    typer.echo(with_flags(text, _running.get()), err=not as_result)


def with_flags(text: str, command: Any) -> str:
    """`rate_hz` becomes --rate-hz, `pilot=True` --pilot, and `input_channels=[1, 2]` --input-channels 1,2."""
    options = {each.name: each for each in getattr(command, "params", ()) if each.param_type_name == "option"}

    def flag(found: re.Match[str]) -> str:
        if (option := options.get(found[1])) is None:
            return found[0]
        try:
            value = ast.literal_eval(found[2] or "True")
        except (ValueError, SyntaxError):
            return f"{option.opts[0]} {found[2]}"
        if isinstance(value, bool):
            return (option.opts if value else option.secondary_opts or option.opts)[0]
        if isinstance(value, dict):
            value = [f"{key}={each}" for key, each in value.items()]
        words = value if isinstance(value, list) else [value]
        return as_typed(option.opts[0], ",".join(map(str, words)))

    return _ARGUMENT.sub(flag, text)
