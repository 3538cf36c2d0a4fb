"""A reference and a condition's output brought to one rate, time and length, channel by channel."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from earbench.errors import EarbenchError
from earbench.evaluation.metrics import Needs
from earbench.evaluation.pairs import Pair, check_duration, once_per_signal, split_channels
from earbench.evaluation.scoring.items import Output
from earbench.stimuli.delay_course import Course
from earbench.stimuli.fractional_delay import without_fractional_delay
from earbench.stimuli.output_timing import TAIL_S, OutputTiming, describe_change, time_output
from earbench.stimuli.signal import Signal

# Codecs and block processing drop a little at the ends. More than both of these is a truncated file.
_HARMLESS_LOSS_S = 0.25
_HARMLESS_LOSS_OF_ENERGY = 0.01
_MUCH_LONGER = 1.3
_HARMLESS_CHANGE_S = 0.001  # to a metric of envelopes or spectra
# The functions of `earbench.metrics` are mostly called one after another on the same pair.
_LATEST_TIMING: dict[tuple[object, ...], OutputTiming] = {}


@dataclass(frozen=True)
class AlignedPair:
    """A pair; the delay that it had, where there is one; and what was done to it."""

    pair: Pair
    delay_samples: int | None
    notes: list[str]


def channel_names(reference: Signal, processed: Signal) -> tuple[str, ...]:
    """Name the rows. A single channel on either side is compared with each channel of the other."""
    if len({len(reference.channels), len(processed.channels)} - {1}) > 1:
        raise EarbenchError(
            f"The reference has {len(reference.channels)} channels and the processed signal "
            f"{len(processed.channels)}. Give both the same number, or one of them a single channel."
        )
    return max(processed.channels, reference.channels, key=len)


def unpaired(output: Output, channel: int | None) -> AlignedPair:
    """One channel, or for `None` both ears, for a metric that needs no reference."""
    signal = output.signal
    check_duration(signal, "The processed signal")
    heard = _in_both_ears(signal) if channel is None else split_channels(signal)[channel]
    return AlignedPair(_alone(heard), None, list(output.notes))


def _alone(processed: Signal) -> Pair:
    return Pair(processed.excerpt(0, 0), processed, (0, 0))


class Pairing:
    """One output against its reference. Without `align`, delay and drift are left in."""

    def __init__(self, reference: Signal, output: Output, *, align: bool) -> None:
        self._count = len(channel_names(reference, output.signal))
        check_duration(reference, "The reference")
        check_duration(output.signal, "The processed signal")
        self._reference, self._output, self._align = reference, output, align
        self._aligned: dict[int | None, AlignedPair] = {}
        self._finely_aligned: dict[int | None, AlignedPair] = {}

    def paired(self, channel: int | None, needs: Needs) -> AlignedPair:
        """Return one channel at its own time, or for `None` both ears at a common one."""
        course = self.timing.common if channel is None else self.timing.channels[channel]
        if Needs.NO_REFERENCE in needs:
            whole = self._whole(channel, course)
            return replace(whole, pair=_alone(whole.pair.processed))
        if Needs.WHOLE_SIGNALS in needs:
            return self._whole(channel, course)
        if abs(course.change_s) > (0 if Needs.WAVEFORM in needs else _HARMLESS_CHANGE_S):
            start_s = self._output.start / self._output.signal.rate_hz
            raise EarbenchError(
                f"The processed signal's {describe_change(course, start_s)}. Samples were lost or added: "
                "make it again without dropouts, or use PESQ, which follows such changes."
            )
        if channel not in self._aligned:
            self._aligned[channel] = self._in_time(channel, course)
        aligned = self._aligned[channel]
        is_measured = self._align and not self._output.delay_is_exact
        if not (Needs.WAVEFORM in needs and is_measured):
            return aligned
        if channel not in self._finely_aligned:
            self._finely_aligned[channel] = _to_a_fraction(aligned)
        return self._finely_aligned[channel]

    @cached_property
    def timing(self) -> OutputTiming:
        reference, output = self._reference, self._output
        declared = output.declared_delay_samples
        if not self._align or (declared is not None and output.delay_is_exact):
            return OutputTiming.steady(declared if declared and self._align else 0, self._count)
        sounds = (sound and sound.content_hash() for sound in (reference, output.signal, output.fed))
        key = (*sounds, output.start, declared)
        if (timing := _LATEST_TIMING.get(key)) is None:
            timing = self._measured_timing()
            _LATEST_TIMING.clear()
            _LATEST_TIMING[key] = timing
        return timing

    def _measured_timing(self) -> OutputTiming:
        reference, output = self._reference, self._output
        stretch = output.start, output.start + reference.sample_count
        return time_output(
            fed=_finite(output.fed or reference).resampled(output.signal.rate_hz),
            output=_finite(output.signal),
            speech=output.fed and reference.excerpt(-stretch[0], reference.sample_count),
            stretch=stretch if output.fed else None,
            declared_delay_samples=output.declared_delay_samples,
        )

    def _in_time(self, channel: int | None, course: Course) -> AlignedPair:
        reference, processed, notes = self._sides(channel)
        if course.drift:
            notes.append(f"A clock drift of {course.drift * 1e6:+.1f} ppm was removed.")
            processed = course.steadied(processed)
        # The shift comes first: at the output's own rate it is a whole number of samples.
        ratio = reference.rate_hz / processed.rate_hz
        start = self._output.start + course.delay_samples
        span = (
            round(max(-start, 0) * ratio),
            min(round((processed.sample_count - start) * ratio), reference.sample_count),
        )
        notes += _check_coverage(self._reference, processed, span)
        moved = processed.excerpt(start, max(processed.sample_count, start + 1))
        moved = moved.resampled(reference.rate_hz).excerpt(0, reference.sample_count)
        return AlignedPair(Pair(reference, moved, span), course.delay_samples if self._align else None, notes)

    def _whole(self, channel: int | None, course: Course) -> AlignedPair:
        """A file as it is. Of a scene, all that may hold its speech, without the noise before and after."""
        reference, processed, notes = self._sides(channel)
        if self._output.fed:
            start = self._output.start + course.delay
            first, last = (
                start + course.drift * (self._output.start + n) + n for n in (0, reference.sample_count)
            )
            change = course.change_s * processed.rate_hz
            processed = processed.excerpt(max(round(first + min(change, 0)), 0), round(last + max(change, 0)))
        is_known = self._align and abs(course.change_s) <= _HARMLESS_CHANGE_S
        pair = Pair(reference, processed.resampled(reference.rate_hz), (0, reference.sample_count))
        return AlignedPair(pair, course.delay_samples if is_known else None, notes)

    def _sides(self, channel: int | None) -> tuple[Signal, Signal, list[str]]:
        reference, processed, notes = self._reference, self._output.signal, list(self._output.notes)
        if processed.rate_hz != reference.rate_hz:
            notes.append(f"Converted from {processed.rate_hz} to {reference.rate_hz} Hz.")
        if not (self.timing.is_found or self._output.fed):
            if processed.duration_s > _MUCH_LONGER * reference.duration_s:
                raise EarbenchError(
                    f"The processed signal lasts {processed.duration_s:.2f} s, and the reference's "
                    f"{reference.duration_s:.2f} s are nowhere in it. Check its sample rate, "
                    "and that the two belong together."
                )
            notes.append(
                "Nothing of the reference was found in it, so no delay was removed. Check that the two belong together."
            )
        if len(processed.channels) < self._count:
            notes.append("The one processed channel is compared with each channel of the reference.")
        if channel is None:
            notes += ["The one channel is heard in both ears."] * (self._count == 1)
            return _in_both_ears(reference), _in_both_ears(processed), notes
        one, other = (split_channels(s)[channel % len(s.channels)] for s in (reference, processed))
        return one, other, notes


def _to_a_fraction(aligned: AlignedPair) -> AlignedPair:
    """A recording is seldom late by whole samples, and half a sample would cap a ratio at about 15 dB."""
    pair = aligned.pair
    if (found := without_fractional_delay(*pair.overlap)) is None:
        return aligned
    moved = found[0].excerpt(-pair.span[0], pair.reference.sample_count - pair.span[0])
    note = f"A further delay of {found[1]:+.2f} samples was removed."
    return AlignedPair(Pair(pair.reference, moved, pair.span), aligned.delay_samples, [*aligned.notes, note])


@once_per_signal
def _in_both_ears(signal: Signal) -> Signal:
    return Signal(signal.pascals[[0, -1]], signal.rate_hz)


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
    # A file of the right length loses as much of its end as it is late.
    is_only_late = processed.duration_s >= reference.duration_s - _HARMLESS_LOSS_S and (
        reference.duration_s - covered_s <= TAIL_S + _HARMLESS_CHANGE_S
    )
    if covered_s == 0 or lost > energy.sum() * (0.5 if is_only_late else _HARMLESS_LOSS_OF_ENERGY):
        raise EarbenchError(
            f"The processed signal is too short: it covers {covered_s:.2f} s of the reference's "
            f"{reference.duration_s:.2f} s. Check that it is whole and belongs to this reference."
        )
    return [f"Scored over the {covered_s:.2f} s of {reference.duration_s:.2f} s that both signals cover."]
