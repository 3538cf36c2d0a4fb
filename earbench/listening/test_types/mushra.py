"""MUSHRA, after ITU-R BS.1534-3."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from earbench.analysis.results import Measure, Outcome, TestResults, Votes
from earbench.errors import EarbenchError, suggest
from earbench.listening.listener import Listener
from earbench.listening.orders import share_for
from earbench.listening.own_conditions import fitting_of
from earbench.listening.pages import MOST_LABELS, Key, ListenPage, RatePage, message_page
from earbench.listening.presentation import (
    Presented,
    present_clean,
    present_condition,
    through_fitting,
    with_loudness,
)
from earbench.listening.test_types.base import Tables
from earbench.listening.test_types.power_model import (
    CROSSED,
    ITEM_SHARE,
    PowerModel,
    around_the_middle,
    shared_votes,
)
from earbench.listening.test_types.scene_tests import SceneTest, SceneTestSettings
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
from earbench.stimuli.anchors import low_pass_anchor
from earbench.stimuli.settings import OneOrMore
from earbench.stimuli.signal import Samples, Signal
from earbench.wording import counted

HIDDEN_REFERENCE = "reference"
LOW_ANCHOR, MID_ANCHOR = "anchor35", "anchor70"
PASS_EDGES_HZ: dict[str, float] = {LOW_ANCHOR: 3500, MID_ANCHOR: 7000}
MOST_SIGNALS = 12
_ITEMS_PER_TRAINING_PAGE = 6
_ITEMS_IN_MEMORY = 24
_FEWEST_ITEMS = 5
_REFERENCE_AT_LEAST = 90
_NO_ROOM_FOR_MID_ANCHOR_HZ = 16000
_PLAYS, _RATING_S = 2, 4
_ATTRIBUTES = {
    "quality": "basic audio quality",
    "speech_quality": "speech quality",
    "noise_intrusiveness": "freedom from noise",
}


class MushraSettings(SceneTestSettings):
    attribute: str = Field("quality", min_length=1, max_length=60)
    question: str | None = Field(None, min_length=1)
    labels: tuple[str, ...] | None = Field(None, min_length=2, max_length=MOST_LABELS)
    higher_is_better: bool = True
    reference: bool = True
    anchors: OneOrMore[Literal["anchor35", "anchor70"]] = ("anchor35", "anchor70")
    reference_fitting: str | None = None
    per_listener: int | None = Field(None, ge=1)

    @property
    def usual_items(self) -> int:
        return sys.maxsize if self.per_listener else super().usual_items

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if (self.question is None) != (self.labels is None):
            raise ValueError("an attribute of your own needs both question and labels. Add the other.")
        if self.question is None and self.attribute not in _ATTRIBUTES:
            raise ValueError(
                f"the attribute '{self.attribute}' is not built in. {suggest(self.attribute, _ATTRIBUTES)} "
                "For one of your own, add question and labels."
            )
        if not self.higher_is_better and (self.reference or self.question is None):
            raise ValueError(
                "higher_is_better is for your own attribute with reference = false, since a reference gets 100. "
                "Remove it, and put the best label last."
            )
        has_anchors = "anchors" in self.model_fields_set and self.anchors
        if not self.reference and (has_anchors or self.reference_fitting):
            raise ValueError(
                "anchors and reference_fitting have no effect with reference = false. Remove them."
            )
        return self


class Ratings(PowerModel):
    unit = "points"
    usual_effect, usual_effect_sd, usual_retest_sd = 10, 7, 11
    adjust = "hochberg"
    test: "Mushra"

    def __init__(self, test: "Mushra", trials: Sequence[Trial]) -> None:
        super().__init__(test, trials)
        self.adjust = self.adjust if test.settings.reference else PowerModel.adjust
        self.random_effects = CROSSED if test.is_drawn else self.random_effects

    def scores(self, benefits: Samples, retest_sd: float, random: np.random.Generator) -> Samples | Votes:
        true = around_the_middle(benefits, random)
        if self.test.is_drawn:
            votes = shared_votes(self.test, true, retest_sd, random)
            return votes._replace(score=votes.score.round().clip(0, 100))
        ratings = random.normal(true[..., None], retest_sd, (*benefits.shape, len(self.trials)))
        return ratings.round().clip(0, 100).mean(axis=2)

    def assumptions(self, retest_sd: float) -> str:
        drawn = f" Items are a sample too, and a sound varies by {ITEM_SHARE * retest_sd:.2g} about its mean."
        return (
            f"Each condition is rated on {counted(len(self.trials), 'item')}, near the middle of the scale, and "
            f"each rating varies by an SD of {retest_sd:g} points. Every listener passes post-screening."
        ) + drawn * self.test.is_drawn


class Mushra(SceneTest):
    """Training in two parts, then one trial per item; items and positions in random order per listener."""

    settings: MushraSettings
    power_model = Ratings
    screens_listeners = True
    columns: ClassVar = {
        "score": "The rating, from 0 to 100.",
        "position": "The signal's place on the screen; 1 is A, on the left.",
        "plays": "How often the signal was started.",
    }

    def __init__(self, settings: MushraSettings, staging: Staging) -> None:
        super().__init__(settings, staging)
        controls = [HIDDEN_REFERENCE, *dict.fromkeys(settings.anchors)] if settings.reference else []
        self.hidden = [*controls, *(condition.name for condition in staging.conditions)]
        self.needs_reference, self.count = settings.reference, settings.per_listener or len(self.items)
        self.is_drawn = self.count < len(self.items)
        if self.count > len(self.items):
            raise EarbenchError(
                f"per_listener is {self.count}, but there are only {len(self.items)} items. Lower it."
            )
        if len(self.hidden) < 2:
            raise EarbenchError(
                "without a reference, it needs two conditions. Add one, or use a rating test."
            )
        self._rendered = lru_cache(_ITEMS_IN_MEMORY)(self._render)
        fitted = [condition.name for condition in staging.conditions if fitting_of(condition)]
        self._fitted_like = settings.reference_fitting or next(iter(fitted), None)
        if self._fitted_like and self._fitted_like not in fitted:
            raise EarbenchError(
                f"reference_fitting: '{self._fitted_like}' is no fitted condition of this test. "
                f"{suggest(self._fitted_like, fitted)}"
            )
        self._is_narrow_band = min(item.rate_hz for item in self.items.values()) <= _NO_ROOM_FOR_MID_ANCHOR_HZ
        if len(self.hidden) > MOST_SIGNALS:
            raise EarbenchError(
                f"there are {len(self.hidden)} signals with the hidden reference and anchors; MUSHRA "
                f"allows {MOST_SIGNALS}. List fewer in its key 'conditions', and add a second test for the rest."
            )

    def plan(self, listener: Listener) -> Iterator[Trial]:
        def rating(key: str, item: str, number: int) -> Trial:
            plan = {"item": item, "order": self.shuffled(self.hidden, listener, key), "number": number}
            return Trial(key, plan, block=key, training=number == 0)

        own, has_reference = self._own_items(listener), self.settings.reference
        texts = "mushra" if has_reference else "mushra_alone"
        yield Trial("instructions", {"text": f"{texts}_instructions"}, kind=Kind.MESSAGE)
        heard = self.shuffled(own, listener, "training")
        for page, first in enumerate(range(0, len(heard), _ITEMS_PER_TRAINING_PAGE), start=1):
            order = self.shuffled(self.hidden[has_reference:], listener, "training", str(page))
            items = heard[first : first + _ITEMS_PER_TRAINING_PAGE]
            yield Trial(
                f"training/{page}",
                {"items": items, "order": [*self.hidden[:has_reference], *order]},
                kind=Kind.FAMILIARISATION,
            )
        yield Trial("before practice", {"text": f"{texts}_practice"}, kind=Kind.MESSAGE)
        yield rating("practice", heard[0], 0)
        yield Trial("before test", {"text": "mushra_start"}, kind=Kind.MESSAGE)
        for number, item in enumerate(self.shuffled(own, listener, "test"), start=1):
            yield rating(f"item/{item}", item, number)

    def signals_of(self, item: str, listener: Listener) -> dict[str, Presented]:
        if not self.settings.reference:
            return self.sounds(item, listener)[1]
        return self._rendered(item, self.staging.stand_in_for(listener))

    def prepare(self, trial: Trial, listener: Listener) -> Prepared:
        plan = trial.plan
        if trial.is_message:
            question, labels = self._wording()
            ends = [
                replace(labels, label=end) if isinstance(labels, Phrase) else labels[end] for end in (0, -1)
            ]
            scale = {"question": question, "lowest": ends[0], "highest": ends[1]}
            return Prepared(replace(message_page(plan["text"]), body=Phrase(plan["text"], scale)))
        if trial.kind == Kind.FAMILIARISATION:
            rows = {
                item: [self.signals_of(item, listener)[name] for name in plan["order"]]
                for item in plan["items"]
            }
            return Prepared(
                ListenPage(
                    tuple(tuple(heard.signal for heard in row) for row in rows.values()),
                    self.settings.reference,
                ),
                {item: [heard.facts() for heard in row] for item, row in rows.items()},
            )
        signals = self.signals_of(plan["item"], listener)
        practice, (question, labels) = trial.training, self._wording()
        reference = signals.get(HIDDEN_REFERENCE)
        page = RatePage(
            reference=reference.signal if reference else None,
            signals=tuple(signals[name].signal for name in plan["order"]),
            question=question,
            labels=labels,
            needs_top=bool(reference),
            key=Key(None if reference else self.sounds(plan["item"], listener)[0]),
            title=Phrase("mushra_practice_trial_title" if practice else "mushra_trial_title"),
            number=1 if practice else plan["number"],
            count=1 if practice else self.count,
        )
        facts = [signals[name].facts() for name in plan["order"]]
        return Prepared(page, {"labels": self.items[plan["item"]].labels, "signals": facts})

    def rehearse(self, listener: Listener) -> Iterator[Signal]:
        for item in self._own_items(listener) if self.rehearses_own_share(listener) else self.items:
            yield from (presented.signal for presented in self.signals_of(item, listener).values())

    def running_results(self, history: History) -> list[RunningResult]:
        ratings = pd.DataFrame(_ratings(record) for record in history.tasks if not record.trial.training)
        if ratings.empty:
            return []
        means = ", ".join(
            f"{name} = {mean:.0f}" for name, mean in ratings.mean().sort_values(ascending=False).items()
        )
        missed = int((ratings.filter([HIDDEN_REFERENCE]) < _REFERENCE_AT_LEAST).to_numpy().sum())
        warning = f"The hidden reference got less than {_REFERENCE_AT_LEAST} in {counted(missed, 'trial')}."
        return [
            RunningResult(
                f"Means of {counted(len(ratings), 'item')}: {means}", warning=warning if missed else ""
            )
        ]

    @staticmethod
    def in_words(record: Record) -> TrialInWords:
        ratings = _ratings(record) if "ratings" in record.answer.values else {}
        return TrialInWords(
            record.trial.plan["item"], ", ".join(f"{name} = {ratings[name]}" for name in sorted(ratings))
        )

    def describe(self) -> str:
        settings = self.settings
        anchors = [f"{PASS_EDGES_HZ[name] / 1000:g} kHz" for name in self.hidden if name in PASS_EDGES_HZ]
        to_the_letter = len(anchors) == len(PASS_EDGES_HZ) and not (self._is_narrow_band or settings.question)
        loudness = {
            "matched": f"matched to the {'reference' if settings.reference else 'softest'} in loudness (ITU-R BS.1770)",
            "as_processed": "left at their processed levels",
        }[settings.loudness]
        source = "original" if self.staging.conditions[0].is_finished else "clean speech"
        fitting = f", fitted as in {self._fitted_like}," if self._fitted_like else ""
        controls = (
            f"the {source}{fitting} as hidden reference, and "
            f"{'low-pass anchors at ' + ' and '.join(anchors) if anchors else 'no anchor'}"
            if settings.reference
            else "with no reference or anchor, and so no post-screening"
        )
        drawn = f" (each one’s balanced share of {len(self.items)})" * self.is_drawn
        asked = ""
        if settings.labels:
            lowest, *_, highest = settings.labels
            asked = f" They were asked “{settings.question}”, from 0 ({lowest}) to 100 ({highest})."
        return (
            f"The test was {'MUSHRA' if to_the_letter else 'MUSHRA-like'}, following ITU-R BS.1534-3. After "
            f"training, listeners rated {counted(self.count, 'item')}{drawn} in random order, each with "
            f"{len(self.hidden)} signals in random positions: {counted(len(self.staging.conditions), 'condition')}, "
            f"{controls}. The signals were time-aligned and {loudness}.{asked}"
        )

    def shown_words(self) -> Iterable[str]:
        return self.settings.question or "", *(self.settings.labels or ())

    def advice(self) -> list[str]:
        advice, fewest = [], max(_FEWEST_ITEMS, round(1.5 * len(self.staging.conditions)))
        if self.count < fewest:
            advice.append(f"ITU-R BS.1534-3 advises at least {fewest} items for this many conditions.")
        if self._is_narrow_band and MID_ANCHOR in self.hidden:
            advice.append(
                "At this sample rate the 7 kHz anchor is close to the reference; the report says MUSHRA-like."
            )
        return advice

    @staticmethod
    def tables(histories: Histories) -> Tables:
        """`ratings` has a row per listener, item and signal. Training is left out."""
        rows = [
            {
                "listener": listener,
                "item": record.trial.plan["item"],
                **record.played["labels"],
                "condition": condition,
                "score": record.answer.values["ratings"][position],
                "trial": record.trial.plan["number"],
                "position": position + 1,
                "plays": record.answer.values["plays"][position],
                **record.played["signals"][position],
                "duration_s": record.answer.duration_s,
                "underruns": record.answer.underruns,
            }
            for listener, history in histories.items()
            for record in history.tasks
            if not record.trial.training
            for position, condition in enumerate(record.trial.plan["order"])
        ]
        return {"ratings": pd.DataFrame(rows)}

    def results(self, tables: Tables) -> list[TestResults]:
        from earbench.analysis.sections.mushra import MushraResults  # Sections are slow to import.

        settings, ratings = self.settings, tables["ratings"]
        attribute = settings.attribute if settings.question else _ATTRIBUTES[settings.attribute]
        if not settings.reference:
            measure = Measure(attribute, "points", settings.higher_is_better)
            return [
                Outcome(
                    self.name, ratings.assign(value=ratings["score"]), measure, random_items=self.is_drawn
                )
            ]
        mid, low = (name if name in self.hidden else None for name in (MID_ANCHOR, LOW_ANCHOR))
        return [
            MushraResults(
                self.name,
                ratings,
                attribute,
                HIDDEN_REFERENCE,
                mid,
                low,
                labels=settings.labels,
                random_items=self.is_drawn,
            )
        ]

    def trial_s(self, trial: Trial) -> float:
        signals = len(trial.plan["order"])
        if trial.kind == Kind.FAMILIARISATION:
            return signals * sum(self.items[item].speech.duration_s for item in trial.plan["items"])
        return _PLAYS * (signals + 1) * self.items[trial.plan["item"]].speech.duration_s + _RATING_S * signals

    def share(self, listener: Listener) -> list[tuple[str, str]]:
        return [(item, name) for item in self._own_items(listener) for name in self.hidden]

    def _own_items(self, listener: Listener) -> list[str]:
        names = sorted(self.items)
        share = share_for(listener, self.count, len(names), 1, self.staging.seed, self.name)
        return [names[item] for item, _ in sorted(share)]

    def _wording(self) -> tuple[Wording, Phrase | tuple[str, ...]]:
        settings = self.settings
        if settings.question and settings.labels:
            return settings.question, settings.labels
        return Phrase(settings.attribute + "_alone" * (not settings.reference)), Phrase(
            f"{settings.attribute}_bands"
        )

    def _render(self, item: str, listener: Listener) -> dict[str, Presented]:
        scene, conditions = self.items[item].build(), self.staging.own_conditions(listener)
        clean = scene.reference
        if self._fitted_like:  # Unaided, the reference would be the least audible signal.
            clean = through_fitting(clean, fitting_of(conditions[self._fitted_like][0]))
        reference = present_clean(clean, scene)
        others: dict[str, Presented] = {
            name: present_clean(low_pass_anchor(clean, PASS_EDGES_HZ[name]), scene, name=name)
            for name in self.settings.anchors
        }
        others |= {name: present_condition(scene, *own) for name, own in conditions.items()}
        levelled = {
            name: with_loudness(p, self.settings.loudness, reference.signal) for name, p in others.items()
        }
        return {HIDDEN_REFERENCE: reference, **levelled}


def _ratings(record: Record) -> dict[str, int]:
    return dict(zip(record.trial.plan["order"], record.answer.values["ratings"], strict=True))
