"""The command that measures and checks a rig."""

from pathlib import Path
from typing import Annotated

import typer

import earbench
from earbench.cli.batch_summary import EXIT_ROWS_FAILED
from earbench.errors import EarbenchError


def calibrate(
    rig: Annotated[str, typer.Option(metavar="NAME", help="The name of this set-up.")] = "default",
    device: Annotated[str | None, typer.Option(metavar="NAME", help="A sound output; see --list.")] = None,
    channels: Annotated[
        int | None, typer.Option(metavar="N", help="Output channels: as last time, or 2.")
    ] = None,
    equaliser: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="An impulse response, or a table of gains by frequency."),
    ] = None,
    keep_equaliser: Annotated[
        bool, typer.Option("--keep-equaliser/--no-equaliser", help="Keep or drop the rig's equaliser.")
    ] = True,
    walk: Annotated[bool, typer.Option("--walk", help="Only sound each channel in turn.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Make the quick daily check.")] = False,
    show: Annotated[bool, typer.Option("--list", help="List sound outputs and rigs.")] = False,
) -> None:
    """Calibrate a rig's output channels with a sound level meter."""
    if walk + check + show + bool(equaliser) + (not keep_equaliser) > 1:
        raise EarbenchError("Give only one of --walk, --check, --list, --equaliser and --no-equaliser.")
    if check and channels is not None:
        raise EarbenchError("The check covers every channel of the calibration. Leave out --channels.")
    if show:
        typer.echo(earbench.list_rigs())
    elif walk:
        earbench.walk_rig(rig, device=device, channels=channels)
    elif not check:
        earbench.calibrate(
            rig, device=device, channels=channels, equaliser=equaliser, keep_equaliser=keep_equaliser
        )
    elif not earbench.check_rig(rig, device=device).passed:
        raise typer.Exit(EXIT_ROWS_FAILED)
