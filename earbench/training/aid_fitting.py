"""The closed loop: an aid learns to make the impaired nerve respond as the normal one does to the original."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from earbench.evaluation.nerve import Ear
from earbench.stimuli.processors.dnn_features import BANK, Floats
from earbench.stimuli.processors.fitted import EARS
from earbench.stimuli.processors.nerve_aid import aided
from earbench.stimuli.processors.weights_files import Weights
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Signal, db_spl_of, pascals_at
from earbench.training.aid_losses import TERMS
from earbench.training.aid_network import DELAY_SAMPLES, AidNetwork
from earbench.training.corpus import Sources
from earbench.training.ear import TensorResponse, respond
from earbench.training.optimiser import Optimiser
from earbench.training.schedule import Schedule

SPEECH_DB_SPL = 70
_USUAL_CLIPS, _USUAL_SPREAD_DB = 6, 2.0
_OTHER_CLIPS, _OTHER_LEVELS_DB_SPL = 2, (45, 85)
"""So that the aid also knows soft and loud speech."""
_CLIP_SAMPLES = 160 * BANK.hop
_VALIDATION_CLIPS, _VALIDATION_SAMPLES = 24, 4 * BANK.rate_hz
_PEAK_RATE, _CONTINUING_RATE = 6e-3, 3e-3
_CHECKS = 8
_FIRST_PRICE, _LOWEST_PRICE, _PRICE_STEP_PER_DB = 0.2, 1e-3, 0.01
_MARGIN_DB = 1.5  # for other talkers, whom an aid may amplify a little more


class AidFigures(NamedTuple):
    """Means over the validation clips, at 70 dB SPL. The loss includes 1 for each dB above the level's limit."""

    step: int
    loss: float
    nrmse: float
    output_db_spl: float


def checkpoints(
    training: Sources,
    held_out: Sources,
    ear: Ear,
    terms: Mapping[str, float],
    limit_db_spl: float,
    schedule: Schedule,
    seed: int,
    start: Weights | None,
) -> Iterator[tuple[AidFigures, Weights]]:
    """Train, and yield the network now and then."""
    torch.manual_seed(seed % 2**63)
    network, normal_ear = AidNetwork(ear.audiogram), Ear()
    validation = _Validation(held_out, min(_VALIDATION_CLIPS, schedule.steps), ear, terms, limit_db_spl)
    if start:
        network.load_state_dict({name: torch.from_numpy(values) for name, values in start.items()})
        yield validation.of(network, 0)
    optimiser, price, aim_db_spl = Optimiser(network), _FIRST_PRICE, limit_db_spl - _MARGIN_DB
    batches = _endless_batches(training, generator_for(seed, "training"))
    for step, share_of_rate, is_check in schedule.run(_CHECKS):
        clips = next(batches)
        output = network(clips)
        normal = respond(normal_ear, torch.from_numpy(clips[:, :-DELAY_SAMPLES]), rate_hz=BANK.rate_hz)
        loss = _loss(terms, normal, respond(ear, output, rate_hz=BANK.rate_hz))
        # Power has a price, which rises while the output is above the limit, and falls while it is below.
        power = output.square().mean(dim=1) / pascals_at(aim_db_spl) ** 2
        optimiser.step(
            loss + price * power.mean(), share_of_rate * (_CONTINUING_RATE if start else _PEAK_RATE)
        )
        excess_db = np.clip(10 * np.log10(power[:_USUAL_CLIPS].mean().item() + 1e-9), -6, 6)
        price = max(price * np.exp(_PRICE_STEP_PER_DB * excess_db), _LOWEST_PRICE)
        if is_check:
            yield validation.of(network, step)


def _loss(terms: Mapping[str, float], normal: TensorResponse, impaired: TensorResponse) -> Tensor:
    return torch.stack([weight * TERMS[name](normal, impaired) for name, weight in terms.items()]).sum()


def _endless_batches(talkers: Sources, random: np.random.Generator) -> Iterator[Floats]:
    sounds = list(talkers.values())
    shares = np.sqrt([len(sound) for sound in sounds])  # between equal talkers and equal seconds
    while True:
        levels_db_spl = np.r_[
            random.normal(SPEECH_DB_SPL, _USUAL_SPREAD_DB, _USUAL_CLIPS),
            random.uniform(*_OTHER_LEVELS_DB_SPL, _OTHER_CLIPS),
        ]
        clips = []
        for level_db_spl in levels_db_spl:
            sound = sounds[random.choice(len(sounds), p=shares / shares.sum())]
            clip = sound.take(random.integers(len(sound)) + np.arange(_CLIP_SAMPLES), mode="wrap")
            clips.append(clip * pascals_at(level_db_spl) * random.choice([-1, 1]))
        yield np.array(clips, np.float32)


class _Validation:
    """Runs the processor itself, with the weights as they are stored."""

    def __init__(
        self, talkers: Sources, count: int, ear: Ear, terms: Mapping[str, float], limit_db_spl: float
    ) -> None:
        self._ear, self._terms, self._limit_db_spl = ear, terms, limit_db_spl
        starts = [
            (start, name)
            for name, sound in talkers.items()
            for start in range(0, len(sound), _VALIDATION_SAMPLES)
        ]
        clips = (
            talkers[name].take(start + np.arange(_VALIDATION_SAMPLES), mode="wrap")
            for start, name in sorted(starts)
        )
        self._clips = [
            clip * np.float32(pascals_at(SPEECH_DB_SPL) / clip.std())
            for clip in islice(filter(np.std, clips), count)
        ]
        self._normal = [self._heard(Ear(), clip[:-DELAY_SAMPLES]) for clip in self._clips]

    @torch.no_grad()
    def of(self, network: AidNetwork, step: int) -> tuple[AidFigures, Weights]:
        weights = {name: values.half().float().numpy() for name, values in network.state_dict().items()}
        by_clip = [self._figures(weights, *pair) for pair in zip(self._clips, self._normal, strict=True)]
        loss, nrmse, output_db_spl = np.mean(by_clip, axis=0).tolist()
        loss += max(output_db_spl - self._limit_db_spl, 0)
        return AidFigures(step, loss, nrmse, output_db_spl), weights

    def _figures(self, weights: Weights, clip: Floats, normal: TensorResponse) -> list[float]:
        output = aided(Signal(clip, BANK.rate_hz), dict.fromkeys(EARS, weights)).pascals[0, DELAY_SAMPLES:]
        impaired = self._heard(self._ear, output)
        error = (impaired.population - normal.population).square().mean().sqrt() / normal.population.max()
        return [_loss(self._terms, normal, impaired).item(), 100 * error.item(), db_spl_of(output.std())]

    @staticmethod
    def _heard(ear: Ear, pascals: np.ndarray) -> TensorResponse:
        return respond(ear, torch.tensor(pascals, dtype=torch.float32), rate_hz=BANK.rate_hz)
