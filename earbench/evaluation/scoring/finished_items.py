"""Items of a study of finished audio: they pass through the pipeline, and are scored as files are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from earbench.evaluation.scoring.items import Case, Output
from earbench.evaluation.scoring.scene_items import Rendering
from earbench.stimuli.audio_files import UNIT_FULL_SCALE_DB_SPL
from earbench.stimuli.finished import REFERENCE, FileSet
from earbench.stimuli.signal import Signal


@dataclass(frozen=True)
class FinishedItem:
    """Its signals are in the files' own scale, so the calibration belongs in the batch's options."""

    files: FileSet
    renderings: Mapping[Case, Rendering]

    @property
    def name(self) -> str:
        return self.files.name

    @property
    def labels(self) -> Mapping[str, str | float]:
        return {"speech": self.name}

    @property
    def cases(self) -> Sequence[Case]:
        return [case for case in self.renderings if case.condition in self.files.files]

    @property
    def recording(self) -> Path | None:
        return self.files.paths.get(REFERENCE)

    def reference(self) -> Signal:
        return replace(self.files, full_scale_db_spl=None).read(REFERENCE)

    def output(self, case: Case) -> Output:
        return self._output(self.renderings[case])

    def _output(self, rendering: Rendering) -> Output:
        stimulus = rendering.of(self.files.only([rendering.condition.name]).scene())
        signal, full_scale_db_spl = stimulus.signal, self.files.full_scale_db_spl
        if full_scale_db_spl is not None:
            signal = signal.amplified(UNIT_FULL_SCALE_DB_SPL - full_scale_db_spl)
        return Output(
            signal,
            before_hearing_loss=rendering.without_loss(self._output),
            notes=stimulus.conversions,
            columns={"stimulus_hash": stimulus.hash},
        )
