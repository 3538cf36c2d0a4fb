"""Builds the study's listening tests from their sections."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from earbench.errors import EarbenchError, suggest
from earbench.listening.own_conditions import fitting_of
from earbench.listening.test_types.comfort import Comfort, ComfortSettings
from earbench.listening.test_types.interludes import Pages, PagesSettings, Question, WithInterludes
from earbench.listening.test_types.matrix import Matrix, MatrixSettings
from earbench.listening.test_types.mushra import Mushra, MushraSettings
from earbench.listening.test_types.paired import Paired, PairedSettings
from earbench.listening.test_types.personalise import Personalise, PersonaliseSettings
from earbench.listening.test_types.registry import TestSection
from earbench.listening.test_types.scene_tests import SceneTestSettings
from earbench.listening.test_types.speech.list_test import ListTest
from earbench.listening.test_types.words import Words, WordsSettings
from earbench.listening.trials import Procedure, Staging
from earbench.stimuli.scene import SceneRecipe
from earbench.study.definition.study import Study, first

DEFAULT_ITEMS = 6


def listening_tests(study: Study, *, required: bool = False) -> list[WithInterludes]:
    """The tests in the order in which they run: by visit, then as they stand in the file."""
    if required and not study.file.tests:
        raise EarbenchError(f"{study.path} has no listening test. Add a [tests.NAME] section.")
    tests: list[WithInterludes] = []
    for name, settings in sorted(study.file.tests.items(), key=lambda entry: entry[1].visit):
        staging = _staging(study, name, settings)
        with study.at("tests", name):
            questions = {asked: _question(study, asked) for asked in settings.ask}
            if study.finished and staging.conditions and not isinstance(settings, SceneTestSettings):
                study.refuse_if_finished(f"a {settings.type} test")
            procedure = _procedure(study, settings, staging, tests)
            if study.finished and staging.conditions and procedure.needs_reference:
                study.finished.need_reference(f"a {settings.type} test")
            tests.append(WithInterludes(procedure, questions))
            _refuse_use_before_learning(tests)
            _refuse_misplaced_devices(study, tests)
    return tests


def is_aided(tests: Sequence[WithInterludes]) -> bool:
    """Whether a listener gets gain for their hearing loss."""
    return any(fitting_of(condition) for test in tests for condition in test.staging.conditions)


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
    if last.staging.conditions and not isinstance(last.core, ListTest):
        raise EarbenchError(
            "real devices cannot be switched within a trial. Use them in matrix and words tests."
        )
    if study.file.listening.level != "calibrated":
        raise EarbenchError('real devices need known levels. Set listening.level = "calibrated".')


def _staging(study: Study, name: str, settings: TestSection) -> Staging:
    known = study.conditions
    with study.at("tests", name, "conditions"):
        for condition in settings.conditions or ():
            if condition not in known:
                raise EarbenchError(f"there is no condition '{condition}'. {suggest(condition, known)}")
    played = () if isinstance(settings, PagesSettings) else settings.conditions or known
    conditions = tuple(known[condition] for condition in dict.fromkeys(played))
    # Code that declares no rate sees only the study's, and the test's other conditions keep the same bandwidth.
    is_bound = any(step.rate_hz is None for condition in conditions for step in condition.users_code)
    return Staging(
        name=name,
        conditions=conditions,
        seed=study.file.seed,
        order=study.file.listening.order,
        lead_in_s=study.file.scenes.lead_in_s,
        rate_hz=study.rate_hz if is_bound else study.file.material.rate_hz,
        layout=study.layout,
        loudspeakers_deg=study.file.listening.loudspeakers_deg,
        cache=study.cache,
        cache_of=study.cache_of,
        resolve=study.resolve,
        noise=study.noise_named,
    )


def _procedure(
    study: Study, settings: TestSection, staging: Staging, earlier: Sequence[WithInterludes]
) -> Procedure:
    match settings:
        case MushraSettings():
            return Mushra(settings, staging, _items(study, settings, _heard_in_tuning(staging, earlier)))
        case PairedSettings():
            return Paired(settings, staging, _items(study, settings, _heard_in_tuning(staging, earlier)))
        case PersonaliseSettings():
            return Personalise(settings, staging, _items(study, settings, set()))
        case ComfortSettings():
            if study.file.listening.level != "calibrated":
                raise EarbenchError('its tones are in dB SPL, so it needs listening.level = "calibrated".')
            return Comfort(settings, staging)
        case MatrixSettings():
            return Matrix(settings, staging)
        case WordsSettings():
            return Words(settings, staging)
        case PagesSettings():
            return Pages(settings, staging)


def _heard_in_tuning(staging: Staging, earlier: Sequence[WithInterludes]) -> set[Path]:
    """A learned setting is judged on fresh speech, or it would win merely by suiting the sentences."""
    tunings = (test.core for test in earlier if isinstance(test.core, Personalise))
    return {file for tuning in tunings if tuning.condition in staging.conditions for file in tuning.files()}


def _items(study: Study, settings: SceneTestSettings, spent: set[Path]) -> list[SceneRecipe]:
    short = [r for r in study.speech if r.duration_s <= settings.max_item_s and r.path not in spent]
    unheard = " that the personalisation has not used" if spent else ""
    count = settings.items or min(DEFAULT_ITEMS, len(short))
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
