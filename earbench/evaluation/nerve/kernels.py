"""The ear's loops over samples, compiled: CARFAC with three classes of fibre, and its chain rule.

All is float32. The innermost loops run across the channels, so that the compiler does eight or more at once. For
that, states and constants are rows of one flat array, the `ear`, at the offsets below. The reverse pass keeps the
slope of the loss for each state in a second array of that layout.
All kernels share one file because numba's cache does not notice a change in another.
"""

import numba
import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from earbench.evaluation.nerve import channels
from earbench.evaluation.nerve.channels import RATE_HZ, Damage

Floats = NDArray[np.float32]

# `_nrt=False` spares the counting of references to arrays, which no loop here creates.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_kernel = numba.njit(cache=True, nogil=True, fastmath=True, **_OPTIONS)
_part = numba.njit(fastmath=True, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
_part_as_written = numba.njit(fastmath={"contract"}, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)

CHANNELS = len(channels.POLES_HZ)
LANES = 80
"""The channels, and idle lanes that fill the last vector."""
PERIOD = 64
"""After so many samples, all stages of the gain control have updated. A sound may be cut only there."""
_CONTROL_STEP, _STAGES = 8, 4


def _rows(*counts: int) -> list[int]:
    return [LANES * sum(counts[:place]) for place in range(len(counts) + 1)]


# fmt: off
(
    # What the reverse pass reads of each sample. `_WAVE` holds the input of each stage.
    _Z1, _Z2, _Z2_BEFORE, _UNDAMPING, _GAIN, _WAVE, _MOTION, _CHARGE, _DEPLETION, _CONTROL,
    # The other states. `_CONTROL` ends with a row of zeros, as the input to its slowest stage.
    _UNDAMPING_STEP, _GAIN_STEP, _OFFSET, _RATE, _DRIVE, _DRIVE_SUM,
    _COSINE, _SINE, _PASSIVE, _RANGE, _PARABOLA, _HEALTH, _TRANSMISSION, _IN_POPULATION,
    _SCRATCH, _SIZE,
) = _rows(
    1, 1, 1, 1, 1, 1, 1, 1, 3, _STAGES + 1,
    1, 1, 1, 3, 1, _STAGES,
    1, 1, 1, 1, 3, 1, 1, 1,
    2,
)
# fmt: on
_TAPED, STATE_SIZE = _CONTROL + LANES, _COSINE

_FAINT = f32(1e-14)  # in place of zero, towards which states would decay into slow subnormal numbers
_ONE = f32(1)
_HIGH_PASS = f32(2 * np.pi * 20 / RATE_HZ)


def _conductance(motion: float) -> float:
    z = motion + 0.175
    return z**3 / (z**3 + z**2 + 0.1)


_CHARGING, _DISCHARGING = f32(1 / (0.0002 * RATE_HZ)), f32(1 / (0.0005 * RATE_HZ * _conductance(10)))
_RESTING_CHARGE = f32(float(_CHARGING) / (float(_CHARGING) + float(_DISCHARGING) * _conductance(0)))
_PER_POTENTIAL = f32(1 / 0.02)

SPONTANEOUS_RATES = (50.0, 6.0, 1.0)
_SPONTANEOUS = tuple(map(f32, SPONTANEOUS_RATES))
_HALF_OPEN = tuple(f32(2000 / rate - 9) for rate in SPONTANEOUS_RATES)
_FEEDBACK = tuple(f32(weight * 1.2 / 220500 / 15) for weight in (500, 350, 250))
_RATE_STEP, _DEPLETION_STEP = (f32(-np.expm1(-1 / (time_s * RATE_HZ))) for time_s in (0.00008, 0.02))
_RATE_PER_RELEASE, _DEPLETION_PER_RELEASE = f32(2000), f32(8)


def _control_stages() -> Floats:
    """A row for each stage: its step in time, and the weights of a channel's basal and apical neighbours."""
    doublings = 2.0 ** np.arange(_STAGES)
    updates = 0.002 * doublings**2 * RATE_HZ / (_CONTROL_STEP * doublings)
    shift, spread = 0.65 * doublings**0.5 / updates, 3.7225 * doublings / updates
    return np.c_[
        -np.expm1(-1 / updates), (spread + shift**2 - shift) / 2, (spread + shift**2 + shift) / 2
    ].astype(f32)


_CONTROL_STAGES = _control_stages()


def _zeros(count: int) -> Floats:
    """They begin with a line of the CPU's cache, so that no vector lies across two."""
    room = np.zeros(count + 16, f32)
    return room[-room.ctypes.data % 64 // 4 :][:count]


def copy_of(ear: Floats) -> Floats:
    return np.add(ear, 0, out=_zeros(_SIZE))


def at_rest(damage: Damage) -> Floats:
    """An `ear` that has heard only silence."""
    ear = _zeros(_SIZE)
    for offset, values in {
        _COSINE: channels.COSINES,
        _SINE: channels.SINES,
        _PASSIVE: channels.PASSIVE_RADII,
        _RANGE: channels.UNDAMPING_RANGES,
        _PARABOLA: channels.GAIN_PARABOLAS,
        _HEALTH: damage.health,
        _TRANSMISSION: 10 ** (-damage.attenuation_db / 20),
        _UNDAMPING: channels.UNDAMPING_RANGES * damage.health,
        _GAIN: np.polyval(channels.GAIN_PARABOLAS, damage.health),
        _CHARGE: _RESTING_CHARGE,
        _DEPLETION: np.vstack(SPONTANEOUS_RATES) * _DEPLETION_PER_RELEASE / _RATE_PER_RELEASE,
        _RATE: np.vstack(SPONTANEOUS_RATES),
    }.items():
        rows = np.atleast_2d(values)
        ear[offset:].reshape(-1, LANES)[: len(rows), :CHANNELS] = rows
    ear[_IN_POPULATION:][channels.POPULATION] = 1
    return ear


@_kernel
def listen(
    ear: Floats,
    sound: Floats,
    counts: Floats,
    frame: int,
    population: Floats,
    neurogram: Floats,
    states: Floats,
) -> None:
    """Let the `ear` hear the next sound, and weigh its rates with each row of `counts` (high, medium, low).

    `population` is (profiles, samples). `neurogram` is (profiles, frames, LANES), and gains the sum of each whole
    `frame` of samples. `states` has no rows, or one that gets the state at the start of each `PERIOD`.
    """
    for now in range(len(sound)):
        if len(states) and now % PERIOD == 0:
            _copy(ear, states[now // PERIOD], STATE_SIZE)
        _step(ear, sound[now], now)
        row = now // frame
        for profile in range(len(counts)):
            total = f32(0)
            for lane in range(LANES):
                rate = (
                    counts[profile, lane] * ear[_RATE + lane]
                    + counts[profile, LANES + lane] * ear[_RATE + LANES + lane]
                    + counts[profile, 2 * LANES + lane] * ear[_RATE + 2 * LANES + lane]
                )
                neurogram[profile, row, lane] += rate
                total += rate * ear[_IN_POPULATION + lane]
            population[profile, now] = total


def listen_backwards(
    ear: Floats,
    sound: Floats,
    counts: Floats,
    frame: int,
    population: Floats,
    neurogram: Floats,
    states: Floats,
) -> Floats:
    """From a loss's slopes for one profile's outputs of `listen`, none above 1, to its slope for each sample.

    Each period is heard again from its stored state. That is quicker than keeping every sample's state in memory.
    """
    slopes, tape, result = (
        _zeros(_SIZE),
        _zeros((PERIOD + 1) * _TAPED).reshape(-1, _TAPED),
        np.empty_like(sound),
    )
    _backwards(ear, sound, counts, frame, population, neurogram, states, slopes, tape, result)
    return result


@_kernel
def _backwards(
    ear: Floats,
    sound: Floats,
    counts: Floats,
    frame: int,
    population: Floats,
    neurogram: Floats,
    states: Floats,
    slopes: Floats,
    tape: Floats,
    result: Floats,
) -> None:
    for period in range(len(states) - 1, -1, -1):
        start = period * PERIOD
        count = min(PERIOD, len(sound) - start)
        _copy(states[period], ear, STATE_SIZE)
        _copy(ear, tape[0], _TAPED)
        for now in range(count):
            _step(ear, sound[start + now], now)
            _copy(ear, tape[now + 1], _TAPED)
        for now in range(count - 1, -1, -1):
            before, after = tape[now], tape[now + 1]
            if (now + 1) % _CONTROL_STEP == 0:
                _control_backwards(ear, slopes, after, now)
            _rates_backwards(ear, slopes, counts, population[start + now], neurogram[(start + now) // frame])
            _hair_cells_backwards(ear, slopes, before, after)
            result[start + now] = _resonators_backwards(ear, slopes, before, after)


@_part
def _copy(source: Floats, target: Floats, count: int) -> None:
    for place in range(count):
        target[place] = source[place]


@_part
def _step(ear: Floats, pressure: f32, now: int) -> None:
    for lane in range(LANES):
        ear[_UNDAMPING + lane] += ear[_UNDAMPING_STEP + lane]
        ear[_GAIN + lane] += ear[_GAIN_STEP + lane]
        z1, z2, cosine, sine = ear[_Z1 + lane], ear[_Z2 + lane], ear[_COSINE + lane], ear[_SINE + lane]
        _, share = _saturation(z2, ear[_Z2_BEFORE + lane])
        radius = ear[_PASSIVE + lane] + ear[_UNDAMPING + lane] * share
        ear[_Z2_BEFORE + lane] = z2
        ear[_Z1 + lane] = radius * (cosine * z1 - sine * z2)
        ear[_Z2 + lane] = radius * (sine * z1 + cosine * z2)
        ear[_SCRATCH + lane] = ear[_GAIN + lane] * sine * ear[_Z2 + lane]
    _cascade(ear, ear, pressure + _FAINT, 0, 1)
    for lane in range(LANES):
        ear[_Z1 + lane] += ear[_WAVE + lane]
        motion = ear[_GAIN + lane] * ear[_WAVE + lane] + ear[_SCRATCH + lane] - ear[_OFFSET + lane]
        ear[_MOTION + lane] = motion
        ear[_OFFSET + lane] += _HIGH_PASS * motion
        conductance, _ = _transduction(motion * ear[_TRANSMISSION + lane])
        charge = ear[_CHARGE + lane]
        ear[_CHARGE + lane] += _CHARGING * (_ONE - charge) - _DISCHARGING * conductance * charge
    for lane in range(LANES):
        ear[_SCRATCH + lane] = _excitation(ear[_CHARGE + lane])
    for lane in range(LANES):
        ear[_DRIVE + lane] += _synapse(ear, lane, 0) + _synapse(ear, lane, 1) + _synapse(ear, lane, 2)
    if (now + 1) % _CONTROL_STEP == 0:
        _control(ear, now)


@_part
def _saturation(z2: f32, z2_before: f32) -> tuple[f32, f32]:
    """The outer hair cells' input, and the share of their undamping that it leaves."""
    velocity = f32(0.1) * (z2 - z2_before) + f32(0.04)
    return velocity, _ONE / (_ONE + velocity * velocity)


@_part_as_written
def _cascade(work: Floats, gains: Floats, wave: f32, first: int, way: int) -> f32:
    """Lane after lane, `_WAVE` gets the wave, which is then multiplied by the gain and joined by `_SCRATCH`.

    This is the one serial part. Four lanes are folded into one step, so that the CPU seldom waits for a result.
    """
    for group in range(LANES // 4):
        lane = first + 4 * way * group
        work[_WAVE + lane], gain, added = wave, gains[_GAIN + lane], work[_SCRATCH + lane]
        for place in range(1, 4):
            at = lane + place * way
            work[_WAVE + at] = gain * wave + added
            gain, added = gain * gains[_GAIN + at], added * gains[_GAIN + at] + work[_SCRATCH + at]
        wave = gain * wave + added
    return wave


@_part
def _transduction(motion: f32) -> tuple[f32, f32]:
    """The inner hair cell's conductance, and its derivative."""
    z = max(motion + f32(0.175), f32(0))
    square = z * z
    inverse = _ONE / (square * (z + _ONE) + f32(0.1))
    return square * z * inverse, square * inverse * (square + f32(0.3)) * inverse


@_part_as_written
def _excitation(charge: f32) -> f32:
    """exp(potential / 0.02), as the series for a sixteenth of it, squared four times. The potential is below 0.3."""
    x = (_RESTING_CHARGE - charge) * (_PER_POTENTIAL / f32(16))
    tail = f32(1 / 24) + x * (f32(1 / 120) + x * (f32(1 / 720) + x * f32(1 / 5040)))
    power = _ONE + x * (_ONE + x * (f32(1 / 2) + x * (f32(1 / 6) + x * tail)))
    power *= power
    power *= power
    power *= power
    return power * power


@_part
def _synapse(ear: Floats, lane: int, kind: int) -> f32:
    """Return this class's drive to the gain control."""
    at, excitation = kind * LANES + lane, ear[_SCRATCH + lane]
    release = (_ONE - ear[_DEPLETION + at]) * excitation / (excitation + _HALF_OPEN[kind])
    ear[_RATE + at] += _RATE_STEP * (_RATE_PER_RELEASE * release - ear[_RATE + at])
    ear[_DEPLETION + at] += _DEPLETION_STEP * (_DEPLETION_PER_RELEASE * release - ear[_DEPLETION + at])
    return _FEEDBACK[kind] * (ear[_RATE + at] - _SPONTANEOUS[kind])


@_part
def _control(ear: Floats, now: int) -> None:
    for stage in range(_STAGES - 1, -1, -1):
        own, total, samples = (
            ear[_CONTROL + stage * LANES :],
            ear[_DRIVE_SUM + stage * LANES :],
            _CONTROL_STEP << stage,
        )
        for lane in range(LANES):
            total[lane] += ear[_DRIVE + lane]
        if (now + 1) % samples == 0:
            step, basal, apical = _CONTROL_STAGES[stage]
            for lane in range(LANES):
                wanted = total[lane] / f32(samples) + f32(2) * own[LANES + lane] + _FAINT
                ear[_SCRATCH + 1 + lane] = own[lane] + step * (wanted - own[lane])
                total[lane] = 0
            _spread(ear, own, basal, apical, _ONE)
    for lane in range(LANES):
        undamping = ear[_HEALTH + lane] * (_ONE - ear[_CONTROL + lane])
        gain = (ear[_PARABOLA + lane] * undamping + ear[_PARABOLA + LANES + lane]) * undamping
        gain += ear[_PARABOLA + 2 * LANES + lane]
        ear[_UNDAMPING_STEP + lane] = (ear[_RANGE + lane] * undamping - ear[_UNDAMPING + lane]) / f32(
            _CONTROL_STEP
        )
        ear[_GAIN_STEP + lane] = (gain - ear[_GAIN + lane]) / f32(_CONTROL_STEP)
        ear[_DRIVE + lane] = 0


@_part
def _spread(work: Floats, target: Floats, basal: f32, apical: f32, edge: f32) -> None:
    """Smooth `_SCRATCH`, which begins one lane late, across the channels. Its edges repeat, scaled by `edge`."""
    work[_SCRATCH], work[_SCRATCH + CHANNELS + 1] = (
        work[_SCRATCH + 1] * edge,
        work[_SCRATCH + CHANNELS] / edge,
    )
    for lane in range(LANES):
        at = _SCRATCH + lane
        target[lane] = basal * work[at] + (_ONE - basal - apical) * work[at + 1] + apical * work[at + 2]


@_part
def _control_backwards(ear: Floats, slopes: Floats, after: Floats, now: int) -> None:
    for lane in range(LANES):
        by_undamping = slopes[_UNDAMPING_STEP + lane] / f32(_CONTROL_STEP)
        by_gain = slopes[_GAIN_STEP + lane] / f32(_CONTROL_STEP)
        undamping = ear[_HEALTH + lane] * (_ONE - after[_CONTROL + lane])
        steepness = f32(2) * ear[_PARABOLA + lane] * undamping + ear[_PARABOLA + LANES + lane]
        slopes[_CONTROL + lane] -= ear[_HEALTH + lane] * (
            by_undamping * ear[_RANGE + lane] + by_gain * steepness
        )
        slopes[_UNDAMPING + lane] -= by_undamping
        slopes[_GAIN + lane] -= by_gain
        slopes[_UNDAMPING_STEP + lane] = slopes[_GAIN_STEP + lane] = slopes[_DRIVE + lane] = 0
    for stage in range(_STAGES):
        own, total = slopes[_CONTROL + stage * LANES :], slopes[_DRIVE_SUM + stage * LANES :]
        samples = _CONTROL_STEP << stage
        if (now + 1) % samples == 0:
            step, basal, apical = _CONTROL_STAGES[stage]
            for lane in range(LANES):
                slopes[_SCRATCH + 1 + lane] = own[lane] + _FAINT
            _spread(slopes, own, apical, basal, basal / apical)  # the transpose of the forward smoothing
            for lane in range(LANES):
                total[lane] = own[lane] * step / f32(samples)
                own[LANES + lane] += f32(2) * step * own[lane]
                own[lane] *= _ONE - step
        for lane in range(LANES):
            slopes[_DRIVE + lane] += total[lane]


@_part
def _rates_backwards(
    ear: Floats, slopes: Floats, counts: Floats, by_population: f32, by_channel: Floats
) -> None:
    for lane in range(LANES):
        slope, by_drive = by_channel[lane] + by_population * ear[_IN_POPULATION + lane], slopes[_DRIVE + lane]
        slopes[_RATE + lane] += slope * counts[lane] + by_drive * _FEEDBACK[0]
        slopes[_RATE + LANES + lane] += slope * counts[LANES + lane] + by_drive * _FEEDBACK[1]
        slopes[_RATE + 2 * LANES + lane] += slope * counts[2 * LANES + lane] + by_drive * _FEEDBACK[2]


@_part
def _synapse_backwards(slopes: Floats, before: Floats, lane: int, kind: int) -> f32:
    """Return the slope for the excitation's logarithm."""
    at, excitation = kind * LANES + lane, slopes[_SCRATCH + lane]
    opening = excitation / (excitation + _HALF_OPEN[kind])
    by_rate, by_depletion = slopes[_RATE + at], slopes[_DEPLETION + at]
    by_release = (
        by_rate * _RATE_STEP * _RATE_PER_RELEASE + by_depletion * _DEPLETION_STEP * _DEPLETION_PER_RELEASE
    )
    slopes[_RATE + at] = by_rate * (_ONE - _RATE_STEP) + _FAINT
    slopes[_DEPLETION + at] = by_depletion * (_ONE - _DEPLETION_STEP) - by_release * opening
    return by_release * (_ONE - before[_DEPLETION + at]) * opening * (_ONE - opening)


@_part
def _hair_cells_backwards(ear: Floats, slopes: Floats, before: Floats, after: Floats) -> None:
    """Leaves the slope for each stage's output, without the stages after it, in `_MOTION`."""
    for lane in range(LANES):
        slopes[_SCRATCH + lane] = _excitation(after[_CHARGE + lane])
    for lane in range(LANES):
        slopes[_CHARGE + lane] -= _PER_POTENTIAL * (
            _synapse_backwards(slopes, before, lane, 0)
            + _synapse_backwards(slopes, before, lane, 1)
            + _synapse_backwards(slopes, before, lane, 2)
        )
    for lane in range(LANES):
        transmission, by_charge = ear[_TRANSMISSION + lane], slopes[_CHARGE + lane]
        conductance, steepness = _transduction(after[_MOTION + lane] * transmission)
        by_motion = _HIGH_PASS * slopes[_OFFSET + lane]
        by_motion -= by_charge * _DISCHARGING * before[_CHARGE + lane] * steepness * transmission
        slopes[_CHARGE + lane] = by_charge * (_ONE - _CHARGING - _DISCHARGING * conductance)
        slopes[_OFFSET + lane] -= by_motion
        by_motion += _FAINT
        slopes[_MOTION + lane] = by_motion
        slopes[_SCRATCH + lane] = slopes[_Z1 + lane] + after[_GAIN + lane] * by_motion


@_part
def _resonators_backwards(ear: Floats, slopes: Floats, before: Floats, after: Floats) -> f32:
    by_pressure = _cascade(slopes, after, f32(0), LANES - 1, -1)
    for lane in range(LANES):
        z1, z2, cosine, sine = before[_Z1 + lane], before[_Z2 + lane], ear[_COSINE + lane], ear[_SINE + lane]
        velocity, share = _saturation(z2, before[_Z2_BEFORE + lane])
        undamping = after[_UNDAMPING + lane]
        radius = ear[_PASSIVE + lane] + undamping * share
        by_output = slopes[_MOTION + lane] + slopes[_WAVE + lane]
        by_z1, by_z2 = slopes[_Z1 + lane], slopes[_Z2 + lane] + by_output * after[_GAIN + lane] * sine
        by_radius = by_z1 * (cosine * z1 - sine * z2) + by_z2 * (sine * z1 + cosine * z2)
        by_change = f32(-0.2) * by_radius * undamping * velocity * share * share
        slopes[_Z1 + lane] = radius * (cosine * by_z1 + sine * by_z2)
        slopes[_Z2 + lane] = radius * (cosine * by_z2 - sine * by_z1) + slopes[_Z2_BEFORE + lane] + by_change
        slopes[_Z2_BEFORE + lane] = -by_change
        slopes[_GAIN + lane] += by_output * (after[_WAVE + lane] + sine * after[_Z2 + lane])
        slopes[_UNDAMPING + lane] += by_radius * share
        slopes[_GAIN_STEP + lane] += slopes[_GAIN + lane]
        slopes[_UNDAMPING_STEP + lane] += slopes[_UNDAMPING + lane]
    return by_pressure
