"""ABX, the odd one out and the detection of speech, at fixed settings or with a staircase."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from earbench.analysis.results import Measure, Outcome, TestResults
from earbench.errors import EarbenchError
from earbench.listening.listener import Listener
from earbench.listening.own_conditions import parameter_of, with_parameters
from earbench.listening.pages import GAP_S, ChoosePage, Key, message_page
from earbench.listening.test_types.base import CHOICE_S, READING_S, Tables
from earbench.listening.test_types.forced_choice.choice_power import PercentCorrect, StaircaseThresholds
from earbench.listening.test_types.forced_choice.choice_settings import ChoiceSettings
from earbench.listening.test_types.forced_choice.choice_tables import (
    COLUMNS,
    choice_tables,
    course_of,
    is_right,
    tracks_in,
)
from earbench.listening.test_types.forced_choice.interval_sounds import IntervalSounds, as_setting
from earbench.listening.test_types.forced_choice.staircase import SNR, Staircase
from earbench.listening.test_types.scene_tests import SceneTest
from earbench.listening.texts import Phrase, Wording
from earbench.listening.trials import (
    Histories,
    History,
    Kind,
    Prepared,
    Record,
    RunningResult,
    Staging,
    Trial,
    TrialInWords,
)
from earbench.stimuli.finished import REFERENCE
from earbench.stimuli.scene import QUIET
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.signal import Signal
from earbench.wording import counted

MOST_TRIALS = 5000
_TRACK = "track"
"""The kind of what stands in a plan for all the trials of one staircase."""
_FEWEST_TRIALS = 16
_UNITS = {"db": "dB", "ms": "ms", "hz": "Hz", "s": "s", "deg": "°"}


class ChoiceTest(SceneTest):
    """One interval holds the target, and the others the standard. Each target has blocks of its own.

    A block is a round of the items, or a staircase through them. Where the target lies is drawn for each trial.
    """

    settings: ChoiceSettings
    columns: ClassVar = COLUMNS

    def __init__(self, settings: ChoiceSettings, staging: Staging) -> None:
        super().__init__(settings, staging)
        names, staircase = [condition.name for condition in staging.conditions], settings.staircase
        self.baseline = settings.baseline
        if self.baseline is None and staircase is None and settings.task != "detection":
            self.baseline = names[0] if len(names) > 1 else REFERENCE
        self.check_baseline(self.baseline or names[0])
        self.targets = [name for name in names if name != self.baseline]
        self.needs_reference = self.baseline == REFERENCE
        self.power_model = StaircaseThresholds if staircase else PercentCorrect
        if not self.targets:
            raise EarbenchError("its only condition is the baseline. Add another, or remove the baseline.")
        if settings.task == "detection" or (staircase and staircase.vary == SNR):
            self._need_noise()
        if staircase and staircase.vary != SNR:
            self._check_setting(staircase)
        self._backgrounds: dict[str, list[str]] = {}
        for name, item in self.items.items():
            where = f"{item.labels.get('noise')} {item.labels.get('snr_db')}" if staircase else ""
            self._backgrounds.setdefault(where, []).append(name)
        each = staircase.usual_trials * len(self._backgrounds) if staircase else len(self.items)
        self.count = each * len(self.targets) * settings.repeats
        if self.count > MOST_TRIALS:
            raise EarbenchError(
                f"{self.count:,} trials are more than the limit of {MOST_TRIALS:,}. Use fewer items or repeats."
            )
        self._sounds = IntervalSounds(
            self,
            self.baseline,
            staircase.vary if staircase else None,
            is_detection=settings.task == "detection",
        )

    def plan(self, listener: Listener) -> Iterator[Trial]:
        settings, number = self.settings, 0
        targets = self.conditions_in_order(listener, self.targets)
        yield _message(
            "instructions", "abx_instructions" if settings.task == "abx" else "intervals_instructions"
        )
        items = self.shuffled(self.items, listener, "practice")
        for n in range(settings.practice):
            plan = {"item": items[n % len(items)], "number": n + 1, "count": settings.practice}
            plan |= {"value": settings.staircase.first} if settings.staircase else {}
            yield Trial(f"practice/{n + 1}", plan, "practice", targets[0], training=True)
        blocks = [
            (repeat, target, where)
            for repeat in range(1, settings.repeats + 1)
            for target in (targets if repeat % 2 else targets[::-1])
            for where in self.shuffled(self._backgrounds, listener, repeat, target)
        ]
        for position, (repeat, target, where) in enumerate(blocks):
            block = "/".join(filter(None, (target, where * (len(self._backgrounds) > 1), str(repeat))))
            is_new = position and (settings.staircase or target != blocks[position - 1][1])
            if is_new or (settings.practice and not position):
                yield _message(f"before {block}", "next_block" if position else "training_over")
            items = self.shuffled(self._backgrounds[where], listener, block)
            if settings.staircase:
                yield Trial(block, {"items": items, "track": position + 1}, block, target, kind=_TRACK)
            for item in () if settings.staircase else items:
                number += 1
                yield Trial(
                    f"{block}/{item}", {"item": item, "number": number, "count": self.count}, block, target
                )

    def known_trials(self, listener: Listener) -> list[Trial]:
        planned = [] if self.settings.staircase else super().known_trials(listener)
        return [self._drawn(trial, listener, History()) for trial in planned]

    def next_trial(self, listener: Listener, history: History) -> Trial | None:
        answered = history.answered
        for planned in super().known_trials(listener):
            trial = self._next_in_track(planned, history) if planned.kind == _TRACK else planned
            if trial and trial.key not in answered:
                return self._drawn(trial, listener, history)
        return None

    def possible_answers(self, trial: Trial) -> list[dict[str, Any]]:
        if trial.is_message:
            return [{}]
        right, staircase = trial.plan["correct"], self.settings.staircase
        wrong = next(name for name in self._options if name != right)
        is_likely_wrong = staircase and trial.number % (staircase.down + 1) == 0
        return [{"choice": name} for name in ((wrong, right) if is_likely_wrong else (right, wrong))]

    def progress(self, listener: Listener, history: History) -> tuple[int, int]:
        """A staircase counts as its usual length until it has ended, or has grown longer."""
        done, staircase = sum(not record.trial.training for record in history.tasks), self.settings.staircase
        if staircase is None:
            return min(done, self.count), self.count
        usual, total = staircase.usual_trials, self.count
        for records in tracks_in(history).values():
            total += (len(records) if course_of(records).is_over else max(usual, len(records) + 1)) - usual
        return done, total

    def prepare(self, trial: Trial, listener: Listener) -> Prepared:
        plan, settings = trial.plan, self.settings
        if trial.is_message:
            message = message_page(plan["text"])
            return Prepared(replace(message, title=_with_feedback(message.title, plan)))
        clean, heard = self._sounds.of(trial, listener)
        title = Phrase(
            "practice_title"
            if trial.training
            else "mushra_trial_title"
            if "count" in plan
            else "choice_title",
            {"number": trial.number, "count": plan.get("count")},
        )
        is_abx = settings.task == "abx"
        page = ChoosePage(
            settings.question
            or Phrase("which_has_speech" if settings.task == "detection" else settings.task),
            self._options,
            [sound.signal for sound in heard],
            names=(*self._options, *"X" * is_abx),
            codes=self._options,
            playing="in_turn" if (is_abx if settings.replay is None else settings.replay) else "once",
            title=_with_feedback(title, plan),
            number=trial.number,
            count=plan.get("count", 0),
            key=Key(clean, correct=plan["correct"]),
        )
        return Prepared(
            page, {"labels": self.items[plan["item"]].labels, "sounds": [sound.facts() for sound in heard]}
        )

    def rehearse(self, listener: Listener) -> Iterator[Signal]:
        """A staircase may reach either limit, so both are tried."""
        staircase = self.settings.staircase
        values = (
            dict.fromkeys((staircase.first, staircase.easiest, staircase.hardest)) if staircase else [None]
        )
        for value in values:
            for item in self.items:
                for target in self.targets:
                    plan = {"item": item, "value": value, "order": ["standard", "target"], "draw": 0}
                    yield from (
                        sound.signal for sound in self._sounds.of(Trial("", plan, "", target), listener)[1]
                    )

    def running_results(self, history: History) -> list[RunningResult]:
        results = []
        for block, records in tracks_in(history).items():
            course, rule = course_of(records), records[0].trial.plan["staircase"]
            result = (
                f"At {course.value:.4g} after {len(course.reversals)} of {rule['reversals']} last reversals"
            )
            if course.is_over:
                result = (
                    "No threshold"
                    if course.problem
                    else f"Threshold of {rule['vary']}: {course.threshold:.4g}"
                )
            warning = f"The track was {course.problem}, so it gives no threshold." if course.problem else ""
            results.append(
                RunningResult(result.replace("-", "−"), block, records[0].trial.condition, warning)
            )
        fixed = [r for r in history.tasks if not r.trial.training and "staircase" not in r.trial.plan]
        for name in dict.fromkeys(record.trial.condition for record in fixed):
            marks = [is_right(record) for record in fixed if record.trial.condition == name]
            result = f"{sum(marks)} of {len(marks)} right; guessing gets {self.settings.chance:.0%}"
            results.append(RunningResult(result, condition=name))
        return results

    @staticmethod
    def in_words(record: Record) -> TrialInWords:
        plan, choice = record.trial.plan, record.answer.values.get("choice")
        heard = plan["item"] + (f" at {plan['value']:g}" if "value" in plan else "")
        return TrialInWords(heard, f"{choice}: {'right' if is_right(record) else 'wrong'}" if choice else "")

    def describe(self) -> str:
        settings, staircase = self.settings, self.settings.staircase
        against = {None: "itself at the study’s own setting", REFERENCE: "the reference"}.get(
            self.baseline, self.baseline
        )
        text = {
            "abx": f"In an ABX test, each condition and {against} were A and B in random order, and X was either.",
            "odd_one": f"In a forced choice among {settings.intervals} intervals, one at random held a condition, and "
            f"the rest held {against}, with the same speech and noise.",
            "detection": f"In a forced choice among {settings.intervals} intervals, each held its own stretch of noise "
            "and went through the condition, and one at random also held speech.",
        }[settings.task]
        can_replay = settings.task == "abx" if settings.replay is None else settings.replay
        levels = (
            "turned down to the softest’s loudness"
            if settings.loudness == "matched"
            else "left at their levels"
        )
        text += f" Listeners were asked “{settings.question}”" * bool(settings.question)
        text += (
            f" The sounds were {levels}, played whole and {GAP_S:g} s apart, and "
            f"could {'' if can_replay else 'not '}be played again. "
            f"There {'was' if settings.feedback else 'was no'} feedback after "
            f"{counted(settings.practice, 'practice trial')}."
        )
        if staircase is None:
            items = counted(len(self.items), "item")
            return f"{text} Each condition had {counted(settings.repeats, 'round')} of {items}."
        return f"{text} {staircase.describe()} Each condition had {counted(settings.repeats, 'track')} in each noise."

    def advice(self) -> list[str]:
        each = self.count // len(self.targets)
        if self.settings.staircase or each >= _FEWEST_TRIALS:
            return []
        return [
            f"{counted(each, 'trial')} for a condition say little of a single listener. Raise repeats or items."
        ]

    def shown_words(self) -> Iterable[str]:
        return [self.settings.question or ""]

    def is_in_quiet(self, trial: Trial) -> bool:
        return self.items[trial.plan["item"]].labels.get("noise") == QUIET

    def trial_s(self, trial: Trial) -> float:
        return (
            len(trial.plan["order"]) * (self.items[trial.plan["item"]].speech.duration_s + 2 * GAP_S)
            + CHOICE_S
        )

    def duration_s(self, trials: Sequence[Trial]) -> float:
        each_s = [self.trial_s(trial) for trial in trials if not trial.is_message]
        count = self.count + self.settings.practice
        return READING_S * (len(trials) - len(each_s)) + count * math.fsum(each_s) / len(each_s)

    @staticmethod
    def tables(histories: Histories) -> Tables:
        return choice_tables(histories)

    def results(self, tables: Tables) -> list[TestResults]:
        from earbench.analysis.sections.thresholds import ThresholdResults  # Sections are slow to import.

        trials, tracks, settings = tables["choice_trials"], tables["thresholds"], self.settings
        if (staircase := settings.staircase) is None:
            table = trials.assign(correct=trials["correct"].astype(int), total=1)[~trials["training"]]
            is_detection = settings.task == "detection"
            label = "detection" if is_detection else f"discrimination from {self.baseline}"
            outcome = Outcome(
                self.name,
                table,
                Measure(label, "%", is_detection or None),
                "binomial",
                chance=settings.chance,
            )
            return [outcome] if len(table) else []
        if tracks.empty:
            return []
        if set(tracks["vary"]) != {staircase.vary} or set(tracks["target"]) != {round(staircase.target, 4)}:
            raise EarbenchError(
                f"Test '{self.name}' has tracks from before its `vary` or `down` was changed, and those thresholds "
                "cannot be pooled. Change it back, and give the new staircase a test of its own."
            )
        tracks = tracks.assign(value=tracks["threshold"].astype(float).map(staircase.position))
        trials = trials.assign(position=trials["value"].map(staircase.position))
        return [
            ThresholdResults(
                self.name, tracks, self.threshold_measure, trials=trials, is_logarithmic=staircase.geometric
            )
        ]

    @property
    def threshold_measure(self) -> Measure:
        staircase = self.settings.staircase
        assert staircase
        unit = _UNITS.get(staircase.vary.rpartition("_")[2], "")
        is_better = staircase.hardest > staircase.easiest if self.settings.task == "detection" else None
        label = "threshold SNR" if staircase.vary == SNR else f"threshold of {staircase.vary}"
        return Measure(label, f"log10 {unit}".strip() if staircase.geometric else unit, is_better)

    @property
    def _options(self) -> tuple[str, ...]:
        return (
            ("A", "B")
            if self.settings.task == "abx"
            else tuple(str(n + 1) for n in range(self.settings.intervals))
        )

    def _next_in_track(self, track: Trial, history: History) -> Trial | None:
        staircase, items = self.settings.staircase, track.plan["items"]
        assert staircase
        records = tracks_in(history).get(track.block, [])
        course = course_of(records) if records else staircase.course([])
        if course.is_over:
            return None
        heard = sum(record.trial.block == track.block and _was_heard(record) for record in history.records)
        plan = {
            "item": items[heard % len(items)],
            "number": heard + 1,
            "value": course.value,
            "track": track.plan["track"],
        }
        rule = records[0].trial.plan["staircase"] if records else staircase.model_dump(mode="json")
        return Trial(f"{track.block}/{heard + 1}", plan | {"staircase": rule}, track.block, track.condition)

    def _drawn(self, trial: Trial, listener: Listener, history: History) -> Trial:
        """Place the target. A trial that is heard again after a void is drawn anew, or its answer would be known."""
        last = history.records[-1] if history.records else None
        if (
            last
            and not (last.void or last.trial.is_message)
            and (self.settings.feedback or last.trial.training)
        ):
            trial = replace(trial, plan=trial.plan | {"was_right": is_right(last)})
        if trial.is_message:
            return trial
        attempt = sum(record.trial.key == trial.key and _was_heard(record) for record in history.records)
        random = generator_for(self.staging.seed, self.name, listener.seat, trial.key, attempt)
        position = int(random.integers(len(self._options)))
        order = ["target" if n == position else "standard" for n in range(len(self._options))]
        if self.settings.task == "abx":
            position = int(random.integers(2))
            order.append(order[position])
        plan = {"order": order, "correct": self._options[position], "baseline": self.baseline or ""}
        return replace(trial, plan=trial.plan | plan | {"draw": int(random.integers(2**31))})

    def _need_noise(self) -> None:
        if any(item.noise is None for item in self.items.values()):
            raise EarbenchError(
                "detection, and a staircase on the SNR, need scenes that earbench mixes with a noise. Name the "
                "noises in its key 'noise'; finished audio cannot be used."
            )

    def _check_setting(self, staircase: Staircase) -> None:
        """The processor's own checks refuse a value now, and not in the middle of a session."""
        starts = (staircase.first, staircase.easiest, staircase.hardest)
        values = {
            staircase.moved(value, step, way)
            for value in starts
            for step in staircase.steps
            for way in (-1, 0, 1)
        }
        for condition in (c for c in self.staging.conditions if c.name in self.targets):
            own = parameter_of(condition, staircase.vary)
            if isinstance(own, bool) or not isinstance(own, int | float | None):
                raise EarbenchError(
                    f"{staircase.vary} is {own!r} in '{condition.name}'. A staircase varies one number."
                )
            for value in sorted(values):
                with_parameters(condition, as_setting(staircase.vary, value))


def _with_feedback(title: Wording, plan: dict[str, Any]) -> Wording:
    if "was_right" not in plan:
        return title
    return Phrase("choice_right_title" if plan["was_right"] else "choice_wrong_title", {"trial": title})


def _was_heard(record: Record) -> bool:
    return record.void is None or record.void.kind != "refused"


def _message(key: str, text: str) -> Trial:
    return Trial(key, {"text": text}, kind=Kind.MESSAGE)
