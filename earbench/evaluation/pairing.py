"""A reference and a condition's output brought to one rate, time and length, channel by channel."""

from dataclasses import dataclass

import numpy as np

from earbench.errors import EarbenchError
from earbench.evaluation.items import Output
from earbench.evaluation.pairs import Pair, check_duration, once_per_signal, split_channels
from earbench.stimuli.alignment import find_delay
from earbench.stimuli.signal import Signal

# Codecs and block processing drop a little at the ends. More than both of these is a truncated file.
_HARMLESS_LOSS_S = 0.25
_HARMLESS_LOSS_OF_ENERGY = 0.01


@dataclass(frozen=True)
class Pairing:
    """The pair of each channel; the delay that was removed; and what else was done."""

    pairs: list[Pair]
    delay_samples: int | None
    delay_ms: float | None
    notes: list[str]


def channel_names(reference: Signal, processed: Signal) -> tuple[str, ...]:
    """Name the rows. A single channel on either side is compared with each channel of the other."""
    if len({len(reference.channels), len(processed.channels)} - {1}) > 1:
        raise EarbenchError(
            f"The reference has {len(reference.channels)} channels and the processed signal "
            f"{len(processed.channels)}. Give both the same number, or one of them a single channel."
        )
    return max(processed.channels, reference.channels, key=len)


def pair_up(reference: Signal, output: Output, *, align: bool) -> Pairing:
    """Remove the delay, unless `align` is false, and convert the output to the reference's rate."""
    processed, notes = output.signal, list(output.notes)
    names = channel_names(reference, processed)
    check_duration(reference, "The reference")
    check_duration(processed, "The processed signal")
    delay = _delay_samples(reference, output) if align else None
    delay_ms = None if delay is None else 1000 * delay / processed.rate_hz

    # The shift comes first: at the output's own rate it is a whole number of samples.
    ratio = reference.rate_hz / processed.rate_hz
    start = output.start + (delay or 0)
    span = (
        round(max(-start, 0) * ratio),
        min(round((processed.sample_count - start) * ratio), reference.sample_count),
    )
    notes += _check_coverage(reference, processed, span)
    moved = processed.excerpt(start, max(processed.sample_count, start + 1))
    if ratio != 1:
        notes.append(f"Converted from {processed.rate_hz} to {reference.rate_hz} Hz.")
    moved = moved.resampled(reference.rate_hz).excerpt(0, reference.sample_count)
    if len(processed.channels) < len(names):
        notes.append("The one processed channel is compared with each channel of the reference.")

    references, outputs = (split_channels(s) * (len(names) // len(s.channels)) for s in (reference, moved))
    pairs = [Pair(one, other, span) for one, other in zip(references, outputs, strict=True)]
    return Pairing(pairs, delay, delay_ms, notes)


def two_eared(reference: Signal, pairing: Pairing) -> Pair:
    """Join the pairs of two channels, left and right. A single channel goes to both ears."""
    left, right = pairing.pairs[0], pairing.pairs[-1]
    processed = Signal(np.vstack([left.processed.pascals, right.processed.pascals]), reference.rate_hz)
    return Pair(_in_both_ears(reference), processed, left.span)


@once_per_signal
def _in_both_ears(signal: Signal) -> Signal:
    return Signal(signal.pascals[[0, -1]], signal.rate_hz)


def _delay_samples(reference: Signal, output: Output) -> int:
    if output.declared_delay_samples is not None:
        return output.declared_delay_samples
    fed = _finite(output.fed or reference).resampled(output.signal.rate_hz)
    return find_delay(reference=fed, processed=_finite(output.signal))


def _finite(signal: Signal) -> Signal:
    """Silence the channels that will fail for NaN, so that the others are still scored."""
    usable = np.isfinite(signal.pascals).all(axis=1, keepdims=True)
    return signal if usable.all() else signal.with_pascals(np.where(usable, signal.pascals, 0))


def _check_coverage(reference: Signal, processed: Signal, span: tuple[int, int]) -> list[str]:
    covered_s = max(span[1] - span[0], 0) / reference.rate_hz
    if reference.duration_s - covered_s <= _HARMLESS_LOSS_S and covered_s > reference.duration_s / 2:
        return []
    energy = _finite(reference).pascals ** 2
    lost = energy.sum() - energy[:, span[0] : max(span)].sum()
    is_cut_short = processed.duration_s < reference.duration_s - _HARMLESS_LOSS_S
    if covered_s == 0 or lost > energy.sum() * (_HARMLESS_LOSS_OF_ENERGY if is_cut_short else 0.5):
        raise EarbenchError(
            f"The processed signal is too short: it covers {covered_s:.2f} s of the reference's "
            f"{reference.duration_s:.2f} s. Check that it is whole and belongs to this reference."
        )
    return [f"Scored over the {covered_s:.2f} s of {reference.duration_s:.2f} s that both signals cover."]
