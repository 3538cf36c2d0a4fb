"""The manual against the product: its examples run, every other command is parsed, and the site builds.

docs/development.md says which kinds of code block are run.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import typer
from bs4 import BeautifulSoup

import earbench
from earbench.cli.main import app
from earbench.stimuli.material import BUILT_IN_SPEECH
from tests.conftest import require

ROOT = Path(__file__).parents[1]
PAGES = {
    page.relative_to(ROOT).as_posix(): page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
TEXTS = {name: page.read_text(encoding="utf-8") for name, page in PAGES.items()}


def script_of(text):
    """A page's examples as one shell script: its files and commands in order, and then its Python."""
    text = re.sub(r'(?m)^--8<-- "([^":]*)"$', lambda name: (ROOT / name[1]).read_text(encoding="utf-8"), text)
    shell, python = "", ""
    for language, file, code in re.findall(r'(?ms)^```(\w*)(?: title="([^"]*)")?\n(.*?)^```', text):
        if file:
            shell += f"mkdir -p $(dirname {file})\ncat > {file} <<'END_OF_BLOCK'\n{code}END_OF_BLOCK\n"
        elif language == "sh":
            # start.py is what runs these tests.
            shell += re.sub(r"(?m)^(python3 start\.py|pip install).*\n", "", code)
        elif language == "python":
            python += code
    if python:
        shell += f"cat > page_examples.py <<'END_OF_BLOCK'\n{python}END_OF_BLOCK\npython page_examples.py\n"
    return shell


SCRIPTS = {name: script for name, text in TEXTS.items() if (script := script_of(text))}


def write_the_readers_files(folder):
    speech, rate_hz = soundfile.read(BUILT_IN_SPEECH / "synthetic-cori-1.flac")
    speech = np.tile(speech, 2)
    noise = np.random.default_rng(1).normal(0, speech.std() / 2, len(speech))
    files = {"clean/a": speech, "wiener/a": speech + noise, "dnn/a": speech + noise / 2}
    files |= {"noisy": speech + noise, "plus": speech + noise, "minus": speech - noise, "speech": speech}
    files |= {"pair": np.c_[speech + noise, speech + noise], "clean_pair": np.c_[speech, speech]}
    for name, samples in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        soundfile.write(folder / f"{name}.wav", samples, rate_hz, "FLOAT")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
@pytest.mark.parametrize("page", SCRIPTS)
def test_the_examples_of_a_page_run(page, tmp_path):
    if "pesq_" in SCRIPTS[page]:
        require("pesq")
    write_the_readers_files(tmp_path)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", SCRIPTS[page]],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "MPLBACKEND": "agg"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def test_every_command_and_option_that_is_named_exists():
    commands = typer.main.get_command(app).commands
    for page, text in TEXTS.items():
        for line in re.findall(r"(?m)(?:^\$ |^ {4}|^|`)earbench ([a-z]+ [^`\n#&]*)(?:`|$|#|&)", text):
            name = line.split()[0]
            if name in commands or "--" in line:
                known = {flag for p in commands[name].params for flag in (*p.opts, *p.secondary_opts)}
                assert set(re.findall(r"--[a-z-]+", line)) <= known | {"--help"}, (page, line)
    assert all(re.search(f"`{name}[ `]", TEXTS["docs/reference/commands.md"]) for name in commands)


def test_the_readmes_links_lead_somewhere():
    targets = re.findall(r"\]\((?!http)([^)#]+)", TEXTS["README.md"])
    assert targets and [target for target in targets if not (ROOT / target).exists()] == []


def test_the_python_reference_lists_every_public_name():
    listed = re.findall(r"(?m)^::: earbench\.(\w+)$", TEXTS["docs/reference/python.md"])
    assert sorted(listed) == sorted(earbench.__all__)


def test_the_citation_names_this_version():
    assert f"\nversion: {earbench.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")


def test_the_site_builds_without_a_warning_and_loads_nothing_from_elsewhere(tmp_path):
    require("mkdocs")
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    page = BeautifulSoup((tmp_path / "reference/python.html").read_text(encoding="utf-8"), "html.parser")
    assert "full_scale_db_spl" in page.find(id="earbench.score").parent.get_text()
    loaded = [tag.get("src") or tag["href"] for tag in page.select("[src], link[href]")]
    assert loaded and [address for address in loaded if "//" in address] == []
