"""Scores for scenes that pass through the pipeline: the same audio that listeners hear."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from earbench.errors import EarbenchError, listing
from earbench.evaluation.batch.batch_run import run_batch
from earbench.evaluation.inversion.phase_inversion import hilbert_transform
from earbench.evaluation.inversion.take_alignment import in_time_with
from earbench.evaluation.metrics import Metric, Needs
from earbench.evaluation.metrics.registry import resolve_metrics
from earbench.evaluation.pairs import Takes, split_channels
from earbench.evaluation.scoring.items import Case, Inversion, Output, common_cases
from earbench.evaluation.scoring.output_scorer import Options, storable
from earbench.stimuli.audiogram import Hearing
from earbench.stimuli.output_timing import has_exact_delay
from earbench.stimuli.pipeline import Condition, Stimulus, render
from earbench.stimuli.processors.base import Unprocessed
from earbench.stimuli.processors.hearing_loss import HearingLoss
from earbench.stimuli.processors.user import ProcessedFolder
from earbench.stimuli.scene import Scene, SceneRecipe
from earbench.stimuli.signal import Signal
from earbench.stimuli.spatial.receivers import OPEN_EARS, Pickup, picked


@dataclass(frozen=True)
class ScoredListener:
    """Someone to score for. `conditions` are those that they get in a version of their own, kept in `cache`."""

    name: str
    hearing: Hearing | None
    conditions: Mapping[str, Condition] = field(default_factory=dict)
    cache: Path | None = None


@dataclass(frozen=True)
class Rendering:
    """How a case's output is made. `file_stem` is for a file that does not bear its scene's name."""

    condition: Condition
    cache: Path | None
    file_stem: str | None = None

    def of(self, scene: Scene) -> Stimulus:
        if self.condition.lacking:
            raise EarbenchError(self.condition.lacking)
        return render(
            replace(scene, name=self.file_stem) if self.file_stem else scene, self.condition, self.cache
        )

    def without_loss(self, output_of: Callable[["Rendering"], Output]) -> Callable[[], Output] | None:
        """For `Output.before_hearing_loss`."""

        def output() -> Output:
            made = output_of(replace(self, condition=before_hearing_loss(self.condition)))
            note = "Scored without the step hearing_loss, as the metric applies the loss itself."
            return replace(made, notes=(*made.notes, note))

        return output if any(isinstance(step, HearingLoss) for step in self.condition.chain) else None


def score_scenes(
    recipes: Iterable[SceneRecipe],
    conditions: Iterable[Condition],
    asked: Iterable[str | Metric],
    out: Path,
    *,
    cache: Path | None,
    jobs: int | None,
    align: bool = True,
    listeners: Sequence[ScoredListener] = (),
    scheduler: str | None = None,
    borrow_from: Path | None = None,
) -> pd.DataFrame:
    """Score every scene in every condition, without its lead-in; write the table to `out` and return it.

    The table is that of `earbench.score`, with each recipe's labels and `stimulus_hash` as further columns.
    """
    metrics = [
        m.prepared(has_audiogram=any(one.hearing for one in listeners)) for m in resolve_metrics(asked)
    ]
    if not listeners and (names := [m.name for m in metrics if Needs.AUDIOGRAM in m.needs]):
        raise EarbenchError(f"{listing(names)} cannot be scored without a listener's audiogram.")
    renderings = renderings_for(conditions, listeners, cache)
    items = [SceneItem(recipe, renderings, align) for recipe in recipes]
    return score_scene_items(
        items, metrics, out, jobs=jobs, scheduler=scheduler, align=align, borrow_from=borrow_from
    )


def score_scene_items(
    items: Sequence["SceneItem"], metrics: Sequence[Metric], out: Path, *, align: bool, **where: Any
) -> pd.DataFrame:
    columns = [*dict.fromkeys(label for item in items for label in item.labels), "stimulus_hash"]
    return run_batch(items, metrics, Options(align), out, extra_columns=columns, **where)


def renderings_for(
    conditions: Iterable[Condition], listeners: Sequence[ScoredListener], cache: Path | None
) -> dict[Case, Rendering]:
    """A condition that anyone gets in a version of their own is scored for each listener."""
    renderings: dict[Case, Rendering] = {}
    for condition in conditions:
        name, common = condition.name, Rendering(condition, cache)
        if not any(name in listener.conditions for listener in listeners):
            renderings |= dict.fromkeys(
                common_cases(name, {one.name: one.hearing for one in listeners}), common
            )
            continue
        versions: dict[object, str] = {}
        for listener in listeners:
            own = (
                Rendering(listener.conditions[name], listener.cache)
                if name in listener.conditions
                else common
            )
            version = versions.setdefault(_identity(own) or listener.name, listener.name)
            renderings[Case(name, listener.name, listener.hearing, version)] = own
    return renderings


def before_hearing_loss(condition: Condition) -> Condition:
    """What a model of an impaired ear is to hear of a condition: it brings the loss, which must count once."""
    *before, last = condition.chain
    if any(isinstance(step, HearingLoss) for step in before):
        raise EarbenchError(
            f"Condition '{condition.name}' goes on after hearing_loss, and a model of the listener's ear would "
            "count that loss twice. Put hearing_loss last in the chain."
        )
    return (
        replace(condition, chain=tuple(before) or (Unprocessed(),))
        if isinstance(last, HearingLoss)
        else condition
    )


def _identity(rendering: Rendering) -> tuple[object, ...] | None:
    """A user's algorithm may be random, so its output is the same only from the same cache."""
    try:
        return *rendering.condition.fingerprint(), rendering.condition.foreign and rendering.cache
    except EarbenchError:
        return None  # The rows will say why.


@dataclass(frozen=True)
class SceneItem:
    """One scene and its cases."""

    recipe: SceneRecipe
    renderings: Mapping[Case, Rendering]
    align: bool

    @property
    def name(self) -> str:
        return storable(self.recipe.name)

    @property
    def labels(self) -> Mapping[str, str | float]:
        return self.recipe.labels

    @property
    def cases(self) -> Sequence[Case]:
        return list(self.renderings)

    @property
    def recording(self) -> Path | None:
        return self.recipe.whole_recording

    @cached_property
    def _scene(self) -> Scene:
        return self.recipe.build()

    @cached_property
    def _quadrature(self) -> Scene:
        return self._scene.quadrature()

    def reference(self) -> Signal:
        return self._scene.reference.excerpt(*self._scene.scored)

    def output(self, case: Case) -> Output:
        return self._output(self.renderings[case])

    def _output(self, rendering: Rendering) -> Output:
        stimulus, chain = rendering.of(self._scene), rendering.condition.chain
        return Output(
            stimulus.signal,
            start=self._scene.scored[0],
            fed=self._scene.heard(),
            declared_delay_samples=stimulus.declared_delay_samples,
            delay_is_exact=has_exact_delay(chain),
            before_hearing_loss=rendering.without_loss(self._output),
            notes=stimulus.conversions,
            inversion=partial(self._inversion, rendering, stimulus),
            columns={"stimulus_hash": stimulus.hash},
            in_pascals=True,
        )

    def _inversion(self, rendering: Rendering, plus: Stimulus) -> Inversion:
        scene = self._scene
        if not scene.noise.pascals.any():
            no_estimate = EarbenchError("The scene is in quiet.")
            return Inversion((), partial(self._takes, plus, plus, no_estimate, False), in_quiet=True)
        minus = rendering.of(scene.inverted())
        hilbert: Stimulus | EarbenchError
        try:
            hilbert = rendering.of(self._quadrature)
        except EarbenchError as error:
            hilbert = error
        hashes = (
            scene.noise.content_hash(),
            minus.hash,
            hilbert.hash if isinstance(hilbert, Stimulus) else "",
        )
        # Recordings made elsewhere may each start at another moment, whatever delay is declared.
        is_recorded = any(isinstance(processor, ProcessedFolder) for processor in rendering.condition.chain)
        may_slip = self.align and (is_recorded or plus.declared_delay_samples is None)
        return Inversion(hashes, partial(self._takes, plus, minus, hilbert, may_slip))

    def _takes(
        self, plus: Stimulus, minus: Stimulus, hilbert: Stimulus | EarbenchError, may_slip: bool, delay: int
    ) -> list[Takes]:
        scene, first = self._scene, plus.signal
        count = len(first.channels)
        baseline: Pickup = "open_ears" if OPEN_EARS[0] in scene.speech.channels else "front"
        start, stop = max(scene.scored[0] + delay, 0), min(scene.scored[1] + delay, first.sample_count)

        def scored(signal: Signal) -> list[Signal]:
            return split_channels(signal.excerpt(start, stop))

        def fed(part: Signal) -> list[Signal]:
            """Each output channel's input; one made from several is held against the first."""
            channels = split_channels(picked(part, baseline).excerpt(*scene.scored))
            return channels if len(channels) == count else channels[:1] * count

        second = _in_time(minus.signal, first, "The take with inverted noise", may_slip)
        residuals: Sequence[Signal | None]
        try:
            if isinstance(hilbert, EarbenchError):
                raise hilbert
            expected = hilbert_transform(first)
            third = _in_time(hilbert.signal, expected, "The Hilbert take", may_slip)
            residuals, note = scored(first.with_pascals((third.pascals - expected.pascals) / 2)), ""
        except EarbenchError as error:
            residuals, note = [None] * count, f"No error estimate. {error}"
        if count < len(scene.reference.channels):
            note = f"The benefit is over the input channel '{scene.speech.channels[0]}'. {note}".strip()
        parts = scored(first), scored(second), fed(scene.speech), fed(scene.noise), residuals
        spans = tuple((begin - scene.scored[0], end - scene.scored[0]) for begin, end in scene.noisy_parts)
        return [Takes(a, b, s, n, r, note, spans) for a, b, s, n, r in zip(*parts, strict=True)]


def _in_time(take: Signal, first: Signal, what: str, may_slip: bool) -> Signal:
    if len(take.channels) != len(first.channels):
        raise EarbenchError(
            f"{what} has {len(take.channels)} channels and the first take {len(first.channels)}. "
            "Make all takes in the same way."
        )
    if not take.pascals.any():
        raise EarbenchError(f"{what} is silent. Check what produced it.")
    if not may_slip:
        return take
    return in_time_with(first, take, what).signal
