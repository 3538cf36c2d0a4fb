"""Two published networks as users' functions. Each has a `run.py` and a `model.py` of the same names."""

import shutil
from pathlib import Path

NAMES = ("dtln", "gtcrn")
GTCRN_SETTINGS = {"frame_samples": 512, "hop_samples": 256, "window": "sqrt_hann", "output": "spectrum"}


def write_study(folder, shared, *, items, snr_db, rest=""):
    """A study of both on real speech and noise, with the weights copied from `shared`."""
    for name in NAMES:
        shutil.copytree(Path(__file__).parent / name, folder / name)
        for weights in (shared / "reference" / "denoisers").glob(f"{name}*.onnx"):
            shutil.copyfile(weights, folder / name / weights.name)
    noise = shared / "corpus" / "noise" / "test" / "hvac_pushkin.flac"
    conditions = "".join(
        f'[conditions.{name}]\nfunction = "{name}/run.py:enhance"\nrate_hz = 16000\n' for name in NAMES
    )
    (folder / "study.toml").write_text(
        f"metrics = ['si_sdr', 'estoi']\n[material]\nspeech = '{shared / 'corpus' / 'speech' / 'test'}'\n"
        f"noise = '{noise}'\nitems = {items}\n[scenes]\nsnr_db = {snr_db}\nlead_in_s = 0.5\n"
        f"[conditions.off]\nprocessor = 'unprocessed'\n{conditions}{rest}"
    )
    return folder
