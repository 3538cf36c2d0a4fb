"""Finds what would go wrong, before anyone is booked."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from earbench.errors import EarbenchError, MissingExtraError, listing
from earbench.listening.front_ends.psychopy.fonts import check_texts
from earbench.listening.own_conditions import TRIAL_AUDIOGRAM, as_tried
from earbench.listening.playback.ceiling import at_the_ears, loudest_db_spl
from earbench.listening.presentation import measure_timing
from earbench.listening.session.panel import Member, Panel
from earbench.listening.test_types.interludes import WithInterludes
from earbench.listening.trials import History, Procedure
from earbench.progress import with_progress
from earbench.stimuli.audio_files import open_audio
from earbench.stimuli.finished import FinishedScene, own_file
from earbench.stimuli.noises import RecordedNoise
from earbench.stimuli.pipeline import Condition, render
from earbench.stimuli.processors.gain_table import GainTable
from earbench.stimuli.scene import SceneRecipe
from earbench.stimuli.signal import Signal
from earbench.stimuli.spatial.microphone_arrays import CAPSULE_COUNTS
from earbench.stimuli.spatial.recorded_field import RecordedField
from earbench.study.definition.listening_tests import listening_tests, repeated_speech
from earbench.study.definition.planning import plan_of
from earbench.study.definition.study import Study
from earbench.study.listeners.amendments import refuse_unrecorded_changes
from earbench.study.listeners.enrolment import lacking_variables, seated
from earbench.study.listeners.frozen_plan import post_hoc_changes
from earbench.study.listeners.in_use import using_listeners
from earbench.study.listeners.protocol import protocol_of
from earbench.study.listeners.simulation import stand_in_panel
from earbench.study.recordings.heard_trials import LABELS
from earbench.study.remote.programme import refuse_what_needs_a_booth
from earbench.study.reporting.methods import field_paragraphs
from earbench.wording import counted

_PUPIL_SETTLES_S = 2


def check(study: str | Path, *, preregistration: str | Path | None = None) -> list[str]:
    """Validate a study, and return lines that sum it up. A fault raises `EarbenchError`.

    Every scene is built, every condition is run, and everything that a listener would hear is rendered.

    Parameters
    ----------
    preregistration
        A new Markdown file, for the design, the analysis plan and the power.
    """
    if preregistration:
        from earbench.study.definition import preregistration as document  # It is slow to import.

        document.refuse_as_preregistration(Path(preregistration))
    opened = Study(study)
    metrics = [metric.name for metric in opened.metrics]
    plan_of(opened)
    recipes = opened.scenes()
    lines = [
        f"{opened.file.title}",
        *(
            opened.finished.summary(opened.file.tests.values())
            if opened.finished
            else [_material_line(opened, recipes)]
        ),
        f"Metrics: {listing(metrics, most=20) or 'none'}.",
    ]
    scene = recipes[0].build()
    for name, condition in opened.conditions.items():
        if condition.device or (condition.is_finished and len(condition.chain) == 1):
            lines.append(f"Condition {name}: {condition.describe()}.")
            continue
        with opened.at("conditions", name):
            stimulus = render(scene, as_tried(condition), opened.cache)
            fed = own_file(scene, name) if condition.is_finished else scene
            heard = stimulus.signal.excerpt(*fed.scored)
            if not heard.pascals.any():
                raise EarbenchError(f"the output for '{scene.name}' is silent. Mend the algorithm.")
            measure_timing(scene, condition, stimulus)
        change_db = heard.level_db_spl - fed.heard().excerpt(*fed.scored).level_db_spl
        fittings = dict.fromkeys(
            (
                "with no gain in place of a listener's"
                if as_tried(condition).lacking
                else f"with the gains for {TRIAL_AUDIOGRAM}"
            )
            if isinstance(step, GainTable)
            else f"fitted to the audiogram {TRIAL_AUDIOGRAM}"
            for step in condition.chain
            if step.needs_hearing
        )
        fitted = f", {' and '.join(fittings)}," if fittings else ""
        lines.append(
            f"Condition {name}: {condition.describe()}{fitted or ';'} changes the level by {change_db:+.1f} dB."
        )
        lines += (f"  {line}" for line in (*stimulus.conversions, *_code_lines(condition)))
    are_aligned = any(getattr(test, "aligns_files", False) for test in opened.file.tests.values())
    if isinstance(scene, FinishedScene) and are_aligned and scene.unrelated:
        lines.append(
            f"Note: in the item '{scene.name}', {listing(scene.unrelated)} has nothing in common with "
            f"{next(iter(scene.files.files))}. Check that the files belong together."
        )
    lines += [*field_paragraphs(opened), *_channel_lines(opened)]
    tests = listening_tests(opened)
    if "remote" in opened.file.model_fields_set:
        refuse_what_needs_a_booth(opened, tests)
    for test in tests:
        with opened.at("tests", test.name):
            lines += _test_lines(opened, test)
            with suppress(MissingExtraError):  # The font comes with the lab extra, and `run` checks again.
                check_texts(opened.texts, [opened.file.listening.consent or "", *test.shown_words()])
    lines += _recording_lines(opened, tests)
    design = lines[1:]
    lines += (f"Note: {overlap}" for overlap in repeated_speech(tests))
    with using_listeners(opened):
        members, unreadable = Panel(opened.data, "listeners").readable()
        refuse_unrecorded_changes(opened, protocol_of(opened, tests), members)
        for member in seated(members):
            _check_next_visit(opened, tests, member)
    lines += (one.notice for one in unreadable)
    lines += lacking_variables(opened, [member.listener for member in seated(members)])
    if members and (changes := post_hoc_changes(opened)):
        lines.append(
            f"Note: the plan is frozen, so the report will call this post hoc: {'; '.join(changes)}."
        )
    if preregistration:
        document.write_preregistration(opened, tests, design, Path(preregistration))
        lines.append(f"Wrote the pre-registration to {preregistration}.")
    return [*lines, "The study is ready."]


def _material_line(study: Study, recipes: Sequence[SceneRecipe]) -> str:
    for recipe in with_progress(recipes, "Building scenes"):
        recipe.build()
    return (
        f"Material: {counted(len(study.speech), 'recording')} of "
        f"{'synthetic ' if study.speech_is_synthetic else ''}speech at {study.rate_hz} Hz; "
        f"noise: {listing(study.noises)}; {counted(len(recipes), 'scene')}."
    )


def _channel_lines(study: Study) -> Iterator[str]:
    """What becomes of a plain noise's channels, since it may be a field whose `[fields]` was forgotten."""
    names: dict[int, list[str]] = defaultdict(list)
    for noise in study.noises.values():
        if isinstance(noise, RecordedNoise) and not isinstance(noise, RecordedField):
            with open_audio(noise.recording.path) as audio:
                names[audio.channels].append(noise.recording.path.name)
    fate = (
        "only the strongest is used, and it comes from the layout's directions for noise, not from the recorded ones"
        if study.layout
        else "each becomes a channel of the scene, and none has a direction"
    )
    for count, files in names.items():
        advice = (
            " If it is a recorded sound field, name it under [fields]." if count in CAPSULE_COUNTS else ""
        )
        if advice or (study.layout and count > 1):
            yield f"Note: of the {count} channels in {listing(files)}, {fate}.{advice}"


def _recording_lines(study: Study, tests: Sequence[WithInterludes]) -> Iterator[str]:
    choices = study.file.physiology
    for test in tests:
        if not (
            kinds := [label for modality, label in LABELS.items() if study.is_recorded(modality, test.core)]
        ):
            continue
        markers = (
            "LSL, and by the rig's trigger line if it has one" if choices.lsl else "the rig's trigger line"
        )
        yield f"Test {test.name} is recorded ({listing(kinds)}). Its sounds are marked by {markers}."
        for key in ("noise_margin_s", "babble_s") if "pupil" in kinds else ():
            if getattr(test.settings, key, math.inf) < (
                needed_s := choices.pupil.baseline_s + _PUPIL_SETTLES_S
            ):
                yield (
                    "  Note: the pupil is still responding to the sound's onset during its baseline. Set "
                    f"{key} = {needed_s:g} or more."
                )
        if unknown := [
            each.name
            for each in test.staging.conditions
            if each.device and study.file.conditions[each.name].delay_ms is None
        ]:
            yield f"  Note: give {listing(unknown)} the device's own delay as delay_ms. Until then it counts as 0."


def _code_lines(condition: Condition) -> Iterator[str]:
    if names := condition.identity.files_by_name:
        yield f"It is known by the content of {listing(names, most=20)}."
    if condition.foreign and not condition.identity.output:
        yield "Its output is random."
    if any(step.host.starts_afresh for step in condition.users_code):
        yield "It keeps a state from call to call, so each signal gets a new process. It is faster if it resets itself."


def _check_next_visit(study: Study, tests: Sequence[Procedure], member: Member) -> None:
    """A person's own gains, learned settings and discomfort level can fail where the stand-ins passed."""
    listener, listening = member.listener, study.file.listening
    ceiling_db_spl = listening.ceiling_db_spl
    if listener.discomfort_db_spl and listening.level == "calibrated":
        ceiling_db_spl = min(ceiling_db_spl, listener.discomfort_db_spl)
    unfinished = [test for test in tests if test.next_trial(listener, member.history(test.name))]
    for test in unfinished:
        is_own = test.staging.stand_in_for(listener) is listener or ceiling_db_spl < listening.ceiling_db_spl
        if is_own and test.settings.visit == unfinished[0].settings.visit:
            with study.at("tests", test.name):
                if (
                    level_db_spl := max(map(loudest_db_spl, test.rehearse(listener)), default=0)
                ) > ceiling_db_spl:
                    raise EarbenchError(
                        f"for listener {listener.id}, a sound reaches {level_db_spl:.1f} dB SPL, above their ceiling "
                        f"of {ceiling_db_spl:g}, and would not be played. Lower its level or its condition's gain, "
                        "or end the chain with a limiter."
                    )


def _test_lines(study: Study, test: Procedure) -> Iterator[str]:
    """For a simulated listener with each of the study's audiograms, as stand-ins for those to come."""
    panel = stand_in_panel(study)
    is_fitted = any(condition.needs_hearing for condition in test.staging.conditions)
    listeners = list({listener.hearing: listener for listener in panel}.values()) if is_fitted else panel[:1]
    if any(condition.device for condition in test.staging.conditions):
        listeners = [replace(listener, simulated=False) for listener in listeners]  # as in the ring
    levels_db_spl, rates_hz = [], set()
    for listener in listeners:
        for signal in test.rehearse(listener):
            if (excess_db := loudest_db_spl(signal) - study.file.listening.ceiling_db_spl) > 0:
                raise EarbenchError(
                    f"a sound passes listening.ceiling_db_spl by {excess_db:.1f} dB, and would not be played. "
                    "Lower its level or its condition's gain, or end the chain with a limiter."
                )
            rates_hz.add(signal.rate_hz)
            levels_db_spl.append(Signal(at_the_ears(signal), signal.rate_hz).level_db_spl)
    trials = counted(test.progress(listeners[0], History())[1], "trial")
    heard = f" at {min(levels_db_spl):.0f} to {max(levels_db_spl):.0f} dB SPL" if levels_db_spl else ""
    heard += f", sampled at {listing(sorted(rates_hz))} Hz" if rates_hz - {study.rate_hz} else ""
    yield f"Test {test.name} ({test.settings.type}, visit {test.settings.visit}): {trials}{heard}."
    yield from (f"  Note: {advice}" for advice in test.advice())
    longest_s = getattr(test.settings, "max_item_s", math.inf)
    if study.finished and (long := sorted(r.name for r in study.speech if r.duration_s > longest_s)):
        yield f"  Left out, as longer than max_item_s: {listing(long)}."
