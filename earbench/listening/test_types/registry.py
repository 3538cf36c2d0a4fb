"""The test types by name: ours, a package's, or `file.py:Name`."""

import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny, ValidationInfo

from earbench.errors import EarbenchError, listing
from earbench.files import digest_of
from earbench.listening.test_types.base import TestType
from earbench.listening.trials import TestSettings
from earbench.plugins import Plugins

_BUILT_IN = {
    "mushra": "mushra:Mushra",
    "matrix": "matrix:Matrix",
    "paired": "paired:Paired",
    "rating": "opinion.rating_test:RatingTest",
    "choice": "forced_choice.choice_test:ChoiceTest",
    "words": "words:Words",
    "attention": "attention.attention_test:Attention",
    "comfort": "comfort:Comfort",
    "personalise": "personalise:Personalise",
    "pages": "interludes:Pages",
}
_MUST_BE = "a subclass of TestType"


def _is_test_type(found: Any) -> bool:
    return isinstance(found, type) and issubclass(found, TestType)


def _from_file(file: Path, name: str) -> type[TestType]:
    """The module is named after the file's content, so that an edit is seen and no two studies' files collide."""
    module = ModuleType(f"earbench_test_type_{digest_of(file)[:16]}")
    module.__file__ = str(file)
    if getattr(sys.modules.get(module.__name__), "__file__", None) != module.__file__:
        sys.modules[module.__name__] = module
        try:
            exec(compile(file.read_bytes(), file, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            del sys.modules[module.__name__]
            raise EarbenchError(f"{file} failed to load: {error!r}. Mend the file.") from error
    found: Any = getattr(sys.modules[module.__name__], name, None)
    if not _is_test_type(found):
        raise EarbenchError(f"{file} has no test type '{name}'. Name {_MUST_BE} in it.")
    return found


TEST_TYPES: Plugins[type[TestType]] = Plugins(
    kind="test type",
    group="earbench.test_types",
    built_in={name: f"{__package__}.{home}" for name, home in _BUILT_IN.items()},
    must_be=_MUST_BE,
    fits=_is_test_type,
    from_file=_from_file,
)


def type_named(name: str, folder: Path) -> type[TestType]:
    found = TEST_TYPES.find(name, folder)
    if inspect.isabstract(found):
        raise EarbenchError(
            f"the test type '{name}' lacks {listing(sorted(found.__abstractmethods__))}. Add that."
        )
    if not isinstance(inspect.getattr_static(found, "tables"), staticmethod | classmethod):
        raise EarbenchError(
            f"in the test type '{name}', `tables` needs @staticmethod and no `self`, so that an export needs only "
            "the stored trials."
        )
    return found


def code_of(name: str, folder: Path) -> str | None:
    """The hash of the file that defines a test type, unless it is ours."""
    return None if name in _BUILT_IN else digest_of(Path(inspect.getfile(type_named(name, folder))))


def _as_its_type_reads_it(given: Any, info: ValidationInfo) -> Any:
    if not (isinstance(given, dict) and isinstance(given.get("type"), str)):
        return {key: given[key] for key in given if key == "type"} if isinstance(given, dict) else given
    try:
        test_type = TEST_TYPES.find(given["type"], (info.context or {}).get("folder", Path()))
    except EarbenchError:
        # A study must open without the type's package, to export and to withdraw. Running the test refuses.
        return {key: value for key, value in given.items() if key in TestSettings.model_fields}
    return test_type.settings_class().model_validate(given, context=info.context)


TestSection = Annotated[SerializeAsAny[TestSettings], BeforeValidator(_as_its_type_reads_it)]
