from types import SimpleNamespace

import numpy as np
import pytest

from earbench.listening.playback import sound_process
from earbench.listening.playback.mixer import Cue, Mixer, Sound


class Playing:
    """Stands in for the mixer; `position` is None in silence."""

    finished, sound_frames, summed_power = False, 0, np.zeros(1)

    edges = ()

    def __init__(self, position):
        self.position = position

    def render(self, frame_count):
        return np.zeros((frame_count, 1))


@pytest.mark.parametrize(
    ("position", "wait_s", "flagged", "underruns"),
    [(0, 0.5, False, 1), (0, 0.01, True, 1), (0, 0.06, False, 0), (None, 0.5, True, 0)],
)
def test_a_gap_in_a_sound_counts_even_if_unflagged(monkeypatch, position, wait_s, flagged, underruns):
    monkeypatch.setattr(
        sound_process, "time", SimpleNamespace(monotonic=iter([10, 10 + wait_s]).__next__, perf_counter=float)
    )
    feed = sound_process.Feed(Playing(position), 48000)
    feed(
        np.zeros((512, 1)),
        512,
        SimpleNamespace(currentTime=0, outputBufferDacTime=0),
        SimpleNamespace(output_underflow=flagged),
    )
    assert feed.status.underruns == underruns


@pytest.mark.parametrize("has_clock", [True, False])
def test_onsets_and_offsets_are_timed_to_the_frame_however_late_the_callback(monkeypatch, has_clock):
    """At 1 kHz a fade takes 5 frames. The card's clock is 1000 s behind, and its buffer holds 60 ms."""
    late_s = [0, 0.004, 0.03, 0.011, 0.002]
    clock = iter(1001 + 0.1 * block + late for block, late in enumerate(late_s))
    monkeypatch.setattr(sound_process, "time", SimpleNamespace(monotonic=float, perf_counter=clock.__next__))
    feed, sound = sound_process.Feed(Mixer(1000, 1), 1000), Sound(np.ones((600, 1), np.float32))
    cues = [
        None,
        Cue(sound, 0, 600, name="A"),
        Cue(sound, 0, 600, name="B"),
        None,
        Cue(sound, 0, 42, once=True),
    ]
    for block, cue in enumerate(cues):
        feed.cues.append(cue)
        times = SimpleNamespace(
            currentTime=1 + 0.1 * block, outputBufferDacTime=has_clock * (1.06 + 0.1 * block)
        )
        feed(np.zeros((100, 1)), 100, times, SimpleNamespace(output_underflow=False))
    expected = [("A", 0.16, 0.265), ("B", 0.265, 0.365), ("", 0.46, 0.502)] if has_clock else []
    assert list(feed.events) == [
        (what, pytest.approx(1001 + time_s, abs=1e-9), name)
        for name, *times_s in expected
        for what, time_s in zip(("sound_onset", "sound_offset"), times_s, strict=True)
    ]
