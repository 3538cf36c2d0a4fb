"""Commands on a study's listeners."""

from pathlib import Path
from typing import Annotated

import typer

import earbench
from earbench.cli.batch_summary import EXIT_ROWS_FAILED
from earbench.cli.calibrate import Ears, sockets
from earbench.cli.flags import tell
from earbench.cli.process import FibresOption
from earbench.cli.study import Pilot, Simulated, StudyPath
from earbench.errors import EarbenchError, PartlyDoneError
from earbench.wording import counted

ListenerId = Annotated[str, typer.Option("--listener", metavar="ID", help="A pseudonym, such as L01.")]


def enrol(
    study: StudyPath,
    listener: Annotated[str | None, typer.Option(metavar="ID", help="A pseudonym, such as L01.")] = None,
    group: Annotated[str | None, typer.Option(help="One of the study's groups.")] = None,
    audiogram: Annotated[
        str | None, typer.Option(help="A file, a name such as N3, or '250:20 500:25 ...'.")
    ] = None,
    fibres: FibresOption = None,
    discomfort_db_spl: Annotated[
        float | None, typer.Option(help="Lowers the level ceiling for this listener.")
    ] = None,
    replaces: Annotated[
        str | None, typer.Option(metavar="ID", help="Take the place of one who dropped out.")
    ] = None,
    place: Annotated[int | None, typer.Option(help="By default the group's first free place.")] = None,
    variables: Annotated[
        list[str] | None,
        typer.Option("--variable", metavar="NAME=VALUE", help="The study's own, such as age=67."),
    ] = None,
    table: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Enrol all its listeners, with their variables.")
    ] = None,
    missing: Annotated[
        list[str] | None, typer.Option(metavar="CODE|none", help="The table's code for a missing value.")
    ] = None,
    pilot: Pilot = False,
) -> None:
    """Enrol a listener or a table of them, with group, audiogram and variables."""
    if table and not any((listener, group, audiogram, fibres, discomfort_db_spl, replaces, place, variables)):
        entries = earbench.enrol_table(study, table, missing=missing or (), pilot=pilot)
    elif listener and not (table or missing):
        if not all("=" in text for text in variables or ()):
            raise EarbenchError("--variable takes a name and a value, like age=67.")
        entries = [
            earbench.enrol(
                study,
                listener,
                group=group,
                audiogram=audiogram,
                fibres=fibres,
                discomfort_db_spl=discomfort_db_spl,
                replaces=replaces,
                place=place,
                variables=dict(text.split("=", 1) for text in variables or ()),
                pilot=pilot,
            )
        ]
    else:
        raise EarbenchError(
            "Give either --listener with what is known of them, or --table with all that in columns."
        )
    from earbench.stimuli.fibres import NORMAL_FIBRES  # NumPy is slow to import.

    for entry in entries:
        group = f" of group {entry.group}" if entry.group else ""
        counts = entry.hearing.fibres if entry.hearing else NORMAL_FIBRES
        nerve = f", with the fibres {counts}" * (counts != NORMAL_FIBRES)
        typer.echo(f"Enrolled {entry.id} at place {entry.place}{group}{nerve}.")


def run(
    study: StudyPath,
    listener: ListenerId,
    pilot: Pilot = False,
    rig: Annotated[str | None, typer.Option(help="The calibrated rig.")] = None,
    device: Annotated[str | None, typer.Option(help="The sound device; by default the rig's.")] = None,
    ears: Ears = None,
    windowed: Annotated[
        bool, typer.Option("--windowed", help="Use a window, not the whole display.")
    ] = False,
    screen: Annotated[int, typer.Option(min=0, help="The listener's display.")] = 0,
    view_port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port of the experimenter's view.")
    ] = 0,
) -> None:
    """Run a listener's next visit; the same command resumes it."""
    options = dict(locals())
    options.update(ears=sockets("ears", ears))
    outcome = earbench.run(**options)
    if outcome.declined:
        typer.echo(
            f"Listener {listener} did not consent, and nothing of this session was stored. If you had enrolled "
            "them before, `earbench withdraw` erases that too."
        )
    elif outcome.next_visit is None:
        typer.echo(f"Listener {listener} has finished all tests.")
    elif outcome.next_visit == outcome.visit:
        typer.echo(
            "The session was ended early. Every answer is stored; the same command goes on from there."
        )
    else:
        typer.echo(f"Visit {outcome.visit} is over. The same command begins visit {outcome.next_visit}.")


def serve(
    study: StudyPath,
    host: Annotated[
        str, typer.Option(help="Where to listen; by default only on this computer.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 is any free one.")] = 8640,
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The address of your reverse proxy, for the links.")
    ] = None,
    pilot: Pilot = False,
) -> None:
    """Run the study's tests in listeners' browsers; print their link and yours."""
    earbench.serve(**locals())


def status(study: StudyPath, simulated: Simulated = False, pilot: Pilot = False) -> None:
    """Show each listener's progress, allocated order and results so far."""
    found = earbench.status(study, simulated=simulated, pilot=pilot)
    if simulated or pilot:
        typer.echo("Simulated listeners" if simulated else "Pilot listeners")
    if found.progress.empty:
        typer.echo("Nobody is enrolled yet.")
    for table in (found.progress, found.results):
        shown = table.astype(object).fillna("").astype(str)
        shown = shown.loc[:, shown.ne("").any()]
        rows = [list(shown.columns), *shown.to_numpy().tolist()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        if len(shown):
            typer.echo("".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows))
    for warning in found.warnings:
        typer.echo(warning)


def attach(
    study: StudyPath,
    eeg: Annotated[
        Path | None, typer.Option(metavar="PATH", help="An EEG recording, or a folder of them.")
    ] = None,
    pupil: Annotated[Path | None, typer.Option(metavar="PATH", help="The same for the pupil.")] = None,
    listener: Annotated[
        str | None, typer.Option(metavar="ID", help="Whose they are; by default their markers tell.")
    ] = None,
    bad_channels: Annotated[
        str | None, typer.Option(metavar="A,B|none", help="One listener's EEG channels to leave out.")
    ] = None,
    simulated: Simulated = False,
    pilot: Pilot = False,
) -> None:
    """Read EEG and pupil recordings, and store each trial's values."""
    options = dict(locals())
    if bad_channels is not None:
        options["bad_channels"] = [
            name for name in map(str.strip, bad_channels.split(",")) if name not in ("", "none")
        ]
    try:
        tell("\n".join(earbench.attach(**options)), as_result=True)
    except PartlyDoneError as error:
        tell(str(error))
        raise typer.Exit(EXIT_ROWS_FAILED) from None


def amend(
    study: StudyPath, reason: Annotated[str, typer.Option(help="Why; it goes into the report.")]
) -> None:
    """Record an edit that changes what enrolled listeners hear, or the frozen plan."""
    typer.echo("\n  ".join(["Recorded as an amendment:", *earbench.amend(study, reason)]))


def withdraw(study: StudyPath, listener: ListenerId, pilot: Pilot = False) -> None:
    """Erase a listener, and the reports and exports that hold them."""
    folders = earbench.withdraw(study, listener, pilot=pilot)
    typer.echo(
        f"Erased {listener} wherever earbench could reach. Do the same in other booths, and in backups."
    )
    for folder in folders:
        typer.echo(f"Deleted the report, export or audio in {folder}; write it anew.")


def export(
    study: StudyPath,
    out: Annotated[Path, typer.Option(help="The folder.")],
    simulated: Simulated = False,
    pilot: Pilot = False,
) -> None:
    """Write the listeners' data as tidy CSV files."""
    written = earbench.export(study, out, simulated=simulated, pilot=pilot)
    typer.echo(f"Wrote {counted(len(written), 'table')} to {out}.")
