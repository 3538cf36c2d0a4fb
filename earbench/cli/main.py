"""The `earbench` command."""

import atexit
import gc
import io
import sys
from typing import Any

import typer
from typer.core import TyperCommand

from earbench import __version__
from earbench.cli import (
    analyze,
    calibrate,
    doctor,
    listeners,
    manikin,
    measure,
    power,
    process,
    scoring,
    study,
    train,
)
from earbench.cli.flags import running
from earbench.errors import EarbenchError, os_error_text

EXIT_REFUSED = 2
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class _Command(TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        with running(self):
            return super().invoke(ctx)


app = typer.Typer(
    help="Objective scores, listening tests and statistics for hearing-aid signal processing.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    study.demo,
    study.init,
    study.check,
    study.scenes,
    study.evaluate,
    study.render,
    doctor.doctor,
    calibrate.calibrate,
    listeners.enrol,
    listeners.run,
    listeners.serve,
    listeners.status,
    listeners.attach,
    listeners.amend,
    listeners.withdraw,
    study.simulate,
    listeners.export,
    study.report,
    power.power,
    process.process,
    measure.measure,
    manikin.manikin,
    manikin.sweep,
    train.train,
    train.train_aid,
    scoring.score,
    scoring.invert,
    analyze.analyze,
):
    app.command(cls=_Command)(command)


@app.callback(invoke_without_command=True)
def _options(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    if version:
        typer.echo(f"earbench {__version__}")
        raise typer.Exit


def main() -> None:
    # At Python's default, a tenth of a short command goes into searching the imported modules for garbage.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # On Windows, a pipe or a file would get a code page that lacks most of the world's letters.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="earbench")
    except EarbenchError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(EXIT_REFUSED)
    except OSError as error:
        typer.echo(f"Error: {os_error_text(error)}", err=True)
        sys.exit(EXIT_REFUSED)
