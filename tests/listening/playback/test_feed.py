"""A simulated device calls the feed and the tape. It never flags a dropout, like PortAudio's WASAPI."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earbench.listening.playback import recorder, sound_process
from earbench.listening.playback.dropouts import block_frames
from earbench.listening.playback.messages import Open
from earbench.listening.playback.mixer import Cue, Sound

NO_CLOCK = SimpleNamespace(currentTime=0, outputBufferDacTime=0)


class Flags:
    def __init__(self, output_underflow=False):
        self.output_underflow = output_underflow

    def __bool__(self):
        return self.output_underflow


def call_times_s(rate_hz, latency_s, wake_s, gap_s, seed, catches_up=False, drift=2e-4):
    """The device wakes its program every `wake_s`, up to 40 % of the buffer late, and has the buffer filled.

    At 1.5 s the program stalls until the buffer has been empty for `gap_s`.
    """
    random, block_s = np.random.default_rng(seed), block_frames(rate_hz) / rate_hz
    blocks, lost_s, now_s, has_stalled = 0, 0.0, 0.0, not gap_s
    for due_s in np.arange(0, 3.2, wake_s):
        if not has_stalled and due_s > 1.5:
            now_s, lost_s, has_stalled = blocks * block_s + gap_s, 0 if catches_up else gap_s, True
        now_s = max(now_s, due_s + lost_s + random.choice([0, 0, 0.4 * latency_s]) * random.random())
        while (blocks + 1) * block_s <= now_s - lost_s + latency_s:
            blocks += 1
            yield 100 + now_s * (1 + drift)


def underruns(times_s, rate_hz, sounds=True, flagged_at=None):
    feed, frames = sound_process.Feed(Open(None, rate_hz, (1,), None)), block_frames(rate_hz)
    feed.cues.append(Cue(Sound(np.ones((rate_hz, 1), np.float32)), 0, rate_hz) if sounds else None)
    with pytest.MonkeyPatch.context() as patch:
        for block, time_s in enumerate(times_s):
            patch.setattr(sound_process, "time", SimpleNamespace(perf_counter=time_s.__float__))
            feed(np.zeros((frames, 1)), frames, NO_CLOCK, Flags(block == flagged_at))
    return feed.status.underruns


RATES_HZ = st.sampled_from([16000, 44100, 48000, 96000])
GAPS_S = st.sampled_from([0, 0.02, 0.02, 0.1, 0.2, 1])


@given(
    RATES_HZ, st.sampled_from([0.003, 0.01, 0.02]), GAPS_S, st.integers(0, 99), st.sampled_from([-2e-4, 2e-4])
)
def test_an_unflagged_dropout_of_20_ms_is_found_in_playback_and_late_callbacks_are_not(
    rate_hz, wake_s, gap_s, seed, drift
):
    times_s = call_times_s(rate_hz, sound_process.LATENCY_S, wake_s, gap_s, seed, drift=drift)
    assert underruns(times_s, rate_hz) == bool(gap_s)


@pytest.mark.parametrize(
    ("gap_s", "options", "count"), [(0.02, {}, 1), (0.1, {"sounds": False}, 0), (0, {"flagged_at": 50}, 1)]
)
def test_a_device_that_skips_ahead_or_flags_is_found_out_too_but_silence_has_no_dropouts(
    gap_s, options, count
):
    assert underruns(call_times_s(48000, 0.06, 0.01, gap_s, 1, catches_up=True), 48000, **options) == count


@given(RATES_HZ, st.sampled_from([0.01, 0.06]), GAPS_S, st.integers(0, 99))
def test_the_same_holds_in_recording(rate_hz, wake_s, gap_s, seed):
    tape, frames = (
        recorder.Tape([np.ones((9 * rate_hz, 1), np.float32)], [1], [1], rate_hz),
        block_frames(rate_hz),
    )
    with pytest.MonkeyPatch.context() as patch:
        for time_s in call_times_s(rate_hz, recorder.LATENCY_S, wake_s, gap_s, seed):
            patch.setattr(recorder, "time", SimpleNamespace(perf_counter=time_s.__float__))
            tape(np.zeros((frames, 1)), np.zeros((frames, 1)), frames, NO_CLOCK, Flags())
    assert tape.broke_up == bool(gap_s)


def test_channels_go_to_their_outputs_and_the_trigger_rises_with_the_sound():
    feed, out = sound_process.Feed(Open(None, 1000, (5, 2), 3)), np.full((32, 6), np.nan)
    frames = np.arange(1, 41, dtype=np.float32).reshape(20, 2)
    for block in range(8):
        feed.cues.extend([Cue(Sound(frames), 0, 20, once=True)] * (block == 1))
        feed(out[4 * block : 4 * block + 4], 4, NO_CLOCK, Flags())
    expected = np.zeros((32, 6))
    expected[4:24, [4, 1]], expected[4:14, 2] = frames, 0.5
    assert (out == expected).all()


@pytest.mark.parametrize("has_clock", [True, False])
def test_onsets_and_offsets_are_timed_to_the_frame_however_late_the_callback(monkeypatch, has_clock):
    """At 1 kHz a fade takes 5 frames. The card's clock is 1000 s behind, and its buffer holds 60 ms."""
    late_s = [0, 0.004, 0.03, 0.011, 0.002]
    clock = iter(1001 + 0.1 * block + late for block, late in enumerate(late_s))
    monkeypatch.setattr(sound_process, "time", SimpleNamespace(monotonic=float, perf_counter=clock.__next__))
    feed, sound = sound_process.Feed(Open(None, 1000, (1,), None)), Sound(np.ones((600, 1), np.float32))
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
