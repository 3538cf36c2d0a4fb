"""Table 1 of Andersen et al. (2021) in simulation, beside the paper's figures for two real hearing aids.

Usage: python benchmarks/andersen_table.py [--talkers 8] [--corpus ../shared/corpus] [--weights FILE]

Speech comes from ahead, and 65 dB SPL of cafeteria noise from 12 loudspeakers round the built-in head. It fails if
the DNN's postfilter gains less than 2.2 dB alone or 5 dB with the beamformer, or if it lowers ESTOI.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import pandas as pd

from earbench.evaluation.scoring.scene_items import score_scenes
from earbench.stimuli.material import Recording, find_recordings
from earbench.stimuli.noises import RecordedNoise
from earbench.stimuli.pipeline import Condition
from earbench.stimuli.processors.registry import make_processor
from earbench.stimuli.scene import SceneRecipe
from earbench.stimuli.spatial.layout import Layout
from earbench.training.corpus import talker_of

NOISE_DB_SPL = 65.0
SNRS_DB = (-5.0, 0.0)
CHANNELS = {"wiener": 16, "dnn": 24}  # as in the paper's HA1 and HA2
PAPER_DB = {
    ("wiener", "off"): (-0.75, -1.18),
    ("wiener", "postfilter"): (0.11, -0.08),
    ("wiener", "both"): (4.04, 3.82),
    ("dnn", "off"): (-0.16, -0.39),
    ("dnn", "postfilter"): (1.81, 2.16),
    ("dnn", "both"): (4.54, 4.65),
}
LEAST_DB = {"postfilter": 2.2, "both": 5.0}


def conditions(weights: Path | None) -> list[Condition]:
    chains = {"unaided": [("unaided", {})], "off": [], "beamformer": [("mvdr", {"channels": 24})]}
    for name, channels in CHANNELS.items():
        own = {"channels": channels} | ({"weights": weights} if name == "dnn" else {})
        with_beam = (name, own | {"noise_estimate": "beam"})
        chains[f"{name} single"] = [(name, own)]
        chains[f"{name} postfilter"] = [with_beam]
        chains[f"{name} both"] = [("mvdr", {"channels": channels}), with_beam]
    return [Condition(name, tuple(make_processor(*step) for step in chain)) for name, chain in chains.items()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--talkers", type=int, default=8)
    parser.add_argument("--corpus", type=Path, default=Path("../shared/corpus"))
    parser.add_argument("--weights", type=Path)
    options = parser.parse_args()
    by_talker = {talker_of(one.name): one for one in find_recordings(options.corpus / "speech/test")}
    noise = RecordedNoise(Recording.at(options.corpus / "noise/test/cafeteria_waweee.flac"))
    recipes = [
        SceneRecipe(speech, noise, snr_db, NOISE_DB_SPL + snr_db, 16000, 2.0, 1, layout=Layout(ring=12))
        for speech in list(by_talker.values())[: options.talkers]
        for snr_db in SNRS_DB
    ]
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "scores.csv")
        scores = score_scenes(
            recipes, conditions(options.weights), ["sii_snr", "estoi"], out, cache=None, jobs=1
        )
    scores = scores[scores["channel"].isin(["left", "right"])]
    means = scores.pivot_table("value", "condition", ["metric", "snr_db"])
    benefit_db, estoi = means["sii_snr"] - means["sii_snr"].loc["unaided"], means["estoi"]
    print_table(benefit_db, estoi)
    met = all(
        (benefit_db.loc[f"dnn {setting}"] >= least_db).all()
        and (estoi.loc[f"dnn {setting}"] >= estoi.loc[without]).all()
        for (setting, least_db), without in zip(LEAST_DB.items(), ("off", "beamformer"), strict=True)
    )
    return 0 if met and scores["value"].notna().all() else 1


def print_table(benefit_db: pd.DataFrame, estoi: pd.DataFrame) -> None:
    rows = [("Unaided", "unaided", ""), ("Off", "off", " and ".join(paper(name, "off") for name in CHANNELS))]
    rows.append(("`mvdr` alone", "beamformer", ""))
    for name in CHANNELS:
        rows.append((f"`{name}`, one microphone", f"{name} single", ""))
        rows.append((f"`{name}` with the beam", f"{name} postfilter", paper(name, "postfilter")))
        rows.append((f"`mvdr`, then `{name}` with the beam", f"{name} both", paper(name, "both")))
    print("| At −5 / 0 dB SNR | Simulated benefit, dB | Real aids, dB | Simulated ESTOI |\n|---|---|---|---|")
    for label, condition, real in rows:
        figures = (pair(benefit_db.loc[condition], ".2f"), real, pair(estoi.loc[condition], ".3f"))
        print(f"| {label} | {' | '.join(figures)} |")


def paper(name: str, setting: str) -> str:
    return f"{pair(PAPER_DB[name, setting], '.2f')} ({'HA1' if name == 'wiener' else 'HA2'})"


def pair(values: tuple[float, float] | pd.Series, style: str) -> str:
    return " / ".join(format(value, style).replace("-", "−") for value in values)


if __name__ == "__main__":
    sys.exit(main())
