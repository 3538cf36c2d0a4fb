"""From what the classifier hears to the strengths of beam and postfilter."""

from dataclasses import dataclass

import numpy as np

from earbench.stimuli.processors.environment import CLASSES, Environment
from earbench.stimuli.processors.noise_tracking import Smoother
from earbench.stimuli.signal import Samples

SILENCE = "silence"

_FULL_HELP_ABOVE_DB = 12
_DOUBTFUL = (0.2, 0.8)  # Probabilities outside these count as certain.
_DOUBTFUL_TALKER = (0.15, 0.5)  # Missing a talker costs more than imagining one.
_COMFORT_SHARE = 0.4  # of the postfilter, in noise alone; more would do harm to music that is taken for noise
_RISE_S, _FALL_S = 1.0, 3.0
# The beam gives way within a syllable, and stays away over the pause between two sentences.
_GIVE_WAY_S, _RETURN_S = 0.2, 1.5
_SHOWN_SMOOTHING_S, _SHOWN_LEAD = 0.5, 0.2
_SILENT_DB_SPL = 25


@dataclass(frozen=True)
class Strengths:
    """From 0 to 1, for each step of the classifier, and for both ears."""

    beam: Samples
    postfilter: Samples


def steer(heard: Environment, step_s: float, help_from_db_spl: float, max_strength: float) -> Strengths:
    need = np.clip((heard.noise_db_spl - help_from_db_spl) / _FULL_HELP_ABOVE_DB, 0, 1)
    speech_in_noise, noise = (heard.classes[:, CLASSES.index(name)] for name in ("speech_in_noise", "noise"))
    noisy = need * np.interp(speech_in_noise + noise, _DOUBTFUL, (0, 1))
    speech_share = np.interp(speech_in_noise / (speech_in_noise + noise + 1e-12), _DOUBTFUL_TALKER, (0, 1))
    postfilter = noisy * (_COMFORT_SHARE + (1 - _COMFORT_SHARE) * speech_share)
    given_way = _slewed(
        np.interp(heard.talker_away, _DOUBTFUL_TALKER, (0, 1)), step_s / _GIVE_WAY_S, step_s / _RETURN_S
    )
    beam, postfilter = (_slewed(wanted, step_s / _RISE_S, step_s / _FALL_S) for wanted in (noisy, postfilter))
    return Strengths(max_strength * beam * (1 - given_way), max_strength * postfilter)


def shown_classes(heard: Environment, step_s: float) -> np.ndarray:
    """The name of each step's class, which changes only when another has a clear lead. It steers nothing."""
    names, shown = [], None
    is_silent = heard.level_db_spl < _SILENT_DB_SPL
    smoothed = Smoother(_SHOWN_SMOOTHING_S, step_s)((heard.classes * ~is_silent[:, None])[None])[0]
    for shares, silent in zip(smoothed, is_silent, strict=True):
        if silent:
            shown = None
        elif shown is None or shares.max() - shares[shown] > _SHOWN_LEAD * shares.sum():
            shown = int(shares.argmax())
        names.append(SILENCE if shown is None else CLASSES[shown])
    return np.array(names)


def _slewed(wanted: Samples, most_rise: float, most_fall: float) -> Samples:
    """Follow from 0, by no more than so much in a step."""
    followed, now = np.empty(len(wanted)), 0.0
    for step, target in enumerate(wanted.tolist()):
        followed[step] = now = min(max(target, now - most_fall), now + most_rise)
    return followed
