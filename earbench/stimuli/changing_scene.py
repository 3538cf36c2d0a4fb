"""Scenes that change over time: one part after another, each made as a scene is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import accumulate, cycle, groupby, pairwise
from typing import Any

import numpy as np

from earbench.stimuli.levels import active_level_db_spl
from earbench.stimuli.material import Recording
from earbench.stimuli.noises import NoiseSource
from earbench.stimuli.scene import Scene, SceneRecipe
from earbench.stimuli.signal import Samples, Signal
from earbench.stimuli.spatial.layout import Layout
from earbench.stimuli.spatial.loudspeakers import at_outputs

_FADE_S = 0.05
_PAUSE_S = 0.25
_LONGEST_RINGING_S = 5.0


@dataclass(frozen=True)
class Part:
    """What is None or empty is as in the scene. `noise_deg` takes the place of all the layout's noise."""

    seconds: float
    label: str | None = None
    speech: bool = True
    speech_db_spl: float | None = None
    talker_deg: float | None = None
    is_quiet: bool = False
    noise: NoiseSource | None = None
    noise_db_spl: float | None = None
    noise_deg: tuple[float, ...] = ()

    def placed_in(self, layout: Layout | None) -> Layout | None:
        if layout and self.talker_deg is not None:
            layout = replace(layout, talker_deg=self.talker_deg)
        if layout and self.noise_deg:
            layout = replace(layout, ring=0, sphere=(), noise_deg=self.noise_deg, competing_deg=())
        return layout

    @property
    def has_snr(self) -> bool:
        return self.speech and not self.is_quiet

    @property
    def name(self) -> str:
        return self.label or self._content

    def describe(self) -> str:
        return f"{self.seconds:g} s of {self._content}" + (f" (“{self.label}”)" if self.label else "")

    @property
    def _content(self) -> str:
        def source(name: str, azimuths_deg: Sequence[float | None], level_db_spl: float | None) -> str:
            places = ", ".join(f"{azimuth:g}°" for azimuth in azimuths_deg if azimuth is not None)
            return (
                name
                + (places and f" from {places}")
                + ("" if level_db_spl is None else f" at {level_db_spl:g} dB SPL")
            )

        noise = source(self.noise.name if self.noise else "noise", self.noise_deg, self.noise_db_spl)
        if not self.speech:
            return "silence" if self.is_quiet else noise
        return f"{source('speech', [self.talker_deg], self.speech_db_spl)} in {'quiet' if self.is_quiet else noise}"


def with_loudspeakers_for(layout: Layout, parts: Sequence[Part]) -> Layout:
    used = (each for part in parts for each in (part.placed_in(layout) or layout).loudspeakers_deg)
    return replace(
        layout, further_deg=tuple(each for each in dict.fromkeys(used) if each not in layout.loudspeakers_deg)
    )


@dataclass(frozen=True)
class _Passage(Recording):
    """Sentences at one level, with pauses between them, faded out after `seconds`."""

    sentences: tuple[Recording, ...]
    seconds: float

    def load(self, rate_hz: int) -> Signal:
        sounds = [one.load(rate_hz).amplified(-one.active_level_db_spl(rate_hz)) for one in self.sentences]
        samples = np.zeros((max(len(sound.channels) for sound in sounds), round(self.seconds * rate_hz)))
        start = 0
        for sound in sounds:
            room = samples[:, start : start + sound.sample_count]
            room += sound.pascals[:, : room.shape[1]]
            start += sound.sample_count + round(_PAUSE_S * rate_hz)
        fade = _fade_in(rate_hz)
        samples[:, -len(fade) :] *= fade[::-1]
        return Signal(samples, rate_hz)

    def active_level_db_spl(self, rate_hz: int) -> float:
        level_db_spl = active_level_db_spl(self.load(rate_hz))
        return level_db_spl if np.isfinite(level_db_spl) else 0.0


@dataclass(frozen=True, kw_only=True)
class ChangingRecipe(SceneRecipe):
    """Its speech begins with the scene's recording, and goes on through the `pool`. All the parts are scored.

    The first part's noise fills the lead-in. A noise runs on for as long as it stays the same and in the same place.
    """

    parts: tuple[Part, ...]
    pool: tuple[Recording, ...]

    @property
    def spoken(self) -> tuple[Recording, ...]:
        return tuple(dict.fromkeys(one for passage in self._passages for one in passage.sentences))

    @property
    def whole_recording(self) -> None:
        return None

    @property
    def spans(self) -> list[tuple[int, int]]:
        """Each part's range of samples."""
        times_s = (self.lead_in_s, *(part.seconds for part in self.parts))
        return list(pairwise(accumulate(round(time_s * self.rate_hz) for time_s in times_s)))

    def build(self) -> Scene:
        return replace(self._joined(SceneRecipe.build), head=self.layout.head if self.layout else None)

    def feeds(self) -> Scene:
        def at_all_loudspeakers(recipe: SceneRecipe) -> Scene:
            scene, outputs_deg = recipe.feeds(), self.layout.loudspeakers_deg if self.layout else None
            return replace(
                scene,
                speech=at_outputs(scene.speech, outputs_deg),
                noise=at_outputs(scene.noise, outputs_deg),
            )

        return self._joined(at_all_loudspeakers)

    @cached_property
    def _passages(self) -> list[_Passage]:
        """One for each part; without sentences where nobody speaks."""
        at = self.pool.index(self.speech)
        waiting, passages = cycle(self.pool[at:] + self.pool[:at]), []
        for part in self.parts:
            sentences, filled_s = [], 0.0
            while part.speech and filled_s < part.seconds:
                sentences.append(next(waiting))
                filled_s += sentences[-1].duration_s + _PAUSE_S
            first = sentences[0] if sentences else self.speech
            passages.append(_Passage(first.name, first.path, first.stamp, tuple(sentences), part.seconds))
        return passages

    def _joined(self, made: Callable[[SceneRecipe], Scene]) -> Scene:
        scored = self.spans[0][0], self.spans[-1][1]
        count = scored[1] + round(self.tail_s * self.rate_hz)
        speech, noise = list(self._speeches(made)), list(self._noises(made, count))
        widest = max((sound for _, sound in speech + noise), key=lambda sound: len(sound.channels))

        def added(sounds: list[tuple[int, Signal]]) -> Signal:
            total = np.zeros((len(widest.channels), count))
            for start, sound in sounds:
                samples = self._on_same_channels(sound, widest.excerpt(0, 1))[0].pascals
                total[:, start : start + sound.sample_count] += samples[:, : count - start]
            return widest.with_pascals(total)

        noisy = tuple(span for part, span in zip(self.parts, self.spans, strict=True) if part.has_snr)
        return Scene(self.name, added(speech), added(noise), scored, noisy_parts=noisy)

    def _plain(self, part: Part, **changes: Any) -> SceneRecipe:
        own = {field.name: getattr(self, field.name) for field in fields(SceneRecipe)}
        return replace(SceneRecipe(**own), layout=part.placed_in(self.layout), **changes)

    def _speeches(self, made: Callable[[SceneRecipe], Scene]) -> Iterator[tuple[int, Signal]]:
        """Where each begins, and its sound, which rings on into the next part."""
        tail_s = _LONGEST_RINGING_S if self.layout and self.layout.reverberation else self.tail_s
        for part, passage, (start, _) in zip(self.parts, self._passages, self.spans, strict=True):
            if part.speech:
                level_db_spl = self.speech_db_spl if part.speech_db_spl is None else part.speech_db_spl
                recipe = self._plain(
                    part, speech=passage, noise=None, speech_db_spl=level_db_spl, lead_in_s=0, tail_s=tail_s
                )
                yield start, made(recipe).speech

    def _noises(self, made: Callable[[SceneRecipe], Scene], count: int) -> Iterator[tuple[int, Signal]]:
        """Each fades in as its first part begins, and out as the next begins."""
        fade, spans, own_db_spl = _fade_in(self.rate_hz), self.spans, self.speech_db_spl - self.snr_db

        def noise_of(place: int) -> tuple[NoiseSource | None, tuple[float, ...]]:
            part = self.parts[place]
            return None if part.is_quiet else part.noise or self.noise, part.noise_deg

        for (source, _), group in groupby(range(len(spans)), noise_of):
            if source is None:
                continue
            places = list(group)
            first, last = places[0], places[-1]
            start = spans[first][0] if first else 0
            stop = spans[last][1] + len(fade) if last + 1 < len(spans) else count
            recipe = self._plain(
                self.parts[first],
                speech=replace(
                    self._passages[first],
                    sentences=(self.speech,),
                    seconds=(spans[last][1] - spans[first][0]) / self.rate_hz,
                ),
                noise=source,
                lead_in_s=(spans[first][0] - start) / self.rate_hz,
                tail_s=(stop - spans[last][1]) / self.rate_hz,
                stretch=(*self.stretch, f"part {first + 1}"),
            )
            levels_db_spl = [self.parts[place].noise_db_spl for place in places]
            gains_db = np.repeat([0 if level is None else level - own_db_spl for level in levels_db_spl], 2)
            knots = [edge for place in places for edge in (spans[place][0] + len(fade), spans[place][1])]
            gains = 10 ** (np.interp(np.arange(start, stop), knots, gains_db) / 20)
            if first:
                gains[: len(fade)] *= fade
            if last + 1 < len(spans):
                gains[-len(fade) :] *= fade[::-1]
            noise = made(recipe).noise
            yield start, noise.with_pascals(noise.pascals * gains)


def _fade_in(rate_hz: int) -> Samples:
    """With its mirror image, it keeps the power of two unrelated sounds."""
    count = round(_FADE_S * rate_hz)
    return np.sin(np.pi / 2 * (np.arange(count) + 0.5) / count)
