import shutil
import sys
from pathlib import Path

import numpy as np
import soundfile

from earbench.stimuli.material import BUILT_IN_SPEECH
from earbench.stimuli.processors.environment import WEIGHTS
from tests.conftest import require


def test_the_script_writes_weights_like_the_shipped_ones(tmp_path, monkeypatch, capsys):
    require("torch")
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "tools")
    import train_classifier

    folders = [tmp_path / name for name in ("speech", "noise", "music")]
    for folder in folders:
        folder.mkdir()
    for number, file in enumerate(sorted(BUILT_IN_SPEECH.glob("*.flac"))[:4]):
        shutil.copy(file, folders[0] / f"talker{number}_1.flac")
        soundfile.write(
            folders[1] / f"{number}.wav", np.random.default_rng(number).normal(0, 0.1, 16000), 16000
        )
        soundfile.write(folders[2] / f"{number}_1.wav", np.sin(np.arange(16000) / (3 + number)) / 2, 16000)
    options = ["--out", tmp_path / "new.npz", "--clips", 5, "--epochs", 2, "--hold-out"]
    monkeypatch.setattr(sys, "argv", list(map(str, ["", *folders, *options])))
    train_classifier.main()
    with np.load(tmp_path / "new.npz") as new, np.load(WEIGHTS) as shipped:
        assert {key: new[key].shape for key in new} == {key: shipped[key].shape for key in shipped}
        assert all(np.isfinite(new[key]).all() for key in new if "." in key)
    assert "Held out: speech" in capsys.readouterr().out
