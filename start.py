"""Sets up earbench in .venv, then runs the demo or the tests, or builds the manual.

It needs only Python; the tests also need a C compiler. On Windows, write `py` for `python3`.

python3 start.py demo [the demo's options]
python3 start.py test
python3 start.py docs
"""

import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PIP = [
    BIN / "python",
    "-m",
    "pip",
    "install",
    "-q",
    "--no-compile",
    "--prefer-binary",
    "-c",
    "constraints.txt",
]
# pesqc2 asks for NumPy 1, and works with NumPy 2 only if it is built against that.
BUILD_PESQC2 = "--no-deps --no-build-isolation --use-pep517 --no-cache-dir --force-reinstall pesqc2==0.0.4"
# For the tests that open a window or a browser and record sound, and the one that compiles a table.
DEBIAN_PACKAGES = """xvfb xauth xdotool imagemagick libgl1 libgl1-mesa-dri libglu1-mesa libglx-mesa0 fontconfig
    fonts-dejavu-core pulseaudio pulseaudio-utils libasound2-plugins libportaudio2 texlive-latex-recommended
    chromium iproute2"""


def run(*command, **options):
    status = subprocess.run([str(part) for part in command], **options).returncode
    if status:
        sys.exit(status)


def install(target):
    print(f"Installing earbench into {VENV}", file=sys.stderr)
    if not shutil.which("pip", path=BIN):
        run(sys.executable, "-m", "venv", VENV)
    # An editable installation is a .pth file, which Python on Windows reads in a legacy code page.
    editable = ["--editable"] if str(ROOT).isascii() or os.name != "nt" else []
    run(*PIP, *editable, target, cwd=ROOT)


def is_installed(package):
    query = subprocess.run(["dpkg-query", "-W", "-f=${Status}", package], capture_output=True, text=True)
    return "ok installed" in query.stdout


def install_debian_packages():
    if not shutil.which("dpkg-query"):
        print(f"Some tests need what these Debian packages hold: {DEBIAN_PACKAGES}")
        return
    missing = [package for package in DEBIAN_PACKAGES.split() if not is_installed(package)]
    if missing and os.geteuid() == 0:
        quiet = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        run("apt-get", "update", "-qq")
        run("apt-get", "install", "-qq", "--no-install-recommends", *missing, env=quiet)
    elif missing:
        print(f"Some tests need: sudo apt-get install {' '.join(missing)}")


def demo(options):
    install(".")
    if subprocess.run([*PIP, "pesq"], cwd=ROOT, capture_output=True).returncode:
        print(
            "PESQ is left out: it could not be built, which needs a C compiler. All else is installed.",
            file=sys.stderr,
        )
    run(BIN / "earbench", "demo", *options)


def docs(options):
    install(".[docs]")
    run(BIN / "python", "-m", "mkdocs", "build", *options, cwd=ROOT)
    print(f"Open the manual in a browser: {ROOT / 'site' / 'index.html'}")


def check(command, priority):
    """Run one check, and print its output in one piece."""
    # Without bytecode, each of the many commands that the tests start would compile its imports anew.
    environment = os.environ | {
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONDONTWRITEBYTECODE": "",
    }
    nice = ["nice", "-n", str(priority)] if shutil.which("nice") else []
    done = subprocess.run(
        [*nice, BIN / command[0], *command[1:]],
        cwd=ROOT,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    sys.stdout.buffer.write(f"$ {shlex.join(command)}\n".encode() + done.stdout)
    sys.stdout.flush()
    return done.returncode


def test(options):
    with ThreadPoolExecutor(8) as pool:
        packages = pool.submit(install_debian_packages)
        install(".[dev]")
        if subprocess.run([BIN / "python", "-c", "import pesqc2"], capture_output=True).returncode:
            run(*PIP, *BUILD_PESQC2.split(), cwd=ROOT)
        packages.result()
        print("Checking; this takes some minutes.", file=sys.stderr)
        # The window and sound tests mostly wait, so all else runs beside them, but yields to their sound.
        checks = [
            (["pytest", "-q", "-m", "rig", *options], 0),
            (["pytest", "-q", "-m", "not rig", "-n", "auto", "--dist", "worksteal", *options], 19),
            *(
                (tool, 19)
                for tool in (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"])
            ),
        ]
        statuses = list(pool.map(lambda entry: check(*entry), checks))
    sys.exit(any(statuses))


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 (this file runs before any check of the installer)
        sys.exit("earbench needs Python 3.11 or later.")
    if sys.argv[1:2] not in (["demo"], ["test"], ["docs"]):
        sys.exit(__doc__)
    {"demo": demo, "test": test, "docs": docs}[sys.argv[1]](sys.argv[2:])
