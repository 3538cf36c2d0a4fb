"""All that decides what a listener hears, as plain data that can be stored and compared."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from earbench.files import digest_of, digest_of_all
from earbench.listening.listener import Listener
from earbench.listening.own_conditions import as_tried
from earbench.listening.test_types.interludes import WithInterludes
from earbench.listening.test_types.registry import code_of
from earbench.stimuli.audio_files import find_audio
from earbench.stimuli.finished import FinishedRecipe
from earbench.stimuli.noises import NoiseSource, RecordedNoise
from earbench.stimuli.pipeline import Condition, render
from earbench.stimuli.processors.base import Processor
from earbench.stimuli.processors.gain_table import GainTable
from earbench.stimuli.processors.user import ProcessedFolder
from earbench.stimuli.scene import QUIET, SHORTEST_LEAD_IN_S
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.spatial.layout import Layout
from earbench.stimuli.spatial.measured_room import MeasuredRoom
from earbench.stimuli.spatial.recorded_field import RecordedField
from earbench.stimuli.spatial.sofa import MeasuredHead
from earbench.study.definition.study import Study

Protocol = dict[str, Any]

_OUTPUT, _LOADS, _PROCESSING, _DEFAULTS = "output", "loads", "processing", "defaults"
_LAYOUT_FILES = "layout files"
_PROJECTIONS = 8
_SAME_OUTPUT = 1e-3  # Another booth's processor rounds differently; an audible change is far larger.


def protocol_of(study: Study, tests: Sequence[WithInterludes]) -> Protocol:
    """Files count by content, not by place, so that a study can move to another booth."""
    conditions = {condition.name: condition for test in tests for condition in test.staging.conditions}
    protocol = {
        "seed": study.file.seed,
        "listening": study.file.listening.model_dump(exclude={"simulated_audiograms"}, exclude_defaults=True),
        "scenes": {"lead_in_s": study.file.scenes.lead_in_s, "parts": _parts(study) or None},
        "layout": study.layout and _layout(study, study.layout),
        _LAYOUT_FILES: _layout_files(study),
        "material": {"rate_hz": study.file.material.rate_hz},
        "order of tests": [test.name for test in tests],
        "conditions": {name: _condition(study, condition) for name, condition in conditions.items()},
        "tests": {test.name: _test(study, test) for test in tests},
    }
    return json.loads(json.dumps(protocol))


def own_gains(condition: Condition, listener: Listener) -> list[str]:
    """Hashes of a listener's rows in the condition's gain tables. Refuses one who has none.

    They are no part of the protocol, since the tables grow as listeners join.
    """
    if listener.hearing is None:
        return []
    tables = (
        step.fitted_to(listener.hearing, listener.id) for step in condition.chain if _is_by_listener(step)
    )
    return [table.fingerprint().rpartition(" ")[2] for table in tables]


def differences(old: Protocol, new: Protocol) -> Iterator[str]:
    """Say what changed from one protocol to another. Files' names only explain a change, and are none."""
    old, new = dict(old), dict(new)
    before, after = old.pop(_LAYOUT_FILES, {}), new.pop(_LAYOUT_FILES, {})
    if changes := list(_differences(old, new, ())):
        yield from (
            f"the file {name} changed" for name in after if before.get(name, after[name]) != after[name]
        )
        yield from changes


def _differences(old: Any, new: Any, keys: tuple[str, ...]) -> Iterator[str]:
    place = ".".join(keys)
    if isinstance(old, dict) and isinstance(new, dict):
        if len(keys) == 2 and keys[0] == "conditions":
            old, new = _comparable(old, new)
        for key in dict.fromkeys([*old, *new]):
            yield from _differences(old.get(key), new.get(key), (*keys, key))
    elif keys[-1:] == (_OUTPUT,) and isinstance(old, list) and isinstance(new, list):
        if np.linalg.norm(np.subtract(old, new)) > _SAME_OUTPUT * np.linalg.norm(old):
            yield f"{place} changed"
    elif old != new:
        is_short = not any(isinstance(value, dict) or len(str(value)) > 40 for value in (old, new))
        before, after = ("unset" if value is None else value for value in (old, new))
        change = "was added" if old is None else "was removed" if new is None else "changed"
        yield f"{place} went from {before} to {after}" if is_short else f"{place} {change}"


def _comparable(old: dict[str, Any], new: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A condition's facts, without what was not yet known of it when the older ones were stored."""
    ignored = {_DEFAULTS} if _LOADS in old else {_DEFAULTS, _LOADS} | ({_OUTPUT} - old.keys())
    steps = old[_PROCESSING], new[_PROCESSING], new[_DEFAULTS]
    if len(steps[0]) == len(steps[1]) and all(map(_is_same_step, *steps)):
        ignored.add(_PROCESSING)
    return tuple({key: value for key, value in facts.items() if key not in ignored} for facts in (old, new))  # type: ignore[return-value]


def _is_same_step(old: str, new: str, defaults: list[str]) -> bool:
    """A fingerprint holds the settings as JSON. One that a processor has gained since may stand at its default."""
    try:
        (*around_old, before), (*around_new, after) = _settings_in(old), _settings_in(new)
    except ValueError:
        return old == new
    return around_old == around_new and before == {
        key: value for key, value in after.items() if key in before or key not in defaults
    }


def _settings_in(fingerprint: str) -> tuple[str, str, dict[str, Any]]:
    start = fingerprint.index("{")
    settings, stop = json.JSONDecoder().raw_decode(fingerprint, start)
    return fingerprint[:start], fingerprint[stop:], settings


def _test(study: Study, test: WithInterludes) -> dict[str, Any]:
    core, noises = test.core, test.core.noise_names()
    facts = core.protocol_facts()
    facts["conditions"] = [condition.name for condition in test.staging.conditions]
    facts["questions"] = {name: question.facts() for name, question in test.questions.items()}
    facts["recordings"] = _hash_of(core.files())
    if sets := [item.files for item in core.items.values() if isinstance(item, FinishedRecipe)]:
        facts["recordings"] = {
            f"{name}/{files.name}": digest_of(path) for files in sets for name, path in files.paths.items()
        }
    facts["code"] = code_of(test.settings.type, study.folder)
    if QUIET in noises or (core.items and test.staging.lead_in_s < SHORTEST_LEAD_IN_S):
        gentle = [c.name for c in test.staging.conditions if any(s.doubts_its_start for s in c.chain)]
        facts["gentle start"] = gentle or None
    facts["noises"] = {
        name: _noise(study, noise) for name in dict.fromkeys(noises) if (noise := study.noises.get(name))
    }
    return facts


def _layout(study: Study, layout: Layout) -> str:
    talkers = _hash_of(recording.path for recording in study.all_speech) if layout.competing else ""
    return f"{layout.fingerprint()} {talkers}"


def _layout_files(study: Study) -> dict[str, str]:
    """The hashes of the measured head, room and rig, by their place in the study's folder."""
    if (layout := study.layout) is None:
        return {}
    paths = [layout.head.file.path] if isinstance(layout.head, MeasuredHead) else []
    if isinstance(layout.reverberation, MeasuredRoom):
        paths += [file.path for file in layout.reverberation.files]
    paths += [study.resolve(field.responses) for field in study.file.fields.values() if field.responses]
    return {
        path.relative_to(study.folder).as_posix()
        if path.is_relative_to(study.folder)
        else path.name: digest_of(path)
        for path in paths
    }


def _parts(study: Study) -> list[dict[str, Any]]:
    return [
        given.model_dump(exclude={"label"}, exclude_defaults=True)
        | ({"noise": _noise(study, part.noise)} if part.noise else {})
        for given, part in zip(study.file.scenes.parts, study.parts, strict=True)
    ]


def _noise(study: Study, noise: NoiseSource) -> str:
    if isinstance(noise, RecordedField):
        return f"{_hash_of([noise.recording.path])} {noise.reproduction.fingerprint()}"
    if isinstance(noise, RecordedNoise):
        return _hash_of([noise.recording.path])
    return f"{getattr(noise, 'talkers', '')} {_hash_of(recording.path for recording in study.all_speech)}"


def _condition(study: Study, condition: Condition) -> dict[str, Any]:
    facts: dict[str, Any] = {_PROCESSING: condition.fingerprint()}
    facts[_DEFAULTS] = [[]] * condition.all_microphones + [
        sorted(step.model_dump().keys() - step.model_dump(exclude_defaults=True).keys())
        for step in condition.chain
    ]
    for processor in condition.chain:
        if isinstance(processor, ProcessedFolder):
            facts["files"] = _hash_of(
                file for files in find_audio(processor.folder).values() for file in files
            )
    if condition.foreign:
        # Packages differ from booth to booth, so they count only where no output can speak for them.
        identity = condition.identity
        facts[_LOADS] = identity.files_by_name | ({} if identity.output else dict(identity.packages))
    if condition.foreign and (condition.identity.output or condition.identity.refusal):
        # A table of gains grows, and says nothing of the user's algorithm.
        common = replace(condition, chain=tuple(s for s in condition.chain if not _is_by_listener(s)))
        output = render(study.probe, as_tried(common), study.cache).signal.pascals.ravel()
        facts[_OUTPUT] = [
            output @ generator_for("projection", n).standard_normal(len(output)) for n in range(_PROJECTIONS)
        ]
    return facts


def _is_by_listener(step: Processor) -> bool:
    return isinstance(step, GainTable) and step.needs_hearing


def _hash_of(files: Iterable[Path]) -> str:
    return digest_of_all(dict.fromkeys(files))
