"""Python's callers read of arguments, and the command line's of flags."""

import ast
import inspect
import re
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import earbench
from earbench.cli.flags import with_flags
from earbench.cli.main import app

SOURCE = Path(earbench.__file__).parent
COMMANDS = typer.main.get_command(app).commands


def library_texts():
    for file in SOURCE.rglob("*.py"):
        if file.parent.name != "cli":
            source = file.read_text(encoding="utf-8")
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, ast.Constant) and isinstance(node.value, str) and "--" in node.value:
                    lines = source.splitlines()[node.lineno - 1 : node.end_lineno]
                    yield from ((f"{file.name}:{node.lineno}", line) for line in lines)


def test_only_the_command_line_names_flags_apart_from_advice_to_run_a_command():
    advice = re.compile(rf"(earbench ({'|'.join(COMMANDS)})\b|\{{command\}})[^`]*")
    flags = {flag for command in COMMANDS.values() for option in command.params for flag in option.opts}
    named = {
        place: flag
        for place, line in library_texts()
        for flag in re.findall(r"--[a-z][a-z-]*", advice.sub("", line))
        if flag in flags
    }
    assert not named


@pytest.mark.parametrize(
    ("command", "written", "shown"),
    [
        ("score", "Give `full_scale_db_spl`: a level.", "Give --full-scale-db-spl: a level."),
        ("score", "`align=False`", "--no-align"),
        ("score", "Run `earbench check`, see `pilot`.", "Run `earbench check`, see `pilot`."),
        ("run", "`pilot=True`", "--pilot"),
        ("calibrate", "`keep_equaliser=False`", "--no-equaliser"),
        ("manikin", "`export_to` `input_channels=[1, 2]`", "--export --input-channels 1,2"),
        ("process", "`settings={'file': 'VALUE'}`", "--set file=VALUE"),
        ("analyze", "`leave_out='first page'` `missing='-999'`", "--leave-out 'first page' --missing -999"),
    ],
)
def test_arguments_become_the_running_commands_flags(command, written, shown):
    assert with_flags(written, COMMANDS[command]) == shown


def test_one_refusal_names_the_argument_in_python_and_the_flag_on_the_command_line():
    with pytest.raises(earbench.EarbenchError, match="Give `full_scale_db_spl`:"):
        earbench.score(reference="a", processed="b", metrics="haspi", out="s.csv")
    arguments = ["score", "--reference", "a", "--processed", "b", "--metrics", "haspi", "--out", "s.csv"]
    assert "Give --full-scale-db-spl:" in str(CliRunner().invoke(app, arguments).exception)


@pytest.mark.parametrize("name", ["analyze", "run", "train", "manikin", "sweep", "power"])
def test_a_command_that_hands_on_its_options_by_name_has_only_its_functions(name):
    options = {option.name for option in typer.main.get_command(app).commands[name].params}
    assert options - {"out"} <= set(inspect.signature(getattr(earbench, name)).parameters)
