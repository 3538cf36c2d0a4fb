"""What a study hands to its report: tables and plain facts, never signals or procedures."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import pandas as pd

from earbench.analysis.plan import Plan
from earbench.errors import EarbenchError, listing, suggest

if TYPE_CHECKING:
    from earbench.analysis.report.parts import Section


@dataclass(frozen=True)
class Measure:
    """How a score is called and read. `higher_is_better` is None where nobody has said which way is better."""

    label: str
    unit: str = ""
    higher_is_better: bool | None = True

    @property
    def lower_is_better(self) -> bool:
        return self.higher_is_better is False

    @property
    def difference_unit(self) -> str:
        return {"%": "percentage points", "dB SPL": "dB"}.get(self.unit, self.unit)


@dataclass(frozen=True)
class ObjectiveResults:
    """A study's objective scores.

    `scores` has the columns of scores.csv, and `speech`, `noise` and `snr_db`. An `item` is one scene: one
    `speech` recording in one `noise` at one `snr_db`. The recording is the unit of analysis, and noise and
    SNR are within factors where they vary. Only the metrics in `measures` are analysed. A `listener` column
    names the audiogram of a score that depends on one; each audiogram is analysed apart, and so is quiet.
    """

    scores: pd.DataFrame
    measures: dict[str, Measure]


@dataclass(frozen=True)
class TestResults:
    """What one listening test hands to the report, which files it under `name`.

    An `Outcome` is all that most tests need. One that wants a section of its own makes a subclass.
    """

    __test__ = False  # not one for pytest

    name: str

    def outcomes(self, study: "StudyResults") -> list["Outcome"]:
        """What counts, without training and without listeners who are screened out."""
        return []

    def sections(self, study: "StudyResults") -> list["Section"]:
        """With none, each outcome gets the usual one. A section's `folder` is an ending for the test's name."""
        return []

    @property
    def tuned_conditions(self) -> list[str]:
        """Those that each listener hears with a setting of their own, so that only their own scores fit."""
        return []


Distribution = Literal["normal", "binomial", "choices"]

_COLUMNS_OF_DISTRIBUTION = {
    "normal": ("listener", "condition", "value"),
    "binomial": ("listener", "condition", "correct", "total"),
    "choices": ("a", "b", "choice"),
}


@dataclass(frozen=True)
class Outcome(TestResults):
    """One measure of a listening test, as a table from which the report makes all else.

    Parameters
    ----------
    table
        A row per observation, without training; a listener's repeats are pooled. `item` names the study's scene
        that was played, to match it with the metrics. Except for choices, `noise` and `snr_db` become factors
        where they vary, and quiet is analysed apart from noise.
    distribution
        Which columns `table` has. "normal": `listener, condition, value`. "binomial": `listener, condition,
        correct, total`, shown in percent. "choices": `listener, a, b, choice`, which are the conditions on the
        left and the right, and "a", "b" or "same".
    factors
        Further columns whose levels vary within each listener, and join the analysis of variance.
    chance
        For "binomial": the share that guessing gets right, such as 0.5 in ABX. Each condition, and each listener
        in it, is then also tested against guessing.
    random_items
        For "normal": the recordings in the column `speech`, or else `item`, are a sample too, of which a listener
        may have heard any share. Listener and item are then crossed random effects, and no rows are pooled.
    scale_ends
        The lowest and the highest value that there can be. A mean's interval stops there.
    by_trial
        For "normal": each row is a trial, with its `position` among its listener's and perhaps its `item`. No
        rows are pooled, and the mixed model allows for listener by condition and for time on task.
    """

    table: pd.DataFrame
    measure: Measure
    distribution: Distribution = "normal"
    factors: tuple[str, ...] = ()
    chance: float | None = None
    random_items: bool = False
    scale_ends: tuple[float, float] = (-np.inf, np.inf)
    by_trial: bool = False

    def __post_init__(self) -> None:
        if self.distribution not in _COLUMNS_OF_DISTRIBUTION:
            advice = suggest(self.distribution, _COLUMNS_OF_DISTRIBUTION)
            raise EarbenchError(f"The outcome '{self.name}' has no known distribution. {advice}")
        needed = (*_COLUMNS_OF_DISTRIBUTION[self.distribution], *self.factors, *["position"] * self.by_trial)
        if len(self.table) and (lacking := [name for name in needed if name not in self.table]):
            raise EarbenchError(f"The table of the outcome '{self.name}' lacks {listing(lacking)}. Add that.")
        if self.chance is not None and not (self.distribution == "binomial" and 0 < self.chance < 1):
            raise EarbenchError(
                f"The outcome '{self.name}' has a `chance` of {self.chance}. It is a share between 0 and 1, "
                "and only for a binomial outcome."
            )

    def outcomes(self, study: "StudyResults") -> list["Outcome"]:
        return [self]


class Votes(NamedTuple):
    """Single ratings. For each: its listener, item and cell of the design, each counted from 0, and its score."""

    listener: np.ndarray
    item: np.ndarray
    cell: np.ndarray
    score: np.ndarray


@dataclass(frozen=True)
class Spectrograms:
    """One scene: the levels of its speech and of the unprocessed input, and each condition's gain.

    All are in dB, with shape (frequencies from 0 to `top_hz`, frames). `note` joins the caption.
    """

    item: str
    duration_s: float
    top_hz: float
    speech_db: np.ndarray
    input_db: np.ndarray
    gains_db: dict[str, np.ndarray]
    note: str = ""


@dataclass(frozen=True)
class AudioExample:
    """One condition of one item, as the bytes of an audio file for a player in the report.

    `note` says what a reader must know, such as the audiogram that the condition was fitted to, and `label`
    marks synthetic speech. The clean speech of one item carries that item's `spectrograms`.
    """

    item: str
    condition: str
    audio: bytes
    mime_type: str
    note: str = ""
    label: str | None = None
    spectrograms: Spectrograms | None = None


@dataclass(frozen=True)
class Measurements:
    """What the conditions do to test sounds: the tables of docs/how-to/measuring.md, by name.

    `setting` ends the sentence "They were measured ...", and `ear` "The unaided and the aided ear have ...".
    """

    tables: dict[str, pd.DataFrame]
    setting: str
    ear: str = ""


@dataclass(frozen=True)
class TimeCourse:
    """One scene over time: the tables `parts`, `levels`, `decisions` and `by_part` of docs/reference/automatics.md."""

    item: str
    parts: pd.DataFrame
    levels: pd.DataFrame
    decisions: pd.DataFrame
    by_part: pd.DataFrame


@dataclass(frozen=True)
class ManikinResults:
    """Real devices on a manikin: the table of docs/how-to/manikin.md, its name for open ears, and what was played."""

    table: pd.DataFrame
    unaided: str
    setting: str


@dataclass(frozen=True)
class StudyResults:
    """Everything in a study's report.

    Parameters
    ----------
    conditions
        `condition`, `description` and a column of levels per factor, in the study's order. A condition that
        stands outside the factorial design (a baseline, say) has an empty text in the factor columns.
    factors
        The factor columns of `conditions`. With none, `condition` is the one factor.
    listeners
        `listener` and `group`, which is empty in a study without groups. Groups are a between factor. Any
        further columns are the study's own variables, such as age.
    audiograms
        `listener, ear, frequency_hz, threshold_db_hl`; the threshold is NaN for no response.
    checks
        `listener, test, check, passed, detail`. Whoever failed one is in no results that it speaks for.
    venues
        `listener, results, venue`, if any listener was remote. `results` names one of `tests`, or is empty for all.
    listener_label
        "Simulated listeners" or "Pilot data", for every table and figure of listeners' results.
    notices
        What a reader must know first, such as that the speech is synthetic or that a metric was left out.
    methods
        Paragraphs on the material, conditions and procedures that ran. The report adds the statistics.
    speech_label
        "Synthetic speech", for every table and figure of objective scores.
    """

    title: str
    conditions: pd.DataFrame
    factors: tuple[str, ...] = ()
    objective: ObjectiveResults | None = None
    tests: tuple[TestResults, ...] = ()
    examples: tuple[AudioExample, ...] = ()
    listeners: pd.DataFrame | None = None
    audiograms: pd.DataFrame | None = None
    listener_label: str | None = None
    notices: tuple[str, ...] = ()
    methods: list[str] = field(default_factory=list)
    speech_label: str | None = None
    plan: Plan = field(default_factory=Plan)
    measurements: Measurements | None = None
    manikin: ManikinResults | None = None
    checks: pd.DataFrame | None = None
    venues: pd.DataFrame | None = None
    time_course: TimeCourse | None = None

    def with_plan_of(self, test: TestResults) -> "StudyResults":
        return replace(self, plan=self.plan.of(test.name))
