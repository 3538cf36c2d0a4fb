"""How a batch of scores ends: the first causes of failure, whether the table is complete, and the exit status."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from earbench.cli.flags import tell

if TYPE_CHECKING:
    import pandas as pd

EXIT_ROWS_FAILED = 1
_PROBLEMS_SHOWN = 5


def finish_scoring(table: "pd.DataFrame", out: Path) -> None:
    failed = table[table["problem"] != ""]
    count = f"{len(table) - len(failed)} of {len(table)} rows have a score"
    if failed.empty:
        typer.echo(f"Wrote {out}. The table is complete: {count}.")
        return
    # One cause fails many rows: every channel and metric, and the better ear with the others.
    for row in failed.drop_duplicates(["item", "condition"]).head(_PROBLEMS_SHOWN).itertuples():
        tell(f"  {row.item} ({row.condition}): {row.problem}")
    tell("The column 'problem' gives every cause. The same command retries these rows.")
    typer.echo(f"Wrote {out}. The table is not complete: {count}.")
    raise typer.Exit(EXIT_ROWS_FAILED)
