"""A study: its file, with every name and path resolved."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatch
from functools import cached_property, partial
from pathlib import Path

from earbench.errors import EarbenchError, listing, suggest
from earbench.evaluation.metrics import Metric
from earbench.evaluation.metrics.registry import resolve_metrics
from earbench.listening.own_conditions import as_tried
from earbench.listening.test_types.base import TestType
from earbench.listening.texts import Texts, texts_for
from earbench.plugins import file_and_name
from earbench.stimuli.changing_scene import ChangingRecipe, Part, with_loudspeakers_for
from earbench.stimuli.finished import FinishedFiles
from earbench.stimuli.material import BUILT_IN_SPEECH, Recording, find_recordings
from earbench.stimuli.noises import Babble, NoiseSource, RecordedNoise, SpeechShapedNoise
from earbench.stimuli.pipeline import Condition
from earbench.stimuli.probing import identify
from earbench.stimuli.processors.base import Processor
from earbench.stimuli.processors.device import RealDevice
from earbench.stimuli.processors.registry import make_processor
from earbench.stimuli.processors.user import Command, ProcessedFolder, PythonFunction
from earbench.stimuli.scene import QUIET, Scene, SceneRecipe
from earbench.stimuli.seeds import generator_for
from earbench.stimuli.spatial.heads import Head, Sphere
from earbench.stimuli.spatial.layout import Layout
from earbench.stimuli.spatial.recorded_field import RecordedField
from earbench.stimuli.spatial.sofa import MeasuredHead
from earbench.study.definition.finished_audio import FinishedAudio
from earbench.study.definition.scene_parts import parts_of
from earbench.study.definition.schema import BUILT_IN, StepSection
from earbench.study.definition.study_file import place, read_study_file

FILE_NAME = "study.toml"
MOST_SCENES = 1_000_000


class Study:
    """Opens a study file, or the folder that holds `study.toml`. Paths in it count from its folder."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
        self.file, self.text = read_study_file(self.path)
        self.folder = self.path.parent.resolve()
        # Two study files in one folder must not share their data.
        self.workspace = (
            self.path.parent
            if self.path.name == FILE_NAME
            else self.path.with_name(f"{self.path.stem}-files")
        )
        self.data, self.cache = self.workspace / "data", self.workspace.resolve() / "cache"
        self.written_scenes = self.data.resolve() / "scenes"
        self.recruiting = self.workspace.resolve() / "recruiting"
        self.scores_file = self.workspace / "scores.csv"

    @contextmanager
    def at(self, *keys: str) -> Iterator[None]:
        """Say where in the study file a refusal has its cause."""
        try:
            yield
        except EarbenchError as error:
            raise EarbenchError(f"{place(self.path, self.text, keys)}: {error}") from error

    def resolve(self, path: str) -> Path:
        return self.folder / Path(path.replace("\\", "/")).expanduser()

    @cached_property
    def finished(self) -> FinishedAudio | None:
        """None for a study that mixes its own scenes."""
        if (section := self.file.finished) is None:
            return None
        places = {name: self.resolve(c.finished_files or "") for name, c in self.file.conditions.items()}
        with self.at("finished"):
            return FinishedAudio(
                section, self.resolve(section.reference) if section.reference else None, places
            )

    def refuse_if_finished(self, what: str) -> None:
        if self.file.finished:
            raise EarbenchError(
                f"{what} needs conditions that can process any sound, and {self.path} has only finished audio. "
                "Give the algorithms as functions or commands, in a study from a template."
            )

    @property
    def speech_is_synthetic(self) -> bool:
        if self.file.finished:
            return self.file.finished.synthetic
        return self.file.material.synthetic or self.file.material.speech == BUILT_IN

    @cached_property
    def all_speech(self) -> tuple[Recording, ...]:
        """All recordings, in a seeded order in which each keeps its rank when others are added."""
        given = self.file.material.speech
        if finished := self.finished:
            with self.at("finished"):
                found = finished.recordings()
        else:
            with self.at("material", "speech"):
                found = find_recordings(BUILT_IN_SPEECH if given == BUILT_IN else self.resolve(given))
        return tuple(sorted(found, key=lambda r: generator_for(self.file.seed, "speech", r.name).random()))

    @cached_property
    def speech(self) -> tuple[Recording, ...]:
        """The recordings that are the study's items."""
        with self.at("material", "items"):
            return first(self.all_speech, self.file.material.items, "speech recordings")

    @cached_property
    def noises(self) -> dict[str, NoiseSource | None]:
        """By name; None is quiet."""
        if self.file.finished:
            return {}
        noises_in = partial(self._noises_in, self._fields)
        with self.at("material", "noise"):
            sources = [source for entry in self.file.material.noise for source in noises_in(entry)]
            names = [source.name if source else QUIET for source in sources]
            if twice := [
                name for name, count in Counter(n.replace("/", "-") for n in names).items() if count > 1
            ]:
                raise EarbenchError(f"two noises are called {listing(twice)}. Rename one of the files.")
        return dict(zip(names, sources, strict=True))

    def _noises_in(self, fields: dict[str, list[RecordedField]], entry: str) -> list[NoiseSource | None]:
        if entry in fields:
            return [*fields[entry]]
        made: dict[str, NoiseSource | None] = {
            QUIET: None,
            "speech_shaped": SpeechShapedNoise(self.all_speech),
            "babble": Babble(self.all_speech, self.file.material.babble_talkers),
            "talker": self._talker,
        }
        path = self.resolve(entry)
        if entry in made and path.is_dir():
            raise EarbenchError(
                f"'{entry}' is both a made noise and a folder. Write './{entry}' for the folder."
            )
        if entry not in made and not path.exists():
            raise EarbenchError(
                f"{path} does not exist, and is no made noise. {suggest(entry, [*made, *fields])}"
            )
        return [made[entry]] if entry in made else list(map(RecordedNoise, find_recordings(path)))

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        """What follows one after another in each scene; none if the scenes do not change."""
        if not self.file.scenes.parts:
            return ()
        noises_in = partial(self._noises_in, self._fields)
        with self.at("scenes", "parts"):
            return parts_of(self.file, noises_in)

    @cached_property
    def _fields(self) -> dict[str, list[RecordedField]]:
        return {name: self._field_noises(name) for name in self.file.fields}

    def _field_noises(self, name: str) -> list[RecordedField]:
        assert self.file.layout is not None
        with self.at("fields", name):
            return self.file.fields[name].noises(name, self.resolve, self.file.layout.placed().surround_deg)

    @cached_property
    def layout(self) -> Layout | None:
        """Where the sources stand; None if the scenes are not spatial."""
        section = self.file.layout
        if section is None:
            return None
        layout = replace(section.placed(), competing=self._talker if section.competing_deg else None)
        layout = with_loudspeakers_for(layout, self.parts)
        with self.at("layout", "head"):
            head: Head = Sphere(section.spacing_mm)
            if section.head:
                head = MeasuredHead.at(self.resolve(section.head), section.receivers)
                head.check_directions(layout.loudspeakers_deg)
        if section.room:
            with self.at("layout", "room"):
                layout = replace(layout, reverberation=section.room.room(self.resolve))
        return replace(layout, head=head)

    @property
    def _talker(self) -> Babble:
        return Babble(self.all_speech, talkers=1, name="talker")

    @cached_property
    def rate_hz(self) -> int:
        """By default the material's lowest rate, so that no band holds speech without noise or noise alone."""
        noises = (*self.noises.values(), *(part.noise for part in self.parts))
        recorded = [noise.recording for noise in noises if isinstance(noise, RecordedNoise)]
        return self.file.material.rate_hz or min(r.own_rate_hz for r in (*self.speech, *recorded))

    def noise_named(self, name: str) -> NoiseSource | None:
        """One of the study's noises; None for quiet, which every study has."""
        if name != QUIET and name not in self.noises:
            raise EarbenchError(f"there is no noise '{name}' in [material]. {suggest(name, self.noises)}")
        return self.noises.get(name)

    @cached_property
    def metrics(self) -> list[Metric]:
        finished = self.finished
        with self.at("metrics"):
            metrics = (
                resolve_metrics(self.file.metrics, self.folder, self._is_ours) if self.file.metrics else []
            )
            if finished:
                finished.check_metrics(metrics)
        return metrics

    @cached_property
    def texts(self) -> Texts:
        with self.at("listening"):
            return texts_for(self.file.listening.language, self.file.listening.texts)

    def scenes(
        self,
        speech: Sequence[Recording] | None = None,
        noises: Sequence[str] | None = None,
        snrs_db: Sequence[float] | None = None,
        *,
        conditions: Collection[str] | None = None,
        is_matched: bool = True,
    ) -> list[SceneRecipe]:
        """Each recording in each noise at each SNR; by default all of the study's.

        Finished audio takes its length and level from the `conditions` that are heard together, and from
        whether their loudness `is_matched`.
        """
        if self.finished:
            if noises or snrs_db:
                raise EarbenchError("noise and snr_db have no effect on finished audio. Remove them.")
            return [
                self.finished.recipe(recording, conditions or self.file.conditions, is_matched=is_matched)
                for recording in sorted(speech or self.speech, key=lambda recording: recording.name)
            ]
        scenes = self.file.scenes
        speech, noises, snrs_db = speech or self.speech, noises or list(self.noises), snrs_db or scenes.snr_db
        if len(speech) * len(noises) * len(snrs_db) > MOST_SCENES:
            raise EarbenchError(
                f"The study has more than {MOST_SCENES:,} scenes. Set material.items, or split it."
            )
        recipe = (
            partial(ChangingRecipe, parts=self.parts, pool=self.all_speech) if self.parts else SceneRecipe
        )
        return [
            recipe(
                speech=recording,
                noise=self.noise_named(name),
                snr_db=snr_db,
                speech_db_spl=scenes.level_db_spl + (snr_db if scenes.level_of == "noise" else 0),
                rate_hz=self.rate_hz,
                lead_in_s=scenes.lead_in_s,
                seed=self.file.seed,
                layout=self.layout,
            )
            for recording in sorted(speech, key=lambda recording: recording.name)
            for name in dict.fromkeys(noises)
            for snr_db in (dict.fromkeys(snrs_db) if self.noise_named(name) else [0.0])
        ]

    @cached_property
    def conditions(self) -> dict[str, Condition]:
        conditions, finished = {}, self.finished
        for name, section in self.file.conditions.items():
            with self.at("conditions", name):
                if section.device and self.layout is None:
                    raise EarbenchError(
                        "a real device listens to loudspeakers. Add a [layout] that places them."
                    )
                chain = (
                    (RealDevice(instruction=section.device),)
                    if section.device
                    else tuple(map(self._processor, section.chain or [section]))
                )
                if finished:
                    finished.check_steps(chain)
                conditions[name] = Condition(name, chain, all_microphones=section.microphones == "all")
        return {
            name: replace(
                c, identity=identify(as_tried(c), self.probe, self.folder, self.cache, self._is_ours)
            )
            if c.foreign
            else c
            for name, c in conditions.items()
        }

    @cached_property
    def probe(self) -> Scene:
        """The scene on which a user's algorithm is tried, to tell whether it has changed."""
        return self.scenes(self.speech[:1])[0].build()

    def is_recorded(self, modality: str, test: TestType) -> bool:
        """A section for one modality asks for it. With none, a test that has streams is taken to record both."""
        asked = self.file.physiology.model_fields_set & {"eeg", "pupil"}
        is_possible = test.has_streams if modality == "eeg" else test.plays_conditions
        return is_possible and (modality in asked if asked else test.has_streams)

    def cache_of(self, listener: str) -> Path:
        """What is rendered in a listener's sessions, apart from the rest so that it can be erased."""
        return self.cache / "listeners" / listener

    def _is_ours(self, path: Path) -> bool:
        """Whether earbench writes this file or folder, or it is the study file."""
        return (
            path == self.path.resolve()
            or any(path.is_relative_to(place) for place in self._own_places)
            or (path.parent == self.cache.parent and fnmatch(path.name, "scores*.csv"))
        )

    @cached_property
    def _own_places(self) -> list[Path]:
        pools = ("listeners", "pilot", "simulated", "amendments", "withdrawn", "scenes", "manikin")
        return [
            self.cache,
            self.recruiting,
            *(self.data.resolve() / pool for pool in pools),
            *self.cache.parent.glob("report*/"),
        ]

    def _processor(self, step: StepSection) -> Processor:
        keys = {"rate_hz", "timeout_s", "delay_ms", "full_scale_db_spl"}
        given = step.model_dump(include=keys, exclude_unset=True)
        if step.function:
            file, function = file_and_name(step.function, self.folder)
            return PythonFunction(
                file=file,
                function=function,
                folder=self.folder,
                settings=step.settings,
                **given,
            )
        if step.command:
            return Command(arguments=step.command, folder=self.folder, **given)
        if step.files and self.file.finished:
            return FinishedFiles(
                place=self.resolve(step.files).resolve().name,
                full_scale_db_spl=self.file.finished.full_scale_db_spl,
            )
        if step.folder:
            return ProcessedFolder(folder=self.resolve(step.folder), written=self.written_scenes, **given)
        return make_processor(step.processor or "", step.settings, self.folder)


def first(recordings: Sequence[Recording], count: int | None, what: str) -> tuple[Recording, ...]:
    """The first `count` recordings, or all of them."""
    if (count or 1) > len(recordings):
        raise EarbenchError(f"there are only {len(recordings)} {what}. Ask for fewer items, or add material.")
    return tuple(recordings[:count])
