"""Category ratings: ACR, DCR, CCR, P.835, and a study's own scales."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from earbench.analysis.results import TestResults
from earbench.errors import EarbenchError, suggest
from earbench.files import digest_of
from earbench.listening.listener import Listener
from earbench.listening.orders import share_for
from earbench.listening.pages import GAP_S, ChoosePage, Key, message_page
from earbench.listening.presentation import Presented
from earbench.listening.test_types.base import CHOICE_S, Check, Tables
from earbench.listening.test_types.opinion.known_answers import (
    BUILT_IN_TRAPS,
    GOLD,
    TRAP,
    Gold,
    checks_of,
    expected_by_scale,
    is_met,
    known_records,
    score_of,
)
from earbench.listening.test_types.opinion.opinion_power import OpinionPower
from earbench.listening.test_types.opinion.rated_sounds import RatedSounds
from earbench.listening.test_types.opinion.rating_settings import RatingSettings
from earbench.listening.test_types.opinion.scales import BUILT_IN_SCALES, own_scale
from earbench.listening.test_types.scene_tests import SceneTest
from earbench.listening.texts import Phrase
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

MOST_SOUNDS = 5000
_TIRING_SOUNDS, _ADVISED_VOTES = 300, 10
_LEAST_VARIANCE = 0.1
_KNOWN_S = 6
_METHODS = {
    "acr": "Absolute category rating (ITU-T P.800): listeners heard one sound at a time",
    "dcr": "Degradation category rating (ITU-T P.800): listeners heard {baseline} and then a sound",
    "ccr": "Comparison category rating (ITU-T P.800): listeners heard {baseline} and a sound in random order",
    "p835": "After ITU-T P.835, listeners heard each sound once for each scale, the first two in balanced order",
}


@dataclass(frozen=True)
class _Sound:
    """What is rated on each scale in turn. `facts` go into those trials' plans."""

    key: str
    facts: dict[str, Any]
    kind: str = Kind.TASK
    expected: dict[str, int] = field(default_factory=dict)


class RatingTest(SceneTest):
    """Practice, then a listener's share of the sounds in random order, with gold items and traps spread among them."""

    settings: RatingSettings
    power_model = OpinionPower
    path_settings = ("gold", "traps")
    columns: ClassVar = {
        "scale": "The scale's name.",
        "score": "The rating: a step's number, or a slider's place from 0 to 100. In CCR, a positive one is in favour "
        "of the condition.",
        "baseline": "What the condition was compared with, in DCR and CCR.",
        "heard_first": "In DCR and CCR, which was A: the baseline or the condition.",
        "plays": "How often the rated sound was started. It was heard to its end at least once.",
        "kind": "gold or trap.",
        "expected": "The answer that the gold item or trap should get; empty on a scale on which it is not judged.",
        "met": "True if the score was the expected one, or for a gold item within one step of it.",
    }

    def __init__(self, settings: RatingSettings, staging: Staging) -> None:
        super().__init__(settings, staging)
        self.scales = {
            name: own_scale(name, scale, is_centred=settings.method == "ccr")
            for name, scale in settings.scales.items()
        } or BUILT_IN_SCALES[settings.method]
        self.rated = [
            *(condition.name for condition in staging.conditions),
            *[REFERENCE] * settings.rate_reference,
        ]
        self.check_baseline(settings.baseline)
        total = len(self.items) * len(self.rated)
        self.count = settings.per_listener or total
        if self.count > min(total, MOST_SOUNDS):
            raise EarbenchError(
                f"each listener would rate {self.count:,} sounds, but there are {total:,} (items × conditions), and "
                f"{MOST_SOUNDS:,} is the limit. Set per_listener to fewer."
            )
        self._check_known_answers()
        heard = [
            *self.rated,
            *(gold.condition for gold in settings.gold),
            *[settings.baseline] * settings.is_paired,
        ]
        self.needs_reference = REFERENCE in heard
        usual_variance = 0.0 if settings.is_paired else _LEAST_VARIANCE  # Two sounds may really never differ.
        self._least_variance = usual_variance if settings.least_variance is None else settings.least_variance
        self._sounds = RatedSounds(self)

    def plan(self, listener: Listener) -> Iterator[Trial]:
        settings, random = self.settings, generator_for(self.staging.seed, self.name, listener.seat, "order")
        share = self.share(listener)
        sounds = [_cell(*share[position]) for position in random.permutation(len(share))]
        known = self._known_sounds(listener)
        edges = np.linspace(0, len(sounds), len(known) + 1).round().astype(int)
        for stretch, which in reversed(list(enumerate(random.permutation(len(known))))):
            sounds.insert(random.integers(edges[stretch], edges[stretch + 1] + 1), known[which])
        yield _message("rating_pair_instructions" if settings.is_paired else "rating_instructions")
        if settings.practice:
            items, conditions = (
                cycle(self.shuffled(each, listener, "practice")) for each in (self.items, self.rated)
            )
            practice = [
                replace(_cell(next(items), next(conditions)), key=f"practice/{n}")
                for n in range(settings.practice)
            ]
            yield from self._trials(practice, listener, training=True)
            yield _message("training_over")
        yield from self._trials(sounds, listener, training=False)

    def prepare(self, trial: Trial, listener: Listener) -> Prepared:
        plan = trial.plan
        if trial.is_message:
            return Prepared(message_page(plan["text"]))
        scale, is_turned, heard = (
            self.scales[plan["scale"]],
            plan.get("turned", False),
            self._heard(plan, listener),
        )
        signals = [sound.signal for sound in heard]
        key = Key()
        if plan.get("expected") is not None:
            key = Key(correct=-plan["expected"] if is_turned else plan["expected"])
        elif listener.simulated and plan["condition"]:
            key = Key(self._sounds.clean(plan["item"], listener))
        page = ChoosePage(
            scale.question,
            scale.labels,
            signals[::-1] if is_turned else signals,
            codes=scale.codes,
            slider=scale.is_slider,
            scale=not scale.is_slider,
            playing="in_turn",
            title=Phrase("practice_title") if trial.training else "",
            number=trial.number,
            count=plan["count"],
            key=key,
        )
        labels = self.items[plan["item"]].labels if plan["condition"] else {}
        return Prepared(page, {"labels": labels, "sounds": [sound.facts() for sound in heard]})

    def rehearse(self, listener: Listener) -> Iterator[Signal]:
        if self.rehearses_own_share(listener):
            plans = [trial.plan for trial in self.known_trials(listener) if not trial.is_message]
        else:
            cells = [_cell(item, name) for item in self.items for name in self.rated]
            plans = [sound.facts for sound in (*cells, *self._known_sounds(listener))]
        for plan in {
            (plan["item"], plan["condition"], plan.get("position")): plan for plan in plans
        }.values():
            yield from (sound.signal for sound in self._heard(plan, listener))

    @staticmethod
    def checks(history: History) -> list[Check]:
        return list(checks_of(history))

    def running_results(self, history: History) -> list[RunningResult]:
        votes, results = self.tables({"": history})["ratings"], []
        for scale, rows in votes.groupby("scale", sort=False) if len(votes) else ():
            means = rows.groupby("condition")["score"].mean().sort_values(ascending=False)
            listed = ", ".join(f"{name} = {f'{mean:z.1f}'.replace('-', '−')}" for name, mean in means.items())
            results.append(RunningResult(f"Mean {scale} after {counted(len(rows), 'rating')}: {listed}"))
        if failed := "; ".join(check.detail for check in self.checks(history) if not check.passed):
            results.append(RunningResult("Screened out", warning=f"The ratings will not count: {failed}."))
        return results

    @staticmethod
    def in_words(record: Record) -> TrialInWords:
        plan, kind = record.trial.plan, record.trial.kind
        heard = ", ".join(filter(None, (plan["item"], plan["condition"])))
        answer = f"{plan['scale']} = {score_of(record)}" if record.answer.values else ""
        if plan.get("expected") is not None and answer:
            answer += f" (expected: {plan['expected']})"
        return TrialInWords(heard if kind == Kind.TASK else f"{kind}: {heard}", answer)

    def describe(self) -> str:
        settings, total = self.settings, len(self.items) * len(self.rated)
        baseline = "the reference" if settings.baseline == REFERENCE else settings.baseline
        share = f"a balanced share of {self.count} of the {total}" if self.count < total else f"all {total}"
        levels = (
            "matched in loudness (ITU-R BS.1770)"
            if settings.loudness == "matched"
            else "left at their levels"
        )
        checks = []
        if traps := len(settings.traps) + settings.synthetic_traps:
            voice = f", {settings.synthetic_traps} of them in synthetic speech" * bool(
                settings.synthetic_traps
            )
            checks.append(f"{counted(traps, 'trap')} that said which answer to give{voice}")
        if settings.gold:
            checks.append(
                f"{counted(len(settings.gold), 'gold item')} to be rated within one step of a known answer"
            )
        text = (
            f"{_METHODS[settings.method].format(baseline=baseline)}, and rated "
            f"{'; '.join(scale.in_words for scale in self.scales.values())}. After "
            f"{counted(settings.practice, 'practice sound')}, each listener rated {share} sounds "
            f"({counted(len(self.items), 'item')} in {counted(len(self.rated), 'condition')}) in random order. The "
            f"sounds were {levels}, and each had to be heard to its end."
        )
        if settings.method == "ccr":
            text += " Where the sound came first, its score’s sign was turned."
        if checks:
            allowed = (
                f"more than {settings.allowed_misses} of either kind" if settings.allowed_misses else "any"
            )
            text += (
                f" Each listener also got {', and '.join(checks)} (ITU-T P.808). These are in no result, and "
                f"whoever missed {allowed} was screened out."
            )
        if self._least_variance:
            text += f" Ten or more ratings by one listener had to have a variance of at least {self._least_variance:g}."
        return text

    def advice(self) -> list[str]:
        total, advice = len(self.items) * len(self.rated), []
        if self.count < total:
            listeners = -(-_ADVISED_VOTES * total // self.count)
            advice.append(
                f"{listeners:,} listeners give each of the {total:,} sounds {_ADVISED_VOTES} votes."
            )
        if self.count > len(self.rated) and self.count % len(self.rated):
            advice.append(
                f"With per_listener a multiple of {len(self.rated)}, everyone rates each condition equally often."
            )
        if self.count > _TIRING_SOUNDS:
            advice.append(
                f"{self.count:,} sounds will tire a listener. Give each a share, with per_listener."
            )
        return advice

    def shown_words(self) -> Iterable[str]:
        return (text for scale in self.settings.scales.values() for text in (scale.question, *scale.labels))

    def protocol_facts(self) -> dict[str, Any]:
        """Gold items and traps count by content."""
        known = {
            key: [
                {name: digest_of(value) if isinstance(value, Path) else value for name, value in one}
                for one in getattr(self.settings, key)
            ]
            for key in self.path_settings
        }
        return super().protocol_facts() | known | {"order of scales": list(self.scales)}

    def is_in_quiet(self, trial: Trial) -> bool:
        return self.items[trial.plan["item"]].labels.get("noise") == QUIET

    def trial_s(self, trial: Trial) -> float:
        heard_s = self.items[trial.plan["item"]].speech.duration_s if trial.plan["condition"] else _KNOWN_S
        return (heard_s + GAP_S) * (1 + self.settings.is_paired) + CHOICE_S

    @staticmethod
    def tables(histories: Histories) -> Tables:
        """`ratings` has a row per vote, without practice. Gold items and traps stand apart, in `known_answers`."""
        votes = [
            _row(listener, record)
            for listener, history in histories.items()
            for record in history.tasks
            if not record.trial.training
        ]
        known = [
            _row(listener, record)
            | {"kind": record.trial.kind, "expected": record.trial.plan["expected"], "met": is_met(record)}
            for listener, history in histories.items()
            for record in known_records(history)
        ]
        return {"ratings": pd.DataFrame(votes), "known_answers": pd.DataFrame(known)}

    def results(self, tables: Tables) -> list[TestResults]:
        from earbench.analysis.sections.opinion_scores import OpinionScores  # Sections are slow to import.

        votes = tables["ratings"]
        return [
            OpinionScores(
                f"{self.name} {name}" if len(self.scales) > 1 else self.name,
                rows.assign(value=rows["score"]),
                scale.measure,
                random_items=True,
                scale_ends=(scale.codes[0], scale.codes[-1]),
                steps=() if scale.is_slider else tuple(scale.codes),
            )
            for name, scale in self.scales.items()
            if len(votes) and len(rows := votes[votes["scale"] == name])
        ]

    def _check_known_answers(self) -> None:
        settings, names = self.settings, [*self.rated, REFERENCE]
        for gold in settings.gold:
            if gold.condition not in (None, *names):
                raise EarbenchError(
                    f"a gold item has the condition '{gold.condition}', which is not in this test. "
                    f"{suggest(str(gold.condition), names)}"
                )
        if settings.synthetic_traps and self.staging.language != "en":
            raise EarbenchError("the synthetic traps speak English. Record your own, and list them as traps.")
        if (settings.traps or settings.synthetic_traps) and any(
            scale.is_slider for scale in self.scales.values()
        ):
            raise EarbenchError(
                "a trap names a step, and a slider has none. Use gold items, or a scale of steps."
            )
        self._known_sounds(Listener(""))

    def share(self, listener: Listener) -> list[tuple[str, str]]:
        items, conditions = sorted(self.items), sorted(self.rated)
        share = share_for(listener, self.count, len(items), len(conditions), self.staging.seed, self.name)
        return [(items[item], conditions[condition]) for item, condition in share]

    def _known_sounds(self, listener: Listener) -> list[_Sound]:
        """A file is known by its `position` in the settings, so that a study can move."""
        items, sounds = cycle(self.shuffled(self.items, listener, GOLD)), []
        for kind in (GOLD, TRAP):
            for position, one in enumerate(self._known(kind, listener)):
                item = one.file.stem if one.file else next(items)
                facts = {"item": item, "condition": one.condition or "", "known": kind, "position": position}
                expected = expected_by_scale(one.answer, self.scales, f"{kind} {position + 1}")
                sounds.append(_Sound(f"{kind}/{position + 1}", facts, kind, expected))
        return sounds

    def _known(self, kind: str, listener: Listener) -> Sequence[Gold]:
        """A trap is played like a gold item of one file."""
        if kind == GOLD:
            return self.settings.gold
        answers = [str(n) for n in BUILT_IN_TRAPS if all(n in scale.codes for scale in self.scales.values())]
        drawn = map(int, islice(cycle(self.shuffled(answers, listener, TRAP)), self.settings.synthetic_traps))
        own = (Gold(file=trap.file, answer=trap.answer) for trap in self.settings.traps)
        return [*own, *(Gold(file=BUILT_IN_TRAPS[answer], answer=answer) for answer in drawn)]

    def _trials(self, sounds: Sequence[_Sound], listener: Listener, *, training: bool) -> Iterator[Trial]:
        settings, names = self.settings, list(self.scales)
        if settings.method == "p835" and listener.place % 2 == 0:
            names[:2] = names[1::-1]
        turned = (
            generator_for(self.staging.seed, self.name, listener.seat, "turned").permutation(len(sounds)) % 2
        )
        for position, sound in enumerate(sounds):
            for turn, name in enumerate(names, start=1):
                plan = {
                    **sound.facts,
                    "scale": name,
                    "number": position * len(names) + turn,
                    "count": len(sounds) * len(names),
                }
                if settings.is_paired:
                    plan["baseline"] = settings.baseline
                    plan["turned"] = bool(
                        settings.method == "ccr" and turned[position] and sound.kind != TRAP
                    )
                step = self.scales[name].step
                if sound.kind == Kind.TASK:
                    plan |= {
                        "step": step,
                        "votes": self.count * len(names),
                        "least_variance": self._least_variance,
                    }
                else:
                    plan |= {"expected": sound.expected.get(name), "tolerance": step * (sound.kind == GOLD)}
                    plan["allowed_misses"] = settings.allowed_misses
                block = "practice" if training else f"sound {position + 1}"
                yield Trial(f"{sound.key}/{name}", plan, block, training=training, kind=sound.kind)

    def _heard(self, plan: dict[str, Any], listener: Listener) -> list[Presented]:
        """The rated sound comes last."""
        is_paired = self.settings.is_paired
        if plan["condition"]:
            names = [*[self.settings.baseline] * is_paired, plan["condition"]]
            return [self._sounds.of(plan["item"], listener, name) for name in names]
        known = self._known(plan["known"], listener)[plan["position"]]
        files = filter(None, [*[known.reference or known.file] * is_paired, known.file])
        return [self._sounds.of_file(file, listener) for file in files]


def _message(text: str) -> Trial:
    return Trial(text, {"text": text}, kind=Kind.MESSAGE)


def _cell(item: str, condition: str) -> _Sound:
    return _Sound(json.dumps([item, condition], ensure_ascii=False), {"item": item, "condition": condition})


def _row(listener: str, record: Record) -> dict[str, Any]:
    plan, is_turned = record.trial.plan, record.trial.plan.get("turned")
    paired = {"baseline": plan.get("baseline"), "heard_first": "condition" if is_turned else "baseline"}
    return {
        "listener": listener,
        "item": plan["item"],
        **record.played["labels"],
        **{key: plan[key] for key in ("condition", "scale")},
        "score": score_of(record),
        "trial": record.trial.number,
        **(paired if "baseline" in plan else {}),
        "plays": record.answer.values["plays"][0 if is_turned else -1],
        **record.played["sounds"][-1],
        "duration_s": record.answer.duration_s,
        "underruns": record.answer.underruns,
    }
