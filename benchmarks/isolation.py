"""What a process of its own costs a user's function: DTLN and GTCRN on 200 scenes, beside plain calls.

Usage: python -m benchmarks.isolation [--shared ../shared]

Both ways build each scene and import the network. The isolated way also starts the process, tries the function
twice and hashes what it loads. The two take turns scene by scene, so that other work slows both alike.
"""

import argparse
import runpy
import sys
import tempfile
import time
from pathlib import Path

from earbench.stimuli.pipeline import render
from earbench.study.definition.study import Study
from tests import denoisers

MOST_RATIO = 1.1


def timed(work, *arguments):
    started = time.perf_counter()
    return work(*arguments), time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    shared = parser.parse_args().shared.resolve()
    with tempfile.TemporaryDirectory() as folder:
        study = Study(denoisers.write_study(Path(folder), shared, items=40, snr_db=[-5, 0, 5, 10, 15]))
        recipes, plain_s = study.scenes(), 0.0
        conditions, isolated_s = timed(lambda: study.conditions)
        for name in denoisers.NAMES:
            module, seconds = timed(runpy.run_path, str(Path(folder, name, "model.py")))
            plain_s += seconds
            for recipe in recipes:
                scene, seconds = timed(recipe.build)
                plain_s += seconds + timed(module["denoise"], scene.mixture().pascals[0])[1]
                isolated_s += seconds + timed(render, scene, conditions[name])[1]
    ratio = isolated_s / plain_s
    print(f"{len(recipes)} scenes: plain {plain_s:.1f} s, isolated {isolated_s:.1f} s, ratio {ratio:.3f}")
    sys.exit(ratio > MOST_RATIO)


if __name__ == "__main__":
    main()
