"""The command that measures conditions with test sounds."""

from pathlib import Path
from typing import Annotated

import typer

import earbench
from earbench.cli.batch_summary import EXIT_ROWS_FAILED
from earbench.cli.flags import tell
from earbench.cli.process import AudiogramOption, FibresOption, ListenerOption, SettingsOption, settings_of


def measure(
    study: Annotated[
        Path | None, typer.Argument(metavar="[STUDY]", help="The study file, or its folder.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The folder; by default 'measurements'.")] = None,
    processor: Annotated[
        str | None, typer.Option(help="A processor's name or FILE.py:FUNCTION, in place of a study.")
    ] = None,
    settings: SettingsOption = None,
    audiogram: AudiogramOption = None,
    listener: ListenerOption = None,
    fibres: FibresOption = None,
    rate_hz: Annotated[int | None, typer.Option(help="By default the study's rate, or 24000.")] = None,
) -> None:
    """Measure delay, look-ahead, gain, dynamics, polar patterns and nerve responses."""
    from earbench.analysis.sections.measurements import timing_cautions, timing_findings
    from earbench.plugins import is_in_file
    from earbench.study.scoring.measuring import output_folder

    timing = earbench.measure(
        study,
        out,
        processor=processor,
        settings=settings_of(settings or [], typed=is_in_file(processor or "")),
        audiogram=audiogram,
        listener=listener,
        fibres=fibres,
        rate_hz=rate_hz,
    )["timing"]
    for finding in timing_findings(timing):
        typer.echo(finding)
    for caution in timing_cautions(timing):
        tell(f"Caution: {caution}")
    typer.echo(f"Open the report in a browser: {output_folder(study, out) / 'report.html'}")
    if (timing["problem"] != "").any():
        raise typer.Exit(EXIT_ROWS_FAILED)
