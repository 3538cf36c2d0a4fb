"""Automatics on sources that its classifier has not met: accuracy, benefit beside off and always on, and speed.

Usage: python benchmarks/automatics.py [--shared ../shared] [--split test]

It prints the tables of docs/reference/measured.md, and fails if a target is missed.
"""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from beamformers import sii_snr_db

import earbench
from earbench.stimuli.changing_scene import ChangingRecipe, Part
from earbench.stimuli.material import Recording, find_recordings
from earbench.stimuli.noises import RecordedNoise
from earbench.stimuli.pipeline import Condition, render
from earbench.stimuli.processors.base import Context
from earbench.stimuli.processors.environment import CLASSES
from earbench.stimuli.processors.registry import make_processor
from earbench.stimuli.scene import SceneRecipe
from earbench.stimuli.spatial.layout import Layout
from earbench.stimuli.spatial.room import Reverberation

RATE_HZ, CLIP_S, SETTLING_S = 16000, 8, 2
AUTOMATICS = make_processor("automatics")
CHAINS = {
    "off": (make_processor("unprocessed"),),
    "mvdr": (make_processor("mvdr"),),
    "automatic beam": (make_processor("automatics", {"postfilter": "wiener", "max_attenuation_db": 0}),),
    "mvdr, wiener": (make_processor("mvdr"), make_processor("wiener")),
    "automatic, wiener": (make_processor("automatics", {"postfilter": "wiener"}),),
    "always on": (make_processor("mvdr"), make_processor("dnn")),
    "automatic": (AUTOMATICS,),
}
Recordings = list[Recording]


def accuracy(speech: Recordings, noises: Recordings, music: Recordings, clips: int) -> float:
    """Every step of the shown class counts, once a clip has run for 2 s."""
    random, rows = np.random.default_rng(0), []
    for number, name in ((number, name) for number in range(clips) for name in CLASSES):
        sources = music if name == "music" else noises
        source, has_speech = sources[number % len(sources)], name.startswith("speech")
        is_diffuse = name != "music" and random.random() < 0.5
        layout = Layout(
            talker_deg=random.choice([0, random.uniform(0, 360)]),
            ring=8 * is_diffuse,
            noise_deg=() if is_diffuse else (random.uniform(0, 360),),
            reverberation=Reverberation(t60_s=0.5) if random.random() < 0.5 else None,
        )
        snr_db = random.uniform(*((25, 40) if name == "speech" else (-5, 15))) * has_speech
        talker = speech[random.integers(len(speech))]
        pool = tuple(one for one in speech if one.name.split("_")[0] == talker.name.split("_")[0])
        scene = ChangingRecipe(
            *(talker, RecordedNoise(source), snr_db, random.uniform(55, 75), RATE_HZ, 0, number),
            tail_s=0,
            layout=layout,
            parts=(Part(CLIP_S, speech=has_speech),),
            pool=pool,
        ).build()
        decided = AUTOMATICS.decisions(scene.mixture(), Context(head=scene.head))
        rows += [(name, source.name, shown) for shown in decided["class"][decided["time_s"] > SETTLING_S]]
    table = pd.DataFrame(rows, columns=["true", "source", "shown"])
    confusion = pd.crosstab(table["true"], table["shown"], normalize="index").reindex(
        index=CLASSES, columns=CLASSES
    )
    print(confusion.fillna(0).round(2), "\n")
    alone = table[table["true"].isin(["noise", "music"])]
    print((alone["true"] == alone["shown"]).groupby(alone["source"]).mean().round(2).to_dict())
    return float(np.nansum(np.diag(confusion)) / len(CLASSES))


def benefits(speech: Recordings, noises: Recordings) -> pd.DataFrame:
    """Over the front microphones, for one sentence in each noise from a ring of 12, at 65 dB SPL and 0 dB."""
    rows = {}
    for talker_deg in (0, 90, 180):
        layout = Layout(talker_deg=talker_deg, ring=12)
        scenes = [
            SceneRecipe(sentence, RecordedNoise(noise), 0, 65, RATE_HZ, 2, 1, layout=layout).build()
            for sentence, noise in zip(speech[:: len(speech) // len(noises)], noises, strict=False)
        ]
        rows[talker_deg] = {name: sii_snr_db(chain, scenes) for name, chain in CHAINS.items()}
    table = pd.DataFrame(rows).T
    return table.sub(table["off"], axis=0)


def estoi_in_quiet(speech: Recordings) -> list[float]:
    """Against the unprocessed sound, from all sides, at 55 to 80 dB SPL."""
    scores, delay = [], AUTOMATICS.delay_samples(RATE_HZ) or 0
    for number, sentence in enumerate(speech[:: len(speech) // 12][:12]):
        recipe = SceneRecipe(sentence, None, 0, 55 + 5 * (number % 6), RATE_HZ, number % 3, 1)
        scene = replace(recipe, layout=Layout(talker_deg=90 * (number % 4))).build()
        output = render(scene, Condition("", (AUTOMATICS,))).signal.pascals[0, delay:]
        reference = scene.reference.pascals[0, :-delay]
        scores.append(earbench.metrics.estoi(reference=reference, processed=output, rate_hz=RATE_HZ))
    return scores


def print_speed(sentence: Recording, noise: Recording) -> None:
    scene = SceneRecipe(sentence, RecordedNoise(noise), 0, 65, RATE_HZ, 20, 1, layout=Layout(ring=12)).build()
    jobs = {
        name: lambda name=name: render(scene, Condition("", CHAINS[name]))
        for name in ("always on", "automatic")
    }
    jobs["classifier alone"] = lambda: AUTOMATICS.decisions(scene.mixture(), Context(head=scene.head))
    for name, job in jobs.items():
        started_s = time.process_time()
        job()
        print(
            f"{name}: {1000 * (time.process_time() - started_s) / scene.speech.duration_s:.1f} ms of CPU a second"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--split", default="test")
    parser.add_argument("--clips", type=int, default=72, help="of each class")
    given = parser.parse_args()
    speech, noises, music = (
        find_recordings(given.shared / folder / given.split)
        for folder in ("corpus/speech", "corpus/noise", "reference/music")
    )
    balanced = accuracy(speech, noises, music, given.clips)
    print(f"Balanced accuracy: {balanced:.3f}\n")
    table, estoi = benefits(speech, noises), estoi_in_quiet(speech)
    print(table.round(2).T, f"\n\nESTOI in quiet: mean {np.mean(estoi):.4f}, lowest {min(estoi):.4f}")
    print_speed(speech[0], noises[0])
    is_close = table.loc[0, "automatic"] >= table.loc[0, "always on"] - 1
    return int(
        not (
            balanced >= 0.88
            and is_close
            and table.filter(like="automatic").min(axis=None) >= -1
            and min(estoi) > 0.98
        )
    )


if __name__ == "__main__":
    sys.exit(main())
