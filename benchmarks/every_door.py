"""Every command and public Python function, each timed as a whole process beside the release or a peer.

Usage: python benchmarks/every_door.py [DOOR ...] [--sizes small large] [--seed N] [--out times.csv]

A DOOR is a name from the first column, or a pattern such as 'metrics.*'. A command stands for the function of its
name, as it only calls that. The seed draws the speech, the noise and the tables. Memory is that of the largest
process. A ratio above 1 means that earbench is the faster. It fails if a door has no entry or does not run.
Run it on idle cores, under Linux or macOS. The peers of HASPI, HASQI, HAAQI and MBSTOI need
`pip install --no-deps pyclarity pyyaml`, and that of DNSMOS needs `pip install librosa requests`.
"""

import argparse
import compileall
import csv
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[1]
RELEASE = "e6948e8"
SIZES = {
    "small": {"pairs": 1, "seconds": 4, "items": 2, "listeners": 3, "conditions": 3, "pages": 4, "steps": 2},
    "large": {
        "pairs": 48,
        "seconds": 60,
        "items": 10,
        "listeners": 20,
        "conditions": 12,
        "pages": 40,
        "steps": 20,
    },
}
COLUMNS = (
    *("wall_s", "their_wall_s", "ratio_wall"),
    *("cpu_s", "their_cpu_s", "ratio_cpu"),
    *("peak_mb", "their_peak_mb", "ratio_peak"),
)
STUDY = """
metrics = ["sii_snr", "stoi", "estoi", "si_sdr"]
material = { speech = "../in/speech", noise = ["../in/noise.wav", "babble"], items = $items }
scenes = { snr_db = [-2, 6] }
conditions = { off.processor = "unprocessed", nr.processor = "wiener", ideal.processor = "ideal_wiener" }
tests = { quality = { type = "mushra", items = 2 }, liking = { type = "paired", items = 2 } }
"""
DEVICES = """
material = { speech = "../in/speech", noise = ["../in/noise.wav"], items = $items }
layout = { noise_deg = [90, -90] }
conditions.real.device = "Fit the aids"
"""


class Door(NamedTuple):
    """`ours` and `beside` are each a command line of earbench, or after '>>> ' a Python program.

    By default the release runs the same. `after` is run first, untimed, unless it has run already. A door without
    `sizes` is only such a step.
    """

    ours: str
    beside: str | None = RELEASE
    after: str = ""
    sizes: tuple[str, ...] = tuple(SIZES)


def program(code: str) -> str:
    """With a long sound `x`, the same in noise `y`, and their `rate_hz`."""
    read = "x, rate_hz = soundfile.read('../in/x.wav'); y, _ = soundfile.read('../in/y.wav')"
    return f">>> import soundfile\n{read}\n{code}"


def calling(code: str) -> str:
    return program(f"import earbench, numpy as np\nrandom = np.random.default_rng(0)\n{code}")


def looping(code: str, over: str = "clean") -> str:
    return (
        f">>> import pathlib, soundfile\nfor file in pathlib.Path('../in/{over}').iterdir():\n"
        f"    x, rate_hz = soundfile.read(file)\n    y, _ = soundfile.read(f'../in/{over}-noisy/{{file.name}}')\n"
        f"    {code}"
    )


def scoring(metrics: str, over: str = "clean", more: str = "") -> str:
    files = f"--reference ../in/{over} --processed ../in/{over}-noisy"
    return f"score {files} --metrics {metrics} --out {over}-{metrics}.csv {more}"


PANDAS = ">>> import pandas"
N3 = (
    "from clarity.utils.audiogram import Audiogram; import numpy as np; "
    "n3 = Audiogram(np.array([35, 35, 40, 50, 60, 65]), np.array([250, 500, 1000, 2000, 4000, 6000])); "
)
PEERS = {
    "stoi": "import pystoi; pystoi.stoi(x, y, rate_hz)",
    "estoi": "import pystoi; pystoi.stoi(x, y, rate_hz, extended=True)",
    "pesq_wb": "import pesq; pesq.pesq(rate_hz, x, y, 'wb')",
    "pesq_wb_c2": "import pesqc2; pesqc2.pesq(rate_hz, x, y, 'wb')",
    "dnsmos": "from speechmos import dnsmos; dnsmos.run(y, rate_hz)",
    "pesq_nb": "import pesq; pesq.pesq(rate_hz, x, y, 'nb')",
    "haspi": N3 + "from clarity.evaluator import haspi; haspi.haspi_v2(x, rate_hz, y, rate_hz, n3, 100)",
    "hasqi": N3 + "from clarity.evaluator import hasqi; hasqi.hasqi_v2(x, rate_hz, y, rate_hz, n3, 1, 100)",
    "haaqi": N3 + "from clarity.evaluator import haaqi; haaqi.haaqi_v1(x, rate_hz, y, rate_hz, n3, 1, 100)",
    "mbstoi": "from clarity.evaluator.mbstoi import mbstoi; mbstoi(x, x, y, (x + y) / 2, rate_hz)",
}
HEARING = "--audiogram N3 --full-scale-db-spl 100"
EEG = "eeg=random.normal(size=($pages, 64 * 30, 64)), envelope=random.normal(size=($pages, 64 * 30)), rate_hz=64"
PUPIL = "time_ms=np.arange(30_000 * $seconds) * 2.0, size_mm=random.normal(4, 0.01, 30_000 * $seconds)"
LARGE = ("large",)

DOORS = {
    "--help": Door("--help", sizes=("small",)),
    "demo": Door("demo --out demo", sizes=LARGE),
    "init": Door("init new --template matrix", sizes=("small",)),
    "init finished": Door("init made --reference ../in/clean --processed ../in/clean-noisy", None),
    "check": Door("check ."),
    "scenes": Door("scenes . --out scenes"),
    "evaluate": Door("evaluate ."),
    "evaluate unchanged": Door("evaluate .", after="evaluate"),
    "render": Door("render . --out rendered", None),
    "doctor": Door("doctor .", None),
    "calibrate": Door("calibrate --list", sizes=("small",)),
    "simulate": Door("simulate . --listeners $listeners", after="evaluate"),
    "status": Door("status . --simulated", PANDAS, "simulate"),
    "export": Door("export . --simulated --out export", PANDAS, "simulate"),
    "results": Door(">>> import earbench; earbench.results('.', simulated=True)", PANDAS, "simulate"),
    "report": Door("report . --simulated", after="simulate"),
    "power": Door("power . --test quality --effect 8"),
    "enrol": Door("enrol . --listener first --audiogram N3", PANDAS),
    "enrol_table": Door("enrol . --table ../in/listeners.csv", PANDAS),
    "enrol, to amend": Door("enrol edited.toml --listener first", sizes=()),
    "edit": Door(">>> open('edited.toml', 'a').write('seed = 5')", after="enrol, to amend", sizes=()),
    "amend": Door("amend edited.toml --reason 'another seed'", after="edit"),
    "withdraw": Door("withdraw . --listener first", after="enrol"),
    "init attention": Door("init eeg --template attention", sizes=()),
    "simulate attention": Door("simulate eeg --listeners 2", None, "init attention", LARGE),
    "attach": Door("attach eeg --simulated", None, "simulate attention", LARGE),
    "manikin": Door("manikin devices.toml --export takes"),
    "process": Door("process ../in/clean-noisy processed --processor wiener"),
    "measure": Door("measure --processor wiener --out measured", sizes=("small",)),
    "measure study": Door("measure .", sizes=LARGE),
    "train": Door("train --speech ../in/speech --noise ../in/noises --steps $steps --out dnn.npz"),
    "train_aid": Door("train-aid --speech ../in/speech --audiogram N3 --steps $steps --out aid.npz", None),
    "score": Door(scoring("stoi"), looping(PEERS["stoi"])),
    "score stoi,estoi,pesq_wb": Door(
        scoring("stoi,estoi,pesq_wb"),
        looping("; ".join(PEERS[name] for name in ("stoi", "estoi", "pesq_wb"))),
    ),
    "score haspi,hasqi": Door(scoring("haspi,hasqi", more=HEARING)),
    "score 15 minutes": Door(scoring("stoi", "long"), looping(PEERS["stoi"], "long"), sizes=LARGE),
    "invert": Door("invert --plus ../in/y.wav --minus ../in/minus.wav --out inverted.csv"),
    "analyze": Door("analyze ../in/complete.csv --within condition,item --out complete"),
    "analyze incomplete": Door("analyze ../in/incomplete.csv --within condition,item --out incomplete"),
    "analyze formula": Door(
        "analyze ../in/incomplete.csv --formula 'score ~ condition + (1|listener) + (1|item)' --out formula"
    ),
    "read_audio": Door(calling("earbench.read_audio('../in/x.wav', 100)"), program("")),
    "write_audio": Door(
        calling("earbench.write_audio('x.wav', earbench.Signal(x, rate_hz), 100)"),
        program("soundfile.write('x.wav', x, rate_hz, 'FLOAT')"),
    ),
    "read_hearing": Door(">>> import earbench; earbench.read_hearing('N3')", PANDAS, sizes=("small",)),
    "list_rigs": Door(">>> import earbench; earbench.list_rigs()", sizes=("small",)),
    "processor": Door(calling("earbench.processor('dnn')(earbench.Signal(y, rate_hz))"), None),
    "metric": Door(calling("earbench.metric('snr')(reference=x, processed=y, rate_hz=rate_hz)"), None),
    "physiology.tracking": Door(calling(f"earbench.physiology.tracking({EEG})"), None),
    "physiology.response_function": Door(calling(f"earbench.physiology.response_function({EEG})"), None),
    "physiology.speech_envelope": Door(
        calling("earbench.physiology.speech_envelope(sound=x, rate_hz=rate_hz)"), None
    ),
    "physiology.clean_pupil": Door(calling(f"earbench.physiology.clean_pupil({PUPIL})"), None),
    "physiology.pupil_dilation": Door(
        calling(f"earbench.physiology.pupil_dilation({PUPIL}, start_ms=2000, end_ms=9000)"), None
    ),
    "physiology.read_markers": Door(
        ">>> import earbench, pathlib; earbench.physiology.read_markers(min(pathlib.Path('eeg').rglob('*.bdf')))",
        None,
        "simulate attention",
        LARGE,
    ),
}
NOT_TIMED = {
    "run": "needs a listener; simulate goes through the same sessions",
    "serve": "needs browsers; benchmarks/remote.py times it",
    **dict.fromkeys(("sweep", "check_rig", "walk_rig"), "needs a rig"),
}
WARM_UP = (
    *("evaluate", "process", "processor", "score haspi,hasqi"),
    *("metrics.haaqi", "metrics.mbstoi", "metrics.nrmse"),
)
"""They are run once beforehand, so that what numba compiles at first use is not timed."""


def metric_doors() -> dict[str, Door]:
    import earbench
    from earbench.evaluation.metrics import METRICS, Needs

    doors = {}
    for name in earbench.metrics.__all__:
        needs, peer = METRICS[name].needs, PEERS.get(name)
        sound = "reference=x, " * (Needs.NO_REFERENCE not in needs) + "processed=y"
        if Needs.STEREO in needs:
            sound = "reference=np.c_[x, x], processed=np.c_[y, (x + y) / 2]"
        hearing = ", audiogram='N3'" * (Needs.AUDIOGRAM in needs) + ", full_scale_db_spl=100" * (
            Needs.LEVEL in needs
        )
        # PESQ is made for a few sentences, and pyclarity takes minutes for more.
        cut = "x, y = x[: 12 * rate_hz], y[: 12 * rate_hz]\n" * ("stoi" not in name and "sdr" not in name)
        ours = calling(f"{cut}earbench.metrics.{name}({sound}, rate_hz=rate_hz{hearing})")
        doors[f"metrics.{name}"] = Door(ours, peer and program(cut + peer))
    return doors


def without_entry() -> list[str]:
    import earbench
    from earbench.cli.main import app

    public = {command.callback.__name__ for command in app.registered_commands}
    for module, prefix in (
        (earbench, ""),
        (earbench.metrics, "metrics."),
        (earbench.physiology, "physiology."),
    ):
        named = {prefix + name: getattr(module, name) for name in module.__all__}
        public |= {name for name, each in named.items() if callable(each) and not isinstance(each, type)}
    return sorted(public - {*DOORS, *metric_doors(), *NOT_TIMED})


def write_inputs(folder: Path, corpus: Path, size: dict[str, int], seed: int) -> None:
    import numpy as np
    import pandas as pd
    import soundfile

    random = np.random.default_rng(seed)
    speech, noises = (
        [
            soundfile.read(file)[0]
            for file in random.permutation(sorted((corpus / kind).rglob("*.flac")))[:most]
        ]
        for kind, most in (("speech", max(size["pairs"], 12)), ("noise", 4))
    )
    rate_hz = soundfile.info(next((corpus / "speech").rglob("*.flac"))).samplerate
    speech = [each[: round(random.uniform(2, 5) * rate_hz)] for each in speech]

    def noise_for(x: np.ndarray) -> np.ndarray:
        noise = np.resize(noises[random.integers(len(noises))], len(x))
        return noise * x.std() / noise.std() * 10 ** (-random.uniform(0, 10) / 20)

    x, long = (np.resize(np.concatenate(speech), seconds * rate_hz) for seconds in (size["seconds"], 900))
    sounds = {"x": x, "y": x + (noise := noise_for(x)), "minus": x - noise, "noise": noises[0]}
    sounds |= {f"speech/{n}": each for n, each in enumerate(speech)}
    sounds |= {f"noises/{n}": each for n, each in enumerate(noises)}
    for kind, clean in (("clean", speech[: size["pairs"]]), ("long", [long])):
        for n, each in enumerate(clean):
            sounds |= {f"{kind}/{n}": each, f"{kind}-noisy/{n}": each + noise_for(each)}
    for name, samples in sounds.items():
        (file := folder / f"{name}.wav").parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(file, samples, rate_hz, "FLOAT")

    shape = size["listeners"], size["conditions"], size["pages"]
    levels = [[f"{letter}{n}" for n in range(count)] for letter, count in zip("Lci", shape, strict=True)]
    table = pd.MultiIndex.from_product(levels, names=["listener", "condition", "item"]).to_frame(index=False)
    # Each factor and each interaction has a spread of its own.
    effects = (random.normal(0, random.uniform(2, 7), np.where(has, shape, 1)) for has in np.ndindex(2, 2, 2))
    table["score"] = (50 + sum(effects)).ravel().round(1)
    table.to_csv(folder / "complete.csv", index=False)
    table.sample(frac=random.uniform(0.85, 0.97), random_state=random).to_csv(
        folder / "incomplete.csv", index=False
    )
    pd.DataFrame({"listener": levels[0]}).to_csv(folder / "listeners.csv", index=False)


class Side:
    """A folder in which one version of earbench goes through the doors in turn."""

    def __init__(self, folder: Path, source: Path, size: dict[str, int], doors: dict[str, Door]) -> None:
        self.folder, self.source, self.size, self.doors = folder, source, size, doors
        self.done: set[str] = set()
        folder.mkdir()
        for name, text in (("study", STUDY), ("edited", STUDY), ("devices", DEVICES)):
            (folder / f"{name}.toml").write_text(Template(text).substitute(size))

    def through(self, name: str) -> dict[str, float]:
        if (before := self.doors[name].after) and before not in self.done:
            self.through(before)
        self.done.add(name)
        return self.timed(self.doors[name].ours)

    def timed(self, text: str) -> dict[str, float]:
        """Empty, with the reason printed, if it fails."""
        text = Template(text).substitute(self.size)
        words = ["-c", text[4:]] if text.startswith(">>> ") else ["-m", "earbench", *shlex.split(text)]
        path = os.pathsep.join(filter(None, [str(self.source), os.environ.get("PYTHONPATH")]))
        with (log := self.folder.parent / "output.txt").open("w") as output:
            began = time.perf_counter()
            process = subprocess.Popen(
                [sys.executable, *words],
                cwd=self.folder,
                env=os.environ | {"PYTHONPATH": path},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            _, status, used = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode and not (
            text.startswith("doctor") and process.returncode == 1
        ):  # It found no rig.
            print(f"  This failed in {self.folder.name}: {text[:60]!r}.", *log.read_text().splitlines()[-1:])
            return {}
        peak_mb = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        return {
            "wall_s": time.perf_counter() - began,
            "cpu_s": used.ru_utime + used.ru_stime,
            "peak_mb": peak_mb,
        }


def measured(name: str, ours: Side, release: Side) -> dict[str, object]:
    beside, mine = ours.doors[name].beside, ours.through(name)
    theirs = release.through(name) if beside == RELEASE else ours.timed(beside) if beside else {}
    row = {"beside": {RELEASE: "release", PANDAS: "import pandas", None: ""}.get(beside, "peer"), **mine}
    row |= {f"their_{key}": value for key, value in theirs.items()}
    return row | {f"ratio_{key.split('_')[0]}": theirs[key] / mine[key] for key in theirs if mine}


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    """In a process of its own, as a child's peak memory counts that of its parent."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("doors", nargs="*", default=["*"])
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--seed", type=int, default=int(time.time()) % 10_000)
    parser.add_argument("--corpus", type=Path, default=ROOT.parent / "shared/corpus")
    parser.add_argument("--no-warm-up", action="store_true", help="Time what numba compiles, too.")
    parser.add_argument("--out", type=Path)
    options = parser.parse_args()
    if lacking := apart(without_entry):
        sys.exit(f"These have no entry in DOORS or NOT_TIMED: {', '.join(lacking)}.")
    doors = DOORS | apart(metric_doors)
    chosen = [name for name in doors if any(fnmatch(name, pattern) for pattern in options.doors)]
    if not chosen:
        sys.exit(f"There is no such door. Choose from: {'; '.join(doors)}.")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        archive = subprocess.run(
            ["git", "archive", RELEASE, "earbench"], cwd=ROOT, capture_output=True, check=True
        )
        (source := Path(scratch, "source")).mkdir()
        subprocess.run(["tar", "x"], cwd=source, input=archive.stdout, check=True)
        for folder in (source, ROOT):
            compileall.compile_dir(folder / "earbench", quiet=1)
        print(
            f"Seed {options.seed}\n{'door':30}{'size':7}{'beside':14}" + "".join(f"{c:>14}" for c in COLUMNS)
        )
        for stage in ["warm-up"] * (not options.no_warm_up) + options.sizes:
            size, folder = SIZES.get(stage, SIZES["small"]), Path(scratch, stage)
            apart(write_inputs, folder / "in", options.corpus, size, options.seed)
            sides = Side(folder / "ours", ROOT, size, doors), Side(folder / "release", source, size, doors)
            if stage == "warm-up":
                for name in WARM_UP:
                    for side in sides[: 2 if doors[name].beside == RELEASE else 1]:
                        side.through(name)
            for name in (name for name in chosen if stage in doors[name].sizes):
                rows.append(row := {"door": name, "size": stage, **measured(name, *sides)})
                cells = (f"{row[c]:14.{0 if 'mb' in c else 2}f}" if c in row else f"{'':14}" for c in COLUMNS)
                print(f"{name:30}{stage:7}{row['beside']:14}{''.join(cells)}".rstrip(), flush=True)
    print(*(f"Not timed: {name} {why}." for name, why in NOT_TIMED.items()), sep="\n")
    if options.out:
        with options.out.open("w", newline="") as file:
            writer = csv.DictWriter(file, ["door", "size", "beside", *COLUMNS])
            writer.writeheader()
            writer.writerows(rows)
    if failed := [f"{row['door']} ({row['size']})" for row in rows if "wall_s" not in row]:
        sys.exit(f"These did not run: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
