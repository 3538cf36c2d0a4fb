"""The shipped aids beside prescriptions, on talkers whom they never met, in quiet at 70 dB SPL.

Usage: python benchmarks/nerve_aids.py [--every 1] [--metrics nrmse,nsim] [--corpus ../shared/corpus]

It fails if an aid misses its NRMSE, or if its mean output is above 85 dB SPL.
"""

import argparse
import sys
from pathlib import Path

import pandas as pd

import earbench

TARGET_NRMSE = {"Slope35": 1.4, "N3": 7.0, "Slope35 fibres 7,0,0": 11.0}
SPEECH_DB_SPL, LIMIT_DB_SPL = 70, 85
AIDS = {"Unaided": "unprocessed", "NAL-R": "nal_r", "CAMFIT": "camfit", "`nerve_aid`": "nerve_aid"}
COLUMNS = {
    "nrmse": ("NRMSE, %", 2),
    "nrmse_output_db_spl": ("Output, dB SPL", 1),
    "nrmse_channels": ("By channel, %", 2),
    "nsim": ("NSIM", 3),
    "haspi": ("HASPI", 3),
    "hasqi": ("HASQI", 3),
}


def means_for(hearing: str, sentences: list[earbench.Signal], metrics: list[str]) -> pd.DataFrame:
    outputs = {}
    for label, name in AIDS.items():
        aid = earbench.processor(name, audiogram=hearing)
        delay = aid.fitted().delay_samples(sentences[0].rate_hz)
        ends = [sentence.sample_count + delay for sentence in sentences]
        outputs[label] = [
            aid(sentence.excerpt(0, end)).excerpt(delay, end)
            for sentence, end in zip(sentences, ends, strict=True)
        ]
    scores = earbench.score(
        reference=sentences, processed=outputs, metrics=metrics, audiogram=hearing, align=False, jobs=1
    )
    assert scores["value"].notna().all(), scores["problem"].unique()
    return scores[scores["channel"] == "left"].pivot_table("value", "condition", "metric").loc[list(AIDS)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="take every so many sentences, by name")
    parser.add_argument("--metrics", default="nrmse,nsim")
    parser.add_argument("--corpus", type=Path, default=Path("../shared/corpus"))
    options = parser.parse_args()
    files = sorted((options.corpus / "speech/test").glob("*.flac"))[:: options.every]
    sentences = [earbench.read_audio(file, 100) for file in files]
    sentences = [sentence.amplified(SPEECH_DB_SPL - sentence.level_db_spl) for sentence in sentences]
    metrics = list(dict.fromkeys(["nrmse", *options.metrics.split(",")]))
    means = pd.concat({hearing: means_for(hearing, sentences, metrics) for hearing in TARGET_NRMSE})
    shown = {name: column for name, column in COLUMNS.items() if name in means}
    print(f"{len(sentences)} sentences\n")
    print(f"| Ear | Aid | {' | '.join(title for title, _ in shown.values())} |\n|{'---|' * (2 + len(shown))}")
    for (hearing, aid), row in means.iterrows():
        cells = (f"{row[name]:.{digits}f}" for name, (_, digits) in shown.items())
        print(f"| {hearing} | {aid} | {' | '.join(cells)} |")
    ours = means.xs("`nerve_aid`", level="condition")
    is_met = (ours["nrmse"] <= pd.Series(TARGET_NRMSE)) & (ours["nrmse_output_db_spl"] <= LIMIT_DB_SPL)
    return 0 if is_met.all() else 1


if __name__ == "__main__":
    sys.exit(main())
