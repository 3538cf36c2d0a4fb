"""The keys of the study file's [physiology] section. docs/reference/physiology.md explains each."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from earbench.stimuli.settings import Distinct, Settings

Modality = Literal["eeg", "pupil"]
STREAMS = ("scene", "foreground", "target", "masker")
WINDOWS = ("early", "late")
TRACE_STEP_S = 0.1

_Positive = Annotated[float, Field(gt=0)]


class FileChoices(Settings):
    """How a recorder's files are read."""

    channels: Distinct[str] = ()
    trigger: str | None = None
    marker: str | int | None = None
    stream: str | None = None
    time: str | None = None
    delay_ms: float = Field(0.0, ge=-1000, le=1000)

    _of_files: ClassVar = {"channels", "trigger", "marker", "stream", "time", "unit"}

    def of_analysis(self) -> dict[str, Any]:
        """What all listeners must share. Defaults are left out, so that a key that is added later is no change."""
        return self.model_dump(mode="json", exclude=self._of_files, exclude_defaults=True)

    def for_any_file(self) -> Self:
        """Without what is said of one recorder's files."""
        return type(self)(**self.of_analysis())


class EegChoices(FileChoices):
    reference: Distinct[str] = ("average",)
    band_hz: tuple[_Positive, _Positive] = (1.0, 8.0)
    rate_hz: int = Field(64, ge=16, le=256)
    early_ms: tuple[float, float] = (0.0, 85.0)
    late_ms: tuple[float, float] = (85.0, 500.0)
    envelope_power: float = Field(0.6, gt=0, le=2)
    ridge: Distinct[_Positive] = Field((0.01, 0.1, 1.0, 10.0, 100.0, 1e3, 1e4), min_length=1, max_length=20)
    decoder: Literal["pooled", "per_condition"] = "pooled"

    @model_validator(mode="after")
    def _fit_the_rate(self) -> Self:
        if not self.band_hz[0] < self.band_hz[1] <= 0.4 * self.rate_hz:
            raise ValueError(
                f"band_hz is [lowest, highest], up to {0.4 * self.rate_hz:g} Hz at this rate_hz."
            )
        for window in ("early", "late"):
            (start_ms, end_ms), (first, last) = getattr(self, f"{window}_ms"), self.lags(window)
            if not (-1000 <= start_ms < end_ms <= 1000 and first <= last):
                raise ValueError(
                    f"{window}_ms is [from, to], within ±1000 ms, and must hold a sample at rate_hz."
                )
        return self

    def lags(self, window: str) -> tuple[int, int]:
        """The samples inside a window. One on the border between the two belongs to the early one."""
        start, end = (time_ms * self.rate_hz / 1000 for time_ms in getattr(self, f"{window}_ms"))
        is_shared = window == "late" and self.late_ms[0] == self.early_ms[1]
        return int(start // 1 + 1 if is_shared else -(-start // 1)), int(end // 1)


class PupilChoices(FileChoices):
    unit: Literal["mm", "diameter", "area"] | None = None
    baseline_s: float = Field(1.0, ge=0.1, le=30)
    most_lost_percent: float = Field(20.0, ge=0, le=100)


class PhysiologySection(Settings):
    lsl: bool = False
    distance_m: float = Field(1.0, ge=0, le=30)
    eeg: EegChoices = EegChoices()
    pupil: PupilChoices = PupilChoices()

    def of(self, modality: str) -> FileChoices:
        return self.eeg if modality == "eeg" else self.pupil
