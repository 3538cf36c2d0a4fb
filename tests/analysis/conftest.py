import io
from itertools import product

import numpy as np
import pandas as pd
import pytest
import soundfile

from earbench.analysis.results import AudioExample, Measure, ObjectiveResults, StudyResults
from earbench.analysis.sections.mushra import MushraResults

CONDITIONS = pd.DataFrame(
    [
        ("unprocessed", "The noisy input", "", ""),
        ("wiener_mild", "Wiener filter, at most 6 dB of attenuation", "wiener", "mild"),
        ("wiener_strong", "Wiener filter, at most 14 dB of attenuation", "wiener", "strong"),
        ("subtraction_mild", "Spectral subtraction, at most 6 dB", "subtraction", "mild"),
        ("subtraction_strong", "Spectral subtraction, at most 14 dB", "subtraction", "strong"),
    ],
    columns=["condition", "description", "algorithm", "strength"],
)
BENEFIT = dict(zip(CONDITIONS["condition"], [0, 2, 4, 0, -2], strict=True))


def made_up_study(measures=None, n_listeners=8, n_recordings=6):
    """Random scores around the known effects in BENEFIT."""
    rng = np.random.default_rng(1)
    measures = measures or {"snr": Measure("SNR", "dB")}
    offsets = rng.normal(size=max(n_recordings, n_listeners))
    scores = [
        (f"s{s}_{noise}_{snr}", name, "mono", metric, value, 0.0, "", f"s{s}", noise, snr)
        for s, noise, snr, name, metric in product(
            range(n_recordings), ["cafe", "babble"], [-5.0, 0.0, 10.0], BENEFIT, measures
        )
        for value in [snr + BENEFIT[name] + offsets[s] + rng.normal(0, 0.5)]
    ]
    quality = {name: 45 + 6 * benefit for name, benefit in BENEFIT.items()} | {"anchor70": 65, "anchor35": 20}
    ratings = [
        (f"L{listener}", f"item {item}", name, 100.0 if name == "reference" else quality[name] + error)
        for listener, item, name in product(range(n_listeners), range(4), [*quality, "reference"])
        for error in [4 * offsets[listener] + rng.normal(0, 4)]
    ]
    audio = io.BytesIO()
    soundfile.write(audio, np.zeros(1600), 16000, format="FLAC")
    score_columns = "item condition channel metric value delay_ms problem speech noise snr_db"
    rating_table = pd.DataFrame(ratings, columns=["listener", "item", "condition", "score"])
    return StudyResults(
        title="Two noise reducers at two strengths",
        conditions=CONDITIONS,
        factors=("algorithm", "strength"),
        objective=ObjectiveResults(pd.DataFrame(scores, columns=score_columns.split()), measures),
        tests=(
            MushraResults("quality", rating_table, "overall quality", "reference", "anchor70", "anchor35"),
        ),
        examples=tuple(AudioExample("s0_cafe_0", name, audio.getvalue(), "audio/flac") for name in BENEFIT),
        listener_label="Simulated listeners",
        notices=("The listeners are simulated.",),
    )


@pytest.fixture
def study():
    return made_up_study()
