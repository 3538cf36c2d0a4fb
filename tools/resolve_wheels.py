"""Check that earbench installs without a compiler on each platform and Python. It needs uv on the PATH.

    python tools/resolve_wheels.py

Each installation is resolved from wheels alone in two ways: with the pins, as start.py installs, and without,
as `pip install ".[all]"` does. pip takes the newest version even if that has no wheel, so without the pins the
wheels must also be the newest versions. Nothing is installed or run.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PLATFORMS = {
    "Windows": "x86_64-pc-windows-msvc",
    "Mac, Intel": "x86_64-apple-darwin",
    "Mac, Apple silicon": "aarch64-apple-darwin",
    "Linux": "x86_64-manylinux_2_28",
}
PYTHONS = ("3.11", "3.12", "3.13")
OLDEST_MACOS = "13.0"
WHEELS_ONLY = ("--only-binary", ":all:")


def has_psychopy(platform, python):
    """What docs/how-to/install.md promises."""
    return python == "3.11" or (python == "3.12" and platform != "Windows")


def resolved(platform, python, *options):
    command = ["uv", "pip", "compile", "pyproject.toml", "--quiet", "--no-header", "--no-annotate"]
    done = subprocess.run(
        [*command, "--python-platform", PLATFORMS[platform], "--python-version", python, *options],
        cwd=ROOT,
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise LookupError(" ".join(done.stderr.split()))
    return dict(line.split("==") for line in done.stdout.splitlines())


def check(platform, python, extra):
    asked = ("--extra", extra) if extra else ()
    pinned = resolved(platform, python, *asked, *WHEELS_ONLY, "--constraint", "constraints.txt")
    wheels, newest = resolved(platform, python, *asked, *WHEELS_ONLY), resolved(platform, python, *asked)
    if built := [f"{name} {version}" for name, version in newest.items() if wheels.get(name) != version]:
        raise LookupError(f"without the pins, pip may build {', '.join(built)}")
    is_promised = bool(extra) and has_psychopy(platform, python)
    if {"psychopy-lib" in pinned, "psychopy-lib" in wheels} != {is_promised}:
        raise LookupError("PsychoPy is not where the manual says")
    return f"{len(pinned)} wheels{', with PsychoPy' * is_promised}"


def line_for(case):
    try:
        result = check(*case)
    except LookupError as error:
        result = f"FAILED: {error}"
    return f"{case[0]:19} {case[1]}  {case[2] or 'core':5} {result}"


def main():
    has_failed = False
    with ThreadPoolExecutor(4) as pool:
        for line in pool.map(line_for, product(PLATFORMS, PYTHONS, ("", "all"))):
            print(line, flush=True)
            has_failed |= "FAILED" in line
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
