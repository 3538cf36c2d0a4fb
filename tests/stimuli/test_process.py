"""What `process` refuses, and the remedy that it names."""

import numpy as np
import pytest
import soundfile

from earbench import process
from earbench.errors import EarbenchError


@pytest.mark.parametrize(
    ("source", "processor", "message"),
    [
        ("in/a.wav", "gain_table", "(?s)file: this key is required.*`settings="),
        ("in/a.wav", "wiener", r"a\.wav holds NaN"),
        ("in", "wiener", "two folders or two files"),
    ],
)
def test_refusals(tmp_path, source, processor, message):
    (tmp_path / "in").mkdir()
    soundfile.write(tmp_path / "in/a.wav", [0.1, np.nan], 16000, subtype="FLOAT")
    with pytest.raises(EarbenchError, match=message):
        process(tmp_path / source, tmp_path / "out.wav", processor)
    assert not (tmp_path / "out.wav").exists()
