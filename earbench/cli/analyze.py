"""`earbench analyze`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import earbench
from earbench.cli.flags import tell


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def analyze(
    table: Annotated[
        Path, typer.Argument(help="CSV, TSV or xlsx, long or wide; or webMUSHRA's result file.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the report.")],
    dv: Annotated[str | None, _option("COLUMN", "The scores; by default score.")] = None,
    subject: Annotated[str | None, _option("COLUMN", "Who gave them; by default listener.")] = None,
    within: Annotated[
        list[str] | None, _option("A,B", "Factors whose levels every listener has; by default all.")
    ] = None,
    between: Annotated[list[str] | None, _option("A,B", "Factors that divide the listeners.")] = None,
    columns: Annotated[list[str] | None, _option("A,B", "A wide table's columns of scores.")] = None,
    sheet: Annotated[str | None, _option("NAME", "A workbook's sheet.")] = None,
    paired: Annotated[bool, typer.Option("--paired", help="A paired choice per row: a, b, choice.")] = False,
    lower_is_better: Annotated[
        bool, typer.Option("--lower-is-better", help="As for effort or errors.")
    ] = False,
    higher_is_better: Annotated[
        bool, typer.Option("--higher-is-better", help="Without either, no score is called better or worse.")
    ] = False,
    missing: Annotated[
        list[str] | None, _option("CODE|none", "A code for a missing value, such as -999.")
    ] = None,
    no_practice: Annotated[
        bool, typer.Option("--no-practice", help="Every page of a webMUSHRA test counts.")
    ] = False,
    adjust: Annotated[
        str | None,
        _option("METHOD", "For pairs: tukey (default), holm, hochberg (for MUSHRA), bonferroni, none."),
    ] = None,
    contrasts: Annotated[
        list[str] | None,
        typer.Option("--contrast", metavar="WEIGHTS", help="A planned contrast, like a=1,b=-1/2,c=-1/2."),
    ] = None,
    baseline: Annotated[
        str | None, _option("LEVEL", "Compare with this level; with --margin, also test for equivalence.")
    ] = None,
    margin: Annotated[float | None, _option("X", "The largest difference that is negligible.")] = None,
    formula: Annotated[
        str | None, _option("TEXT", "A mixed model, like 'score ~ aid + (1|listener) + (1|item)'.")
    ] = None,
    family: Annotated[
        str | None,
        _option("binomial|gaussian", "By default binomial for 0 and 1, and for counts with totals."),
    ] = None,
    total: Annotated[str | None, _option("N|COLUMN", "How many answers each score stands for.")] = None,
    scale: Annotated[
        str | None, _option("logit|rau|percent", "For right-or-wrong answers; by default the binomial model.")
    ] = None,
    covariates: Annotated[
        list[str] | None,
        typer.Option("--covariate", metavar="A,B", help="Show benefit against these, such as age."),
    ] = None,
    retest: Annotated[
        str | None, _option("COLUMN", "The visits: report ICC and limits of agreement.")
    ] = None,
    mushra: Annotated[
        bool, typer.Option("--mushra", help="Screen and analyse after ITU-R BS.1534-3.")
    ] = False,
    hidden_reference: Annotated[
        str | None, _option("NAME", "The hidden reference; by default reference.")
    ] = None,
    mid_anchor: Annotated[str | None, _option("NAME", "The 7 kHz anchor; by default anchor70.")] = None,
    low_anchor: Annotated[str | None, _option("NAME", "The 3.5 kHz anchor; by default anchor35.")] = None,
    leave_out: Annotated[
        list[str] | None, _option("A,B", "MUSHRA conditions to show but not to compare; items to drop.")
    ] = None,
    reference_below: Annotated[
        str | None, _option("X|off", "A hidden reference below this is a miss; by default 90.")
    ] = None,
    mid_anchor_above: Annotated[
        str | None, _option("X|off", "A mid anchor above this is a miss; by default 90.")
    ] = None,
    most_missed_percent: Annotated[
        float | None, _option("X", "Exclude a listener who misses more of the items; by default 15.")
    ] = None,
) -> None:
    """Write a statistical report for a table from anywhere."""
    options = {name: value for name, value in locals().items() if value is not None}
    for name in options.keys() & {"within", "between", "columns", "missing", "leave_out", "covariates"}:
        options[name] = ",".join(options[name])
    analysis = earbench.analyze(**options)
    for note in analysis.notes:
        tell(f"Note: {note}")
    typer.echo(analysis.report)
