"""The training loop."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from earbench.stimuli.processors.dnn_bin_features import FINE_STRIDE, BinFeatures
from earbench.stimuli.processors.dnn_features import HEARD_BINS
from earbench.stimuli.processors.dnn_network import BinNetwork, Network
from earbench.stimuli.processors.weights_files import Weights
from earbench.stimuli.seeds import generator_for
from earbench.training.batches import BATCH_CLIPS, Batch, endless_batches, example_of, stacked
from earbench.training.corpus import Corpus
from earbench.training.losses import Assessment, assess, corrected, gains_of, snr_loss, synthesise
from earbench.training.mixtures import ClipMaker
from earbench.training.network import Estimate, GainNetwork
from earbench.training.optimiser import Optimiser
from earbench.training.schedule import Schedule

_PEAK_RATE, _CONTINUING_RATE = 5e-3, 3e-3
_CHECKS = 20
_VALIDATION_BATCHES = 6
_SYNTHETIC_NOISES = 1200
_SECOND_STAGE_CLIPS = 4
"""Of each batch; they are enough for so small a network."""


class Figures(NamedTuple):
    """How the network does at one step, on validation clips at 0 dB SNR."""

    step: int
    loss: float
    output_snr_db: float
    envelope_correlation: float


def checkpoints(
    training: Corpus,
    held_out: Corpus,
    schedule: Schedule,
    seed: int,
    start: Weights | None,
) -> Iterator[tuple[Figures, Weights]]:
    """Train, and yield the network now and then."""
    torch.manual_seed(seed % 2**63)
    mixer = ClipMaker(training, generator_for(seed, "training"), min(_SYNTHETIC_NOISES, 4 * schedule.steps))
    validation = _validation_batches(held_out, min(_VALIDATION_BATCHES, schedule.steps))
    network = GainNetwork()
    if start:
        # Weights without a second stage get a new one.
        network.load_state_dict(
            {name: torch.from_numpy(values) for name, values in start.items()}, strict=False
        )
        yield _validated(network, validation, 0)
    peak_rate = _CONTINUING_RATE if start else _PEAK_RATE
    optimiser, random = Optimiser(network), generator_for(seed, "state")
    state, batches = None, endless_batches(mixer)
    for step, share_of_rate, is_check in schedule.run(_CHECKS):
        batch = next(batches)
        estimate, state = network(torch.from_numpy(batch.features), state)
        optimiser.step(_assessed(network, batch, estimate, _SECOND_STAGE_CLIPS)[0], peak_rate * share_of_rate)
        # Most clips begin where another ended, so the network learns to run for long and through changes.
        state = state * torch.from_numpy(random.random((BATCH_CLIPS, 1)) < 0.6)
        if is_check:
            yield _validated(network, validation, step)


def _assessed(
    network: GainNetwork, batch: Batch, estimate: Estimate, clips: int
) -> tuple[Tensor, Assessment, Tensor]:
    """Return the loss and, for the last `clips`, the assessment after both stages and the corrections."""
    gains = gains_of(estimate.logits)
    output = synthesise(batch.spectra, gains)
    loss = assess(output, batch.speech).loss_of_bands() + snr_loss(estimate.snr_bels, batch.snr_db)
    # The band gains also serve alone, so the second stage's error must not reach them.
    output, gains, logits = (part[-clips:].detach() for part in (output, gains, estimate.logits))
    spectra = batch.spectra[-clips:]
    bins = np.stack([BinFeatures()(clip[::FINE_STRIDE, :HEARD_BINS]) for clip in spectra])
    corrections = network.bins(torch.from_numpy(bins), torch.from_numpy(batch.features[-clips:]), logits)
    final = assess(corrected(output, spectra, gains, corrections), batch.speech[-clips:])
    return loss + final.loss_of_bins(), final, corrections


def _validation_batches(corpus: Corpus, count: int) -> list[Batch]:
    mixer = ClipMaker(corpus, generator_for("validation"), 10 * count)
    return [stacked([example_of(mixer.at(0)) for _ in range(BATCH_CLIPS)]) for _ in range(count)]


@torch.no_grad()
def _validated(network: GainNetwork, validation: list[Batch], step: int) -> tuple[Figures, Weights]:
    weights = {name: values.numpy().copy() for name, values in network.state_dict().items()}
    figures = []
    for batch in validation:
        estimate, _ = network(torch.from_numpy(batch.features))
        loss, final, corrections = _assessed(network, batch, estimate, BATCH_CLIPS)
        figures.append([float(figure) for figure in (loss, -final.waveform_db, final.correlation)])
    # What is validated here must be what the processors compute.
    bands = Network(weights)(batch.features[0])
    np.testing.assert_allclose(bands.gains, gains_of(estimate.logits[0]), atol=0.01)
    np.testing.assert_allclose(bands.snr_db, 10 * estimate.snr_bels[0], atol=0.1)
    by_bin = BinNetwork(weights)(batch.spectra[0, :, :HEARD_BINS], batch.features[0], bands)
    np.testing.assert_allclose(by_bin, corrections[0], atol=0.01)
    return Figures(step, *np.mean(figures, axis=0).tolist()), weights
