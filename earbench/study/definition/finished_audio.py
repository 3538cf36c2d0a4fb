"""A study's finished audio: which files belong together, and what is to be said of them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from earbench.errors import EarbenchError, listing
from earbench.evaluation.metrics import Metric, Needs
from earbench.evaluation.scoring.given_sounds import paired_files
from earbench.evaluation.scoring.requirements import comparing
from earbench.listening.test_types.scene_tests import SceneTestSettings
from earbench.listening.trials import TestSettings
from earbench.stimuli.audio_files import duration_s, open_audio
from earbench.stimuli.finished import RAMP_S, REFERENCE, FileSet, FinishedRecipe
from earbench.stimuli.material import Recording
from earbench.stimuli.processors.base import Processor
from earbench.study.definition.schema import FinishedSection
from earbench.wording import counted

_MOST_NAMED = 10
_CALIBRATE = "Give full_scale_db_spl in [finished]: the level of a signal whose RMS is 1."


class Header(NamedTuple):
    duration_s: float
    rate_hz: int
    channel_count: int


class FinishedAudio:
    """Files pair as in `score`. Every item is scored; only one that has all its files can be heard."""

    def __init__(self, section: FinishedSection, reference: Path | None, places: Mapping[str, Path]) -> None:
        self.section, self.has_reference = section, reference is not None
        self.sets: dict[str, FileSet] = {}
        for item in paired_files(reference or next(iter(places.values())), places):
            sources = {REFERENCE: item.reference_file} if reference else {}
            sources |= {
                case.condition: file for case, file in zip(item.cases, item.processed_files, strict=True)
            }
            files = {
                name: file if isinstance(file, EarbenchError) else Path(str(file))
                for name, file in sources.items()
            }
            self.sets[item.name] = FileSet(item.name, files, section.full_scale_db_spl)
        self._names = [REFERENCE] * self.has_reference + list(places)

    @cached_property
    def _looked_at(self) -> dict[str, dict[str, Header] | EarbenchError]:
        found: dict[str, dict[str, Header] | EarbenchError] = {}
        for item, files in self.sets.items():
            try:
                found[item] = {name: _header(files, name) for name in self._names}
            except EarbenchError as error:
                found[item] = error
        return found

    @property
    def left_out(self) -> dict[str, str]:
        """Why each item that cannot be heard cannot."""
        return {item: str(why) for item, why in self._looked_at.items() if isinstance(why, EarbenchError)}

    @cached_property
    def headers(self) -> dict[str, dict[str, Header]]:
        """Of the items that can be heard: by item, then by condition."""
        whole = {item: headers for item, headers in self._looked_at.items() if isinstance(headers, dict)}
        if not whole:
            item, why = next(iter(self.left_out.items()))
            raise EarbenchError(f"no item has a file in every condition. For '{item}': {why}")
        return whole

    def recordings(self) -> list[Recording]:
        """Each item that can be heard, by its longest file."""
        return [
            Recording.at(self.sets[item].paths[max(headers, key=headers.__getitem__)], item)
            for item, headers in self.headers.items()
        ]

    def recipe(
        self, recording: Recording, conditions: Collection[str], *, is_matched: bool
    ) -> FinishedRecipe:
        files = self.sets[recording.name].only([REFERENCE, *conditions])
        return FinishedRecipe(
            speech=recording,
            noise=None,
            snr_db=0.0,
            speech_db_spl=self.section.level_db_spl,
            rate_hz=self.headers[recording.name][next(iter(files.files))].rate_hz,
            lead_in_s=0.0,
            seed=0,
            files=files,
            is_matched=is_matched,
        )

    def need_reference(self, what: str) -> None:
        if not self.has_reference:
            raise EarbenchError(
                f"{what} plays the reference, and the study has none. Give one in [finished], or use a paired test. "
                "MUSHRA can do without one if reference = false, and a rating or choice test if it has a baseline."
            )

    def check_metrics(self, metrics: Sequence[Metric]) -> None:
        for needy, is_met, lack in (
            (
                [metric for metric in metrics if Needs.SPEECH_AND_NOISE in metric.needs],
                False,
                "the speech and the noise apart, and a finished file holds them mixed.",
            ),
            (
                comparing(metrics),
                self.has_reference,
                "a reference, and the study has none. Give one in [finished].",
            ),
            (
                [metric for metric in metrics if Needs.LEVEL in metric.needs],
                self.section.full_scale_db_spl is not None,
                f"the level in dB SPL, which a file does not hold. {_CALIBRATE}",
            ),
        ):
            if needy and not is_met:
                raise EarbenchError(f"for {listing(metric.name for metric in needy)}, earbench needs {lack}")

    def check_steps(self, chain: Sequence[Processor]) -> None:
        for step in chain if self.section.full_scale_db_spl is None else ():
            if step.needs_level or step.needs_hearing:
                raise EarbenchError(
                    f"what '{step.name}' gives a listener depends on the level in dB SPL, which a file does not "
                    f"hold. {_CALIBRATE}"
                )

    def summary(self, tests: Iterable[TestSettings]) -> Iterator[str]:
        """Lines for `check`."""
        yield f"Material: {self._files()}."
        yield from (f"  Not heard: {item}. {why}" for item, why in list(self.left_out.items())[:_MOST_NAMED])
        if len(self.left_out) > _MOST_NAMED:
            yield f"  Not heard: {len(self.left_out) - _MOST_NAMED} more."
        yield f"Level: {self._level(tests)}."

    def sentences(self, tests: Collection[TestSettings]) -> Iterator[str]:
        """For a report's methods."""
        yield f"The material was {self._files()}. No noise or lead-in was added."
        if tests and self.left_out:
            yield f"For want of a readable file in every condition, no test played {listing(self.left_out)}."
        if any(isinstance(test, SceneTestSettings) and test.aligns_files for test in tests):
            is_mixed = any(len({one.rate_hz for one in each.values()}) > 1 for each in self.headers.values())
            guide = "its reference" if self.has_reference else "that of the first condition"
            yield (
                f"For listening, an item’s files were aligned with {guide}, freed of any clock drift"
                f"{', converted to the highest of their rates' * is_mixed} and given equal length with silence. "
                f"Nothing was cut or faded; {1000 * RAMP_S:g} ms ramps outside each file kept its ends from clicking."
            )
        yield f"The level was set as follows: {self._level(tests)}."

    def _files(self) -> str:
        durations_s, rates_hz, counts = zip(
            *(header for headers in self.headers.values() for header in headers.values()), strict=True
        )
        lasting = " to ".join(dict.fromkeys(f"{pick(durations_s):.1f}" for pick in (min, max)))
        channels = " and ".join({1: "mono", 2: "stereo"}.get(n, f"{n} channels") for n in sorted(set(counts)))
        return (
            f"{counted(len(self.sets), 'item')} of finished audio{' (synthetic speech)' * self.section.synthetic}, "
            f"{'with' if self.has_reference else 'without'} a reference: files of {lasting} s, in {channels}, at "
            f"{listing(sorted(set(rates_hz)))} Hz"
        )

    def _level(self, tests: Iterable[TestSettings]) -> str:
        if self.section.full_scale_db_spl is not None:
            return f"the files’ full scale stands for {self.section.full_scale_db_spl:g} dB SPL"
        level = f"{self.section.level_db_spl:g} dB SPL (weighted and gated as in ITU-R BS.1770)"
        ways = {
            "matched": f"with matched loudness, each sound is brought to {level}",
            "as_processed": f"without matching, one gain for each item brings its loudest file to {level}",
        }
        used = dict.fromkeys(ways[test.loudness] for test in tests if isinstance(test, SceneTestSettings))
        return "; ".join(["the files have no calibration", *used])


def _header(files: FileSet, name: str) -> Header:
    file = files.files.get(name) or EarbenchError(f"The condition '{name}' is a single file of another item.")
    if isinstance(file, EarbenchError):
        raise file
    with open_audio(file) as audio:
        return Header(duration_s(file), audio.samplerate, audio.channels)
