"""What goes to a browser and what comes back, without a server."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earbench.listening.events import TimedEvent
from earbench.listening.front_ends.browser.attention import remarks_on
from earbench.listening.front_ends.browser.parcels import Packer
from earbench.listening.front_ends.browser.views import browser_texts, values_for, view_of
from earbench.listening.pages import ChoosePage, SoundRefused
from earbench.listening.playback.level_policy import LevelPolicy
from earbench.listening.texts import texts_for
from earbench.stimuli.signal import Signal
from tests.study.remote.scripted import unpacked

RATE_HZ = 8000
PACKER = Packer(LevelPolicy("comfortable", None, RATE_HZ).gate())
TWO_SECONDS = Signal(np.full(2 * RATE_HZ, 0.1), RATE_HZ)


@given(
    st.lists(
        st.tuples(st.integers(1, 2), st.integers(70, 900), st.sampled_from([0, 1e-9, 0.01, 0.5])), min_size=1
    )
)
def test_each_sound_comes_back_within_a_step_of_24_bits(shapes):
    random = np.random.default_rng(1)
    signals = [
        Signal(random.uniform(-size, size, (count, frames)), RATE_HZ) for count, frames, size in shapes
    ]
    for signal, sound in zip(signals, unpacked(PACKER.parcel(signals)), strict=True):
        assert len(sound) == max(count for count, _, _ in shapes)
        assert np.abs(sound - signal.pascals).max() <= 1.001 * 2**-23 * np.abs(signal.pascals).max()


def test_a_repeated_sound_is_no_copy_of_bytes():
    parcel = PACKER.parcel([TWO_SECONDS] * 3)
    size = 3 * TWO_SECONDS.pascals.size
    assert len({parcel[8 + 12 * n :][:12] for n in range(3)}) == 3
    assert len({parcel[44 + size * n :][:size] for n in range(3)}) == 3


def test_a_sound_that_would_clip_or_startle_is_not_sent():
    PACKER.admit([TWO_SECONDS], 19.9)
    with pytest.raises(SoundRefused, match=r"clip by 0\.1 dB"):
        PACKER.admit([TWO_SECONDS], 20.1)
    with pytest.raises(SoundRefused, match="above a comfortable level"):
        PACKER.parcel([TWO_SECONDS.amplified(30)])


@pytest.mark.parametrize(
    ("playing", "played_s", "stood_s", "remarks"),
    [
        ("free", 0.3, 2.0, []),
        ("free", 0.2, 9.0, ["unheard"] * 2),
        ("free", 0.7, 1.5, ["hurried"]),
        ("in_turn", 2.0, 4.0, []),
        ("in_turn", 1.8, 9.0, ["unheard"] * 2),
        ("once", 2.0, 3.5, ["hurried"]),
    ],
)
def test_unheard_and_hurried_follow_the_manuals_rule(playing, played_s, stood_s, remarks):
    page = ChoosePage("?", signals=[TWO_SECONDS] * 2, playing=playing)
    events = [
        TimedEvent(what, start_s + share * played_s, name)
        for name, start_s in (("A", 0), ("B", 5))
        for share, what in enumerate(("sound_onset", "sound_offset"))
    ]
    assert [event.what for event in remarks_on(page, events, stood_s)] == remarks


def test_the_codes_of_choices_stay_on_the_server():
    page = ChoosePage("?", signals=[TWO_SECONDS] * 2, codes=["wiener", "dnn"])
    assert "wiener" not in str(view_of(page, texts_for()))
    assert values_for(page, {"choice": 1}) == {"choice": "dnn"}


def test_a_studys_own_wording_wins_over_the_browsers():
    texts = browser_texts(texts_for("en", {"welcome": "Hello"}), {"welcome"})
    assert texts["welcome"] == "Hello" and "experimenter" not in texts["finished"]
