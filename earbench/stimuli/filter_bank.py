"""The one causal analysis and synthesis filter bank.

A short-time Fourier transform with unequal windows (Mauler and Martin 2007): analysis looks 32 ms into
the past, which resolves frequency, while synthesis uses only the newest 8 ms, which sets the delay.

Such a bank aliases where gains differ much between frequencies. So a chain that holds a fitting is analysed in the
same way, but its gains then filter the input itself, with the same delay (after Löllmann and Vary 2007).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earbench.compiled import compiled
from earbench.stimuli.signal import Samples, Signal

Spectra = NDArray[np.complex128]

_HOP_S = 0.004
_HOPS_PER_WINDOW = 8
_TAPERED_SHARE = 0.75
_SAMPLES_PER_BLOCK = 24_000  # keeps memory flat for long signals, and the work in the CPU's cache

Source = tuple[slice, Spectra | None]
"""Channels of the bank's input, and the response that they pass; None leaves them as they are."""


@dataclass(frozen=True)
class Frames:
    """Successive spectra, of shape (channels, frames, bins), scaled so that |bin|² sums to power in Pa².

    `speech` is the speech alone, through the same gains so far; only ideal processors ask for it.
    `cancelled` is, for each channel, a beam with its null on the target, where there were two microphones. It is
    equalised so that diffuse noise is as strong in it as in `spectra`.
    `rear` and `speech_rear` are the rear microphones, until a beamformer joins them to the front ones.
    `spectra` are the sum of what `sources` gives, times all `gains`. `fitted` says that a fitting is among those.
    `fine_gains` give complex factors for the lowest bins. The synthesis asks for them once; a fitting's filters are
    too short for them, and never do.
    """

    spectra: Spectra
    channels: tuple[str, ...]
    speech: Spectra | None = None
    cancelled: Spectra | None = None
    rear: Spectra | None = None
    speech_rear: Spectra | None = None
    sources: Callable[[], Sequence[Source]] = lambda: [(slice(None), None)]
    gains: tuple[Samples, ...] = ()
    fitted: bool = False
    fine_gains: tuple[Callable[[], Spectra], ...] = ()

    def times(self, gains: Samples) -> "Frames":
        parts = {
            name: _scaled(part, gains) for name, part in vars(self).items() if isinstance(part, np.ndarray)
        }
        return replace(self, **parts, gains=(*self.gains, gains))


@compiled(elementwise=True)
def _scaled(value: complex, gain: float) -> complex:
    """NumPy would first make every gain complex."""
    return complex(value.real * gain, value.imag * gain)


Stage = Callable[[Frames], Frames]
"""Processes one block of frames after another, and keeps its own state between them."""


@dataclass(frozen=True)
class FilterBank:
    rate_hz: int

    @property
    def hop(self) -> int:
        return int(_HOP_S * self.rate_hz)

    @property
    def hop_s(self) -> float:
        return self.hop / self.rate_hz

    @property
    def delay_samples(self) -> int:
        return 2 * self.hop

    @property
    def window_length(self) -> int:
        return _HOPS_PER_WINDOW * self.hop

    @cached_property
    def frequencies_hz(self) -> Samples:
        return scipy.fft.rfftfreq(self.window_length, 1 / self.rate_hz)

    @cached_property
    def windows(self) -> tuple[Samples, Samples]:
        """The analysis window, and the synthesis window for its last two hops; their product is a Hann window."""
        rising = self.window_length - self.hop
        hann = np.sin(np.pi * np.arange(2 * self.hop) / (2 * self.hop)) ** 2
        analysis = np.concatenate([np.sin(np.pi / 2 * np.arange(rising) / rising), np.sqrt(hann[self.hop :])])
        analysis *= np.sqrt(2 / (self.window_length * np.sum(analysis**2)))
        return analysis, hann / analysis[-2 * self.hop :]

    @cached_property
    def _taper(self) -> Samples:
        """Ends a filter smoothly, one delay before and after its centre."""
        lags = np.abs(np.arange(-self.delay_samples, self.delay_samples)) / self.delay_samples
        return np.sin(np.pi / 2 * np.minimum((1 - lags) / _TAPERED_SHARE, 1)) ** 2

    def frame_count(self, signal: Signal) -> int:
        return max(1, -(-signal.sample_count // self.hop))

    def analyse(self, signal: Signal, first_frame: int, frame_count: int, every: int = 1) -> Spectra:
        """Frame `n` ends just before sample `n * hop`. Of these frames, one in `every` is given."""
        start = first_frame * self.hop - self.window_length
        samples = signal.excerpt(start, (first_frame + frame_count - 1) * self.hop).pascals
        return scipy.fft.rfft(
            sliding_window_view(samples, self.window_length, axis=1)[:, :: every * self.hop] * self.windows[0]
        )

    def run(self, signal: Signal, stages: Sequence[Stage], speech: Signal | None = None) -> Signal:
        """Analyse, pass the frames through the stages, and synthesise: same length, `delay_samples` late."""
        total, per_block = self.frame_count(signal), _SAMPLES_PER_BLOCK // self.hop
        for first in range(0, total, per_block):
            count = min(per_block, total - first)
            alone = None if speech is None else self.analyse(speech, first, count)
            frames = Frames(self.analyse(signal, first, count), signal.channels, alone)
            for stage in stages:
                frames = stage(frames)
            if first == 0:
                hops = np.zeros((len(frames.channels), total + 1, self.hop))
            newest = self._filtered(signal, first, frames) if frames.fitted else self._synthesised(frames)
            hops[:, first : first + count] += newest[..., : self.hop]
            hops[:, first + 1 : first + count + 1] += newest[..., self.hop :]
        return Signal(hops.reshape(len(hops), -1)[:, : signal.sample_count], self.rate_hz, frames.channels)

    def _synthesised(self, frames: Frames) -> Samples:
        spectra = frames.spectra.copy() if frames.fine_gains else frames.spectra
        for fine_gains in frames.fine_gains:
            factors = fine_gains()
            spectra[..., : factors.shape[-1]] *= factors
        return scipy.fft.irfft(spectra, self.window_length)[..., -2 * self.hop :] * self.windows[1]

    def _filtered(self, signal: Signal, first_frame: int, frames: Frames) -> Samples:
        """Each frame's two hops of output, through a filter of its own. No sample rests on later input."""
        delay, last_frame = self.delay_samples, first_frame + frames.spectra.shape[1] - 1
        samples = signal.excerpt(first_frame * self.hop - 2 * delay, last_frame * self.hop + delay).pascals
        inputs = scipy.fft.rfft(sliding_window_view(samples, 3 * delay, axis=1)[:, :: self.hop])
        gains = reduce(np.multiply, frames.gains)
        outputs = []
        for channels, response in frames.sources():
            outputs.append(self.filters(gains if response is None else gains * response) * inputs[channels])
        return scipy.fft.irfft(reduce(np.add, outputs), 3 * delay)[..., -delay:] * self.cross_fade

    def filters(self, gains: np.ndarray) -> Spectra:
        """For each row of gains by bin, its filter's spectrum over three delays."""
        delay, circular = self.delay_samples, scipy.fft.irfft(gains, self.window_length)
        taps = np.zeros((*circular.shape[:-1], 3 * delay))
        np.multiply(circular[..., -delay:], self._taper[:delay], out=taps[..., :delay])
        np.multiply(circular[..., :delay], self._taper[delay:], out=taps[..., delay : 2 * delay])
        return scipy.fft.rfft(taps)

    @cached_property
    def cross_fade(self) -> Samples:
        return self.windows[0][-self.delay_samples :] * self.windows[1]
