import numpy as np
import pytest
import soundfile

import earbench
from earbench.errors import EarbenchError
from earbench.stimuli.pipeline import render
from earbench.study.definition.study import Study

HEAD = """
metrics = ["sii_snr", "si_sdr"]
[material]
items = 1
rate_hz = 16000
[scenes]
snr_db = 0
lead_in_s = 1
"""
RING = "[layout]\nring = 12\n"
OWN = """
def rear(pascals, rate_hz): return pascals[1::2]
def same(pascals, rate_hz): return pascals
def first(pascals, rate_hz): return pascals[0]
def three(pascals, rate_hz): return pascals[:3]
"""


@pytest.fixture
def written(tmp_path):
    def write(layout=RING, **conditions):
        (tmp_path / "own.py").write_text(OWN)
        sections = "".join(f"[conditions.{name}]\n{keys}\n" for name, keys in conditions.items())
        (tmp_path / "study.toml").write_text(HEAD + layout + sections)
        return tmp_path

    return write


def outputs(folder):
    study = Study(folder)
    scene = study.scenes()[0].build()
    return scene, {name: render(scene, condition).signal for name, condition in study.conditions.items()}


def test_a_ring_is_scored_per_ear_against_the_unaided_ear(written):
    folder = written(
        unaided='processor = "unaided"',
        off='processor = "unprocessed"',
        beam='processor = "mvdr"',
        both='chain = [{ processor = "mvdr" }, { processor = "ideal_wiener" }]',
    )
    assert earbench.check(folder)[-1] == "The study is ready."
    scores = earbench.evaluate(folder, jobs=1)
    assert set(scores.channel) == {"left", "right"} and scores.value.notna().all()
    assert set(scores[scores.condition == "both"].delay_ms) == {8}
    benefit = scores[scores.metric == "sii_snr_benefit"].groupby("condition").value.mean()
    assert benefit.unaided == pytest.approx(0, abs=0.01)
    # Two close microphones gain at most 10 log10(3) = 4.8 dB in horizontal noise in the free field (Elko 2004).
    assert benefit.beam - benefit.off == pytest.approx(4.8, abs=0.5)
    assert benefit.both > benefit.beam + 2


def test_each_condition_hears_its_receivers_and_gives_left_and_right(written):
    scene, heard = outputs(
        written(
            "[layout]\ntalker_deg = 30\nnoise_deg = -90\ncompeting_deg = 150\n",
            unaided='processor = "unaided"',
            front='function = "own.py:same"',
            rear='function = "own.py:rear"\nmicrophones = "all"',
            left='function = "own.py:first"',
            beam='processor = "mvdr"',
            later='chain = [{ function = "own.py:same" }, { processor = "mvdr" }]\nmicrophones = "all"',
        )
    )
    assert {signal.channels for signal in heard.values()} == {("left", "right")}
    for name, rows in {"unaided": [4, 5], "front": [0, 2], "rear": [1, 3], "left": [0, 0]}.items():
        np.testing.assert_array_equal(heard[name].pascals, scene.mixture().pascals[rows])
    assert heard["front"].content_hash() == scene.heard().content_hash()
    assert heard["later"].content_hash() == heard["beam"].content_hash()


def test_exported_microphones_come_back_as_a_condition(written):
    folder = written(off='processor = "unprocessed"', copy='folder = "files"')
    files = earbench.scenes(folder, folder / "files")
    assert [soundfile.info(file).channels for file in files] == [4, 4, 4]
    _, heard = outputs(folder)
    np.testing.assert_allclose(heard["copy"].pascals, heard["off"].pascals, atol=1e-7)


@pytest.mark.parametrize(
    ("layout", "condition", "message"),
    [
        ("[layout]\ntalker_deg = 10\n", 'processor = "mvdr"', "say where the noise comes from"),
        (RING + "competing_db = 3\n", 'processor = "mvdr"', "no effect without competing_deg"),
        (RING + 'head = "no.sofa"\n', 'processor = "mvdr"', r"line \d+, layout.head: there is no file"),
        ("", 'processor = "mvdr"', r"add a \[layout\]"),
        ("", 'function = "own.py:same"\nmicrophones = "all"', r"without a \[layout\]"),
        (RING, 'processor = "mvdr"\nsettings = { spacing_mm = 9 }', r"Move spacing_mm to \[layout\]"),
        (RING, 'chain = [{ function = "own.py:same" }, { processor = "mvdr" }]', "Put it first"),
        (RING, 'chain = [{ processor = "wiener" }, { processor = "unaided" }]', "Put it first"),
        (RING, 'chain = [{ processor = "mvdr" }, { processor = "mvdr" }]', "one beamformer"),
        (RING, 'function = "own.py:three"\nmicrophones = "all"', "the output has 3 channels"),
    ],
)
def test_what_cannot_work_is_refused(written, layout, condition, message):
    with pytest.raises(EarbenchError, match=message):
        outputs(written(layout, mine=condition))


def test_a_head_with_ears_alone_serves_all_but_beamformers(written, shared):
    head = f"head = '{shared}/corpus/hrir/MIT_KEMAR_normal_pinna.sofa'\n"
    _, heard = outputs(written(RING + head, off='processor = "unprocessed"', unaided='processor = "unaided"'))
    assert heard["off"].content_hash() == heard["unaided"].content_hash()
    with pytest.raises(EarbenchError, match=r"left_rear.* which the head lacks"):
        outputs(written(RING + head, beam='processor = "mvdr"'))
    with pytest.raises(EarbenchError, match=r"no response from 22\.5°"):
        outputs(written("[layout]\nring = 16\n" + head, off='processor = "unprocessed"'))
