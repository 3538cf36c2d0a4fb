"""The listener follows one of two talkers, and answers a question on what that one said."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import pandas as pd
from pydantic import Field, model_validator

from earbench.analysis.results import Measure, Outcome, TestResults
from earbench.errors import EarbenchError
from earbench.evaluation.scoring.scene_items import before_hearing_loss
from earbench.listening.listener import Listener
from earbench.listening.orders import order_for
from earbench.listening.own_conditions import own_condition
from earbench.listening.pages import AttendPage, DevicePage, Key, message_page
from earbench.listening.presentation import present_clean, present_condition
from earbench.listening.test_types.attention.passages import BUILT_IN_PASSAGES, read_passages
from earbench.listening.test_types.attention.two_talkers import MARGIN_S, TwoTalkers
from earbench.listening.test_types.base import Tables, TestType
from earbench.listening.test_types.power_model import PowerModel
from earbench.listening.texts import Phrase
from earbench.listening.trials import (
    Histories,
    History,
    Kind,
    Prepared,
    Record,
    RunningResult,
    Staging,
    TestSettings,
    Trial,
    TrialInWords,
)
from earbench.stimuli.pipeline import Condition
from earbench.stimuli.processors.microphones import Unaided
from earbench.stimuli.processors.user import ProcessedFolder
from earbench.stimuli.scene import QUIET
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Samples, Signal
from earbench.stimuli.spatial.directions import Direction
from earbench.stimuli.spatial.loudspeakers import at_outputs
from earbench.wording import counted

SIDES = ("left", "right")
_CUE_S = (2.0, 3.0)
"""It varies, so that the onset cannot be foreseen, and no two intervals between markers are alike."""
_QUESTION_S = 7
_LENGTHS_S = (2, 600)
_Azimuth = Annotated[float, Field(ge=-360, le=360)]
_OF_PLAN = ("side", "voice", "item", "masker", "question")


class AttentionSettings(TestSettings):
    material: str = "builtin"
    folder: str | None = None
    trials: int = Field(20, ge=1, le=500)
    repeats: int = Field(1, ge=1, le=20)
    practice: int = Field(1, ge=0, le=20)
    talkers_deg: tuple[_Azimuth, _Azimuth] = (30.0, -30.0)
    speech_db_spl: float = Field(73.0, ge=0, le=110)
    noise: str = "babble"
    noise_db_spl: float = Field(70.0, ge=0, le=110)
    babble_s: float = Field(5.0, ge=1, le=60)
    speech_s: float | None = Field(None, ge=_LENGTHS_S[0], le=_LENGTHS_S[1])

    @model_validator(mode="after")
    def _left_comes_first(self) -> Self:
        left, right = ((azimuth_deg + 180) % 360 - 180 for azimuth_deg in self.talkers_deg)
        if left <= right:
            raise ValueError("talkers_deg is [left, right], and 90 is left. Write, say, [30, -30].")
        return self


class TargetTracking(PowerModel):
    """The spreads are those of 17 real listeners, in stretches of 33 s (Thornton et al. 2022)."""

    unit = "r"
    usual_effect, usual_effect_sd, usual_retest_sd = 0.02, 0.025, 0.07

    def assumptions(self, retest_sd: float) -> str:
        return (
            "The score is the EEG’s late tracking of the target. For the pupil, give the effect and both SDs in its "
            f"unit. {super().assumptions(retest_sd)} No trial is lost."
        )


class Attention(TestType):
    """Trials come in blocks of one condition. Each has a slot, which decides its voice, side and passages."""

    settings: AttentionSettings
    power_model = TargetTracking
    takes_devices = has_streams = True
    path_settings = ("material", "folder")
    columns: ClassVar = {
        "block": "The block's name, with its number in the order heard.",
        "side": "Where the talker to be followed stood: left or right.",
        "voice": "That talker's voice.",
        "item": "The passage that was to be followed.",
        "masker": "The passage that was to be ignored.",
        "question": "The question on the passage.",
        "answer": "The answer that the listener chose.",
        "correct": "True if that was the right one.",
        "options": "How many answers there were to choose from.",
        "heard_before": "True if a voided trial had played this passage already. Its answer is not analysed.",
    }

    def __init__(self, settings: AttentionSettings, staging: Staging) -> None:
        super().__init__(settings, staging)
        if staging.layout is None:
            raise EarbenchError("its talkers and babble need their places. Add a [layout] with noise_deg.")
        self.layout, self.conditions = staging.layout, {each.name: each for each in staging.conditions}
        for name, condition in self.conditions.items():
            if any(isinstance(processor, ProcessedFolder) for processor in condition.chain):
                raise EarbenchError(
                    f"'{name}' is a folder of finished files, but this test mixes each trial as it is needed. Give "
                    "the algorithm as a function or a command, or leave the condition out of this test."
                )
        self.table = BUILT_IN_PASSAGES if self.speech_is_synthetic else staging.resolve(settings.material)
        self.passages = read_passages(
            self.table, staging.resolve(settings.folder) if settings.folder else None
        )
        self._durations_s = {name: each.recording.duration_s for name, each in self.passages.items()}
        self._check_lengths()
        staging.noise(settings.noise)
        names = generator_for(staging.seed, self.name, "passages").permutation(list(self.passages)).tolist()
        voices = sorted({each.voice for each in self.passages.values()})
        by_voice = [[name for name in names if self.passages[name].voice == voice] for voice in voices]
        self._targets = [[name for name in own if self.passages[name].question] for own in by_voice]
        # Without passages of their own, maskers come from the far end of the targets.
        self._maskers = [
            [name for name in own if name not in targets] + targets[::-1]
            for own, targets in zip(by_voice, self._targets, strict=True)
        ]

    @property
    def speech_is_synthetic(self) -> bool:
        return self.settings.material == "builtin"

    def planned(self, listener: Listener) -> Iterator[Trial]:
        """From place to place the passages move on by one block, and after a full turn they change sides."""
        settings, staging, names = self.settings, self.staging, list(self.conditions)
        block_count, turn = len(names) * settings.repeats, listener.place - 1
        blocks = [("practice", names[0], block_count * settings.trials, settings.practice)]
        for repeat in range(settings.repeats):
            for index in order_for(listener, len(names), staging.order, staging.seed, self.name, repeat):
                first = (repeat * len(names) + index + turn) % block_count * settings.trials
                blocks.append((f"block-{len(blocks)}", names[index], first, settings.trials))
        for block_number, (block, condition, first, length) in enumerate(blocks):
            slots = first + generator_for(staging.seed, self.name, listener.seat, block).permutation(length)
            for number, slot in enumerate(slots.tolist(), 1):
                side = SIDES[(slot // 2 + slot + turn // block_count) % 2]
                plan = {"block": block_number, "number": number, "count": length, "side": side}
                plan |= self._facts(slot % 2, slot // 2, listener)
                yield Trial(f"{block}.{number}", plan, block, condition, training=not block_number)

    def next_trial(self, listener: Listener, history: History) -> Trial | None:
        answered = history.answered
        if "instructions" not in answered:
            return Trial("instructions", {"text": "attention_instructions"}, kind=Kind.MESSAGE)
        planned = list(self.planned(listener))
        trial = next((each for each in planned if each.key not in answered), None)
        begun = [
            r.trial for r in history.records if r.trial.block and not (r.void and r.void.kind == "refused")
        ]
        if trial is None or all(each.key != trial.key for each in begun):
            return trial
        return replace(trial, plan=trial.plan | self._in_place_of(trial, [*planned, *begun], listener))

    def prepare(self, trial: Trial, listener: Listener) -> Prepared:
        plan = trial.plan
        if trial.is_message:
            return Prepared(message_page(plan["text"]))
        sources, condition = (
            self._sources(trial, listener),
            own_condition(self.conditions[trial.condition], listener),
        )
        device = DevicePage(condition.device, f"{self.name} {trial.block}") if condition.device else None
        if device and not listener.simulated:
            scene = sources.at_loudspeakers(self._loudspeakers_deg)
            mixture = at_outputs(scene.mixture(), self.staging.loudspeakers_deg)
            presented, clean = present_clean(mixture, scene, MARGIN_S, "loudspeakers"), None
        else:
            scene, condition = (
                sources.at_head(),
                Condition(condition.name, (Unaided(),)) if device else condition,
            )
            condition = before_hearing_loss(condition) if listener.simulated else condition
            presented = present_condition(scene, condition, None, MARGIN_S)
            clean = present_clean(scene.reference, scene, MARGIN_S).signal
        blocks = len(self.conditions) * self.settings.repeats
        title = "attention_practice_title" if trial.training else "attention_title"
        page = AttendPage(
            presented.signal,
            plan["side"],
            plan["voice"],
            generator_for(self.staging.seed, self.name, "cue", listener.seat, trial.key).uniform(*_CUE_S),
            plan["question"],
            tuple(plan["options"]),
            title=Phrase(title, {"block": plan["block"], "blocks": blocks}),
            number=trial.number,
            count=plan["count"],
            key=Key(clean, correct=plan["correct"]),
        )
        played = presented.facts()
        played["scene_rms"] = sources.fingerprint()
        return Prepared(page, played, device)

    def streams(self, record: Record, listener: Listener) -> tuple[dict[str, Samples], int, float]:
        plan = record.trial.plan
        if {plan["item"], plan["masker"]} <= self.passages.keys():
            sources = self._sources(record.trial, listener)
            now, then = sources.fingerprint(), record.played["scene_rms"]
            if all(abs(one - other) <= 1e-3 * max(then) for one, other in zip(now, then, strict=True)):
                return sources.streams(), sources.rate_hz, sources.both_speak_s
        raise EarbenchError(
            f"The test '{self.name}' no longer makes the sound of trial {record.trial.key}, so its envelopes are "
            "unknown. Put back the passages, the noise and the layout that this listener heard."
        )

    @staticmethod
    def speech_span_s(trial: Trial, sound_s: float) -> tuple[float, float]:
        return trial.plan["babble_s"], trial.plan["babble_s"] + trial.plan["speech_s"]

    def rehearse(self, listener: Listener) -> Iterable[Signal]:
        """Each condition with the target on each side."""
        for trial in {(each.condition, each.plan["side"]): each for each in self.planned(listener)}.values():
            page = self.prepare(trial, listener).page
            assert isinstance(page, AttendPage)
            yield page.signal

    def progress(self, listener: Listener, history: History) -> tuple[int, int]:
        keys = {trial.key for trial in self.planned(listener)}
        return len(keys & history.answered.keys()), len(keys)

    def running_results(self, history: History) -> list[RunningResult]:
        blocks: dict[tuple[str, str], list[bool]] = {}
        for record in history.tasks:
            condition = record.trial.condition + " (practice)" * record.trial.training
            blocks.setdefault((record.trial.block, condition), []).append(_is_right(record))
        return [
            RunningResult(f"{sum(marks)} of {counted(len(marks), 'question')} right", *block)
            for block, marks in blocks.items()
        ]

    @staticmethod
    def in_words(record: Record) -> TrialInWords:
        plan, values = record.trial.plan, record.answer.values
        answer = (
            f"{plan['options'][values['choice']]} ({'right' if _is_right(record) else 'wrong'})"
            if values
            else ""
        )
        return TrialInWords(f"{plan['item']} from the {plan['side']}", answer)

    def describe(self) -> str:
        settings, (left_deg, right_deg) = self.settings, self.settings.talkers_deg
        source = (
            "earbench's synthetic stories"
            if self.speech_is_synthetic
            else f"the passages in {self.table.name}"
        )
        lengths_s = [settings.speech_s or self._durations_s[name] for own in self._targets for name in own]
        noise = (
            "in quiet"
            if settings.noise == QUIET
            else f"in {settings.noise} at {settings.noise_db_spl:g} dB SPL"
        )
        is_in_ring = any(condition.device for condition in self.conditions.values())
        return (
            f"Two talkers read {source} from {left_deg:g}° and {right_deg:g}°, each at {settings.speech_db_spl:g} dB "
            f"SPL, {noise}. They began {settings.babble_s:g} s into a trial and spoke for "
            f"{sum(lengths_s) / len(lengths_s):.0f} s. A cue named the side and the voice to follow, the listener "
            "looked at a fixation mark on a grey screen, and a question on the passage followed. Each condition had "
            f"{counted(settings.repeats, 'block')} of {counted(settings.trials, 'trial')}, after "
            f"{settings.practice} for practice. Side and voice were balanced within blocks, and the passages were "
            "rotated against the conditions."
            + " The scene played unprocessed over loudspeakers, to real devices."
            * is_in_ring
        )

    @staticmethod
    def tables(histories: Histories) -> Tables:
        """`attention_trials` has a row per trial that counts."""
        rows = [
            {
                "listener": listener,
                **{key: getattr(record.trial, key) for key in ("condition", "block", "number", "training")},
                **{key: plan[key] for key in _OF_PLAN},
                "answer": plan["options"][record.answer.values["choice"]],
                "correct": _is_right(record),
                "options": len(plan["options"]),
                "heard_before": plan.get("heard_before", False),
                "stimulus_hash": record.played.get("stimulus_hash"),
            }
            for listener, history in histories.items()
            for record in history.tasks
            if (plan := record.trial.plan)
        ]
        return {"attention_trials": pd.DataFrame(rows)}

    def results(self, tables: Tables) -> Sequence[TestResults]:
        trials = tables["attention_trials"]
        trials = trials[~(trials["training"] | trials["heard_before"])]
        if trials.empty:
            return []
        answers = trials[["listener", "condition"]].assign(correct=trials["correct"].astype(int), total=1)
        measure = Measure("questions answered correctly", "%")
        return [Outcome(self.name, answers, measure, "binomial")]

    def trial_s(self, trial: Trial) -> float:
        return sum(_CUE_S) / 2 + trial.plan["babble_s"] + trial.plan["speech_s"] + MARGIN_S + _QUESTION_S

    def files(self) -> Iterable[Path]:
        return [self.table, *(each.recording.path for each in self.passages.values())]

    def speech_for(self, listener: Listener) -> Iterable[Path]:
        return [self.passages[name].recording.path for name in self._needed]

    def noise_names(self) -> list[str]:
        return [self.settings.noise]

    def shown_words(self) -> Iterable[str]:
        return (
            text for each in self.passages.values() for text in (each.voice, each.question, *each.answers)
        )

    def advice(self) -> list[str]:
        advice, lengths_s = [], self._durations_s.values()
        if len(set(self._needed)) < len(self._needed):
            advice.append(
                f"each listener needs {len(self._needed)} passages, half in each voice, so some come again and may be "
                "remembered. Add passages, or use fewer trials."
            )
        if self.settings.trials % 4:
            advice.append(
                "side and voice are fully balanced within a block only if trials is a multiple of 4."
            )
        if not self.settings.speech_s and min(lengths_s) < 0.8 * max(lengths_s):
            advice.append(
                f"the passages last from {min(lengths_s):.0f} to {max(lengths_s):.0f} s, so a target may be left to "
                "speak alone. Set speech_s to cut all to one length."
            )
        return [f"tests.{self.name}: {text}" for text in advice]

    def _check_lengths(self) -> None:
        shortest_s = self.settings.speech_s or _LENGTHS_S[0]
        for name, duration_s in self._durations_s.items():
            if (
                not shortest_s - 0.05
                <= duration_s
                <= (float("inf") if self.settings.speech_s else _LENGTHS_S[1])
            ):
                raise EarbenchError(
                    f"{self.passages[name].recording.path} lasts {duration_s:.1f} s. A passage lasts from "
                    f"{_LENGTHS_S[0]} to {_LENGTHS_S[1]} s, and at least speech_s if that is set."
                )

    @cached_property
    def _needed(self) -> list[str]:
        return [trial.plan[key] for trial in self.planned(Listener("")) for key in ("item", "masker")]

    @cached_property
    def _rate_hz(self) -> int:
        return self.staging.rate_hz or min(each.recording.own_rate_hz for each in self.passages.values())

    @cached_property
    def _loudspeakers_deg(self) -> tuple[Direction, ...]:
        """The layout's, so that other tests can share the rig, and then the talkers'."""
        own = [replace(self.layout, talker_deg=each).loudspeakers_deg for each in self.settings.talkers_deg]
        others = () if self.staging.loudspeakers_deg else self.layout.loudspeakers_deg
        return tuple(dict.fromkeys([*others, *own[0], *own[1]]))

    def _facts(self, voice: int, place: int, listener: Listener) -> dict[str, Any]:
        """All that decides a trial's sound is stored, so that its envelopes can be made again."""
        targets, maskers, settings = self._targets[voice], self._maskers[1 - voice], self.settings
        name = targets[place % len(targets)]
        passage = self.passages[name]
        order = generator_for(self.staging.seed, "answers", listener.seat, name).permutation(
            len(passage.answers)
        )
        return {
            "voice": passage.voice,
            "item": name,
            "masker": maskers[place % len(maskers)],
            "question": passage.question,
            "options": [passage.answers[n] for n in order],
            "correct": int(order.argmin()),
            "speech_s": settings.speech_s or self._durations_s[name],
            "talkers_deg": list(settings.talkers_deg),
            **settings.model_dump(include={"speech_db_spl", "noise", "noise_db_spl", "babble_s"}),
        }

    def _in_place_of(self, voided: Trial, taken: Sequence[Trial], listener: Listener) -> dict[str, Any]:
        """Passages that nothing else needs, the target in the same voice. With none left, the same come again."""
        used = {trial.plan[key] for trial in taken for key in ("item", "masker")}
        voice = next(n for n, own in enumerate(self._targets) if voided.plan["item"] in own)
        for place, name in enumerate(self._targets[voice]):
            if name not in used:
                spare = [other for other in self._maskers[1 - voice] if other not in used]
                return self._facts(voice, place, listener) | {"masker": (spare or [voided.plan["masker"]])[0]}
        return {"heard_before": True}

    def _sources(self, trial: Trial, listener: Listener) -> TwoTalkers:
        plan, side = trial.plan, SIDES.index(trial.plan["side"])
        return TwoTalkers(
            target=self.passages[plan["item"]].recording,
            masker=self.passages[plan["masker"]].recording,
            target_deg=plan["talkers_deg"][side],
            masker_deg=plan["talkers_deg"][1 - side],
            noise=self.staging.noise(plan["noise"]),
            **{key: plan[key] for key in ("speech_db_spl", "noise_db_spl", "speech_s", "babble_s")},
            lead_in_s=self.staging.lead_in_s,
            rate_hz=self._rate_hz,
            layout=self.layout,
            seed=(self.staging.seed, self.name, "noise", listener.seat, trial.key, plan["item"]),
        )


def _is_right(record: Record) -> bool:
    return bool(record.answer.values["choice"] == record.trial.plan["correct"])
