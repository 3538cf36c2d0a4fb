"""A test type for earbench: listeners hear one sentence at a time, and rate how easy it is to follow."""

from typing import ClassVar

import pandas as pd
from pydantic import Field

from earbench.listening.test_types import (
    Key,
    Measure,
    Outcome,
    PowerModel,
    Prepared,
    RatePage,
    SceneTest,
    SceneTestSettings,
    Trial,
)

LABELS = ("Very hard", "Hard", "Moderate", "Easy", "Very easy")


class EaseSettings(SceneTestSettings):
    """The keys of [tests.NAME], beside those that choose its items."""

    instructions: str = "You will hear one sentence at a time. Play it, then rate it with the slider."
    question: str = "How easy is it to follow the speech?"
    repeats: int = Field(1, ge=1, le=10)


class EasePower(PowerModel):
    """What `earbench power` assumes unless it is told otherwise."""

    unit = "points"
    usual_effect, usual_effect_sd, usual_retest_sd = 10, 7, 15


class Ease(SceneTest):
    settings: EaseSettings
    power_model = EasePower
    needs_reference = False
    columns: ClassVar = {"ease": "The rating, from 0 to 100.", "repeat": "The round, from 1."}

    def plan(self, listener):
        """A block for each condition, in a balanced order; within it, the items in random order."""
        for condition in self.conditions_in_order(listener):
            for repeat in range(1, self.settings.repeats + 1):
                for item in self.shuffled(self.items, listener, condition, repeat):
                    key = f"{condition}/{item}/{repeat}"
                    yield Trial(key, {"item": item, "repeat": repeat}, block=condition, condition=condition)

    def prepare(self, trial, listener):
        """The page of one trial, and the facts that are stored with its answer."""
        item, trials = trial.plan["item"], self.known_trials(listener)
        clean, sounds = self.sounds(item, listener)
        sound = sounds[trial.condition]
        page = RatePage(
            self.settings.question,
            LABELS,
            [sound.signal],
            number=trial.number,
            count=len(trials),
            key=Key(clean),  # Only simulated listeners get this.
        )
        return Prepared(page, {"scene": self.items[item].labels, "sound": sound.facts()})

    @staticmethod
    def tables(histories):
        """What `earbench export` writes, from the stored trials alone."""
        rows = [
            {
                "listener": listener,
                "condition": record.trial.condition,
                "number": record.trial.number,
                **record.trial.plan,
                "ease": record.answer.values["ratings"][0],
                **record.played["scene"],
                **record.played["sound"],
            }
            for listener, history in histories.items()
            for record in history.tasks
        ]
        return {"ease": pd.DataFrame(rows)}

    def results(self, tables):
        """What `earbench report` analyses."""
        table = tables["ease"].rename(columns={"ease": "value"})
        return [Outcome(self.name, table, Measure("ease of listening", "points", higher_is_better=True))]

    def describe(self):
        return (
            f"Listeners heard {len(self.items)} items in a block for each condition, and answered "
            f"“{self.settings.question}” from 0 ({LABELS[0].lower()}) to 100 ({LABELS[-1].lower()})."
        )

    def shown_words(self):
        """`earbench check` makes sure that the screen's font can show these."""
        return (self.settings.question, *LABELS)

    def is_in_quiet(self, trial):
        return self.items[trial.plan["item"]].labels["noise"] == "quiet"

    def trial_s(self, trial):
        return self.items[trial.plan["item"]].speech.duration_s + 4
