"""The keys of the study file. docs/reference/study-file.md explains each."""

import re
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from earbench.errors import listing, suggest
from earbench.evaluation.metrics.registry import MetricEntry
from earbench.listening.orders import OrderRule
from earbench.listening.playback.level_policy import DEFAULT_CEILING_DB_SPL, HIGHEST_CEILING_DB_SPL
from earbench.listening.test_types.interludes import Question
from earbench.listening.test_types.mushra import HIDDEN_REFERENCE, PASS_EDGES_HZ
from earbench.listening.test_types.registry import TestSection
from earbench.physiology.choices import PhysiologySection
from earbench.stimuli.processors.user import EXCHANGE_FULL_SCALE_DB_SPL
from earbench.stimuli.scene import QUIET
from earbench.stimuli.settings import Distinct, OneOrMore, Settings, distinct
from earbench.stimuli.spatial.directions import GivenDirection, listed_sphere
from earbench.stimuli.spatial.heads import DEFAULT_SPACING_MM
from earbench.stimuli.spatial.layout import Layout
from earbench.stimuli.spatial.measured_room import MeasuredRoom
from earbench.stimuli.spatial.reproduction import FEWEST_LOUDSPEAKERS
from earbench.stimuli.spatial.room import Reverberation
from earbench.stimuli.users_code.host import DEFAULT_TIMEOUT_S
from earbench.study.definition.analysis_plan import AnalysisSection
from earbench.study.definition.remote_section import RemoteSection
from earbench.study.definition.sound_fields import FieldSection, RoomSection

BUILT_IN = "builtin"
MOST_CHANGING_S = 300
FINISHED_METRICS = ("stoi", "estoi", "si_sdr")
RESERVED_CONDITIONS = (HIDDEN_REFERENCE, *PASS_EDGES_HZ)
_RESERVED_TESTS = ("objective",)
_RESERVED_FACTORS = (
    *("channel", "condition", "description", "group", "item", "listener", "metric", "noise"),
    *("position", "problem", "score", "snr_db", "speech", "trial", "value"),
)


def _level_name(level: str | int | float) -> str:
    if level == "":
        raise ValueError("a level needs a name.")
    return str(level)


Level = Annotated[str | int | float, AfterValidator(_level_name)]
SnrDb = Annotated[float, Field(ge=-60, le=60)]
Azimuth = Annotated[float, Field(ge=-360, le=360)]


class MaterialSection(Settings):
    speech: str = BUILT_IN
    noise: Distinct[str] = Field(("speech_shaped",), min_length=1)
    items: int | None = Field(None, ge=1)
    babble_talkers: int = Field(8, ge=1, le=64)
    rate_hz: int | None = Field(None, ge=8000, le=192_000)
    synthetic: bool = False


class PartSection(Settings):
    seconds: float = Field(ge=1, le=MOST_CHANGING_S)
    label: str | None = Field(None, min_length=1, max_length=80)
    speech: bool = True
    speech_db_spl: float | None = Field(None, ge=0, le=110)
    talker_deg: Azimuth | None = None
    noise: str | None = Field(None, min_length=1)
    noise_db_spl: float | None = Field(None, ge=0, le=110)
    noise_deg: OneOrMore[Azimuth] = Field((), max_length=360)

    @model_validator(mode="after")
    def _all_keys_have_an_effect(self) -> Self:
        for keys, is_idle, reason in (
            ({"speech_db_spl", "talker_deg"}, not self.speech, "without speech"),
            ({"noise_db_spl", "noise_deg"}, self.noise == QUIET, "in quiet"),
        ):
            if is_idle and (idle := sorted(keys & self.model_fields_set)):
                raise ValueError(f"{idle[0]} has no effect {reason}. Remove it.")
        return self


class ScenesSection(Settings):
    level_db_spl: float = Field(65.0, ge=0, le=110)
    level_of: Literal["speech", "noise"] = "speech"
    snr_db: Distinct[SnrDb] = Field((5.0,), min_length=1)
    lead_in_s: float = Field(2.0, ge=0, le=120)
    parts: tuple[PartSection, ...] = Field((), max_length=40)


class FinishedSection(Settings):
    reference: str | None = Field(None, min_length=1)
    full_scale_db_spl: float | None = Field(None, ge=0, le=200)
    level_db_spl: float = Field(65.0, ge=0, le=110)
    synthetic: bool = False

    @model_validator(mode="after")
    def _one_way_to_the_level(self) -> Self:
        if {"full_scale_db_spl", "level_db_spl"} <= self.model_fields_set:
            raise ValueError("level_db_spl has no effect on files with a full_scale_db_spl. Remove it.")
        return self


class LayoutSection(Settings):
    talker_deg: Azimuth = 0.0
    ring: int = Field(0, ge=0, le=360)
    sphere: Annotated[tuple[GivenDirection, ...], BeforeValidator(listed_sphere)] = Field((), max_length=360)
    noise_deg: OneOrMore[Azimuth] = Field((), max_length=360)
    competing_deg: OneOrMore[Azimuth] = Field((), max_length=64)
    competing_db: SnrDb = 0.0
    reverberation: Reverberation | None = None
    room: RoomSection | None = None
    head: str | None = None
    receivers: dict[str, int] = Field(default_factory=dict)
    spacing_mm: float = Field(DEFAULT_SPACING_MM, ge=4, le=40)

    @model_validator(mode="after")
    def _all_keys_have_an_effect(self) -> Self:
        for key, is_idle, reason in (
            ("receivers", not self.head, "without a head"),
            ("spacing_mm", self.head, "on a measured head"),
            ("competing_db", not self.competing_deg, "without competing_deg"),
            ("reverberation", self.room, "in a measured room"),
        ):
            if is_idle and key in self.model_fields_set:
                raise ValueError(f"{key} has no effect {reason}. Remove it.")
        return self

    def placed(self) -> Layout:
        """The layout without its files, which need not exist yet."""
        return Layout(
            talker_deg=self.talker_deg,
            ring=self.ring,
            sphere=self.sphere,
            noise_deg=self.noise_deg,
            competing_deg=self.competing_deg,
            competing_db=self.competing_db,
            reverberation=MeasuredRoom(()) if self.room else self.reverberation,
        )


class StepSection(Settings):
    processor: str | None = None
    function: str | None = None
    command: tuple[str, ...] | None = Field(None, min_length=1)
    folder: str | None = None
    files: str | None = Field(None, min_length=1)
    settings: dict[str, Any] = Field(default_factory=dict)
    rate_hz: int | None = Field(None, ge=1000, le=384_000)
    timeout_s: float = Field(DEFAULT_TIMEOUT_S, gt=0)
    delay_ms: float | None = Field(None, ge=0, le=300)
    full_scale_db_spl: float = Field(EXCHANGE_FULL_SCALE_DB_SPL, ge=0, le=200)

    @model_validator(mode="before")
    @classmethod
    def _command_is_a_list(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("command"), str):
            raise ValueError(
                'no shell is used, so write the command as a list: ["program", "{input}", "{output}"].'
            )
        return given

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = [kind for kind in _KEYS_OF_KIND if kind in type(self).model_fields]
        given = [kind for kind in kinds if getattr(self, kind) is not None]
        if len(given) != 1:
            raise ValueError(f"give exactly one of {listing(kinds)}.")
        idle = self.model_fields_set - {given[0], "label", "levels", "microphones", *_KEYS_OF_KIND[given[0]]}
        if idle:
            raise ValueError(f"{listing(sorted(idle))} has no effect on a {given[0]}. Remove it.")
        for placeholder in ("{input}", "{output}"):
            if self.command and not any(placeholder in argument for argument in self.command[1:]):
                raise ValueError(
                    f"the command needs an argument with {placeholder}, which stands for a WAV file."
                )
        return self


_KEYS_OF_KIND = {
    "processor": ("settings",),
    "function": ("settings", "rate_hz", "timeout_s", "delay_ms"),
    "command": ("rate_hz", "timeout_s", "delay_ms", "full_scale_db_spl"),
    "folder": ("delay_ms", "full_scale_db_spl"),
    "files": (),
    "chain": (),
    "device": ("delay_ms",),
}


class ConditionSection(StepSection):
    chain: tuple[StepSection, ...] | None = Field(None, min_length=1)
    device: str | None = Field(None, min_length=1)
    label: str | None = Field(None, min_length=1, max_length=80)
    levels: dict[str, Level] = Field(default_factory=dict)
    microphones: Literal["front", "all"] = "front"

    @model_validator(mode="after")
    def _microphones_reach_the_user(self) -> Self:
        first = self.chain[0] if self.chain else self
        if self.microphones == "all" and not (first.function or first.command):
            raise ValueError(
                "microphones is for a condition that begins with a function or command. Remove it."
            )
        return self

    @model_validator(mode="after")
    def _folder_comes_first(self) -> Self:
        if any(step.folder or step.files for step in (self.chain or ())[1:]):
            raise ValueError("a folder can only be the first step of a chain: it replaces its input.")
        return self

    @property
    def finished_files(self) -> str | None:
        return (self.chain[0] if self.chain else self).files


class ListeningSection(Settings):
    level: Literal["calibrated", "comfortable"] = "calibrated"
    ceiling_db_spl: float = Field(DEFAULT_CEILING_DB_SPL, ge=30, le=HIGHEST_CEILING_DB_SPL)
    order: OrderRule = "williams"
    simulated_audiograms: OneOrMore[str] = Field(("normal",), min_length=1)
    loudspeakers_deg: tuple[GivenDirection, ...] | None = Field(None, min_length=1)
    language: str = "en"
    consent: str | None = Field(None, min_length=1, max_length=20_000)
    texts: dict[str, str] = Field(default_factory=dict)
    rate_hz: int = Field(48000, ge=16000, le=192_000)

    @property
    def stated_rate_hz(self) -> int | None:
        return self.rate_hz if "rate_hz" in self.model_fields_set else None


class GroupSection(Settings):
    simulated_audiograms: OneOrMore[str] = Field(("normal",), min_length=1)


class StudyFile(Settings):
    format: Literal[1] = 1
    title: str = "Untitled study"
    seed: int = 1
    metrics: OneOrMore[MetricEntry] = Field(("sii_snr", "stoi", "estoi", "si_sdr"), validate_default=True)
    align: bool = True
    material: MaterialSection = MaterialSection()
    scenes: ScenesSection = ScenesSection()
    layout: LayoutSection | None = None
    fields: dict[str, FieldSection] = Field(default_factory=dict)
    finished: FinishedSection | None = None
    factors: dict[str, Annotated[tuple[Level, ...], Field(min_length=2), AfterValidator(distinct)]] = Field(
        default_factory=dict
    )
    conditions: dict[str, ConditionSection] = Field(min_length=1)
    listening: ListeningSection = ListeningSection()
    remote: RemoteSection = RemoteSection()
    physiology: PhysiologySection = PhysiologySection()
    groups: dict[str, GroupSection] = Field(default_factory=dict)
    questions: dict[str, Question] = Field(default_factory=dict)
    tests: dict[str, TestSection] = Field(default_factory=dict)
    analysis: AnalysisSection = AnalysisSection()

    @model_validator(mode="before")
    @classmethod
    def _metrics_suit_finished_audio(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("finished"), dict):
            return {"metrics": FINISHED_METRICS if "reference" in given["finished"] else ()} | given
        return given

    @model_validator(mode="after")
    def _finished_audio_stands_alone(self) -> Self:
        for name, condition in self.conditions.items():
            if condition.finished_files and not self.finished:
                raise ValueError(
                    f"conditions.{name}: files is for a study of finished audio. Add a [finished] section, or use "
                    "folder for scenes that were processed elsewhere."
                )
            if self.finished and not condition.finished_files:
                raise ValueError(
                    f'conditions.{name}: with [finished], say which files it starts from: files = "PATH", or '
                    'chain = [{ files = "PATH" }, { processor = "NAME" }].'
                )
        if self.finished and (
            idle := sorted(self.model_fields_set & {"material", "scenes", "layout", "fields"})
        ):
            raise ValueError(f"{idle[0]}: it has no effect on finished audio, which is not mixed. Remove it.")
        return self

    @model_validator(mode="after")
    def _layout_is_complete(self) -> Self:
        if self.layout is None:
            if wide := [name for name, section in self.conditions.items() if section.microphones == "all"]:
                raise ValueError(
                    f"conditions.{wide[0]}: microphones has no effect without a [layout]. Add one."
                )
        elif not (
            self.layout.ring or self.layout.sphere or self.layout.noise_deg
        ) and self.material.noise != (QUIET,):
            raise ValueError(
                "layout: say where the noise comes from, with ring, sphere or noise_deg. For competing talkers alone, "
                'give noise_deg, and noise = "talker" in [material].'
            )
        return self

    @model_validator(mode="after")
    def _fields_can_be_played(self) -> Self:
        for name in self.fields:
            if name not in (*self.material.noise, *(part.noise for part in self.scenes.parts)):
                raise ValueError(f'fields.{name}: it is not played. Add "{name}" to noise in [material].')
            if self.layout is None or len(self.layout.placed().surround_deg) < FEWEST_LOUDSPEAKERS:
                raise ValueError(
                    f"fields.{name}: a sound field needs at least {FEWEST_LOUDSPEAKERS} loudspeakers around the "
                    "head, real or simulated. Give [layout] a ring or a sphere, such as sphere = 49."
                )
        return self

    @model_validator(mode="after")
    def _names_are_usable(self) -> Self:
        for section, reserved in (
            ("conditions", RESERVED_CONDITIONS),
            ("tests", _RESERVED_TESTS),
            ("factors", _RESERVED_FACTORS),
            ("fields", (QUIET, "speech_shaped", "babble", "talker", "matched")),
            ("groups", ()),
            ("questions", ()),
        ):
            taken = set(reserved)
            for name in getattr(self, section):
                if name.casefold() in taken or name != name.strip() or not name:
                    raise ValueError(
                        f"{section}: the name '{name}' is taken, or has stray spaces. Choose another."
                    )
                if section != "conditions" and not re.fullmatch(r"\w[\w -]*", name):
                    raise ValueError(
                        f"{section}: use only letters, digits, spaces, - and _ in the name '{name}'."
                    )
                taken.add(name.casefold())
        return self

    @model_validator(mode="after")
    def _labels_are_distinct(self) -> Self:
        owners = {name: name for name in (*self.conditions, *RESERVED_CONDITIONS)}
        for name, condition in self.conditions.items():
            label = condition.label or name
            if owners.setdefault(label, name) != name or label != label.strip():
                raise ValueError(
                    f"conditions.{name}.label: '{label}' is taken, or has stray spaces. Choose another."
                )
        return self

    @model_validator(mode="after")
    def _factors_are_crossed(self) -> Self:
        cells: dict[tuple[object, ...], str] = {}
        for name, condition in self.conditions.items():
            for factor, level in condition.levels.items():
                place = f"conditions.{name}.levels"
                if factor not in self.factors:
                    raise ValueError(
                        f"{place}: '{factor}' is not in [factors]. {suggest(factor, self.factors)}"
                    )
                if level not in self.factors[factor]:
                    advice = suggest(str(level), map(str, self.factors[factor]))
                    raise ValueError(f"{place}: '{level}' is not a level of {factor}. {advice}")
            if not condition.levels:
                continue
            if unset := [factor for factor in self.factors if factor not in condition.levels]:
                raise ValueError(f"conditions.{name}.levels: add a level of {listing(unset)}.")
            cell = tuple(condition.levels[factor] for factor in self.factors)
            if cells.setdefault(cell, name) != name:
                raise ValueError(f"conditions '{cells[cell]}' and '{name}' have the same levels. Change one.")
        for cell in product(*self.factors.values()):
            if self.factors and cell not in cells:
                levels = ", ".join(
                    f'{factor} = "{level}"' for factor, level in zip(self.factors, cell, strict=True)
                )
                raise ValueError(f"factors: no condition has levels = {{ {levels} }}. Add one.")
        return self
