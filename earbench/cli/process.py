"""The command that processes files without a study."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

import earbench
from earbench.cli.batch_summary import EXIT_ROWS_FAILED
from earbench.cli.flags import tell
from earbench.errors import EarbenchError

SettingsOption = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A parameter.")]
AudiogramOption = Annotated[
    str | None, typer.Option(metavar="N3|FILE", help="The hearing that a processor is fitted to.")
]
ListenerOption = Annotated[
    str | None, typer.Option(metavar="ID", help="Whose audiogram or gain table, if a file holds several.")
]


def process(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A file or a folder.")],
    target: Annotated[Path, typer.Argument(metavar="OUT", help="A file or a folder.")],
    processor: Annotated[str, typer.Option(help="A processor's name, such as wiener.")],
    settings: SettingsOption = None,
    audiogram: AudiogramOption = None,
    listener: ListenerOption = None,
    full_scale_db_spl: Annotated[
        float | None, typer.Option(help="The level of a signal whose RMS is 1.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace output files that exist.")] = False,
) -> None:
    """Process files, keeping their length and rate, and the delay."""
    with warnings.catch_warnings(record=True) as cautions:
        problems = earbench.process(
            source,
            target,
            processor,
            dict(map(key_and_value, settings or [])),
            audiogram=audiogram,
            listener=listener,
            full_scale_db_spl=full_scale_db_spl,
            overwrite=overwrite,
        )
    for caution in cautions:
        tell(f"Caution: {caution.message}")
    for item, problem in problems.items():
        tell(f"{item}: {problem}")
    if problems:
        raise typer.Exit(EXIT_ROWS_FAILED)


def key_and_value(setting: str) -> tuple[str, str]:
    key, equals, value = setting.partition("=")
    if not equals:
        raise EarbenchError(f"--set {setting} has no value. Write --set KEY=VALUE.")
    return key.strip(), value.strip()
