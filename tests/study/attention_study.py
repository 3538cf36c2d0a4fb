"""A quick attention study, whose passages are noises with a speech-like envelope."""

import numpy as np
import soundfile
from scipy.interpolate import CubicSpline

STUDY = """
metrics = ["si_sdr"]
[material]
items = 1
noise = ["hiss.wav"]
rate_hz = {rate_hz}
[layout]
noise_deg = [180]
[scenes]
lead_in_s = 0.2
{conditions}
[tests.follow]
type = "attention"
material = "passages.csv"
noise = "hiss"
speech_db_spl = 65
noise_db_spl = 62
{test}
"""
TWO_CONDITIONS = '[conditions.off]\nprocessor = "unprocessed"\n[conditions.ideal]\nprocessor = "ideal_wiener"'


def attention_study(
    folder, conditions=TWO_CONDITIONS, test="trials = 4\nbabble_s = 3", seconds=6, rate_hz=8000
):
    random, rows = np.random.default_rng(1), ["file,voice,question,correct,wrong"]
    time_s = np.arange(seconds * rate_hz) / rate_hz
    soundfile.write(folder / "hiss.wav", random.normal(0, 0.05, 15 * rate_hz), rate_hz)
    for n in range(24):
        envelope = np.exp(
            CubicSpline(np.arange(8 * seconds + 1) / 8, random.normal(0, 0.7, 8 * seconds + 1))(time_s)
        )
        soundfile.write(folder / f"p{n}.wav", 0.01 * envelope * random.normal(size=len(time_s)), rate_hz)
        rows.append(f"p{n},{('Woman', 'Man')[n % 2]},Which colour?,Red,Blue")
    (folder / "passages.csv").write_text("\n".join(rows))
    (folder / "study.toml").write_text(STUDY.format(conditions=conditions, test=test, rate_hz=rate_hz))
    return folder
