"""`earbench attach` for one listener at the size of Andersen et al. (2021), on simulated recordings.

    python benchmarks/attach.py

It has 60 trials of 38 s, 64 channels at 1024 Hz in BDF, and two eyes at 500 Hz in a table. It needs 2 GB of disk.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

import earbench
from earbench.evaluation.batch.workers import start_workers
from earbench.physiology.simulated import write_bdf
from earbench.stimuli.material import BUILT_IN_SPEECH

STUDY = """
[material]
noise = ["babble"]
babble_talkers = 4
rate_hz = 16000
[layout]
noise_deg = [100, -100, 153, -153]
[conditions.off]
processor = "unprocessed"
[tests.attention]
type = "attention"
material = "passages.csv"
trials = 60
practice = 0
[physiology.pupil]
"""


def write_study(folder):
    random, rows = np.random.default_rng(1), ["file,voice,question,correct,wrong"]
    stories = [
        earbench.read_audio(file, 94).resampled(16000).pascals[0]
        for file in BUILT_IN_SPEECH.parent.glob("*stories/*.ogg")
    ]
    for n in range(120):
        speech = np.concatenate([stories[each] for each in random.choice(len(stories), 5)])
        soundfile.write(folder / f"{n}.wav", speech[: 33 * 16000], 16000)
        rows.append(f"{n}.wav,{'AB'[n % 2]},Well?,Yes,No")
    (folder / "passages.csv").write_text("\n".join(rows))
    (folder / "study.toml").write_text(STUDY)
    earbench.simulate(folder, 1)
    onsets_s = (
        earbench.results(folder, simulated=True)["events"]
        .query("event == 'sound_onset'")["time_s"]
        .to_numpy()
    )

    def line(rate_hz):
        return np.bincount(
            np.round(onsets_s * rate_hz).astype(int), minlength=round((onsets_s[-1] + 50) * rate_hz)
        )

    status = line(1024)
    channels = {f"A{n + 1}": 10 * random.standard_normal(len(status), np.float32) for n in range(64)}
    write_bdf(folder / "eeg.bdf", channels, status, 1024, "SIMULATED")
    trigger = line(500)
    sizes = {f"pupil_{eye}_mm": random.normal(4, 0.01, len(trigger)) for eye in ("left", "right")}
    table = pd.DataFrame({"time_s": np.arange(len(trigger)) / 500, **sizes, "trigger": trigger})
    table.round(4).to_csv(folder / "pupil.csv", index=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with start_workers(1) as worker:  # so that its memory is not counted below
            worker.submit(write_study, folder).result()
        for flag, file in (("--eeg", folder / "eeg.bdf"), ("--pupil", folder / "pupil.csv")):
            command = subprocess.Popen(
                [sys.executable, "-m", "earbench", "attach", folder, flag, file, "--simulated"]
            )
            usage = os.wait4(command.pid, 0)[2]
            seconds, gigabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6
            print(f"{file.stat().st_size / 1e6:.0f} MB: {seconds:.0f} s, {gigabytes:.2f} GB")
