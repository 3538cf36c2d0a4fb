"""The command that checks a lab PC."""

from pathlib import Path
from typing import Annotated

import typer

import earbench
from earbench.cli.batch_summary import EXIT_ROWS_FAILED
from earbench.cli.flags import tell


def doctor(
    study: Annotated[
        Path | None,
        typer.Argument(metavar="[STUDY]", help="A study, or a folder; by default the current one."),
    ] = None,
    rig: Annotated[str | None, typer.Option(metavar="NAME", help="The calibrated rig.")] = None,
    device: Annotated[str | None, typer.Option(metavar="NAME", help="A sound output.")] = None,
) -> None:
    """Check this computer's Python, extras, sound and display, and a study's folder."""
    checkup = earbench.doctor(study, rig=rig, device=device)
    tell(str(checkup), as_result=True)
    if checkup.problems:
        raise typer.Exit(EXIT_ROWS_FAILED)
