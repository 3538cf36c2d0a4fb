"""Everything that a listener reads, by key. The built-in languages are the files in `languages/`."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

from earbench.errors import EarbenchError, listing, suggest

PLACEHOLDER = re.compile(r"\{(\w+)\}")
LABEL_SEPARATOR = "|"
FONT_SUFFIXES = (".ttf", ".otf", ".ttc")


@dataclass(frozen=True)
class Phrase:
    """One of the listener's texts, by its key, so that it follows the study's language and wording.

    `values` fill its placeholders, and may be phrases themselves. `label` picks one of a text that lists several.
    """

    key: str
    values: Mapping[str, object] = field(default_factory=dict, hash=False)
    label: int | None = None


Wording = str | Phrase


@dataclass(frozen=True)
class Texts:
    """The texts of one study."""

    by_key: Mapping[str, str]

    def __getitem__(self, key: str) -> str:
        if key not in self.by_key:
            raise EarbenchError(f"There is no listener's text named '{key}'. {suggest(key, self.by_key)}")
        return self.by_key[key]

    def filled(self, key: str, **values: object) -> str:
        """Return a text with its `{placeholders}` filled in."""
        return PLACEHOLDER.sub(lambda match: str(values[match[1]]), self[key])

    def worded(self, text: Wording, **values: object) -> str:
        """Return a phrase filled in, and any other text as it is."""
        if not isinstance(text, Phrase):
            return text
        if text.label is not None:
            return self.labels(text.key)[text.label]
        own = {name: self.worded(v) if isinstance(v, Phrase) else v for name, v in text.values.items()}
        return self.filled(text.key, **values | own)

    def labels(self, key: str) -> list[str]:
        """Return the labels of a text that lists several."""
        return [label.strip() for label in self[key].split(LABEL_SEPARATOR)]


def texts_for(
    language: str = "en", replacements: Mapping[str, str] | None = None, folder: Path = Path()
) -> Texts:
    """Return a built-in language (`en` or `de`) with a study's own wording laid over it.

    A font's file is looked for from `folder`, the study's.
    """
    sources = {file.name.removesuffix(".toml"): file for file in (files(__package__) / "languages").iterdir()}
    if language not in sources:
        raise EarbenchError(
            f"The language '{language}' is not built in. {suggest(language, sorted(sources))} "
            "For any other language, replace the texts in the study file."
        )
    built_in = Texts(tomllib.loads(sources[language].read_text(encoding="utf-8")))
    replacements = dict(replacements or {})
    for key, text in replacements.items():
        _check_replacement(key, text, built_in[key])
    if replacements.get("font", "").lower().endswith(FONT_SUFFIXES):
        replacements["font"] = str(folder / Path(replacements["font"]).expanduser())
    return Texts({**built_in.by_key, **replacements})


def _check_replacement(key: str, text: str, original: str) -> None:
    known = PLACEHOLDER.findall(original)
    for name in PLACEHOLDER.findall(text):
        if name not in known:
            remedy = f"It can use: {listing(f'{{{other}}}' for other in known)}." if known else "Remove it."
            raise EarbenchError(f"The text '{key}' has no placeholder {{{name}}}. {remedy}")
    if key.endswith("_bands") and text.count(LABEL_SEPARATOR) != original.count(LABEL_SEPARATOR):
        raise EarbenchError(f"The text '{key}' needs five labels from worst to best, such as: {original}")
    if key.endswith("_options") and text.count(LABEL_SEPARATOR) != original.count(LABEL_SEPARATOR):
        raise EarbenchError(f"The text '{key}' needs seven labels from least to most, such as: {original}")
