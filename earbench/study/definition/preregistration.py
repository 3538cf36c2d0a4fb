"""A study's design, analysis plan and power as one Markdown document, to register before anyone listens."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from earbench import __version__
from earbench.analysis.plan import Plan
from earbench.analysis.report.wording import joined
from earbench.analysis.statistics.adjustment import ADJUSTMENTS
from earbench.errors import EarbenchError
from earbench.files import digest_of, write_whole
from earbench.listening.session.panel import Panel
from earbench.listening.session.store import now
from earbench.listening.test_types.interludes import WithInterludes
from earbench.study.definition.listening_tests import type_of_test
from earbench.study.definition.planning import baseline_of, plan_of
from earbench.study.definition.study import Study
from earbench.study.listeners.frozen_plan import plan_records, post_hoc_changes
from earbench.study.power.estimation import power, tests_with_power
from earbench.wording import counted

_SCALES = {
    "logit": "a binomial mixed model, with cluster-robust errors by listener",
    "rau": "the analysis of variance, in rationalised arcsine units",
    "percent": "the analysis of variance, in percent",
}


def refuse_as_preregistration(file: Path) -> None:
    if file.suffix.lower() != ".md":
        raise EarbenchError(
            f"`preregistration` is {file}, but the document is Markdown. Give a name that ends in .md."
        )
    if file.exists():
        raise EarbenchError(
            f"{file} exists, and may hold your own additions. Remove it, or give another name."
        )


def write_preregistration(
    study: Study, tests: Sequence[WithInterludes], design: Sequence[str], file: Path
) -> None:
    """`design` are the lines in which `check` sums the study up."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", study.text))])
    parts = [
        f"# Pre-registration: {_plain(study.file.title)}",
        _plain(f"Written by earbench {__version__} on {now()[:10]}. {_status(study)}"),
        "## Design",
        _bullets([*(line.strip() for line in design), *_design(study)]),
        "## Analysis",
        _bullets([*_analysis(study, plan_of(study)), *_recordings(study, tests)]),
        *_power(study, tests),
        "## The study file",
        f"Its SHA-256 is `{digest_of(study.path)}`.",
        f"{fence}toml\n{study.text.strip()}\n{fence}",
    ]
    write_whole(file, "\n\n".join(parts) + "\n")


def _plain(text: str) -> str:
    """Users' text stays text."""
    return re.sub(r"([\\`*<\[|]|(?<![^\W_])_)", r"\\\1", " ".join(text.split()))


def _bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {_plain(line)}" for line in lines)


def _status(study: Study) -> str:
    n_listeners, n_pilots = (len(Panel(study.data, pool).files()) for pool in ("listeners", "pilot"))
    pilots = (
        f" There are pilot data of {counted(n_pilots, 'listener')}, which are not analysed with the rest."
        * bool(n_pilots)
    )
    if not n_listeners:
        return f"No listener is enrolled. The analysis plan is frozen when the first one is.{pilots}"
    text, records = (
        f"The study has begun, with {counted(n_listeners, 'listener')} enrolled.",
        plan_records(study),
    )
    if not (records and records[0]["frozen"]):
        return f"{text} No plan was stored before then.{pilots}"
    changes = "; ".join(post_hoc_changes(study))
    since = f"These changes since are post hoc: {changes}." if changes else "The plan below is the same."
    return f"{text} The plan was frozen on {records[0]['time'][:10]}. {since}{pilots}"


def _design(study: Study) -> Iterator[str]:
    file = study.file
    for name, levels in file.factors.items():
        yield f"Factor within listeners: {name}, with the levels {joined(map(str, levels))}."
    if file.groups:
        yield f"Groups of listeners: {joined(file.groups)}."
    if file.tests:
        order = "the rows of a Williams square" if file.listening.order == "williams" else "a random order"
        yield f"Conditions that come in blocks follow {order}. Every random draw comes from the seed {file.seed}."
        planned = file.analysis.listeners
        yield (
            f"The study will have {planned} listeners."
            if planned
            else "The number of listeners is not declared."
        )


def _analysis(study: Study, plan: Plan) -> Iterator[str]:
    file = study.file
    factors = [*["group"] * (len(file.groups) > 1), *(file.factors or ["condition"])]
    yield (
        f"Each score gets a Type III analysis of variance of {' × '.join(factors)}, corrected for non-sphericity, and "
        "of items, noises or SNRs where those vary. The unit is the listener, or for a metric the recording."
    )
    yield f"Benefits are measured from {baseline_of(study)}."
    yield "Tests are two-sided, at 5%."
    usual = "adjusted by Hochberg’s method in MUSHRA, by Holm’s for metrics, and otherwise by Tukey’s"
    yield f"All conditions are compared in pairs, with p {ADJUSTMENTS.get(plan.adjust or '', usual)}."
    if file.tests:
        yield f"Right-or-wrong answers, if any, get {_SCALES[plan.scale]}."
        yield "Training and voided trials do not count. A listener who lacks a cell stays, in a mixed model."
    if any(type_of_test(study, name).screens_listeners for name in file.tests):
        rule = plan.screening
        faults = [
            f"the hidden reference below {limit:g}" for limit in [rule.reference_below] if limit is not None
        ]
        faults += [
            f"the mid anchor above {limit:g}" for limit in [rule.mid_anchor_above] if limit is not None
        ]
        yield (
            f"In MUSHRA, a listener is excluded for rating {joined(faults, 'or')} on more than "
            f"{rule.most_missed_percent:g}% of items."
            if faults
            else "In MUSHRA, no listener is screened out."
        )
    for name, contrast in file.analysis.contrasts.items():
        scores = [
            score for score, own in plan.by_score.items() if name in (each.name for each in own.contrasts)
        ]
        weights = ", ".join(f"{key} {str(own).removesuffix('.0')}" for key, own in contrast.weights.items())
        yield f"Planned contrast “{name}”, in {joined(scores)}, has the weights: {weights}."
    for score, own in plan.by_score.items():
        if claim := own.equivalence:
            yield f"In {score}, each condition is tested for equivalence to {claim.baseline}, within ±{claim.margin:g}."
        if own.formula:
            yield f"Test {score} also gets the mixed model {own.formula}."
    if plan.covariates:
        yield f"Each listener’s benefit is regressed on {joined(plan.covariates)}, one at a time."
    for names in plan.retests:
        yield f"Test–retest reliability is computed across {joined(names)}."


def _recordings(study: Study, tests: Sequence[WithInterludes]) -> Iterator[str]:
    model = (
        "listener by condition and time on task"
        if study.file.analysis.trial_model == "full"
        else "listener alone"
    )
    outcomes = {
        "eeg": "EEG’s early tracking of scene and foreground, and its late tracking of target and masker,",
        "pupil": "pupil’s mean and peak dilation",
    }
    for test, modality in product(tests, outcomes):
        if study.is_recorded(modality, test.core):
            yield f"In {test.name}, the {outcomes[modality]} get a mixed model of single trials, with {model}."


def _power(study: Study, tests: Sequence[WithInterludes]) -> Iterator[str]:
    if not tests_with_power(tests):
        return
    found = power(study.path)
    yield "## Power"
    for test, rows in found.table.groupby("test", sort=False):
        yield f"### Test {_plain(str(test))}"
        example = ["The plan states no effect for this test, so this one is only an example."] * (
            test in found.examples
        )
        yield f"Each figure is from {rows['runs'].iloc[0]:,} studies with simulated listeners, under these assumptions:"
        yield _bullets([*example, *found.assumptions[str(test)]])
        sizes = list(rows["listeners"].unique())
        lines = [
            ["Chance of finding", *(f"{size} listeners" for size in sizes)],
            ["---"] * (1 + len(sizes)),
            *(
                [_plain(str(claim)), *(f"{p:.2f}" for p in own["power"])]
                for claim, own in rows.groupby("claim", sort=False)
            ),
        ]
        yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
