"""`earbench power`."""

import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import earbench
from earbench.cli.study import StudyPath
from earbench.errors import EarbenchError

if TYPE_CHECKING:
    from earbench.study.power.estimation import Power

_WANTED_POWER = 0.8


def power(
    study: StudyPath,
    test: Annotated[str | None, typer.Option(metavar="NAME", help="One test; by default each.")] = None,
    effect: Annotated[
        float | None, typer.Option(metavar="X", help="The benefit to be found, in dB or points.")
    ] = None,
    benefits: Annotated[
        list[str] | None,
        typer.Option("--benefit", metavar="NAME=X,...", help="Of each condition, group/condition or group."),
    ] = None,
    effect_sd: Annotated[
        float | None, typer.Option(metavar="X", help="How much the benefit varies between listeners.")
    ] = None,
    retest_sd: Annotated[
        float | None, typer.Option(metavar="X", help="How much one rating, track or list varies.")
    ] = None,
    listener_sd: Annotated[
        float | None, typer.Option(metavar="X", help="How much listeners' means differ within a group.")
    ] = None,
    condition: Annotated[
        str | None, typer.Option(metavar="NAME", help="What has the benefit; by default the last condition.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="NAME", help="What it is compared with; by default the first.")
    ] = None,
    listeners: Annotated[
        list[str] | None, typer.Option(metavar="N,N", help="Numbers of listeners; by default 6 to 32.")
    ] = None,
    runs: Annotated[int, typer.Option(metavar="N", help="Simulated studies for each number.")] = 1000,
    seed: Annotated[int | None, typer.Option(help="By default the study's seed.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Also write the table here.")] = None,
) -> None:
    """Estimate power and session length by number of listeners."""
    options = {name: value for name, value in locals().items() if name != "out"}
    from earbench.tables import write_table

    sizes = " ".join(listeners or ()).replace(",", " ").split()
    if not all(size.isdecimal() and len(size) < 9 for size in sizes):
        raise EarbenchError("--listeners takes whole numbers, like 8,12,16.")
    if out and out.suffix.lower() != ".csv":
        raise EarbenchError(f"--out is {out}, but the table is CSV. Give a name that ends in .csv.")
    options["listeners"] = list(map(int, sizes))
    terms = (term.rpartition("=") for text in benefits or () for term in text.split(","))
    try:
        options["benefits"] = {name.strip(): float(value) for name, _, value in terms}
    except ValueError:
        raise EarbenchError("--benefit takes names with numbers, like mild=1,strong=1.5.") from None
    result = earbench.power(**options)
    typer.echo("\n".join(_lines(result)))
    if result.examples:
        typer.echo("\nThe effect is only an example. State the smallest that would matter with --effect.")
    if out:
        write_table(result.table.assign(data_label="Simulated listeners"), out)


def _lines(result: "Power") -> Iterator[str]:
    for test, assumptions in result.assumptions.items():
        rows = result.table[result.table["test"] == test]
        yield f"Test {test}: {rows['runs'].iloc[0]} studies with simulated listeners in each row. Assumed:"
        yield from (
            textwrap.fill(text, 100, initial_indent="  - ", subsequent_indent="    ") for text in assumptions
        )
        for claim, own in rows.groupby("claim", sort=False):
            yield f"\n  Chance of finding: {claim}\n  Listeners  Power  95% interval  Hours in all"
            for row in own.itertuples():
                interval = f"{row.ci_low:.2f} to {row.ci_high:.2f}"
                yield f"  {row.listeners:9}  {row.power:5.2f}  {interval}  {row.total_hours:12.1f}"
            enough = own.loc[own["ci_low"] >= _WANTED_POWER, "listeners"]
            which = f"Of these, {enough.min()} is the first" if len(enough) else "None of these is"
            yield f"  {which} clearly above {_WANTED_POWER:.0%}."
        yield ""
    yield "Session length at a usual pace, without set-up:"
    for visit, tests in result.session.groupby("visit"):
        parts = ", ".join(f"{row.test} {row.minutes:.0f}" for row in tests.itertuples())
        yield f"  Visit {visit}: about {tests['minutes'].sum():.0f} minutes" + (
            f" ({parts})" if len(tests) > 1 else ""
        )
