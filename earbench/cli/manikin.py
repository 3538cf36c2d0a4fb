"""The commands that play and record: real devices on a manikin, and impulse responses."""

from pathlib import Path
from typing import Annotated

import typer

import earbench
from earbench.cli.batch_summary import EXIT_ROWS_FAILED
from earbench.cli.calibrate import sockets
from earbench.cli.flags import tell
from earbench.cli.study import StudyPath
from earbench.errors import listing


def manikin(
    study: StudyPath,
    export_to: Annotated[
        Path | None, typer.Option("--export", metavar="DIR", help="Only write the takes, for another player.")
    ] = None,
    import_from: Annotated[
        Path | None, typer.Option("--import", metavar="DIR", help="Recordings, in a folder per condition.")
    ] = None,
    conditions: Annotated[
        list[str] | None,
        typer.Option("--condition", metavar="NAME", help="Only this one, or 'unaided'. May be repeated."),
    ] = None,
    again: Annotated[
        bool, typer.Option("--again", help="Set earlier recordings aside for new ones.")
    ] = False,
    rig: Annotated[str | None, typer.Option(metavar="NAME", help="The calibrated ring.")] = None,
    input_device: Annotated[
        str | None, typer.Option(metavar="NAME", help="A sound input; by default the rig's.")
    ] = None,
    input_channels: Annotated[
        str | None, typer.Option(metavar="L,R", help="The ears' inputs; by default the rig's, or 1,2.")
    ] = None,
    full_scale_db_spl: Annotated[
        float | None, typer.Option(help="The level of an RMS of 1 in exported takes.")
    ] = None,
) -> None:
    """Measure the SII-weighted SNR of real devices on a manikin."""
    options = dict(locals())
    from earbench.study.definition.study import Study
    from earbench.study.manikin.recording import table_file

    options.update(conditions=conditions or (), input_channels=sockets("input_channels", input_channels))
    table = earbench.manikin(**options)
    if export_to:
        typer.echo(f"Wrote the takes. Follow {export_to / 'instructions.txt'}")
        return
    failed = table[table["problem"] != ""]
    for problem, rows in failed.groupby("problem", sort=False):
        tell(f"  {listing(rows['condition'].unique())}: {problem}")
    state = "complete" if failed.empty else "not complete"
    typer.echo(f"Wrote {table_file(Study(study))}. The table is {state}; `earbench report` shows it.")
    if len(failed):
        raise typer.Exit(EXIT_ROWS_FAILED)


def sweep(
    study: StudyPath,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new .sofa file.")],
    rig: Annotated[str | None, typer.Option(metavar="NAME", help="The calibrated loudspeakers.")] = None,
    input_device: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A sound input on the rig's clock; by default the rig's."),
    ] = None,
    input_channels: Annotated[
        str | None,
        typer.Option(metavar="1-32", help="The microphones' inputs; by default the rig's, or 1,2."),
    ] = None,
    level_db_spl: Annotated[float, typer.Option(help="The sweeps' level at the centre.")] = 70.0,
    sweep_s: Annotated[float, typer.Option(help="The length of each sweep.")] = 2.0,
    response_s: Annotated[float, typer.Option(help="How much of each response is kept.")] = 0.25,
) -> None:
    """Measure impulse responses from the loudspeakers to an array or to hearing aids, and write SOFA."""
    options = dict(locals())
    options.update(input_channels=sockets("input_channels", input_channels))
    earbench.sweep(**options, say=lambda line: tell(line, as_result=True))
    typer.echo(f"Wrote {out}.")
