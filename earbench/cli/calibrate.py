"""The command that measures and checks a rig."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

import earbench
from earbench.cli.batch_summary import EXIT_ROWS_FAILED
from earbench.errors import EarbenchError

Ears = Annotated[str | None, typer.Option(metavar="L,R", help="The headphones' outputs: the rig's, or 1,2.")]


def sockets(name: str, text: str | None) -> list[int] | None:
    """Read "7,8" or "1-6 9"."""
    if text is None:
        return None
    spans = [
        re.fullmatch(r"(\d{1,3})(?:[-–](\d{1,3}))?", part) for part in re.split(r"[\s,;+]+", text.strip())
    ]
    if not all(span and int(span[1]) <= int(span[2] or span[1]) for span in spans):
        raise EarbenchError(f"`{name}` is '{text}'. Give numbers, as in 7,8 or 1-6.")
    return [n for span in filter(None, spans) for n in range(int(span[1]), int(span[2] or span[1]) + 1)]


def calibrate(
    rig: Annotated[str, typer.Option(metavar="NAME", help="The name of this set-up.")] = "default",
    device: Annotated[str | None, typer.Option(metavar="NAME", help="A sound output; see --list.")] = None,
    channels: Annotated[int | None, typer.Option(metavar="N", help="Use the first N outputs.")] = None,
    ears: Ears = None,
    loudspeakers: Annotated[
        str | None, typer.Option(metavar="N,N-N", help="The loudspeakers' outputs, such as 1-6,9.")
    ] = None,
    trigger: Annotated[
        int | None, typer.Option(metavar="N", help="The trigger line's output; 0 is none.")
    ] = None,
    input_device: Annotated[
        str | None, typer.Option(metavar="NAME", help="A sound input; see --list.")
    ] = None,
    input_channels: Annotated[str | None, typer.Option(metavar="L,R", help="A manikin's inputs.")] = None,
    rate_hz: Annotated[
        int | None, typer.Option(min=8000, max=768000, help="The device's rate; by default 48000 if it can.")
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
    show: Annotated[bool, typer.Option("--list", help="List sound devices and rigs.")] = False,
) -> None:
    """Calibrate a rig's output channels with a sound level meter."""
    if walk + check + show + bool(equaliser) + (not keep_equaliser) > 1:
        raise EarbenchError("Give only one of --walk, --check, --list, --equaliser and --no-equaliser.")
    outputs: dict[str, Any] = {
        "channels": channels,
        "ears": sockets("ears", ears),
        "loudspeakers": sockets("loudspeakers", loudspeakers),
    }
    others: dict[str, Any] = {
        "trigger": trigger,
        "input_device": input_device,
        "input_channels": sockets("input_channels", input_channels),
        "rate_hz": rate_hz,
    }
    unused = outputs | others if check else others if walk else {}
    if given := [name for name, value in unused.items() if value is not None]:
        raise EarbenchError(
            f"`{given[0]}` has no effect with {'--check' if check else '--walk'}. Leave it out."
        )
    if show:
        typer.echo(earbench.list_rigs())
    elif walk:
        earbench.walk_rig(rig, device=device, **outputs)
    elif not check:
        earbench.calibrate(
            rig, device=device, equaliser=equaliser, keep_equaliser=keep_equaliser, **outputs, **others
        )
    elif not earbench.check_rig(rig, device=device).passed:
        raise typer.Exit(EXIT_ROWS_FAILED)
