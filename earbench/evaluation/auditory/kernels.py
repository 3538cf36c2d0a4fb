"""The loops over samples, compiled. Arrays are float32 and shaped (samples, bands).

The bands are independent, so each step works on a whole `Row`. For that, logarithm and power are polynomials.
All kernels share one file because numba's cache does not notice a change in another, not even in rows.py.
"""

import math

import numba
import numpy as np
from numpy import float32 as f32

from earbench.evaluation.auditory.ear import BANDS, COMPRESSED_DB_SPL, RATE_HZ, Counts, Floats
from earbench.evaluation.auditory.rows import Row, load, load_skewed, octaves, row_of, store
from earbench.stimuli.signal import Samples

_kernel = numba.njit(cache=True, fastmath=True, error_model="numpy")
_part = numba.njit(fastmath=True, error_model="numpy", forceinline=True)

_Complex = tuple[Row, Row]
_FourComplex = tuple[_Complex, _Complex, _Complex, _Complex]

_DB_PER_DOUBLING = 20 * np.log10(2)
_UPPER_KNEE_DB_SPL = COMPRESSED_DB_SPL[1]
# The gain is smoothed by a first-order Butterworth low-pass at 800 Hz.
_WARPED = np.tan(np.pi * 800 / RATE_HZ)
_SMOOTHING = _WARPED / (1 + _WARPED)
_PIECE = 64  # samples that stay in the processor's nearest cache
_LEAF = 64  # the same for the bins of a Fourier transform
_FAINT = 1e-12  # in place of zero, towards which states would decay into slow subnormal numbers


def _synapse() -> tuple[np.float32, ...]:
    """Adaptation is a ladder of three resistors and two capacitors, stepped by the backward Euler rule.

    Its time constants are 2 and 60 ms, and an onset overshoots twofold. Each new voltage is a weighted sum of
    the input and the two old ones.
    """
    first, second, third = 2.0, 4.0, 4.0  # conductances
    rapid, slow = RATE_HZ * 0.002 * (first + second), RATE_HZ * 0.06 / ((1 / first + 1 / second) / third)
    nodes = [[first + second + rapid, -second], [-second, second + third + slow]]
    return tuple(np.linalg.solve(nodes, [[first, rapid, 0], [0, 0, slow]]).astype(f32).flat)


_SYNAPSE = _synapse()
_OVERSHOOT = 2


@_kernel
def convolve(samples: Floats, phases: Floats, step: int, first: int, out: Floats) -> None:
    """A polyphase filter. Output n lies at `first + n * step`, counted in as many parts of a sample as `phases`."""
    sample, phase = divmod(first, len(phases))
    whole, parts = divmod(step, len(phases))
    for n in range(len(out)):
        total = f32(0)
        for tap in range(phases.shape[1]):
            total += phases[phase, tap] * samples[np.uint64(sample + tap)]
        out[n] = total
        sample, phase = sample + whole, phase + parts
        if phase >= len(phases):
            sample, phase = sample + 1, phase - len(phases)


@_kernel
def filter_in_place(samples: Samples, sections: Samples) -> None:
    """A cascade of second-order sections, each a row of b0, b1, b2, 1, a1, a2."""
    states = np.zeros((len(sections), 2))
    for n in range(len(samples)):
        value = samples[n]
        for at in range(len(sections)):
            given, value = value, sections[at, 0] * value + states[at, 0]
            states[at, 0] = sections[at, 1] * given - sections[at, 4] * value + states[at, 1]
            states[at, 1] = sections[at, 2] * given - sections[at, 5] * value
        samples[n] = value


@_part
def _decibels(amplitude: Row) -> Row:
    """20 log10, to 0.0001 dB: whole doublings, and the series of artanh for the rest."""
    doublings = octaves(amplitude)
    rest = math.ldexp(amplitude, 0 - doublings)
    z = (rest - 1) / (rest + 1)
    return _DB_PER_DOUBLING * doublings + 40 / np.log(10) * z * (1 + z * z * (1 / 3 + z * z * (1 / 5)))


@_part
def _amplitude(level_db: Row) -> Row:
    """The inverse of `_decibels`, as exact: whole doublings, and the exponential series for the rest."""
    doublings = math.floor(level_db * (1 / _DB_PER_DOUBLING) + 0.5)
    x = (level_db - doublings * _DB_PER_DOUBLING) * (np.log(10) / 20)
    return math.ldexp(1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120))))), doublings)


@_part
def _plus(one: _Complex, other: _Complex) -> _Complex:
    return one[0] + other[0], one[1] + other[1]


@_part
def _minus(one: _Complex, other: _Complex) -> _Complex:
    return one[0] - other[0], one[1] - other[1]


@_part
def _plus_product(total: _Complex, one: _Complex, other: _Complex) -> _Complex:
    return total[0] + one[0] * other[0] - one[1] * other[1], total[1] + one[0] * other[1] + one[1] * other[0]


@_part
def _power(value: _Complex) -> Row:
    return value[0] * value[0] + value[1] * value[1]


@_part
def _at_rest() -> _FourComplex:
    zero = row_of(0), row_of(0)
    return zero, zero, zero, zero


@_part
def _gammatone(filters: Floats, old: _FourComplex, sound: Floats, sample: int) -> _FourComplex:
    """One sample's step. The last pole's value is the output."""
    now, last, before = sound[sample], sound[sample - 1] * (sample > 0), sound[sample - 2] * (sample > 1)
    real = load(filters, 0) * now + load(filters, 1) * last + load(filters, 3) * before
    imag = load(filters, 2) * last + load(filters, 4) * before
    pole = load(filters, 5), load(filters, 6)
    first = _plus_product((real, imag), pole, old[0])
    second = _plus_product(first, pole, old[1])
    third = _plus_product(second, pole, old[2])
    return first, second, third, _plus_product(third, pole, old[3])


@_kernel
def add_energies(sound: Floats, filters: Floats, first: int, energies: Samples) -> None:
    """Sum each band's squared envelope from the sample `first` on, in pieces that float32 can sum exactly enough."""
    poles, sums = _at_rest(), np.empty(BANDS, f32)
    for start in range(0, len(sound), _PIECE):
        total = row_of(0)
        for sample in range(start, min(start + _PIECE, len(sound))):
            poles = _gammatone(filters, poles, sound, sample)
            if sample >= first:
                total += _power(poles[3])
        store(sums, 0, total)
        for band in range(BANDS):
            energies[band] += sums[band]


@_kernel
def vibrate(
    sound: Floats, control_filters: Floats, rule: Floats, filters: Floats, envelopes: Floats, motion: Floats
) -> None:
    """The basilar membrane's envelope and, unless its array is empty, motion.

    The outer hair cells' gain follows the control filters by `rule`, whose rows are loss, knee and compression.
    """
    control, poles, gains = _at_rest(), _at_rest(), np.empty((_PIECE, BANDS), f32)
    wanted = gain = row_of(0)
    # One loop for all four steps would be too long for the processor to overlap its turns.
    for start in range(0, len(sound), _PIECE):
        count = min(_PIECE, len(sound) - start)
        for row in range(count):
            control = _gammatone(control_filters, control, sound, start + row)
            store(gains, row, _power(control[3]) + _FAINT)
        for row in range(count):
            level_db = 0.5 * _decibels(load(gains, row))
            above_knee_db = max(min(level_db, _UPPER_KNEE_DB_SPL) - load(rule, 1), 0)
            store(gains, row, 0 - load(rule, 0) - load(rule, 2) * above_knee_db)
        for row in range(count):
            old_wanted, wanted = wanted, _amplitude(load(gains, row))
            gain = _SMOOTHING * (wanted + old_wanted) + (1 - 2 * _SMOOTHING) * gain
            store(gains, row, gain)
        for row in range(count):
            poles = _gammatone(filters, poles, sound, start + row)
            store(envelopes, start + row, load(gains, row) * math.sqrt(_power(poles[3])))
            if len(motion):
                store(motion, start + row, load(gains, row) * poles[3][0])


@_part
def _shifted_at_an_end(bands: Floats, sample: int, lags: Counts, delays: Counts) -> Floats:
    """A row for which some band has no sample to take, and is silent."""
    row = np.zeros(BANDS, f32)
    for band in range(BANDS):
        source = sample + lags[band] - delays[band]
        if sample >= delays[band] and 0 <= source < len(bands):
            row[band] = bands[source, band]
    return row


@_kernel
def sense(
    envelopes: Floats,
    motion: Floats,
    lags: Counts,
    delays: Counts,
    loss_db: Floats,
    levels_db: Floats,
    scaled_motion: Floats,
) -> None:
    """The inner hair cells' output in dB above threshold, and the motion with that as its envelope.

    Each band is brought forward by its lag and then held back by its delay. `lags` has a row for the envelopes
    and, unless `motion` is empty, one for the motion.
    """
    offsets = np.zeros((2, BANDS), np.int64)
    first, stop = 0, len(envelopes)
    for kind in range(len(lags)):
        for band in range(BANDS):
            shift = lags[kind, band] - delays[band]
            offsets[kind, band] = shift * BANDS + band
            first, stop = max(first, delays[band], -shift), min(stop, len(envelopes) - shift)
    envelope_offsets, motion_offsets = offsets[0], offsets[1]
    rapid = slow = row_of(0)
    for sample in range(len(envelopes)):
        if first <= sample < stop:
            envelope = load_skewed(envelopes, sample, envelope_offsets) + _FAINT
        else:
            envelope = load(_shifted_at_an_end(envelopes, sample, lags[0], delays), 0) + _FAINT
        level = max(_decibels(envelope) - load(loss_db, 0), 0)
        rapid, slow = (
            _SYNAPSE[0] * level + _SYNAPSE[1] * rapid + _SYNAPSE[2] * slow + _FAINT,
            _SYNAPSE[3] * level + _SYNAPSE[4] * rapid + _SYNAPSE[5] * slow,
        )
        adapted = max(_OVERSHOOT * (level - rapid), 0)
        store(levels_db, sample, adapted)
        if len(motion):
            if first <= sample < stop:
                moved = load_skewed(motion, sample, motion_offsets)
            else:
                moved = load(_shifted_at_an_end(motion, sample, lags[1], delays), 0)
            store(scaled_motion, sample, moved * adapted / envelope)


@_kernel
def sum_windowed(bands: Floats, starts: Counts, window: Floats, sums: Floats) -> None:
    """Sum each band under a window at each start; outside the array lies silence."""
    for frame, start in enumerate(starts):
        total = row_of(0)
        for tap in range(max(-start, 0), min(len(window), len(bands) - start)):
            total += window[np.uint64(tap)] * load(bands, start + tap)
        store(sums, frame, total)


@_part
def _centre(segment: Floats, first: int, count: int, total: Row) -> Row:
    """Remove the mean, and return the energy that is left."""
    mean, energy = total / count, row_of(0)
    for tap in range(first, first + count):
        value = load(segment, tap) - mean
        store(segment, tap, value)
        energy += value * value
    return energy


@_kernel
def cohere(
    reference: Floats,
    processed: Floats,
    starts: Counts,
    window: Floats,
    weights: Floats,
    noise: Floats,
    noise_starts: Counts,
    scratch: Floats,
    energies: Floats,
    best: Floats,
) -> None:
    """In each window: the reference's energy, and the motions' largest weighted correlation over the lags.

    `weights` has a multiple of 7 lags. `noise` is added to `processed`. `scratch` holds two windows and the lags.
    """
    length, reach = len(window), len(weights) // 2
    scratch[:] = 0
    one, other = scratch[:length], scratch[length:]
    for frame, start in enumerate(starts):
        total = other_total = largest = row_of(0)
        for tap in range(length):
            x = window[tap] * load(reference, start + tap)
            y = window[tap] * (load(processed, start + tap) + load(noise, noise_starts[frame] + tap))
            store(one, tap, x)
            store(other, reach + tap, y)
            total, other_total = total + x, other_total + y
        energy = _centre(one, 0, length, total)
        scale = math.sqrt(energy + _FAINT) * math.sqrt(_centre(other, reach, length, other_total))
        for lag in range(0, len(weights), 7):  # so that each row is loaded once for seven products
            a = b = c = d = e = f = g = row_of(0)
            p, q, r = load(other, lag), load(other, lag + 1), load(other, lag + 2)
            s, t, u = load(other, lag + 3), load(other, lag + 4), load(other, lag + 5)
            for tap in range(length):
                x, v = load(one, tap), load(other, lag + tap + 6)
                a, b, c, d, e, f, g = (
                    a + x * p,
                    b + x * q,
                    c + x * r,
                    d + x * s,
                    e + x * t,
                    f + x * u,
                    g + x * v,
                )
                p, q, r, s, t, u = q, r, s, t, u, v
            for step, product in enumerate((a, b, c, d, e, f, g)):
                largest = max(largest, abs(product) * weights[lag + step])
        store(energies, frame, energy)
        store(best, frame, min(largest / scale, 1))


@_part
def _load_complex(values: Floats, at: int) -> _Complex:
    return load(values, 2 * at), load(values, 2 * at + 1)


@_part
def _store_complex(values: Floats, at: int, value: _Complex) -> None:
    store(values, 2 * at, value[0])
    store(values, 2 * at + 1, value[1])


@_part
def _turned(value: _Complex, turn: complex) -> _Complex:
    return value[0] * turn.real - value[1] * turn.imag, value[0] * turn.imag + value[1] * turn.real


@_part
def _butterfly(
    given: _FourComplex, values: Floats, at: int, quarter: int, turns: np.ndarray, turn: int
) -> None:
    a, b, c, d = given
    even, odd, across, upright = _plus(a, c), _plus(b, d), _minus(a, c), (b[1] - d[1], d[0] - b[0])
    _store_complex(values, at, _plus(even, odd))
    _store_complex(values, at + quarter, _turned(_plus(across, upright), turns[turn]))
    _store_complex(values, at + 2 * quarter, _turned(_minus(even, odd), turns[2 * turn]))
    _store_complex(values, at + 3 * quarter, _turned(_minus(across, upright), turns[3 * turn]))


@_part
def _two_blocks(bands: Floats, start: int, hop: int, count: int, at: int) -> _Complex:
    row, zero = start + at, row_of(0)
    return (
        load(bands, row) if at < count and 0 <= row < len(bands) else zero,
        load(bands, row + hop) if at < count and 0 <= row + hop < len(bands) else zero,
    )


@_kernel
def _first_pass(bands: Floats, start: int, hop: int, count: int, values: Floats, turns: np.ndarray) -> None:
    """Take `count` rows from `start` on as real parts, and as many from a hop later as imaginary parts."""
    quarter = len(turns) // 4
    for at in range(quarter):
        given = (
            _two_blocks(bands, start, hop, count, at),
            _two_blocks(bands, start, hop, count, at + quarter),
            _two_blocks(bands, start, hop, count, at + 2 * quarter),
            _two_blocks(bands, start, hop, count, at + 3 * quarter),
        )
        _butterfly(given, values, at, quarter, turns, at)


@_kernel
def _passes(values: Floats, first: int, span: int, turns: np.ndarray) -> None:
    """Finish the `_LEAF` bins from `first` on, by each pass of up to `span` that they wait for."""
    while span > 1:
        quarter, stride = span >> 2, len(turns) // span
        if first % span == 0:
            for start in range(first, first + _LEAF, span):
                for step in range(quarter):
                    at = start + step
                    given = (
                        _load_complex(values, at),
                        _load_complex(values, at + quarter),
                        _load_complex(values, at + 2 * quarter),
                        _load_complex(values, at + 3 * quarter),
                    )
                    _butterfly(given, values, at, quarter, turns, step * stride)
        span = quarter


@_kernel
def correlate(
    reference: Floats,
    others: Floats,
    start: int,
    hop: int,
    turns: np.ndarray,
    order: Counts,
    one: Floats,
    other: Floats,
    sums: Floats,
) -> None:
    """Cross-correlate each band of `reference`, in blocks of `hop` rows, with `others` from the row `start` on.

    It is a Fourier transform of its own because the libraries' cannot take whole rows, and need three times as long.
    Its size is a power of 4, and `turns` are its roots of unity. `order` reverses each bin's digits to base 4, which
    is where a transform in place leaves it. In the last three arrays, rows are real and imaginary parts in turn.
    Two blocks travel as one complex block, and the real part of its correlation is the sum of theirs.
    That, times the size, is left in `one`.
    """
    size = len(turns)
    for block in range(0, len(reference), 2 * hop):
        _first_pass(reference, block, hop, hop, one, turns)
        _first_pass(others, start + block, hop, size, other, turns)
        for first in range(0, size, _LEAF):
            _passes(one, first, size // 4, turns)
            _passes(other, first, size // 4, turns)
            for at in range(first, first + _LEAF):
                real, imag = _load_complex(other, at)
                total = _load_complex(sums, at) if block else (row_of(0), row_of(0))
                _store_complex(sums, at, _plus_product(total, _load_complex(one, at), (real, 0 - imag)))
    for at in range(size):
        _store_complex(one, at, _load_complex(sums, order[at]))
    for first in range(0, size, _LEAF):
        _passes(one, first, size, turns)
