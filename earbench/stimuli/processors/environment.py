"""The environment classifier: the kind of sound, the noise's level, and whether a talker is away from ahead."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import scipy

from earbench.stimuli.processors.environment_features import (
    BINS,
    DIRECTION_FEATURES,
    EVERY,
    FRAMES_PER_STEP,
    SOUND_FEATURES,
    Features,
    Floats,
)
from earbench.stimuli.processors.weights_files import Weights, read_weights_file
from earbench.stimuli.signal import REFERENCE_PASCALS, Samples, Signal
from earbench.stimuli.spatial.microphone_pairs import FRONTS, REARS, Pairs

CLASSES = ("speech", "speech_in_noise", "noise", "music")
WEIGHTS = Path(__file__).parents[1] / "data" / "environment_weights.npz"
HOPS_PER_STEP = EVERY * FRAMES_PER_STEP
NOISE_RANGE_DB = 30
"""How far below the whole sound the noise can be told."""
NETWORKS = {
    "sound": (SOUND_FEATURES, 48, len(CLASSES) + 1),
    "direction": (SOUND_FEATURES + DIRECTION_FEATURES, 32, 1),
}
"""Inputs, units and outputs."""

_STEPS_PER_BLOCK = 64


@dataclass(frozen=True)
class Environment:
    """A row for each step. Step `n` has heard all before the bank's frame `(n + 1) * HOPS_PER_STEP`.

    `classes` are the probabilities of `CLASSES`, and `talker_away` that of a talker at the side or behind, with
    none ahead. The levels are of the last second, from 125 Hz to 7 kHz, at the front microphones.
    """

    classes: Samples
    talker_away: Samples
    level_db_spl: Samples
    noise_db_spl: Samples


def classify(microphones: Signal, pairs: Pairs) -> Environment:
    """Listen to a front and a rear microphone at one ear or at both."""
    bank, features, blocks = pairs.bank, Features(), []
    steps, ears = -(-bank.frame_count(microphones) // HOPS_PER_STEP), len(microphones.channels) // 2
    for first in range(0, steps, _STEPS_PER_BLOCK):
        count = min(_STEPS_PER_BLOCK, steps - first) * HOPS_PER_STEP
        spectra = bank.analyse(microphones, first * HOPS_PER_STEP + EVERY, count, EVERY)[..., BINS]
        beams = spectra[FRONTS] - pairs.alignment[:ears, None, BINS] * spectra[REARS]
        blocks.append(
            features(mean_power(spectra[FRONTS]), mean_power(beams * pairs.equaliser[:ears, None, BINS]))
        )
    sound = np.concatenate([block.sound for block in blocks])
    direction = np.concatenate([block.direction for block in blocks])
    level_db_spl = 10 * np.log10(np.concatenate([block.power for block in blocks]) / REFERENCE_PASCALS**2)
    heard = run_network(_weights(), "sound", sound)
    return Environment(
        classes=scipy.special.softmax(heard[:, :-1], axis=1),
        talker_away=scipy.special.expit(
            run_network(_weights(), "direction", np.hstack([sound, direction]))[:, 0]
        ),
        level_db_spl=level_db_spl,
        noise_db_spl=level_db_spl - NOISE_RANGE_DB * np.clip(heard[:, -1], 0, 1),
    )


def mean_power(spectra: np.ndarray) -> Floats:
    """Over the ears."""
    return (spectra.real**2 + spectra.imag**2).mean(axis=0).astype(np.float32)


def run_network(weights: Weights, name: str, features: Floats) -> Samples:
    """A gated recurrent layer (Cho et al. 2014) and a linear one. Its state is bounded, however long it runs."""
    own = {key.removeprefix(f"{name}."): values.astype(float) for key, values in weights.items()}
    inputs = ((features - own["mean"]) / own["spread"]) @ own["gru.weight_ih_l0"].T + own["gru.bias_ih_l0"]
    recurrent, bias, units = own["gru.weight_hh_l0"], own["gru.bias_hh_l0"], NETWORKS[name][1]
    states, state = np.empty((len(inputs), units)), np.zeros(units)
    for step, given in enumerate(inputs):
        kept = recurrent @ state + bias
        gates = scipy.special.expit(given[:-units] + kept[:-units])
        fresh = np.tanh(given[-units:] + gates[:units] * kept[-units:])
        states[step] = state = fresh + gates[units:] * (state - fresh)
    return states @ own["out.weight"].T + own["out.bias"]


@cache
def _weights() -> Weights:
    shapes: dict[str, tuple[int, ...]] = {}
    for name, (inputs, units, outputs) in NETWORKS.items():
        shapes |= {
            f"{name}.mean": (inputs,),
            f"{name}.spread": (inputs,),
            f"{name}.gru.weight_ih_l0": (3 * units, inputs),
            f"{name}.gru.weight_hh_l0": (3 * units, units),
            f"{name}.gru.bias_ih_l0": (3 * units,),
            f"{name}.gru.bias_hh_l0": (3 * units,),
            f"{name}.out.weight": (outputs, units),
            f"{name}.out.bias": (outputs,),
        }
    return read_weights_file(WEIGHTS, shapes, "Install earbench again.")[0]
