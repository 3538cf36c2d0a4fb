"""What each interval of a forced choice holds."""

from dataclasses import replace
from functools import lru_cache

from earbench.listening.listener import Listener
from earbench.listening.own_conditions import own_condition
from earbench.listening.presentation import Presented, present_clean, present_condition, with_loudness
from earbench.listening.test_types.forced_choice.staircase import SNR
from earbench.listening.test_types.scene_tests import SceneTest
from earbench.listening.trials import Trial
from earbench.stimuli.finished import REFERENCE
from earbench.stimuli.levels import loudness_db
from earbench.stimuli.scene import Scene
from earbench.stimuli.signal import Signal

_NO_SPEECH_SNR_DB = -120.0
"""Not silence, of which a processor that is given the clean speech could make nothing."""
_SOUNDS_IN_MEMORY = 128


def as_setting(name: str, value: float) -> dict[str, float]:
    """A whole number goes as one, for a setting that takes no other."""
    return {name: int(value) if float(value).is_integer() else value}


class IntervalSounds:
    """The target is a condition with the staircase's value. The standard is one of three:

    - the `baseline`, at the same SNR;
    - without a baseline, the condition as the study has it;
    - in detection, the target without its speech. Each interval then has a stretch of noise of its own.
    """

    def __init__(
        self, test: SceneTest, baseline: str | None, vary: str | None, *, is_detection: bool
    ) -> None:
        self._test, self._baseline, self._vary, self._is_detection = test, baseline, vary, is_detection
        self._scene = lru_cache(4)(self._build)
        self._sound = lru_cache(_SOUNDS_IN_MEMORY)(self._render)

    def of(self, trial: Trial, listener: Listener) -> tuple[Signal | None, list[Presented]]:
        """The speech that is to be detected, if any, and a sound for each interval."""
        plan, test, listener = trial.plan, self._test, self._test.staging.stand_in_for(listener)
        item, target, order = plan["item"], trial.condition, plan["order"]
        snr_db, setting = (plan.get("value"), None) if self._vary == SNR else (None, plan.get("value"))
        if self._is_detection:
            stretches = [(test.name, str(plan["draw"]), str(n)) for n in range(len(order))]
            snrs_db = [snr_db if role == "target" else _NO_SPEECH_SNR_DB for role in order]
            heard = [
                self._render(item, listener, target, snr, setting, each)
                for snr, each in zip(snrs_db, stretches, strict=True)
            ]
            scene = self._scene(item, snr_db, stretches[order.index("target")])
            return present_clean(scene.reference, scene).signal, self._levelled(heard)
        pair = [
            self._sound(item, listener, target, snr_db, setting, ()),
            self._sound(
                item, listener, self._baseline or target, snr_db if self._baseline else None, None, ()
            ),
        ]
        by_role = dict(zip(("target", "standard"), self._levelled(pair), strict=True))
        return None, [by_role[role] for role in order]

    def _levelled(self, sounds: list[Presented]) -> list[Presented]:
        if (policy := self._test.settings.loudness) == "as_processed":
            return sounds
        softest = min((sound.signal for sound in sounds), key=loudness_db)
        return [with_loudness(sound, policy, softest) for sound in sounds]

    def _build(self, item: str, snr_db: float | None, stretch: tuple[str, ...]) -> Scene:
        recipe = replace(self._test.items[item], stretch=stretch)
        if snr_db is not None:
            recipe = replace(
                recipe, snr_db=snr_db, speech_db_spl=recipe.speech_db_spl - recipe.snr_db + snr_db
            )
        return recipe.build()

    def _render(
        self,
        item: str,
        listener: Listener,
        name: str,
        snr_db: float | None,
        setting: float | None,
        stretch: tuple[str, ...],
    ) -> Presented:
        scene = self._scene(item, snr_db, stretch)
        if name == REFERENCE or (snr_db is None and setting is None and not stretch):
            return self._test.presented(scene, listener, name)
        condition = next(condition for condition in self._test.staging.conditions if condition.name == name)
        tried = None if setting is None else as_setting(str(self._vary), setting)
        # No metric scores these sounds, so a cache would only fill the disk.
        return present_condition(scene, own_condition(condition, listener, tried), None)
