"""Real hearing aids as conditions, without a window or a sound card."""

import numpy as np
import pytest

import earbench
from earbench.errors import EarbenchError
from earbench.listening.pages import Answer, DevicePage, SessionStopped, SoundRefused, TranscribePage
from earbench.listening.playback.gate import Gate
from earbench.listening.test_types.comfort import tone
from earbench.stimuli.noises import SpeechShapedNoise
from earbench.stimuli.signal import Signal
from earbench.stimuli.spatial.layout import Layout
from earbench.stimuli.spatial.loudspeakers import LOOP_S, running_noise
from earbench.study.definition.listening_tests import listening_tests
from earbench.study.definition.study import Study
from tests.listening.sittings import SPEECH, sit

DEVICES = """
[layout]
ring = 3
[conditions.blue]
device = "Blue aids"
[conditions.red]
device = "Red aids"
[tests.w]
type = "words"
conditions = ["blue", "red"]
"""


class Mute:
    needs_key = False

    def __init__(self, stop_after=None):
        self.pages, self.stop_after = [], stop_after

    def present(self, page):
        if len(self.pages) == self.stop_after:
            raise SessionStopped
        self.pages.append(page)
        return Answer({"typed": "", "plays": 1} if page.has_sound else {})


def test_the_device_is_confirmed_before_each_list_and_again_in_a_new_sitting(write_study, tmp_path):
    tests, first, second = listening_tests(Study(write_study(DEVICES))), Mute(stop_after=5), Mute()
    with pytest.raises(SessionStopped):
        sit(tests, tmp_path, first)
    sit(tests, tmp_path, second)
    shown = [
        page.instruction if isinstance(page, DevicePage) else page.number
        for page in first.pages[1:] + second.pages
    ]
    one, other = shown[0], ({"Blue aids", "Red aids"} - {shown[0]}).pop()
    # The sentence that was stopped is used up, and keeps its number.
    assert shown == [one, 1, 2, 3, one, *range(5, 12), other, *range(1, 11)]
    sentences = [page for page in second.pages if isinstance(page, TranscribePage)]
    assert len({id(page.noise) for page in sentences}) == 1
    assert sentences[0].signal.pascals.any(axis=1).tolist() == [True, False, False]


def test_the_running_noise_has_its_total_level_and_no_edge_at_the_loops_joint():
    noise = running_noise(Layout(ring=4), SpeechShapedNoise(SPEECH[:2]), 68, 8000, np.random.default_rng(1))
    start, stop = (8000 * time_s for time_s in LOOP_S)
    assert noise.excerpt(start, stop).level_db_spl + 10 * np.log10(4) == pytest.approx(68, abs=0.1)
    played = noise.resampled(44100).pascals
    np.testing.assert_allclose(*(played[:, 44100 * t - 100 : 44100 * t + 100] for t in LOOP_S), atol=1e-6)


def test_the_ceiling_holds_for_all_loudspeakers_and_the_running_noise_together():
    gate = Gate(48000, (120.0, 120.0), None, 80.0, True, False, ear_count=2)
    in_both = np.tile(tone(1000, 76).pascals, (2, 1))
    gate.check(Signal(in_both, 48000))  # two ears
    with pytest.raises(SoundRefused, match=r"by 2\.0 dB"):
        gate.check(Signal(in_both, 48000, ("0deg", "90deg")))
    in_one = Signal(in_both * [[1], [0]], 48000, ("0deg", "90deg"))
    gate.admit(in_one, 0.0)
    with pytest.raises(SoundRefused, match=r"by 2\.0 dB"):
        gate.admit(in_one, 0.0, over=gate.prepare(in_one))
    with pytest.raises(SoundRefused, match="but the rig has 2"):
        gate.check(Signal(in_both[0], 48000, ("0deg",)))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[layout]\nring = 3", "", "Add a .layout."),
        ('"red"]', '"off"]', "'off' needs headphones"),
        ('"words"', '"paired"', "cannot be switched within a trial"),
        ("[tests.w]", '[listening]\nlevel = "comfortable"\n[tests.w]', "need known levels"),
        ("[tests.w]", "[listening]\nloudspeakers_deg = [0, 120]\n[tests.w]", "sound from 240°"),
    ],
)
def test_a_ring_that_cannot_work_is_refused_ahead(write_study, old, new, message):
    with pytest.raises(EarbenchError, match=message):
        earbench.check(write_study(DEVICES.replace(old, new)))
