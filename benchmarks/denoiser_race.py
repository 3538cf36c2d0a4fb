"""`dnn` against DTLN and GTCRN on the same mixtures at 0 dB SNR, with and without noise before the speech.

Usage: python -m benchmarks.denoiser_race [--per-noise 10] [--corpus ../shared/corpus]
       [--models ../shared/reference/denoisers] [--weights FILE ...]

It fails unless, in both cases, `dnn` beats GTCRN on SI-SDR, ESTOI and PESQ, beats DTLN on ESTOI and comes within
0.5 dB of its SI-SDR, and unless it runs 50 times as fast as real time. Further `--weights` join the race.
"""

import argparse
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.noise_reduction import mixtures
from earbench.evaluation.scoring.scene_items import score_scenes
from earbench.stimuli.pipeline import Condition, render
from earbench.stimuli.processors.registry import make_processor
from earbench.stimuli.processors.user import PythonFunction
from earbench.stimuli.scene import Scene
from tests import denoisers

METRICS = ["si_sdr", "estoi", "pesq_wb"]
LEAD_INS_S = (1.0, 0.0)
OURS, PEERS_FRAME_MS = "`dnn`", 32


def peers(models: Path, folder: Path) -> list[Condition]:
    shutil.copytree(Path(denoisers.__file__).parent / "dtln", folder, dirs_exist_ok=True)
    for file in models.glob("dtln*.onnx"):
        shutil.copyfile(file, folder / file.name)
    # Both come back one frame less one hop late. A device would also wait for that hop.
    dtln = PythonFunction(file=folder / "run.py", function="enhance", folder=folder, delay_ms=24)
    settings = {"model": models / "gtcrn.onnx", "rate_hz": 16000, "delay_ms": 16} | denoisers.GTCRN_SETTINGS
    return [Condition("DTLN", (dtln,)), Condition("GTCRN", (make_processor("onnx", settings),))]


def times_real_time(condition: Condition, scene: Scene) -> float:
    """By the clock, since the peers run in processes of their own. Each uses one thread."""
    times_s = []
    for _ in range(10):
        started = time.perf_counter()
        render(scene, condition)
        times_s.append(time.perf_counter() - started)
    return scene.speech.duration_s / min(times_s)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--per-noise", type=int, default=10)
    parser.add_argument("--corpus", type=Path, default=Path("../shared/corpus"))
    parser.add_argument("--models", type=Path, default=Path("../shared/reference/denoisers"))
    parser.add_argument("--weights", type=Path, nargs="+", default=[])
    options = parser.parse_args()
    recipes, means = mixtures(options.corpus, options.per_noise), []
    with tempfile.TemporaryDirectory() as folder:
        racers = [
            Condition(OURS, (make_processor("dnn", {}),)),
            *(Condition(file.name, (make_processor("dnn", {"weights": file}),)) for file in options.weights),
            *peers(options.models, Path(folder)),
        ]
        conditions = [Condition("off", (make_processor("unprocessed", {}),)), *racers]
        for lead_in_s in LEAD_INS_S:
            scenes = [replace(recipe, lead_in_s=lead_in_s) for recipe in recipes]
            out = Path(folder, f"{lead_in_s}.csv")
            scores = score_scenes(scenes, conditions, METRICS, out, cache=None, jobs=1)
            if scores["value"].isna().any():
                sys.exit(f"Some scores are missing:\n{scores[scores['value'].isna()].iloc[0]}")
            means.append(scores.pivot_table("value", "condition", "metric")[METRICS])
        speeds = {racer.name: times_real_time(racer, recipes[0].build()) for racer in racers}
    gains = [table - table.loc["off"] for table in means]

    print(f"{len(recipes)} mixtures, with / without a lead-in. Unprocessed: {cells(means, 'off')}\n")
    print("| Network | Delay, ms | SI-SDR gain, dB | ESTOI gain | PESQ gain | Times real time |")
    print("|---|---|---|---|---|---|")
    for name, speed in speeds.items():
        delay_ms = PEERS_FRAME_MS if name in ("DTLN", "GTCRN") else 8
        print(f"| {name} | {delay_ms} | {cells(gains, name)} | {speed:.0f} |")
    missed = [] if speeds[OURS] >= 50 else ["speed"]
    for lead_in_s, table in zip(LEAD_INS_S, gains, strict=True):
        over_dtln, over_gtcrn = (table.loc[OURS] - table.loc[peer] for peer in ("DTLN", "GTCRN"))
        margins = {f"GTCRN's {metric}": over_gtcrn[metric] for metric in METRICS}
        margins |= {"DTLN's estoi": over_dtln["estoi"], "DTLN's si_sdr": over_dtln["si_sdr"] + 0.5}
        missed += [f"{aim} after {lead_in_s:g} s" for aim, margin in margins.items() if margin <= 0]
    print(f"\nMissed: {', '.join(missed) or 'nothing'}")
    return bool(missed)


def cells(tables: list, name: str) -> str:
    by_metric = zip(METRICS, (2, 3, 2), strict=True)
    texts = (
        " / ".join(f"{table.at[name, metric]:.{places}f}" for table in tables) for metric, places in by_metric
    )
    return " | ".join(texts).replace("-", "−")


if __name__ == "__main__":
    sys.exit(main())
