"""The analysis plan is frozen at the first enrolment. What differs from it later is recorded, and is post hoc."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from earbench.analysis.plan import Plan, ScreeningRule, Status
from earbench.errors import EarbenchError
from earbench.files import write_whole
from earbench.listening.session.panel import Member, Panel
from earbench.listening.session.store import now
from earbench.study.definition.analysis_plan import AnalysisSection
from earbench.study.definition.planning import plan_of
from earbench.study.definition.study import Study
from earbench.wording import counted

PLAN_FORMAT = 1

Record = dict[str, Any]


def plan_records(study: Study) -> list[Record]:
    """Oldest first, each with `time`, `frozen`, `plan`, `changes`, `reason` and the number of `listeners`."""
    records = []
    for file in sorted((study.data / "amendments").glob("plan-*.json")):
        try:
            record = json.loads(file.read_bytes())
            _keys(record["plan"])
            records.append(
                {key: record[key] for key in ("time", "frozen", "listeners", "changes", "reason", "plan")}
            )
        except (ValueError, KeyError, TypeError, ValidationError) as error:
            raise EarbenchError(f"{file} is damaged. Restore it from a copy.") from error
    return records


def record_plan(study: Study, reason: str = "") -> list[str]:
    """Freeze the plan if nobody is enrolled yet. Otherwise record, and return, how it has changed."""
    records, present = plan_records(study), _stored(study)
    n_listeners = len(Panel(study.data, "listeners").files())
    if is_first := not n_listeners and not (records and (study.data / "withdrawn").exists()):
        # Any earlier record is of a session that never began.
        for file in (study.data / "amendments").glob("plan-*.json"):
            file.unlink()
        records = []
    changes = _changes(records[-1]["plan"], present) if records else []
    if reason and records and not changes and not records[-1]["reason"]:
        changes = records[-1]["changes"]
    if changes or not records:
        record = {"format": PLAN_FORMAT, "time": now(), "frozen": is_first, "listeners": n_listeners}
        record |= {"changes": changes, "reason": reason * bool(changes), "plan": present}
        # A file each, beside the amendments, so that booths merge by copying.
        name = f"plan-{str(record['time']).replace(':', '')}.json"
        write_whole(study.data / "amendments" / name, json.dumps(record, indent=1))
    return changes


def post_hoc_changes(study: Study) -> list[str]:
    """How the plan differs from its first record."""
    records = plan_records(study)
    return _changes(records[0]["plan"], _stored(study)) if records else []


def reported_plan(study: Study, members: Sequence[Member]) -> tuple[Plan, list[str], list[str]]:
    """For the report on real listeners: the plan with each part's status, notices, and paragraphs of the methods."""
    plan = plan_of(study)
    if not members:
        return plan, [], []
    if plan_records(study):
        with suppress(OSError):  # A study that cannot be written to is still reported as changed.
            record_plan(study)
    records = plan_records(study)
    is_frozen = (
        bool(records)
        and records[0]["frozen"]
        and all(records[0]["time"][:10] <= m.enrolment.time[:10] for m in members)
    )
    account = (
        f"The analysis plan was frozen on {records[0]['time'][:10]}, when the first listener was enrolled."
        if is_frozen
        else "No analysis plan was stored when the first listener was enrolled, so it is not known which of its "
        "parts were decided before the data."
    )
    earlier = _first_plan(study, records[0]["plan"]) if records else plan
    by_score = {
        name: _compared(own, earlier.by_score.get(name), is_frozen) for name, own in plan.by_score.items()
    }
    if not records:
        return replace(plan, by_score=by_score), [], [account]
    later = [record for record in records[1:] if record["changes"]]
    # A reason that is given later repeats the changes that it explains.
    later = [
        one
        for one, then in zip(later, [*later[1:], None], strict=False)
        if not then or one["plan"] != then["plan"]
    ]
    paragraphs = [
        f"Post hoc, recorded on {record['time'][:10]} with {counted(record['listeners'], 'listener')} enrolled: "
        f"{'; '.join(record['changes'])}. "
        f"{'Reason: ' + record['reason'] if record['reason'] else 'No reason was given.'}"
        for record in later
    ]
    notices = []
    if changes := post_hoc_changes(study):
        notices.append(f"The analysis plan was changed post hoc: {'; '.join(changes)}.")
    elif later:
        notices.append("The analysis plan was changed post hoc, and changed back; see the methods.")
    elif is_frozen:
        account += " It has not changed since."
    return replace(plan, by_score=by_score), notices, [account, *paragraphs]


def _compared(present: Plan, frozen: Plan | None, is_frozen: bool) -> Plan:
    """A claim of the frozen plan is reported even if it has been taken out since."""
    frozen = frozen or Plan(screening=present.screening)
    status: Status = "planned" if is_frozen else "declared"
    kept = [replace(contrast, status=status) for contrast in frozen.contrasts]
    added = [
        replace(contrast, status="post hoc")
        for contrast in present.contrasts
        if all(contrast.weights != other.weights for other in kept)
    ]
    equivalence = present.equivalence or frozen.equivalence
    if equivalence and equivalence != frozen.equivalence:
        equivalence = replace(equivalence, status="post hoc")
    changed = {
        "covariates": not {*present.covariates} <= {*frozen.covariates},
        "formula": present.formula != frozen.formula,
    }
    return replace(
        present,
        contrasts=(*kept, *added),
        equivalence=equivalence,
        screening=present.screening
        if present.screening == frozen.screening
        else replace(present.screening, frozen=frozen.screening),
        covariates=present.covariates or frozen.covariates,
        formula=present.formula or frozen.formula,
        post_hoc=tuple(key for key, is_changed in changed.items() if is_changed and getattr(present, key)),
    )


def _first_plan(study: Study, stored: Record) -> Plan:
    """Without the claims that name what an amendment has taken out of the study since."""
    section, usable = AnalysisSection(**stored["analysis"]), {}
    for key in ("contrasts", "equivalence"):
        usable[key] = {
            name: own for name, own in getattr(section, key).items() if _fits(study, {key: {name: own}})
        }
    usable |= {
        key: own for key in ("covariates", "formula") if _fits(study, {key: (own := getattr(section, key))})
    }
    plan, rule = plan_of(study, AnalysisSection(**usable)), ScreeningRule(**section.screening.model_dump())
    by_score = {
        name: replace(own, screening=rule) for name, own in plan.by_score.items() if name in stored["scores"]
    }
    return replace(plan, by_score=by_score)


def _fits(study: Study, keys: dict[str, Any]) -> bool:
    try:
        plan_of(study, AnalysisSection(**keys))
    except EarbenchError:
        return False
    return True


def _stored(study: Study) -> Record:
    return {
        "analysis": study.file.analysis.model_dump(mode="json"),
        "physiology": {
            modality: study.file.physiology.of(modality).of_analysis() for modality in ("eeg", "pupil")
        },
        "scores": list(plan_of(study).by_score),
        "levels": {name: own.levels for name, own in study.file.conditions.items() if own.levels},
    }


def _keys(stored: Record) -> dict[str, str]:
    """Each key of the plan with its value in words. One that a later release adds stands at its default."""
    section, keys = AnalysisSection(**stored["analysis"]).model_dump(mode="json"), {}
    for key, value in section.items():
        for name, own in value.items() if isinstance(value, dict) else [("", value)]:
            keys[".".join(filter(None, (key, name)))] = (
                "off" if key == "screening" and own is None else _in_words(own)
            )
    for modality, choices in stored.get("physiology", {}).items():
        # A recorder's delay is measured, and not chosen.
        keys |= {
            f"physiology.{modality}.{key}": _in_words(own)
            for key, own in choices.items()
            if key != "delay_ms"
        }
    keys |= {f"the levels of {name}": _in_words(own) for name, own in stored["levels"].items()}
    return {key: text for key, text in keys.items() if text} | {
        f"the score {name}": "" for name in stored["scores"]
    }


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        parts = [f"{key} {text}" for key, own in sorted(value.items()) if (text := _in_words(own))]
        return f"({', '.join(parts)})" * bool(parts)
    if isinstance(value, list):
        return f"({', '.join(map(_in_words, value))})" * bool(value)
    return "" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def _changes(old: Record, new: Record) -> list[str]:
    before, after = _keys(old), _keys(new)
    changes = []
    for key in before | after:
        if key not in after:
            changes.append(f"{key} {before[key]}".strip() + " was taken out")
        elif key not in before:
            changes.append(f"{key} {after[key]}".strip() + " was added")
        elif before[key] != after[key]:
            changes.append(f"{key} went from {before[key]} to {after[key]}")
    return changes
