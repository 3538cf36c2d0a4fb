"""The sound of one sentence or word: processed for headphones, or as it is for real aids in a ring."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

from earbench.evaluation.scoring.scene_items import before_hearing_loss
from earbench.listening.listener import Listener
from earbench.listening.presentation import Presented, present_clean, present_condition
from earbench.listening.trials import Staging
from earbench.stimuli.noises import NoiseSource
from earbench.stimuli.pipeline import Condition
from earbench.stimuli.processors.microphones import Unaided
from earbench.stimuli.scene import SceneRecipe
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Signal
from earbench.stimuli.spatial.loudspeakers import LOOP_S, at_outputs, running_noise

NOISE_MARGIN_S = 0.5
"""How much is heard before and after the speech, unless the test says otherwise."""


@dataclass(frozen=True)
class ItemSound:
    presented: Presented
    clean: Signal
    running_noise: Signal | None = None


class ItemSounds:
    def __init__(self, staging: Staging) -> None:
        self._staging = staging
        # The player keeps a noise running for as long as it gets the very same signal.
        self._noise: Callable[..., Signal] = lru_cache(2)(self._running_noise)

    def of(self, recipe: SceneRecipe, condition: Condition, listener: Listener, margin_s: float) -> ItemSound:
        if condition.device and not listener.simulated:
            return self._over_loudspeakers(recipe, margin_s)
        scene = recipe.build()
        if condition.device:
            condition = Condition(condition.name, (Unaided(),))
        if listener.simulated:
            condition = before_hearing_loss(condition)
        # No scene comes twice, so a cache would only fill the disk.
        presented = present_condition(scene, condition, None, margin_s)
        return ItemSound(presented, present_clean(scene.reference, scene, margin_s).signal)

    def describe(self) -> str:
        if not any(condition.device for condition in self._staging.conditions):
            return ""
        return (
            f" The scene played unprocessed over loudspeakers. The noise, a loop of {LOOP_S[1] - LOOP_S[0]} s, began "
            f"{self._staging.lead_in_s:g} s before a list and ran on between sentences. Before each list the "
            "experimenter set up the device and confirmed it; the listener’s screen did not name it."
        )

    def _over_loudspeakers(self, recipe: SceneRecipe, margin_s: float) -> ItemSound:
        scene = replace(recipe, noise=None, lead_in_s=margin_s).feeds()
        speech = present_clean(
            at_outputs(scene.speech, self._staging.loudspeakers_deg), scene, margin_s, "loudspeakers"
        )
        level_db_spl = round(recipe.speech_db_spl - recipe.snr_db, 6)
        noise = self._noise(recipe.noise, level_db_spl, recipe.rate_hz) if recipe.noise else None
        return ItemSound(speech, speech.signal, noise)

    def _running_noise(self, source: NoiseSource, level_db_spl: float, rate_hz: int) -> Signal:
        staging = self._staging
        assert staging.layout
        random = generator_for(staging.seed, "running noise", source.name)
        return at_outputs(
            running_noise(staging.layout, source, level_db_spl, rate_hz, random), staging.loudspeakers_deg
        )
