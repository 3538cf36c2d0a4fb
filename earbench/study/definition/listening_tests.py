"""Builds the study's listening tests from their sections."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, product
from pathlib import Path

from earbench.errors import EarbenchError, suggest
from earbench.listening.listener import Listener
from earbench.listening.own_conditions import fitting_of
from earbench.listening.test_types.base import TestType
from earbench.listening.test_types.interludes import Question, WithInterludes
from earbench.listening.test_types.registry import type_named
from earbench.listening.test_types.scene_tests import SceneTestSettings
from earbench.listening.trials import Staging, TestSettings
from earbench.stimuli.pipeline import Condition
from earbench.stimuli.scene import QUIET, SceneRecipe
from earbench.stimuli.spatial.recorded_field import RecordedField
from earbench.study.definition.study import Study, first
from earbench.wording import counted

_PLACES_TRIED = 100


def listening_tests(study: Study, *, required: bool = False) -> list[WithInterludes]:
    """The tests in the order in which they run: by visit, then as they stand in the file."""
    if required and not study.file.tests:
        raise EarbenchError(f"{study.path} has no listening test. Add a [tests.NAME] section.")
    tests: list[WithInterludes] = []
    for name, settings in sorted(study.file.tests.items(), key=lambda entry: entry[1].visit):
        test_type = type_of_test(study, name)
        staging = _staging(study, name, settings, test_type, tests)
        with study.at("tests", name):
            if test_type.needs_calibration and study.file.listening.level != "calibrated":
                raise EarbenchError('its sounds are in dB SPL, so it needs listening.level = "calibrated".')
            questions = {asked: _question(study, asked) for asked in settings.ask}
            if study.finished and staging.conditions and not test_type.plays_scenes:
                study.refuse_if_finished(f"a {settings.type} test")
            core = test_type(settings, staging)
            if study.finished and staging.conditions and core.needs_reference:
                study.finished.need_reference(f"a {settings.type} test")
            tests.append(WithInterludes(core, questions))
            _refuse_use_before_learning(tests)
            _refuse_misplaced_devices(study, tests)
    _refuse_idle_noise_deg(study, tests)
    return tests


def type_of_test(study: Study, name: str) -> type[TestType]:
    with study.at("tests", name, "type"):
        return type_named(study.file.tests[name].type, study.folder)


def repeated_speech(tests: Sequence[WithInterludes]) -> Iterator[str]:
    """Say which tests play a listener the same sentences. Lists move on from place to place."""
    listeners = [Listener("", place) for place in range(1, _PLACES_TRIED + 1)]
    resolved = cache(Path.resolve)
    heard = {
        test.name: [set(map(resolved, test.core.speech_for(one))) for one in listeners] for test in tests
    }
    judged = {test.name for test in tests if test.core.plays_scenes}  # Knowing the words is no help there.
    for earlier, later in (pair for pair in combinations(heard, 2) if not judged.issuperset(pair)):
        shared = [len(a & b) for a, b in zip(heard[earlier], heard[later], strict=True)]
        if most := max(shared):
            yield (
                f"tests {earlier} and {later} play a listener {'up to ' * (min(shared) < most)}"
                f"{counted(most, 'sentence')} in both. Where remembering them would help, give each test its own "
                "lists or material."
            )


def is_aided(tests: Sequence[WithInterludes]) -> bool:
    """Whether a listener gets gain for their hearing loss."""
    return any(fitting_of(condition) for test in tests for condition in test.staging.conditions)


def _refuse_idle_noise_deg(study: Study, tests: Sequence[WithInterludes]) -> None:
    """Only the tests can tell, since one may bring a noise of its own."""
    if not (study.file.fields and study.file.layout and study.file.layout.noise_deg):
        return
    names = {*study.noises, *(name for test in tests for name in test.core.noise_names())} - {QUIET}
    if all(isinstance(study.noises.get(name), RecordedField) for name in names):
        with study.at("layout", "noise_deg"):
            raise EarbenchError(
                "it has no effect on a sound field, which brings its own directions. Remove it, or turn the field "
                "with turn_deg."
            )


def _refuse_use_before_learning(tests: Sequence[WithInterludes]) -> None:
    """Under one name, a condition must be the same in every test whose results are compared."""
    *earlier, last = tests
    for test, condition in product(earlier, last.staging.conditions if last.learns else ()):
        if not test.learns and condition in test.staging.conditions:
            raise EarbenchError(
                f"it sets the condition '{condition.name}', which the earlier test '{test.name}' plays already. "
                "Put this test first, or leave the condition out of the other."
            )


def _refuse_misplaced_devices(study: Study, tests: Sequence[WithInterludes]) -> None:
    last = tests[-1]
    visit = [
        c for test in tests if test.settings.visit == last.settings.visit for c in test.staging.conditions
    ]
    if not any(condition.device for condition in visit):
        return
    if computed := [condition.name for condition in visit if not condition.device]:
        raise EarbenchError(
            f"real devices need loudspeakers, and '{computed[0]}' needs headphones. Give them tests of their own "
            "in different visits; for open ears in the ring, add a device such as 'No hearing aids'."
        )
    if last.staging.conditions and not last.core.takes_devices:
        raise EarbenchError(
            "real devices cannot be switched within a trial. Use them in matrix, words and attention tests."
        )
    if study.file.listening.level != "calibrated":
        raise EarbenchError('real devices need known levels. Set listening.level = "calibrated".')


def _staging(
    study: Study,
    name: str,
    settings: TestSettings,
    test_type: type[TestType],
    earlier: Sequence[WithInterludes],
) -> Staging:
    known = study.conditions
    with study.at("tests", name, "conditions"):
        for condition in settings.conditions or ():
            if condition not in known:
                raise EarbenchError(f"there is no condition '{condition}'. {suggest(condition, known)}")
    played = (settings.conditions or known) if test_type.plays_conditions else ()
    conditions = tuple(known[condition] for condition in dict.fromkeys(played))
    # Code that declares no rate sees only the study's, and the test's other conditions keep the same bandwidth.
    is_bound = any(step.rate_hz is None for condition in conditions for step in condition.users_code)
    spent = set() if test_type.learns else _heard_in_tuning(conditions, earlier)
    return Staging(
        name=name,
        conditions=conditions,
        seed=study.file.seed,
        order=study.file.listening.order,
        language=study.file.listening.language,
        lead_in_s=study.file.scenes.lead_in_s,
        rate_hz=study.rate_hz if is_bound else study.file.material.rate_hz,
        rate_is_stated=bool(study.file.material.rate_hz),
        layout=study.layout,
        loudspeakers_deg=study.file.listening.loudspeakers_deg,
        cache=study.cache,
        cache_of=study.cache_of,
        resolve=study.resolve,
        noise=study.noise_named,
        scenes=lambda choice: _items(study, choice, spent),
    )


def _heard_in_tuning(conditions: Sequence[Condition], earlier: Sequence[WithInterludes]) -> set[Path]:
    """A learned setting is judged on fresh speech, or it would win merely by suiting the sentences."""
    tunings = (
        test.core for test in earlier if test.learns and any(c in conditions for c in test.staging.conditions)
    )
    return {file for tuning in tunings for file in tuning.files()}


def _items(study: Study, settings: SceneTestSettings, spent: set[Path]) -> list[SceneRecipe]:
    short = [r for r in study.speech if r.duration_s <= settings.max_item_s and r.path not in spent]
    unheard = " that the personalisation has not used" if spent else ""
    count = settings.items or min(settings.usual_items, len(short))
    speech = first(short, count, f"items of at most {settings.max_item_s:g} s (max_item_s){unheard}")
    is_matched = settings.loudness == "matched"
    return study.scenes(
        speech, settings.noise, settings.snr_db, conditions=settings.conditions, is_matched=is_matched
    )


def _question(study: Study, name: str) -> Question:
    effort = Question(
        text=study.texts["effort"], options=tuple(map(str.strip, study.texts["effort_options"].split("|")))
    )
    questions = {"effort": effort, **study.file.questions}
    if name not in questions:
        raise EarbenchError(f"there is no [questions.{name}] to ask. {suggest(name, questions)}")
    return questions[name]
