"""A page's sounds as one parcel of bytes, whose size tells nothing of what is in it.

All is little-endian. Two uint32 give the numbers of sounds and of channels, and each sound then has a uint32 with
its frames and a float64 with the value of one step. The samples follow as int24, sound by sound and channel by
channel, and zeros fill the rest. Each sound has a random step, so that a hidden reference, or the X of ABX, does
not show as a copy of another's bytes.
"""

import math
import random
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np

from earbench.listening.pages import SoundRefused
from earbench.listening.playback.gate import Gate
from earbench.stimuli.signal import Signal

_HIGHEST_STEP = 2**23 - 1
_SAMPLE_BYTES = 3
_ROUNDING_S = 0.001
_PADDED_TO_S = 4
"""Longer than a usual sentence, whose length would tell which one it is."""


@dataclass(frozen=True)
class _Packed:
    frames: int
    peak: float
    step: float
    samples: bytes


@dataclass(frozen=True)
class Packer:
    """All sounds get the gate's rate, and at least `channel_count` channels, whatever their condition has.

    One or two sounds may be files of any length, so each takes the room of the test's longest, `longest_s`.
    """

    gate: Gate
    channel_count: int = 1
    longest_s: float = 0.0
    _known: WeakKeyDictionary[Signal, _Packed] = field(default_factory=WeakKeyDictionary, init=False)

    def admit(self, signals: Sequence[Signal], gain_db: float) -> None:
        """Raise `SoundRefused` unless all can be played at the listener's volume."""
        peak = max((self._packed(signal).peak for signal in signals), default=0.0)
        if peak and (excess_db := 20 * math.log10(peak) + gain_db) >= 0:
            raise SoundRefused(
                f"A sound would clip by {excess_db:.1f} dB and was not played. Lower its level or its condition's gain."
            )

    def parcel(self, signals: Sequence[Signal]) -> bytes:
        sounds: list[_Packed] = []
        for signal in signals:
            sound = self._packed(signal)
            sounds.append(self._pack(signal) if sound in sounds else sound)
        count = max([self.channel_count, *(len(signal.channels) for signal in signals)])
        parts = [struct.pack("<II", len(sounds), count)]
        parts += (struct.pack("<Id", sound.frames, sound.step) for sound in sounds)
        for sound, signal in zip(sounds, signals, strict=True):
            parts += [sound.samples] * (count // len(signal.channels))
        frames, rate_hz = sum(sound.frames for sound in sounds), self.gate.rate_hz
        room_s = max(
            frames / rate_hz, len(sounds) * (self.longest_s + _ROUNDING_S) if len(sounds) <= 2 else 0
        )
        padding = math.ceil(room_s / _PADDED_TO_S) * _PADDED_TO_S * rate_hz - frames
        return b"".join([*parts, bytes(padding * count * _SAMPLE_BYTES)])

    def _packed(self, signal: Signal) -> _Packed:
        if (packed := self._known.get(signal)) is None:
            packed = self._known[signal] = self._pack(signal)
        return packed

    def _pack(self, signal: Signal) -> _Packed:
        outputs = self.gate.full_scale_db_spl[: len(signal.channels)]
        digital = replace(self.gate, full_scale_db_spl=outputs).prepare(signal).digital
        peak = float(np.abs(digital).max())
        step = random.uniform(1, 2) * (peak or 1) / _HIGHEST_STEP
        steps = np.rint(digital / step).astype("<i4").ravel()
        samples = steps.view(np.uint8).reshape(-1, 4)[:, :_SAMPLE_BYTES].tobytes()
        return _Packed(digital.shape[1], peak, step, samples)
