"""What a study hands to its report: tables and plain facts, never signals or procedures."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from earbench.analysis.plan import Plan


@dataclass(frozen=True)
class Measure:
    """How a score is called and read. `higher_is_better` is None where nobody has said which way is better."""

    label: str
    unit: str = ""
    higher_is_better: bool | None = True

    @property
    def lower_is_better(self) -> bool:
        return self.higher_is_better is False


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
class MushraResults:
    """One MUSHRA test, without its training trials.

    `ratings` has `listener, item, speech, noise, snr_db, condition, score, trial, position, stimulus_hash`.
    The conditions in `untested` are shown but not compared; by default the hidden reference and the anchors.
    """

    name: str
    ratings: pd.DataFrame
    attribute: str
    hidden_reference: str
    mid_anchor: str | None
    low_anchor: str | None
    untested: tuple[str, ...] | None = None


@dataclass(frozen=True)
class MatrixResults:
    """One matrix-sentence test.

    `srt` has a row per finished track: `listener, condition, track, srt_db, guess_rate, training, converged,
    hit_cap, slope_per_db, target, response`. `srt_db` is the SNR of `target` intelligibility, and
    `converged` is false for a track that hit a cap or has no sound estimate. `trials` has `listener, condition,
    track, trial, snr_db, words_correct, training, stimulus_hash`.
    """

    name: str
    srt: pd.DataFrame
    trials: pd.DataFrame


@dataclass(frozen=True)
class PairedResults:
    """One paired-preference test.

    `choices` has `listener, item, trial, repeat, a, b, choice`: the conditions on the left and the right, and
    "a", "b" or "same".
    """

    name: str
    choices: pd.DataFrame


@dataclass(frozen=True)
class WordsResults:
    """One word- or sentence-recognition test.

    `scores` has a row per finished list: `listener, condition, noise, snr_db, list, training, words_correct,
    words_total, percent_correct`. In quiet, `noise` is "quiet" and `snr_db` infinite.
    """

    name: str
    scores: pd.DataFrame


@dataclass(frozen=True)
class QuestionResults:
    """The answers to one question in one test, without those after training.

    `answers` has `listener, block, condition, value, answer`. `value` is an option's number from 1, or a
    slider's place from 0 to 100; `condition` is empty where the question was not about one.
    """

    name: str
    question: str
    options: tuple[str, ...]
    slider: bool
    answers: pd.DataFrame


@dataclass(frozen=True)
class ComfortResults:
    """One measurement of comfort targets. `targets` has `listener, frequency_hz, comfort_db_spl, capped`."""

    name: str
    targets: pd.DataFrame


@dataclass(frozen=True)
class PersonaliseResults:
    """One personalisation of a condition.

    `learned` has `listener, parameter, value`, and `comparisons` has `listener, trial, choice`. `standard` gives,
    for each of the condition's parameters, its entries as `learned` names them, with their standard values.
    """

    name: str
    condition: str
    learned: pd.DataFrame
    comparisons: pd.DataFrame
    standard: dict[str, dict[str, float]]


TestResults = (
    MushraResults
    | MatrixResults
    | PairedResults
    | WordsResults
    | QuestionResults
    | ComfortResults
    | PersonaliseResults
)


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

    `setting` ends the sentence "They were measured ...".
    """

    tables: dict[str, pd.DataFrame]
    setting: str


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
        `listener` and `group`, which is empty in a study without groups. Groups are a between factor.
    audiograms
        `listener, ear, frequency_hz, threshold_db_hl`; the threshold is NaN for no response.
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
