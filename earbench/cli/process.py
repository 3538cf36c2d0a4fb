"""The command that processes files without a study."""

import tomllib
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

import earbench
from earbench.cli.batch_summary import EXIT_ROWS_FAILED
from earbench.cli.flags import tell
from earbench.errors import EarbenchError

SettingsOption = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A parameter.")]
AudiogramOption = Annotated[
    str | None, typer.Option(metavar="N3|FILE", help="The hearing that a processor is fitted to.")
]
FibresOption = Annotated[
    str | None,
    typer.Option(metavar="H,M,L", help="Nerve fibres of high, medium and low rate. Normal is 13,3,3."),
]
ListenerOption = Annotated[
    str | None, typer.Option(metavar="ID", help="Whose audiogram or gain table, if a file holds several.")
]


def process(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A file or a folder.")],
    target: Annotated[Path, typer.Argument(metavar="OUT", help="A file or a folder.")],
    processor: Annotated[str, typer.Option(help="A processor's name, such as wiener, or FILE.py:FUNCTION.")],
    settings: SettingsOption = None,
    audiogram: AudiogramOption = None,
    listener: ListenerOption = None,
    fibres: FibresOption = None,
    full_scale_db_spl: Annotated[
        float | None, typer.Option(help="The level of a signal whose RMS is 1.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace output files that exist.")] = False,
) -> None:
    """Process files, keeping their length and rate, and the delay."""
    from earbench.plugins import is_in_file

    with warnings.catch_warnings(record=True) as cautions:
        problems = earbench.process(
            source,
            target,
            processor,
            settings_of(settings or [], typed=is_in_file(processor)),
            audiogram=audiogram,
            listener=listener,
            fibres=fibres,
            full_scale_db_spl=full_scale_db_spl,
            overwrite=overwrite,
        )
    for caution in cautions:
        tell(f"Caution: {caution.message}")
    for item, problem in problems.items():
        tell(f"{item}: {problem}")
    if problems:
        raise typer.Exit(EXIT_ROWS_FAILED)


def settings_of(given: Iterable[str], *, typed: bool) -> dict[str, Any]:
    """Our own settings know their types. A user's function does not, so its values are read as in a study file."""
    settings = {}
    for setting in given:
        key, equals, value = map(str.strip, setting.partition("="))
        if not equals:
            raise EarbenchError(f"--set {setting} has no value. Write --set KEY=VALUE.")
        settings[key] = _value_of(value) if typed else value
    return settings


def _value_of(text: str) -> Any:
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {text.lower() if text in ('True', 'False') else text}")["value"]
    with suppress(ValueError):
        return text if text.isdecimal() else float(text)  # .5 is a number, and 007 a name
    return text
