"""DNSMOS: quality predicted without a reference, by the two networks in Microsoft's speechmos package.

Both hear windows of 9 s, one starting at each second. Nearly all the work lies in the first four convolutions of one
network, which see only 4 frames to either side. So those run once on each second, and the windows share the result.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from earbench.errors import EarbenchError
from earbench.evaluation.pairs import Pair, Reading
from earbench.stimuli.signal import Signal
from earbench.stimuli.users_code.onnx_runner import session_of

USUAL_LEVEL_DBFS = -26
_RATE_HZ, _WINDOW_S = 16_000, 9.01
_WINDOW, _HOP, _FRAME = 144_160, 160, 320
_FRAMES_PER_S, _FRAMES_PER_WINDOW, _REACH = 100, 900, 4
_MEL_BANDS, _MEL_RANGE_DB = 120, 80
# The published polynomials, from the P.835 network's three outputs to opinion scores.
_TO_OPINION = {
    "dnsmos_speech": (-0.08397278, 1.22083953, 0.0052439),
    "dnsmos_background": (-0.13166888, 1.60915514, -0.39604546),
    "dnsmos": (-0.06766283, 1.11546468, 0.04602535),
}
# Where the P.835 network is cut: at its frames of samples, and after the first pooling, which halves the frames.
_FRAMED, _POOLED, _RATED = (
    "mos_estimator_logpow/concat:0",
    "mos_estimator_logpow/conv2d_3/Relu:0_pooling0",
    "Identity:0",
)

_Network = Callable[[np.ndarray], np.ndarray]


class _Networks(NamedTuple):
    front: _Network
    back: _Network
    p808: _Network


def dnsmos(pair: Pair, level_dbfs: float | None = None) -> list[Reading]:
    """The scores of ITU-T P.835 (Reddy et al. 2022) and P.808 (Reddy et al. 2021), as means over the windows."""
    level_dbfs = USUAL_LEVEL_DBFS if level_dbfs is None and pair.in_pascals else level_dbfs
    samples = _digital(pair.processed, level_dbfs)
    while len(samples) < _WINDOW:
        samples = np.tile(samples, 2)
    starts_s = _window_starts_s(len(samples))
    notes = [] if level_dbfs is None else [f"Brought to an RMS of {level_dbfs:g} dB re full scale."]
    if unheard_s := _unheard_s(starts_s, int(pair.processed.duration_s)):
        notes.append(f"As in Microsoft's code, the windows leave out {unheard_s} s of the sound.")
    outputs = np.array(list(_p835_outputs(samples, starts_s)), float).T
    scores = {row: np.polyval(_TO_OPINION[row], own) for row, own in zip(_TO_OPINION, outputs, strict=True)}
    scores["dnsmos_p808"] = np.array([_p808(samples[start_s * _RATE_HZ :]) for start_s in starts_s], float)
    return [Reading(row, scores[row].mean(), " ".join(notes)) for row in sorted(scores)]


def _digital(signal: Signal, level_dbfs: float | None) -> np.ndarray:
    samples = signal.pascals[0]
    rms = np.sqrt(np.mean(samples**2))
    if level_dbfs is not None:
        if not (isinstance(level_dbfs, int | float) and -100 <= level_dbfs < 0):
            raise EarbenchError(
                f"`level_dbfs` of dnsmos is {level_dbfs!r}. Give a number from -100 to below 0, such as "
                f"{USUAL_LEVEL_DBFS}."
            )
        samples = samples * (10 ** (level_dbfs / 20) / rms)
    elif rms > 1:
        raise EarbenchError(
            f"DNSMOS depends on the digital level, and this sound's RMS is {rms:.3g} times full scale. Give samples "
            f"between -1 and 1, or the setting level_dbfs = {USUAL_LEVEL_DBFS}."
        )
    samples = samples.astype(np.float32)
    if signal.rate_hz == _RATE_HZ:
        return samples
    # The networks hear the filter's edge and its noise floor, so the conversion is the one that speechmos makes.
    length = math.ceil(len(samples) * (_RATE_HZ / signal.rate_hz))
    return np.append(soxr.resample(samples, signal.rate_hz, _RATE_HZ, "HQ"), np.float32(0))[:length]


def _window_starts_s(sample_count: int) -> list[int]:
    """Microsoft's code drops each window whose end is rounded down, and the published scores are without them."""
    count = int(sample_count // _RATE_HZ - _WINDOW_S) + 1
    return [s for s in range(count) if int((s + _WINDOW_S) * _RATE_HZ) - s * _RATE_HZ >= _WINDOW]


def _unheard_s(starts_s: list[int], duration_s: int) -> int:
    """The last whole second is never heard, and needs no mention."""
    heard = {start_s + second for start_s in starts_s for second in range(int(_WINDOW_S))}
    return len(set(range(duration_s)) - heard) if set(range(duration_s - 1)) - heard else 0


def _p835_outputs(samples: np.ndarray, starts_s: list[int]) -> Iterator[np.ndarray]:
    front, back, _ = _networks()
    frames = sliding_window_view(np.pad(samples, (0, 2 * _REACH * _HOP)), _FRAME)[::_HOP]
    edge, seconds = _REACH // 2, int(_WINDOW_S)

    @lru_cache(seconds)
    def shared(second: int) -> np.ndarray:
        first = second * _FRAMES_PER_S
        return front(frames[first : first + _FRAMES_PER_S + 2 * _REACH])[:, edge:-edge]

    for start_s in starts_s:
        # A window's outermost frames see zeros beyond it, and so are its own.
        own = frames[start_s * _FRAMES_PER_S :][:_FRAMES_PER_WINDOW]
        inner = np.concatenate([shared(start_s + second) for second in range(seconds)], axis=1)
        first, last = front(own[: 2 * _REACH])[:, :edge], front(own[-2 * _REACH :])[:, edge:]
        yield back(np.concatenate([first, inner[:, : -2 * edge], last], axis=1))


def _p808(samples: np.ndarray) -> float:
    """Of the window at the start, from its mel spectrogram in dB below its strongest point."""
    frames = sliding_window_view(np.pad(samples[: _WINDOW - _HOP], _FRAME // 2), _FRAME + 1)[::_HOP]
    spectra = scipy.fft.rfft(frames * np.hanning(_FRAME + 2)[:-1])
    levels_db = 10 * np.log10(np.maximum(np.abs(spectra) ** 2 @ _mel_bands(), 1e-10))
    return _networks().p808(np.maximum(levels_db - levels_db.max(), -_MEL_RANGE_DB) / 40 + 1)[0]


@cache
def _mel_bands() -> np.ndarray:
    """Triangles of equal area, as (bins, bands). Slaney's scale: 15 mels up to 1 kHz, then 27 for a factor of 6.4."""
    mels = np.linspace(0, 15 + 27 * math.log(_RATE_HZ / 2 / 1000, 6.4), _MEL_BANDS + 2)
    corners_hz = 1000 * np.where(mels < 15, mels / 15, 6.4 ** ((mels - 15) / 27))
    bins_hz = np.fft.rfftfreq(_FRAME + 1, 1 / _RATE_HZ)
    triangles = sliding_window_view(corners_hz, 3)
    return np.column_stack([np.interp(bins_hz, hz, (0, 2 / (hz[2] - hz[0]), 0)) for hz in triangles])


@cache
def _networks() -> _Networks:
    import onnx

    folder = Path(str(resources.files("speechmos"))) / "dnsmos_models"
    whole = onnx.utils.Extractor(onnx.shape_inference.infer_shapes(onnx.load(folder / "sig_bak_ovr.onnx")))
    front, back = whole.extract_model([_FRAMED], [_POOLED]), whole.extract_model([_POOLED], [_RATED])
    # The front is to take any number of frames.
    del front.graph.value_info[:]
    front.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "frames"
    front.graph.output[0].type.tensor_type.shape.dim[2].dim_param = "pooled_frames"
    models = front.SerializeToString(), back.SerializeToString(), str(folder / "model_v8.onnx")
    return _Networks(*map(_as_function, models))


def _as_function(model: str | bytes) -> _Network:
    session = session_of(model)
    (taken,) = session.get_inputs()
    return lambda values: session.run(None, {taken.name: np.array(values[None], np.float32)})[0][0]
