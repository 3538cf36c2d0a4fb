"""The report's account of what was done."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from earbench import __version__
from earbench.analysis.report.wording import joined
from earbench.errors import EarbenchError, listing
from earbench.listening.front_ends.browser.attention import UNHURRIED_S
from earbench.listening.own_conditions import as_tried
from earbench.listening.session.panel import Member, Pool
from earbench.listening.test_types.headphones import ATTEMPTS, TRIALS
from earbench.listening.test_types.registry import TEST_TYPES
from earbench.stimuli.pipeline import render
from earbench.stimuli.scene import QUIET
from earbench.stimuli.spatial.measured_room import MeasuredRoom
from earbench.stimuli.spatial.recorded_field import RecordedField
from earbench.stimuli.spatial.reproduction import Reproduction
from earbench.study.definition.study import Study
from earbench.study.listeners.amendments import amendments_of
from earbench.study.listeners.verdicts import REMOTE, Verdicts, checks_table, has_remote
from earbench.study.scoring.evaluation import last_metrics
from earbench.wording import counted

_VOID_CAUSES = {
    "trial": "voided by the experimenter",
    "block": "in blocks that the experimenter voided",
    "underrun": "in which the sound broke up",
    "interrupted": "in which a sentence was interrupted before it had its answer",
    "refused": "not played, being above the level ceiling",
}


def material_paragraph(study: Study) -> str:
    if study.finished:
        return " ".join(study.finished.sentences(study.file.tests.values()))
    scenes, material = study.file.scenes, study.file.material
    made = {
        "babble": f"{material.babble_talkers}-talker babble (made from the speech)",
        "speech_shaped": "speech-shaped noise",
    }
    noises = [made.get(name, name) for name in study.noises if name != QUIET]
    places = ["in quiet"] if QUIET in study.noises else []
    if noises:
        snrs = joined(f"{snr_db:g}".replace("-", "−") for snr_db in scenes.snr_db)
        places.append(
            f"in {joined(noises) if len(noises) <= 20 else listing(noises, most=20)}, at {snrs} dB SNR"
        )
    sentences = [
        f"The scenes were {counted(len(study.speech), 'recording')} of "
        f"{'synthetic ' * study.speech_is_synthetic}speech {joined(places)}.",
        f"The sample rate was {study.rate_hz} Hz; files at other rates were converted.",
        f"The {scenes.level_of if noises else 'speech'} was set to {scenes.level_db_spl:g} dB SPL; speech levels "
        "leave out pauses (after ITU-T P.56).",
    ]
    if noises:
        start = "any noise of the first part" if study.parts else "the noise"
        sentences.append(
            f"Speech and noise were mixed before processing, and {start} began {scenes.lead_in_s:g} s before "
            "the speech; that lead-in was not scored."
        )
    if study.parts:
        sentences.append(
            "Each scene went on from its recording with further ones. Scores by phase inversion are means over its "
            "parts with both speech and noise, and all others are of the whole. It changed over time, "
            f"with those noises and levels where no others are given: "
            f"{'; then '.join(part.describe() for part in study.parts)}."
        )
    return " ".join(sentences)


def layout_paragraphs(study: Study) -> list[str]:
    if study.layout is None:
        return []
    is_computed = not all(condition.device for condition in study.conditions.values())
    head = f"; heard by {study.layout.head.describe()}" if is_computed else ""
    return [
        f"The layout was: {study.layout.describe()}{head}. "
        "Levels and SNRs are those at its centre, with the head absent.",
        *field_paragraphs(study),
    ]


def field_paragraphs(study: Study) -> list[str]:
    """How each recorded field was played, and how far that is true to the recording."""
    is_computed = not all(section.device for section in study.file.conditions.values())
    head = study.layout.head if study.layout and is_computed else None
    return [f"{subject} was {each.describe(head)}" for each, subject in _reproductions(study)]


def field_notices(study: Study) -> list[str]:
    """The fields' limits, for the top of a report. Each field's own is in the methods."""
    if not (reproductions := _reproductions(study)):
        return []
    limits_hz = [each.holds_up_to_hz() for each, _ in reproductions]
    horizon, all_round = (
        " to ".join(f"{hz:g}" for hz in sorted({min(each), max(each)}))
        for each in zip(*limits_hz, strict=True)
    )
    subject = f"{reproductions[0][1]} holds" if len(reproductions) == 1 else "The recorded sound fields hold"
    return [
        f"{subject} only up to {horizon} Hz for sound from ear height, and {all_round} Hz for sound from all "
        "around. Above that, a benefit that rests on direction, such as a beamformer’s, is only an estimate."
    ]


def _reproductions(study: Study) -> list[tuple[Reproduction, str]]:
    """Each, with the words for what it plays."""
    if (layout := study.layout) is None:
        return []
    names: dict[Reproduction, list[str]] = defaultdict(list)
    for noise in dict.fromkeys([*study.noises.values(), *(part.noise for part in study.parts)]):
        if isinstance(noise, RecordedField):
            names[noise.reproduction].append(f"“{noise.name}”")
    subjects = [(each, f"The sound field in {listing(noises, most=20)}") for each, noises in names.items()]
    room = layout.reverberation
    if isinstance(room, MeasuredRoom) and (
        each := room.reproduction(layout.talker_deg, layout.room_deg, study.rate_hz)
    ):
        subjects.append((each, "The room’s reverberation"))
    return subjects


def label_of(study: Study, name: str) -> str:
    return study.file.conditions[name].label or name


def condition_text(study: Study, name: str) -> str:
    """A condition's processing, and what tests replace in it for each listener."""
    learned = [
        f"{joined(test.learned_parameters)} from test “{test_name}”"
        for test_name, test in study.file.tests.items()
        if test.learned_parameters and name in (test.conditions or ())
    ]
    text = study.conditions[name].describe()
    return f"{text}, with each listener’s own {joined(learned)}" if learned else text


def conditions_paragraph(study: Study) -> str:
    described = {label_of(study, name): condition_text(study, name) for name in study.conditions}
    texts = (text if text.split(" (")[0] == name else f"{name}: {text}" for name, text in described.items())
    paragraph = f"The study had {counted(len(described), 'condition')}: {'; '.join(texts)}."
    if fitted := [
        label_of(study, name) for name, condition in study.conditions.items() if condition.needs_hearing
    ]:
        paragraph += f" Fitted to each listener: {joined(fitted)}."
    for name, condition in study.conditions.items():
        with suppress(EarbenchError):  # The scores name the problem.
            if conversions := render(study.probe, as_tried(condition), study.cache).conversions:
                paragraph += f" In {label_of(study, name)}, on the first scene: {' '.join(conversions)}"
    return paragraph


def metrics_paragraph(study: Study) -> str:
    metrics = "; ".join(
        f"{metric.label} ({metric.source}; {metric.version})" for metric in last_metrics(study)
    )
    delays = "Each output’s delay was removed first" if study.file.align else "Delays were left in"
    return f"The objective metrics were: {metrics}. {delays}."


def listeners_paragraph(study: Study, members: Sequence[Member], pool: Pool) -> str:
    noun = {"listeners": "listener", "pilot": "pilot listener", "simulated": "simulated listener"}[pool]
    groups = Counter(member.listener.group for member in members)
    in_groups = (
        f" ({', '.join(f'{count} in group {name}' for name, count in groups.items())})" if any(groups) else ""
    )
    order = {"williams": "the rows of a Williams square", "random": "a random order"}[
        study.file.listening.order
    ]
    sentences = [
        f"{counted(len(members), noun)} took part{in_groups}. Where conditions came in blocks, they followed {order}."
    ]
    sittings = [visit for member in members for visit in member.visits]
    if pool == "simulated":
        sentences.append(
            "Their answers come from simple models of the audio, and are no evidence of what people hear."
        )
        if study.finished and not study.finished.has_reference:
            sentences.append("For want of a reference, they took the first condition for the ideal.")
    else:
        sentences.append(f"There were {counted(len(sittings), 'sitting')}.")
        sentences += dict.fromkeys(map(levels_sentence, sittings))
    causes = Counter(s.record.void.kind for member in members for s in member.trials if s.record.void)
    if causes:
        sentences.append(
            "Trials that do not count: "
            f"{'; '.join(f'{count} {_VOID_CAUSES[kind]}' for kind, count in causes.items())}."
        )
    return " ".join(sentences)


def screening_paragraphs(study: Study, verdicts: Verdicts) -> list[str]:
    checks = checks_table(verdicts)
    sentences = []
    if (checks["check"] == "headphones").any():
        sentences.append(
            f"Remote listeners had to find a Huggins pitch in all of {TRIALS} trials, within {ATTEMPTS} attempts, to "
            "show that they wore headphones (Milne et al. 2021)."
        )
    if (checks["check"] == "attention").any():
        sentences.append(
            f"A remote listener was screened out if more than {study.file.remote.most_hurried_percent:g}% of their "
            f"trials were answered unheard or in a hurry: in less than {UNHURRIED_S:g} s for each sound that they "
            "could switch between, or else before the sounds had ended."
        )
    if has_remote(verdicts):
        sentences.append("A remote listener who failed any check was left out of every test.")
    if out := sum(bool(verdict.failed) for verdict in verdicts.values()):
        sentences.append(f"In all, screening left out {out} of the {len(verdicts)} who were enrolled.")
    return [" ".join(sentences)] if sentences else []


def levels_sentence(sitting: dict[str, Any]) -> str:
    if sitting.get("venue") == REMOTE:
        return (
            f"Remote listeners heard lossless audio at {sitting['rate_hz']} Hz in a web browser, on their own "
            "equipment and at a comfortable level that they set; the level at the ear is unknown."
        )
    calibration = sitting["calibration"]
    rig = (
        f"the rig “{calibration['rig']}”, calibrated on {calibration['date'][:10]}"
        if calibration
        else "an uncalibrated rig"
    )
    level = {
        "calibrated": "at the stated levels",
        "comfortable": "at a comfortable level that the listener set",
        "pilot": "at a fixed, low gain",
    }[sitting["mode"]]
    ceiling = f", under a ceiling of {sitting['ceiling_db_spl']:g} dB SPL" if calibration else ""
    path = ""
    if "host_api" in sitting:  # Store format 1 does not say.
        handling = (
            "where the system may resample or mix"
            if sitting["may_mix"]
            else "without resampling by the system"
        )
        path = f" It went out at {sitting['rate_hz'] / 1000:g} kHz through {sitting['host_api']}, {handling}."
    return f"Sound was played {level}, on {rig}{ceiling}.{path}"


def amendment_paragraphs(study: Study) -> list[str]:
    return [
        f"Amendment of {entry['time'][:10]}: {listing(entry['changes'], most=20)}. Reason: {entry['reason']}"
        for entry in amendments_of(study)
    ]


def software_paragraph(study: Study, members: Sequence[Member]) -> str:
    versions = dict.fromkeys(
        [*(visit["earbench"] for member in members for visit in member.visits), __version__]
    )
    packages = dict.fromkeys(
        filter(None, (TEST_TYPES.provider(test.type) for test in study.file.tests.values()))
    )
    added = f" with {joined(packages)}" if packages else ""
    return (
        f"The study ran in earbench {joined(versions)}{added}, "
        f"and every random draw came from the seed {study.file.seed}."
    )
