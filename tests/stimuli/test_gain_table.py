import numpy as np
import pytest

from earbench.errors import EarbenchError
from earbench.stimuli.audiogram_input import read_hearing
from earbench.stimuli.processors.base import STAND_IN
from earbench.stimuli.processors.gain_table_file import EarTable, read_gain_table
from earbench.stimuli.processors.registry import make_processor
from tests.stimuli.sounds import aid, band_gains_db, late_levels_db_spl, speech_noise, tone

PANEL = """listener,ear,frequency_hz,50,65,80
P01,left,500,10,8,6
P01,left,4000,30,24,15
P01,right,500,0,0,0
P01,right,4000,12,12,12
P02,both,1000,20,15,10
"""


def table(folder, text, name="gains.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


@pytest.mark.parametrize(
    "text",
    [
        "frequency_hz,level_db_spl,gain_db\n500,50,10\n500,80,4.5\n2000,80,12\n2000,50,20\n",
        "NAL-NL2 targets\n\nFrequency (Hz);G80;G50;MPO\n500;4,5;10;100\n2k;12;20;105\n",
        "Input level (dB SPL)\t0.5 kHz\t2 kHz\n50\t10\t20\n80\t4.5\t12\n",
        "Freq,L50,L80,R50,R80\n500,10,4.5,10,4.5\n2000,20,12,20,12\n8000,,,,\n",
    ],
)
def test_the_usual_layouts_read_alike(tmp_path, text):
    expected = EarTable((500, 2000), (50, 80), ((10, 20), (4.5, 12)))
    assert read_gain_table(table(tmp_path, text)) == {"": {"left": expected, "right": expected}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("frequency_hz,50,80\n500,10,\n1000,12,6\n", "no gain at 500 Hz and 80"),
        ("frequency_hz,50,80\n500,70,95\n", "output level"),
        ("frequency_hz,SPL 50,SPL 80\n500,60,75\n", "not clear what the column"),
        ("frequency_hz,REAR 65\n500,70\n", "not clear what the column"),
        ("frequency_hz,65\n500,10\n500,12\n", "line 3: a second, different gain"),
        ("frequency_hz,threshold\n500,40\n", "is no gain table"),
        ("frequency_hz,ear,65\n500,good,10\n", "ear is unclear"),
        ("frequency_hz,level,gain\n500,,10\n", "input level"),
        ("frequency_hz,,65\n500,10,8\n", "has no name"),
        ("frequency_hz,65\nhigh,10\n", "not a frequency"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(EarbenchError, match=cause):
        make_processor("gain_table", {"file": table(tmp_path, text)})


@pytest.mark.parametrize("channels", [1, 16])
def test_speech_gets_the_listed_gains_in_each_ear(tmp_path, channels):
    run = aid("gain_table", who="p01", file=table(tmp_path, PANEL), channels=channels)
    # Below the table the gain holds; above it the last slope goes on.
    for level_db_spl, left_db in {35: (10, 30), 50: (10, 30), 65: (8, 24), 80: (6, 15), 95: (4, 6)}.items():
        for channel, expected_db in enumerate((left_db, (0, 12))):
            gains_db = band_gains_db(run, speech_noise(level_db_spl), (400, 5000), channel)
            np.testing.assert_allclose(gains_db, expected_db, atol=0.7)


def test_levels_may_be_those_of_a_channel(tmp_path):
    run = aid("gain_table", file=table(tmp_path, PANEL), listener="P02", levels_of="channel")
    assert late_levels_db_spl(run(tone(2000, 65)))[0] == pytest.approx(80, abs=0.7)


def test_nobody_gets_the_gains_of_another(tmp_path):
    with pytest.raises(EarbenchError, match="no gains for listener P03"):
        aid("gain_table", who="P03", file=table(tmp_path, PANEL))(tone(500, 60))
    with pytest.raises(EarbenchError, match="Say which one"):
        aid("gain_table", file=table(tmp_path, PANEL))(tone(500, 60))
    with pytest.raises(EarbenchError, match="no gains for the right ear"):
        aid("gain_table", file=table(tmp_path, "ear,frequency,65\nleft,500,10\n"))(tone(500, 60))


def test_a_stand_in_gets_no_persons_gains(tmp_path):
    output = aid("gain_table", who=STAND_IN, file=table(tmp_path, PANEL))(tone(5000, 60))
    assert late_levels_db_spl(output) == pytest.approx([60], abs=0.1)


def test_a_fingerprint_changes_only_with_the_listeners_own_rows(tmp_path):
    def fingerprints(text):
        processor = make_processor("gain_table", {"file": table(tmp_path, text)})
        assert processor.needs_hearing
        return processor.fingerprint(), processor.fitted_to(read_hearing("N3"), "P01").fingerprint()

    before = fingerprints(PANEL)
    assert fingerprints(PANEL + "P03,both,1000,5,5,5\n") == before
    assert fingerprints(PANEL.replace("10,8,6", "11,8,6"))[1] != before[1]


@pytest.mark.parametrize(
    "text", ["level,5.000E+02,1.000E+03\n65,10,20", "frequency_hz,6.5e+01\n5.000E+02,10\n1.000E+03,20"]
)
def test_numbers_in_scientific_notation_name_frequencies_and_levels(tmp_path, text):
    (tmp_path / "gains.csv").write_text(text)
    assert read_gain_table(tmp_path / "gains.csv")[""]["left"] == EarTable((500, 1000), (65,), ((10, 20),))
