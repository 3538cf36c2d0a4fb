"""The manual against the product: every `sh` block is run, and every other command is parsed.

Blocks that need a person, a rig or the reader's own study are marked `console`.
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

from earbench.cli.main import app
from earbench.stimuli.material import BUILT_IN_SPEECH

ROOT = Path(__file__).parents[1]
PAGES = {
    page.relative_to(ROOT).as_posix(): page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
TEXTS = {name: page.read_text(encoding="utf-8") for name, page in PAGES.items()}
SCRIPTS = {
    name: script
    for name, text in TEXTS.items()
    # start.py is what runs these tests.
    if (
        script := re.sub(
            r"(?m)^(python3 start\.py|pip install).*\n", "", "".join(re.findall(r"(?s)```sh\n(.*?)```", text))
        )
    )
}


def write_the_readers_files(folder):
    speech, rate_hz = soundfile.read(BUILT_IN_SPEECH / "synthetic-cori-1.flac")
    speech = np.tile(speech, 2)
    noise = np.random.default_rng(1).normal(0, speech.std() / 2, len(speech))
    files = {"clean/a": speech, "wiener/a": speech + noise, "dnn/a": speech + noise / 2}
    files |= {"noisy": speech + noise, "plus": speech + noise, "minus": speech - noise, "speech": speech}
    for name, samples in (files | {"pair": np.c_[speech + noise, speech + noise]}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        soundfile.write(folder / f"{name}.wav", samples, rate_hz, "FLOAT")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
@pytest.mark.parametrize("page", SCRIPTS)
def test_the_commands_of_a_page_run(page, tmp_path):
    write_the_readers_files(tmp_path)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", SCRIPTS[page]],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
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


def test_every_link_leads_somewhere():
    for name, text in TEXTS.items():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            file = PAGES[name].parent / (target or PAGES[name].name)
            assert file.exists(), (name, target)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", file.read_text(encoding="utf-8"))
                assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}, (
                    name,
                    anchor,
                )
