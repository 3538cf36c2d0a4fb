"""The noise-reduction processors on talkers and noises that the network never met, at 0 dB SNR.

Usage: python benchmarks/noise_reduction.py [--per-noise 10] [--corpus ../shared/corpus] [--weights FILE]

It fails unless `dnn` gains 5 dB of SI-SDR and 0.05 of ESTOI, beats `minimum_tracking` and `wiener` on both, and
leaves clean speech above an ESTOI of 0.97.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from earbench.evaluation.scoring.scene_items import score_scenes
from earbench.stimuli.material import find_recordings
from earbench.stimuli.noises import RecordedNoise
from earbench.stimuli.pipeline import Condition, render
from earbench.stimuli.processors.registry import make_processor
from earbench.stimuli.scene import Scene, SceneRecipe

COMPARED = [
    ("unprocessed", {}),
    ("minimum_tracking", {}),
    ("wiener", {}),
    ("dnn", {}),
    ("dnn", {"max_attenuation_db": 14}),
    ("dnn", {"channels": 24}),
    ("dnn", {"channels": 16}),
    ("dnn_binary", {}),
    ("ideal_wiener", {}),
]
CLEAN_RECORDINGS = 10


def mixtures(corpus: Path, per_noise: int) -> list[SceneRecipe]:
    speech = find_recordings(corpus / "speech/test")
    noises = [RecordedNoise(recording) for recording in find_recordings(corpus / "noise/test")]
    count = per_noise * len(noises)
    # Spread evenly over the recordings, which are in order of talker.
    pairs = [(speech[n * len(speech) // count], noises[n % len(noises)]) for n in range(count)]
    return [SceneRecipe(recording, noise, 0.0, 65.0, 16000, 1.0, 1) for recording, noise in pairs]


def condition_of(name: str, settings: dict[str, int], weights: Path | None) -> Condition:
    label = ", ".join([f"`{name}`", *(f"`{key} = {value}`" for key, value in settings.items())])
    own = {"weights": weights} if name.startswith("dnn") else {}
    return Condition(label, (make_processor(name, settings | own),))


def cpu_ms_per_s(condition: Condition, scene: Scene) -> float:
    times_s = []
    with threadpool_limits(1):
        for _ in range(5):
            started = time.process_time()
            render(scene, condition)
            times_s.append(time.process_time() - started)
    return 1000 * min(times_s) / scene.speech.duration_s


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--per-noise", type=int, default=10)
    parser.add_argument("--corpus", type=Path, default=Path("../shared/corpus"))
    parser.add_argument("--weights", type=Path)
    options = parser.parse_args()
    recipes, speech = (
        mixtures(options.corpus, options.per_noise),
        find_recordings(options.corpus / "speech/test"),
    )
    recipes += [
        replace(recipes[0], speech=speech[n * len(speech) // CLEAN_RECORDINGS], noise=None)
        for n in range(CLEAN_RECORDINGS)
    ]
    conditions = [condition_of(name, settings, options.weights) for name, settings in COMPARED]
    with tempfile.TemporaryDirectory() as folder:
        scores = score_scenes(
            recipes, conditions, ["si_sdr", "estoi"], Path(folder, "s.csv"), cache=None, jobs=1
        )
    means = scores.pivot_table("value", ["condition", "noise"], "metric")
    clean, noisy = means["estoi"].xs("quiet", level="noise"), means.drop("quiet", level="noise")
    by_noise = noisy - noisy.loc["`unprocessed`"]
    gains, scene = by_noise.groupby("condition").mean(), recipes[0].build()

    print(
        "Unprocessed: SI-SDR {si_sdr:.1f} dB, ESTOI {estoi:.3f}\n".format(**noisy.loc["`unprocessed`"].mean())
    )
    print(
        "| Processor | SI-SDR gain, dB | ESTOI gain | ESTOI of clean speech | CPU, ms per s |\n|---|---|---|---|---|"
    )
    for condition in conditions[1:]:
        name = condition.name
        print(
            f"| {name} | {cells(gains.loc[name])} | {clean[name]:.3f} | {cpu_ms_per_s(condition, scene):.1f} |"
        )
    print(
        "\n| Noise | `dnn`: SI-SDR gain, dB | ESTOI gain | `wiener`: SI-SDR gain, dB | ESTOI gain |"
        "\n|---|---|---|---|---|"
    )
    for noise, row in by_noise.loc["`dnn`"].iterrows():
        print(f"| {noise.split('_')[0]} | {cells(row)} | {cells(by_noise.loc['`wiener`', noise])} |")

    dnn = gains.loc["`dnn`"]
    ahead = (dnn > gains.loc[["`minimum_tracking`", "`wiener`"]].max()).all()
    met = ahead and dnn["si_sdr"] >= 5 and dnn["estoi"] >= 0.05 and clean["`dnn`"] > 0.97
    return 0 if met and scores["value"].notna().all() else 1


def cells(gains: pd.Series) -> str:
    return f"{gains['si_sdr']:.1f} | {gains['estoi']:.3f}".replace("-", "−")


if __name__ == "__main__":
    sys.exit(main())
