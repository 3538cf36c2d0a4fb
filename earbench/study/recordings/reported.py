"""What the report gets of a test's recordings: results, notices and methods."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from earbench.analysis.plan import Plan
from earbench.analysis.results import TestResults
from earbench.errors import listing
from earbench.listening.session.panel import Member
from earbench.listening.test_types.base import Tables, TestType
from earbench.physiology.choices import WINDOWS, Modality
from earbench.study.definition.study import Study
from earbench.study.recordings.attached import attached_to
from earbench.study.recordings.heard_trials import LABELS, delay_s, heard_trials
from earbench.study.recordings.tables import recorded_tables, stale_notice


@dataclass
class Recorded:
    results: list[TestResults] = field(default_factory=list)
    plans: dict[str, Plan] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)


def recorded_in(study: Study, test: TestType, members: Sequence[Member], plan: Plan) -> Recorded:
    """`plan` is the test's own. Its margin of equivalence is in another unit, and so does not apply."""
    found = Recorded()
    for modality, label in LABELS.items():
        stored = {m.listener.id: attached_to(m, modality, test.name) for m in members}
        if not (any(stored.values()) or study.is_recorded(modality, test)):
            continue
        lacking = [
            m.listener.id
            for m in members
            if not stored[m.listener.id] and heard_trials(m, test.name, type(test))
        ]
        if notice := stale_notice(study, members, test.name, modality):
            found.notices.append(notice)
        if lacking:
            found.notices.append(
                f"No {label} recording of test “{test.name}” is attached for {listing(lacking)}."
            )
        tables = recorded_tables(study, members, test.name, type(test), [modality])
        if f"{modality}_trials" in tables:
            name = f"{test.name}_{modality}"
            retests = tuple(tuple(f"{each}_{modality}" for each in names) for names in plan.retests)
            found.results.append(_results(name, test.name, modality, tables))
            found.plans[name] = replace(plan, equivalence=None, test=name, retests=retests)
            found.methods.append(" ".join(_methods(study, test, modality, tables)))
    return found


def _results(name: str, test: str, modality: Modality, tables: Tables) -> TestResults:
    # Sections are slow to import.
    from earbench.analysis.sections.pupil import PupilResults
    from earbench.analysis.sections.tracking import TrackingResults

    if modality == "pupil":
        return PupilResults(name, test, tables["pupil_trials"], tables.get("pupil_traces"))
    return TrackingResults(
        name, test, tables["eeg_trials"], tables.get("eeg_tracking"), tables.get("eeg_responses")
    )


def _methods(study: Study, test: TestType, modality: Modality, tables: Tables) -> Iterator[str]:
    recordings = tables["recordings"]
    yield (
        f"The {LABELS[modality]} recordings of test “{test.name}” were placed on the sound card’s clock by their "
        f"markers, allowing for drift; no marker was more than {recordings['largest_error_ms'].max():.1f} ms off."
    )
    delays_ms = sorted(
        {round(1000 * delay_s(study, modality, each.name), 1) for each in test.staging.conditions}
    )
    if any(delays_ms):
        span = " to ".join(dict.fromkeys(f"{each:g}" for each in (delays_ms[0], delays_ms[-1])))
        yield f"A delay of {span} ms was allowed for air, device and recorder."
    if modality == "pupil":
        pupil = study.file.physiology.pupil
        yield (
            "Each eye’s samples were cleaned after Kret and Sjak-Shie (2019), joined across gaps of up to 250 ms and "
            f"low-passed at 4 Hz, and the eyes were averaged. The baseline, the median of the {pupil.baseline_s:g} s "
            f"before the speech, was subtracted. A trial was dropped if over {pupil.most_lost_percent:g}% of it, or "
            "over half of its baseline, was lost."
        )
        return
    eeg = study.file.physiology.eeg
    named = listing(eeg.reference)
    reference = {"average": "their average", "none": "the recording’s own reference"}.get(named, named)
    early, late = (
        " to ".join(f"{1000 * lag / eeg.rate_hz:.0f}" for lag in eeg.lags(name)) for name in WINDOWS
    )
    counts = " to ".join(dict.fromkeys(map(str, recordings["channels"].agg(["min", "max"]))))
    trained = "the listener’s other trials" + " in the same condition" * (eeg.decoder == "per_condition")
    ridge = (
        f"Its regularisation was chosen from {len(eeg.ridge)} values by cross-validation without the scored trial."
        if len(eeg.ridge) > 1
        else f"Its regularisation was {eeg.ridge[0]:g}, on the scale of mTRFpy."
    )
    yield (
        f"The EEG ({counts} channels, against {reference}) was filtered from "
        f"{eeg.band_hz[0]:g} to {eeg.band_hz[1]:g} Hz without delay, and taken at {eeg.rate_hz} Hz. The envelopes were "
        f"the Hilbert magnitudes of the unprocessed sources to the power {eeg.envelope_power:g}, filtered alike, "
        f"without the talkers’ first half second. Each was rebuilt by ridge regression (Crosse et al. 2021) "
        f"from lags of {early} ms (early) and {late} ms (late). The decoder was trained on {trained} "
        f"that shared no passage with the scored one. {ridge} "
        "Tracking is Pearson’s r between the real and the rebuilt envelope, and chance is "
        "the same with the envelope shifted circularly. Filtering smears time, so the early window is not free of "
        "attention."
    )
