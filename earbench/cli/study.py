"""Commands on a study."""

from pathlib import Path
from typing import Annotated

import typer

import earbench
from earbench.cli.batch_summary import EXIT_ROWS_FAILED, finish_scoring
from earbench.cli.flags import tell
from earbench.cli.scoring import Audiograms, FullScale, Manifest, Scheduler
from earbench.wording import as_typed, counted

StudyPath = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file, or its folder.")]
Simulated = Annotated[bool, typer.Option("--simulated", help="The simulated listeners, not the real ones.")]
Pilot = Annotated[bool, typer.Option("--pilot", help="Pilot listeners, whose data lie apart.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Worker processes; by default one per core.")]


def demo(
    out: Annotated[Path, typer.Option(help="The folder for the study and its report.")] = Path(
        "earbench-demo"
    ),
    speech: Annotated[
        Path | None, typer.Option(help="Your speech, in place of the synthetic speech.")
    ] = None,
    noise: Annotated[Path | None, typer.Option(help="Your noise, in place of made noise.")] = None,
) -> None:
    """Run a whole small study with simulated listeners."""
    typer.echo(f"Open the report in a browser: {earbench.demo(out, speech=speech, noise=noise)}")


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    template: Annotated[str | None, typer.Option(help="The kind of study; by default mushra.")] = None,
    reference: Annotated[
        Path | None, typer.Option(help="For finished audio: the clean file or folder, if there is one.")
    ] = None,
    processed: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH...", help="Finished files or folders, each a condition, as for score."),
    ] = None,
    # An option takes one value, so the paths after the first of --processed arrive here.
    more_processed: Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="PATH")] = None,
    full_scale_db_spl: FullScale = None,
) -> None:
    """Write a commented, runnable DIR/study.toml, from a template or for finished audio."""
    if more_processed and not processed:
        raise typer.BadParameter(f"{more_processed[0]} follows no option. Give one DIR.")
    path = earbench.init(
        folder,
        template,
        reference=reference,
        processed=[*(processed or []), *(more_processed or [])],
        full_scale_db_spl=full_scale_db_spl,
    )
    typer.echo(f"Wrote {path}. Edit it, then run: earbench check {as_typed(path)}")


def check(
    study: StudyPath,
    preregistration: Annotated[
        Path | None, typer.Option(metavar="FILE.md", help="Also write the design, plan and power here.")
    ] = None,
) -> None:
    """Validate the file, material, conditions and levels."""
    typer.echo("\n".join(earbench.check(study, preregistration=preregistration)))


def scenes(
    study: StudyPath,
    out: Annotated[Path, typer.Option(help="A new folder.")],
    full_scale_db_spl: Annotated[float, typer.Option(help="The level of a signal whose RMS is 1.")] = 100,
) -> None:
    """Write the scenes as files, to process them elsewhere."""
    written = earbench.scenes(study, out, full_scale_db_spl=full_scale_db_spl)
    typer.echo(f"Wrote {len(written)} files to {out}. Process each from a fresh state, and keep its name.")


def evaluate(
    study: StudyPath,
    audiogram: Audiograms = None,
    manifest: Manifest = None,
    full_scale_db_spl: FullScale = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Score every scene in every condition."""
    from earbench.study.definition.study import Study
    from earbench.study.scoring.manifest_scores import manifest_scores_file

    table = earbench.evaluate(
        study,
        audiogram=audiogram,
        manifest=manifest,
        full_scale_db_spl=full_scale_db_spl,
        jobs=jobs,
        scheduler=scheduler,
    )
    opened = Study(study)
    finish_scoring(table, manifest_scores_file(opened, manifest) if manifest else opened.scores_file)


def render(
    study: StudyPath,
    out: Annotated[Path, typer.Option(help="The folder.")],
    full_scale_db_spl: Annotated[
        float | None,
        typer.Option(
            help="The level of a signal whose RMS is 1; by default 100, or more if a peak needs it."
        ),
    ] = None,
    simulated: Simulated = False,
    pilot: Pilot = False,
) -> None:
    """Write what the metrics score and the listeners hear."""
    table = earbench.render(study, out, full_scale_db_spl=full_scale_db_spl, simulated=simulated, pilot=pilot)
    failed = table[table["problem"] != ""]
    count = table["file"].drop(failed.index).nunique()
    typer.echo(f"Wrote {counted(count, 'audio file')}. {out / 'files.csv'} says what each is.")
    if len(failed):
        tell(f"{counted(len(failed), 'sound')} could not be made. The first: {failed['problem'].iloc[0]}")
        raise typer.Exit(EXIT_ROWS_FAILED)


def simulate(
    study: StudyPath,
    listeners: Annotated[int, typer.Option(help="How many simulated listeners.")],
    seed: Annotated[
        int | None, typer.Option(help="Draws the listeners; by default the study's seed.")
    ] = None,
) -> None:
    """Run the same sessions with simulated listeners."""
    names = earbench.simulate(study, listeners, seed=seed)
    typer.echo(f"Simulated {counted(len(names), 'listener')}. Next: earbench report {study} --simulated")


def report(
    study: StudyPath,
    out: Annotated[Path | None, typer.Option(help="The folder; by default beside the study file.")] = None,
    simulated: Simulated = False,
    pilot: Pilot = False,
) -> None:
    """Write report.html, with its tables and figures."""
    typer.echo(
        f"Open the report in a browser: {earbench.report(study, out, simulated=simulated, pilot=pilot)}"
    )
