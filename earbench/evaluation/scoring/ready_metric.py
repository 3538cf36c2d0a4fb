"""One metric to call on one sound, in the caller's process: what `earbench.metrics` holds."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from earbench.errors import EarbenchError
from earbench.evaluation.batch.tasks import Task, run_task
from earbench.evaluation.metrics import BETTER_EAR, EARS, Metric
from earbench.evaluation.metrics.registry import entry_with, resolve_metrics
from earbench.evaluation.metrics.users_metric import UsersMetric
from earbench.evaluation.scoring.given_sounds import Sound, is_one_sound, items_of
from earbench.evaluation.scoring.output_scorer import Options
from earbench.stimuli.audiogram_input import GivenHearing, read_hearing
from earbench.stimuli.fibres import GivenFibres, read_fibres
from earbench.stimuli.users_code.identity import first_changed

_OTHER_NAMES_OF_RATE = {"fs", "fs_sig", "sr", "sample_rate", "samplerate"}


class ReadyMetric:
    """A metric with its settings. Call it on one sound, or name it among the `metrics` of `score`."""

    def __init__(self, name: str, settings: Mapping[str, Any] | None = None, folder: Path = Path()) -> None:
        self._name, self._settings, self._folder = name, dict(settings or {}), folder
        self._metric: Metric | None = None

    def __repr__(self) -> str:
        return (
            f"<metric {self._name}{''.join(f', {key} = {value}' for key, value in self._settings.items())}>"
        )

    def resolved(self) -> Metric:
        """A user's function is loaded anew after an edit."""
        compute = self._metric and self._metric.compute
        if self._metric is None or (isinstance(compute, UsersMetric) and first_changed(compute.loaded())):
            (self._metric,) = resolve_metrics([entry_with(self._name, self._settings)], self._folder)
        return self._metric

    def __call__(
        self,
        *,
        reference: Sound | None = None,
        processed: Sound,
        rate_hz: int | None = None,
        audiogram: GivenHearing | None = None,
        listener: str | None = None,
        fibres: GivenFibres | None = None,
        full_scale_db_spl: float | None = None,
        align: bool = True,
        **settings: Any,
    ) -> float | Any:
        """Score one sound, by the rules of `score`.

        Parameters
        ----------
        reference, processed
            Each a `Signal`, a file, or digital samples as an array, tensor or list. An array has the shape
            (samples,), (channels, samples) or (samples, channels). Some metrics need no reference.
        rate_hz
            The sample rate of arrays.
        audiogram, listener
            For a metric of hearing: a name such as ``"N3"``, typed thresholds, a file or a `Hearing`; and whose
            thresholds to take, from a file that holds several.
        fibres
            For `nrmse` and `nsim`: counts of nerve fibres such as ``(7, 0, 0)``, in place of the listener's own.
        full_scale_db_spl
            The level of an RMS of 1 in arrays and files. A metric that depends on level requires it.
        align
            Find the processed sound's delay and clock drift, and remove them.
        **settings
            Those of the metric, if it has any.

        Returns
        -------
        float or dict
            A float for one channel, and for a binaural metric. Where a listener's ears differ, it is the better
            ear's. For several channels, a dict of floats by the `channel` of `score`, such as ``"left"``.

        Raises
        ------
        EarbenchError
            Wherever `score` would refuse, or give a row with a `problem`.
        """
        if rate_hz is None and (other := _OTHER_NAMES_OF_RATE & settings.keys()):
            raise EarbenchError(f"Give the sample rate as `rate_hz`, not as {other.pop()}.")
        ready = ReadyMetric(self._name, self._settings | settings, self._folder) if settings else self
        metric = ready.resolved().prepared(has_audiogram=audiogram is not None)
        if not (is_one_sound(processed) and (reference is None or is_one_sound(reference))):
            raise EarbenchError(
                f"{metric.name} takes one sound each as `reference` and `processed`: an array, a Signal or a file. "
                "For several, use earbench.score."
            )
        (item,), calibration = items_of(
            reference,
            processed,
            [metric],
            rate_hz=rate_hz,
            full_scale_db_spl=full_scale_db_spl,
            audiogram=None if audiogram is None else read_hearing(audiogram, listener=listener),
            listener=None,
            fibres=None if fibres is None else read_fibres(fibres),
        )
        rows = run_task(Task(item, tuple(item.cases), (metric,), Options(align, calibration)))
        if problem := next((row["problem"] for row in rows if "problem" in row), None):
            raise EarbenchError(problem)
        values = {row["channel"]: row["value"] for row in rows if row["metric"] == metric.name}
        if len(values) == 1:
            return values.popitem()[1]
        sides = [item.output(item.cases[0]).signal, *([] if reference is None else [item.reference()])]
        if any(len(side.channels) > 1 for side in sides):
            return values
        left, right = (values[ear] for ear in EARS)
        return values.get(BETTER_EAR, left if left == right else values)


def metric(name: str, /, **settings: Any) -> ReadyMetric:
    """Make a metric with settings, or from your own function.

    Parameters
    ----------
    name
        A built-in metric, that of a package, or your own function as ``"mine.py:clarity"``.
    **settings
        The metric's parameters. For your own function, `name`, `unit`, `higher_is_better` and `timeout_s`
        describe it, and are not passed on.

    Returns
    -------
    ReadyMetric
        It is called like those of `earbench.metrics`, and can stand among the `metrics` of `score`.
    """
    ready = ReadyMetric(name, settings, Path.cwd())
    ready.resolved()
    return ready
