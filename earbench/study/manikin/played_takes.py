"""What is played to a manikin: continuous speech in each of the study's noises, at each SNR."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

import numpy as np

from earbench.analysis.report.parts import folder_names
from earbench.errors import EarbenchError
from earbench.evaluation.inversion.take_series import LEAST_SETTLING_S, Series
from earbench.files import digest_of
from earbench.stimuli.material import Recording
from earbench.stimuli.noises import RecordedNoise
from earbench.stimuli.scene import SceneRecipe
from earbench.stimuli.signal import Signal
from earbench.stimuli.spatial.directions import Direction
from earbench.stimuli.spatial.feeds import feed_name
from earbench.stimuli.spatial.loudspeakers import at_outputs
from earbench.stimuli.spatial.measured_room import MeasuredRoom
from earbench.stimuli.spatial.recorded_field import RecordedField
from earbench.study.definition.study import Study

UNAIDED = "unaided"
MEASURED_RANGE_S = (1.0, 30.0)
MOST_SERIES = 100
MOST_SAMPLES = 1_000_000_000  # of one series in all outputs: 4 GB in memory, and within a WAV file
_FORMAT = 1  # raise it when the takes change, so that older recordings are refused


@dataclass(frozen=True, kw_only=True)
class PlayedTakes(SceneRecipe):
    """A scene of one period. Its `recordings` run on in a loop, which starts over when the settling ends."""

    recordings: tuple[Recording, ...]
    series: Series
    outputs_deg: tuple[Direction, ...]

    @property
    def title(self) -> str:
        return f"{self.labels['noise']} at {self.snr_db:g} dB SNR"

    @property
    def stem(self) -> str:
        """Its files are called `stem`_`series.tag`."""
        return f"{file_name(str(self.labels['noise']))}_{self.snr_db:zg}dB"

    @property
    def file_name(self) -> str:
        return f"{self.stem}_{self.series.tag}.wav"

    def parts(self) -> Iterator[Signal]:
        """Yield the series piece by piece, with a channel for each of the rig's outputs."""
        assert self.layout is not None
        scene = self.feeds()
        speech, noise = (at_outputs(part, self.outputs_deg) for part in (scene.speech, scene.noise))
        return self.series.parts(speech, noise, speech.channels.index(feed_name(self.layout.talker_deg)))

    def _speech(self) -> tuple[Signal, tuple[int, int]]:
        spoken = []
        for recording in self.recordings:
            alone = replace(self, speech=recording)._one_channel(recording.load(self.rate_hz))
            gain_db = self.speech_db_spl - recording.active_level_db_spl(self.rate_hz)
            spoken.append(alone.amplified(gain_db).pascals[0])
        start = round(self.series.settle_s * self.rate_hz)
        places = np.arange(self.series.period_s * self.rate_hz) - start
        speech = Signal(np.concatenate(spoken).take(places, mode="wrap"), self.rate_hz)
        return speech, (start, start + round(self.series.measured_s * self.rate_hz))


def devices_of(study: Study) -> dict[str, str]:
    """By condition, what the experimenter is to fit. The open ears come first; a study may name them itself."""
    devices = {name: section.device for name, section in study.file.conditions.items() if section.device}
    if not devices or study.layout is None:
        raise EarbenchError(
            f'{study.path} has no real device in a loudspeaker layout. Give a condition device = "what the '
            'experimenter does", and add a [layout].'
        )
    unaided = next((name for name in devices if name.casefold() == UNAIDED), UNAIDED)
    return {unaided: "Open ears: no hearing aids on the manikin"} | devices


def takes_of(study: Study) -> list[PlayedTakes]:
    """One series for each noise and SNR."""
    assert study.layout is not None
    if study.parts:
        raise EarbenchError(
            f"{study.path} has scenes.parts, but a manikin is measured in scenes that stay the same. Measure it in a "
            "copy of the study without them."
        )
    recipes = [recipe for recipe in study.scenes(study.speech[:1]) if recipe.noise]
    if not 0 < len(recipes) <= MOST_SERIES:
        raise EarbenchError(
            f"{study.path} has {len(recipes)} combinations of noise and SNR, and a manikin is measured in 1 to "
            f"{MOST_SERIES}. Change material.noise or scenes.snr_db."
        )
    recordings, spoken_s = [], 0.0
    for recording in study.speech:
        if spoken_s < MEASURED_RANGE_S[1]:
            recordings.append(recording)
            spoken_s += recording.duration_s
    series = Series(
        max(study.file.scenes.lead_in_s, LEAST_SETTLING_S), float(np.clip(spoken_s, *MEASURED_RANGE_S)), ""
    )
    outputs_deg = study.file.listening.loudspeakers_deg or study.layout.loudspeakers_deg
    if series.duration_s * len(outputs_deg) * max(study.rate_hz, study.file.listening.rate_hz) > MOST_SAMPLES:
        raise EarbenchError(
            f"The takes would have more than {MOST_SAMPLES:,} samples in all loudspeakers together. "
            "Lower scenes.lead_in_s, material.items or listening.rate_hz."
        )
    speech = [digest_of(recording.path) for recording in recordings]
    return [
        PlayedTakes(
            **{field.name: getattr(recipe, field.name) for field in fields(SceneRecipe)},
            recordings=tuple(recordings),
            series=replace(series, tag=_tag(study, recipe, speech)),
            outputs_deg=outputs_deg,
        )
        for recipe in recipes
    ]


def file_name(name: str) -> str:
    """A user's name, safe as a file's; names that differ stay different."""
    [safe] = folder_names([name])
    return safe if safe == name else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:4]}"


def _tag(study: Study, recipe: SceneRecipe, speech: list[str]) -> str:
    """Changes with the sound. It hashes what decides that, since the samples differ between computers."""
    layout = study.file.layout
    assert layout is not None
    is_recorded = isinstance(recipe.noise, RecordedNoise)
    facts = [
        [_FORMAT, speech, recipe.labels, recipe.speech_db_spl, recipe.rate_hz, recipe.lead_in_s, recipe.seed],
        layout.model_dump(mode="json", exclude={"head", "receivers", "spacing_mm"}, exclude_defaults=True),
        digest_of(recipe.noise.recording.path) if isinstance(recipe.noise, RecordedNoise) else None,
        study.file.material.babble_talkers if recipe.labels["noise"] == "babble" else None,
        # Made noises and competing talkers draw on all the speech.
        None
        if is_recorded and not layout.competing_deg
        else [(r.name, r.stamp[1]) for r in study.all_speech],
    ]
    if isinstance(recipe.noise, RecordedField):
        facts.append(recipe.noise.reproduction.fingerprint())
    if recipe.layout and isinstance(recipe.layout.reverberation, MeasuredRoom):
        facts.append(recipe.layout.reverberation.fingerprint())
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:8]
