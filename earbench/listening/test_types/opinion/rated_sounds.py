"""The sounds of a rating test. Each is made by itself, so that a set may be of any size."""

from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from earbench.listening.listener import Listener
from earbench.listening.presentation import Presented, present_clean, with_loudness
from earbench.listening.test_types.scene_tests import SceneTest
from earbench.stimuli.finished import REFERENCE, FileSet, FinishedRecipe
from earbench.stimuli.levels import loudness_db
from earbench.stimuli.signal import Signal

_BYTES_IN_MEMORY = 400e6
_FEWEST_IN_MEMORY, _BYTES_PER_SAMPLE = 16, 16


class RatedSounds:
    """Sounds are heard one after the other, so finished files are neither aligned nor padded.

    They need not even hold the same recording, as with speech synthesis.
    """

    def __init__(self, test: SceneTest) -> None:
        self._test, self._typical = test, next(iter(test.items))
        first = test.items[self._typical]
        size = _BYTES_PER_SAMPLE * first.rate_hz * (first.speech.duration_s + 1)
        self._sound = lru_cache(max(_FEWEST_IN_MEMORY, round(_BYTES_IN_MEMORY / size)))(self._render)
        self._file = lru_cache(_FEWEST_IN_MEMORY)(self._render_file)
        self._files_db = cache(self._measure_files)

    def of(self, item: str, listener: Listener, name: str) -> Presented:
        return self._sound(item, self._test.staging.stand_in_for(listener), name)

    def of_file(self, file: Path, listener: Listener) -> Presented:
        """A gold item or a trap, at the rate and loudness of the test's own sounds."""
        return self._file(file, self._test.staging.stand_in_for(listener))

    def clean(self, item: str, listener: Listener) -> Signal:
        """What a simulated listener compares a sound with: the reference, or else the item's first file."""
        return self.of(item, listener, self._guide(item)).signal

    def _guide(self, item: str) -> str:
        recipe = self._test.items[item]
        return next(iter(recipe.files.files)) if isinstance(recipe, FinishedRecipe) else REFERENCE

    def _render(self, item: str, listener: Listener, name: str) -> Presented:
        recipe, policy = self._test.items[item], self._test.settings.loudness
        if isinstance(recipe, FinishedRecipe):
            alone = replace(recipe, files=recipe.files.only([name]))
            if recipe.files.full_scale_db_spl is None:
                below_db = (
                    0.0
                    if policy == "matched"
                    else max(self._files_db(item).values()) - self._files_db(item)[name]
                )
                alone = replace(alone, speech_db_spl=recipe.speech_db_spl - below_db)
                return self._test.presented(alone.build(), listener, name)
            recipe = alone
        presented, guide = self._test.presented(recipe.build(), listener, name), self._guide(item)
        if name == guide or policy == "as_processed":
            return presented
        return with_loudness(presented, policy, self._sound(item, listener, guide).signal)

    def _measure_files(self, item: str) -> dict[str, float]:
        recipe = self._test.items[item]
        assert isinstance(recipe, FinishedRecipe)
        return {name: loudness_db(recipe.files.read(name)) for name in recipe.files.files}

    def _render_file(self, file: Path, listener: Listener) -> Presented:
        typical = self._sound(self._typical, listener, self._guide(self._typical)).signal
        scene = FileSet(file.stem, {REFERENCE: file}, None).scene(loudness_db(typical), is_matched=True)
        presented = present_clean(scene.reference, scene, name="known answer")
        return replace(presented, signal=presented.signal.resampled(typical.rate_hz))
