"""Expected gains are those that the conditions were given."""

import io

import numpy as np
import pytest
import soundfile

from earbench.listening.listener import Listener
from earbench.stimuli.audiogram_input import read_hearing
from earbench.study.definition.study import Study
from earbench.study.reporting.examples import audio_examples
from earbench.study.reporting.methods import conditions_paragraph, layout_paragraphs, material_paragraph

STUDY = """
material = { items = 1, rate_hz = 16000, noise = "NOISE" }
scenes = { lead_in_s = 0.2 }
conditions.off = { processor = "unprocessed" }
"""


def study_with(tmp_path, text, noise="speech_shaped"):
    (tmp_path / "study.toml").write_text(STUDY.replace("NOISE", noise) + text)
    return Study(tmp_path)


def test_the_gain_is_drawn_but_not_heard(tmp_path):
    (tmp_path / "own.py").write_text("def tenfold(samples, rate_hz):\n    return 10 * samples\n")
    study = study_with(tmp_path, 'conditions.loud = { function = "own.py:tenfold" }')
    clean, off, loud = audio_examples(study)
    assert list(clean.spectrograms.gains_db) == ["loud"]
    assert np.median(clean.spectrograms.gains_db["loud"]) == pytest.approx(20, abs=0.01)
    off_rms, loud_rms = (soundfile.read(io.BytesIO(example.audio))[0].std() for example in (off, loud))
    assert loud_rms == pytest.approx(off_rms, rel=0.01)
    assert clean.label == "Synthetic speech"


def test_a_fitted_condition_says_to_whom(tmp_path):
    study = study_with(tmp_path, 'conditions.aid = { processor = "nal_r" }', "quiet")
    standard, own = (
        audio_examples(study, listeners) for listeners in ([], [Listener("L1", hearing=read_hearing("N1"))])
    )
    assert [example.note for example in own] == ["", "", "fitted to listener L1"]
    assert "N3" in standard[2].note and "N3" in standard[0].spectrograms.note
    moderate_db, mild_db = (np.median(each[0].spectrograms.gains_db["aid"]) for each in (standard, own))
    assert moderate_db > mild_db + 8
    assert "Fitted to each listener: aid." in conditions_paragraph(study)
    assert "in quiet." in material_paragraph(study) and "SNR" not in material_paragraph(study)


def test_a_scene_in_space_is_heard_with_two_ears(tmp_path):
    study = study_with(
        tmp_path, 'conditions.beam = { processor = "fixed_beamformer" }\nlayout.noise_deg = 180'
    )
    examples = audio_examples(study)
    assert [soundfile.info(io.BytesIO(example.audio)).channels for example in examples] == [2, 2, 2]
    assert list(examples[0].spectrograms.gains_db) == ["beam"]
    assert "noise from 180°" in layout_paragraphs(study)[0]
