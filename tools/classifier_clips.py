"""Labelled clips for train_classifier.py. Sources are placed and mixed in the filter bank's bins, which is quick."""

from functools import cache

import numpy as np
from classifier_sounds import LENGTH, RATE_HZ, Sources
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from scipy.fft import rfft
from scipy.signal import fftconvolve

from earbench.stimuli.filter_bank import FilterBank
from earbench.stimuli.processors.environment import CLASSES, NOISE_RANGE_DB, mean_power
from earbench.stimuli.processors.environment_features import (
    BINS,
    EVERY,
    FRAMES_PER_STEP,
    Features,
    RunningMean,
)
from earbench.stimuli.signal import pascals_at
from earbench.stimuli.spatial.heads import Sphere
from earbench.stimuli.spatial.microphone_pairs import pairs_on

_BANK = FilterBank(RATE_HZ)
_FRAMES = LENGTH // (EVERY * _BANK.hop)
_OCTAVES = np.log2(_BANK.frequencies_hz[BINS] / 125)
_AZIMUTHS_DEG = np.arange(0, 360, 5)
_AHEAD_DEG, _AWAY_DEG = 35, 60  # Between them, the beam neither helps nor harms much.
_FAINTEST_SNR_DB = -6  # Fainter speech may be called noise, but its direction still counts.
_QUIET_SNR_DB = (16, 24)  # Across these, speech in noise turns into speech.
_CLASS_GRACE, _DIRECTION_GRACE = 40, 12  # frames after a change, in which no answer is wrong


@cache
def _mount(on_sphere: bool) -> tuple[np.ndarray, ...]:
    pairs, ears = pairs_on(_BANK, Sphere() if on_sphere else 12.0), 1 + on_sphere
    parts = (*pairs.responses(list(_AZIMUTHS_DEG)), pairs.alignment, pairs.equaliser)
    return tuple(part[..., :ears, BINS].astype(np.complex64) for part in parts)


def _responses(random: Generator) -> np.ndarray:
    """Of the front microphones and then the cancelled beams, with unequal microphones: (bins, channels, azimuths)."""
    front, rear, alignment, equaliser = _mount(random.random() < 0.6)
    error = np.exp(
        random.normal(0, 0.05) + 1j * random.normal(0, 0.008) * 2**_OCTAVES / 8
    ) ** random.integers(2)
    return np.concatenate([front, (front - error * alignment * rear) * equaliser], axis=1).T.astype(
        np.complex64
    )


def _spectra(sound: np.ndarray) -> np.ndarray:
    padded = np.pad(sound.astype(np.float32), (_BANK.window_length - EVERY * _BANK.hop, 0))
    frames = sliding_window_view(padded, _BANK.window_length)[:: EVERY * _BANK.hop]
    return rfft(frames * _BANK.windows[0].astype(np.float32))[:, BINS].T


def _placed(
    random: Generator, responses: np.ndarray, rows: list[np.ndarray], places: list[int], colour_db: float
) -> np.ndarray:
    """As (channels, frames, bins), coloured, with a power of 1 at the front microphones."""
    gains_db = (
        np.interp(_OCTAVES, np.arange(7), random.normal(0, colour_db, 7))
        + random.normal(0, colour_db / 3) * _OCTAVES
    )
    if random.random() < 0.1:
        gains_db -= 60 * np.clip(4 * (_OCTAVES - random.uniform(4.7, 5.7)), 0, 1)
    coloured = responses[..., places] * (10 ** (gains_db / 20)).astype(np.float32)[:, None, None]
    heard = np.ascontiguousarray((coloured @ np.stack(rows, axis=1)).transpose(1, 2, 0))
    return heard * np.float32((_power(heard).mean() + 1e-12) ** -0.5)


def _power(heard: np.ndarray) -> np.ndarray:
    return mean_power(heard[: len(heard) // 2]).sum(axis=1)


def _in_room(random: Generator, responses: np.ndarray, sound: np.ndarray, place: int) -> np.ndarray:
    rows, places = [_spectra(sound)], [place]
    if random.random() < 0.45:
        taps = int(random.uniform(0.2, 0.9) * RATE_HZ)
        decay = random.standard_normal(taps) * 10 ** (-3 * np.arange(taps) / taps)
        decay *= 10 ** (-random.uniform(-3, 12) / 20) / np.linalg.norm(decay) / 2
        tail = _spectra(fftconvolve(sound.astype(np.float32), decay.astype(np.float32))[:LENGTH])
        turns = np.exp(6.3j * random.random((4, len(tail), 1))).astype(np.complex64)
        rows += [np.roll(tail, late, axis=1) * turn for late, turn in enumerate(turns)]
        places += list((random.integers(18) + 18 * random.permutation(4)) % 72)
    return _placed(random, responses, rows, places, 3)


def _noise(random: Generator, responses: np.ndarray, sources: Sources) -> np.ndarray:
    count = int(random.choice([1, 1, 1, 2, 4, 6, 12]))
    if random.random() < 0.25:
        sound = sources.babble(random, -(-random.integers(6, 16) // count))
        sound = sound / sound.std() + sources.noise(random) * random.choice([0, 0.1, 0.4])
    else:
        sound = sources.noise(random)
    if count == 1:
        return _in_room(random, responses, sound, random.integers(72))
    spectra, turns = _spectra(sound), (np.arange(count) + random.random(count) / 2) / count
    places = (random.integers(72) + 72 // count * random.permutation(count)) % 72
    return _placed(
        random, responses, [np.roll(spectra, int(t * _FRAMES), axis=1) for t in turns], list(places), 5
    )


def clip(random: Generator, sources: Sources) -> dict[str, np.ndarray]:
    """Up to three situations in a row: the features of each step, and what is to be answered; NaN for anything."""
    responses, made = _responses(random), {}

    def source(kind: str) -> np.ndarray:
        if kind not in made:
            off_deg = {
                "ahead": random.choice([0, random.uniform(0, _AHEAD_DEG)]),
                "away": random.uniform(_AWAY_DEG, 180),
            }
            place = round(off_deg.get(kind, random.uniform(0, 180)) * random.choice([-1, 1]) / 5) % 72
            sound = sources.piece if kind == "music" else sources.talker
            made[kind] = (
                _noise(random, responses, sources)
                if kind == "noise"
                else _in_room(random, responses, sound(random), place)
            )
        return made[kind]

    first_cut = random.integers(90, 700)
    cuts = [cut for cut in (first_cut, first_cut + random.integers(120, 500)) if cut < _FRAMES - 60]
    speech, rest = np.zeros((2, responses.shape[1], _FRAMES, len(responses)), np.complex64)
    classes, away = np.zeros((_FRAMES, len(CLASSES))), np.zeros(_FRAMES)
    has_noise_level, noise_db_spl = np.ones(_FRAMES, bool), random.uniform(50, 80)
    for start, stop in zip([0, *cuts], [*cuts, _FRAMES], strict=True):
        span, kind = (
            slice(start, stop),
            random.choice([*CLASSES, "silence"], p=[0.18, 0.39, 0.23, 0.17, 0.03]),
        )
        noise_db_spl = noise_db_spl if random.random() < 0.7 else random.uniform(45, 80)
        talker, masker, level_db_spl = random.choice(["ahead", "away"]), "noise", noise_db_spl
        if kind in ("speech", "speech_in_noise"):
            snr_db = (
                random.triangular(-11, -2, 22)
                if kind == "speech_in_noise"
                else random.choice([random.uniform(20, 45), 90], p=[0.7, 0.3])
            )
            if kind == "speech":
                level_db_spl = random.uniform(50, 80) - snr_db
            elif random.random() < 0.14:
                masker = random.choice(["music", "away"])
                talker, snr_db = (
                    ("ahead", random.uniform(-5, 8)) if masker == "away" else (talker, abs(snr_db))
                )
            speech[:, span] = source(talker)[:, span] * pascals_at(level_db_spl + snr_db)
            classes[span, 0] = np.interp(snr_db, _QUIET_SNR_DB, (0, 1))
            classes[span, 1], away[span] = 1 - classes[span, 0], talker == "away"
            if snr_db < _FAINTEST_SNR_DB:
                classes[span] = np.nan
        elif kind == "silence":
            level_db_spl, classes[span], has_noise_level[span] = -100, np.nan, False
        else:
            masker, classes[span, CLASSES.index(kind)], has_noise_level[span] = kind, 1, kind == "noise"
        if level_db_spl > 0:
            rest[:, span] = source(masker)[:, span] * pascals_at(level_db_spl)
        classes[start : start + _CLASS_GRACE], away[start : start + _DIRECTION_GRACE] = np.nan, np.nan
    heard, ears = speech + rest, len(speech) // 2
    described = Features()(mean_power(heard[:ears]), mean_power(heard[ears:]))
    last = slice(FRAMES_PER_STEP - 1, None, FRAMES_PER_STEP)
    below_db = 10 * np.log10(described.power / (RunningMean()(_power(rest)[:, None])[last, 0] + 1e-20))
    return {
        "sound": described.sound,
        "direction": np.hstack([described.sound, described.direction]),
        "classes": classes[last],
        "noise": np.where(has_noise_level[last], np.clip(below_db / NOISE_RANGE_DB, 0, 1), np.nan),
        "away": away[last],
    }
