"""The sound of each condition, for the report's players and spectrograms."""

import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import scipy
import soundfile

from earbench.analysis.results import AudioExample, Spectrograms
from earbench.errors import EarbenchError, listing
from earbench.listening.listener import Listener
from earbench.listening.own_conditions import TRIAL_AUDIOGRAM, as_tried, own_condition
from earbench.listening.presentation import FADE_S, Presented, present_clean, present_condition, with_loudness
from earbench.stimuli.finished import REFERENCE
from earbench.stimuli.scene import Scene
from earbench.stimuli.signal import Signal
from earbench.study.definition.study import Study

_MOST_SCENES = 2
_MOST_SECONDS, _MOST_SECONDS_OF_PARTS = 12, 40
_QUIET_RMS = 10 ** (-28 / 20)
_MOST_SECONDS_DRAWN = 3
_HIGHEST_DRAWN_HZ = 8000
_FRAME_S = 0.016
_FLOOR = 1e-20


def audio_examples(study: Study, listeners: Sequence[Listener] = ()) -> tuple[AudioExample, ...]:
    """A few scenes in every condition. They are matched in loudness, so that none can startle a reader.

    A condition that needs an audiogram is fitted to the first of the `listeners` who has one, or else to N3.
    """
    who = next((listener for listener in listeners if listener.hearing or listener.learned), None)
    fitted_to = f"listener {who.id}" if who else f"Bisgaard’s standard audiogram {TRIAL_AUDIOGRAM}"
    own = {learned.condition for learned in who.learned} if who else set()
    notes = {
        name: f"fitted to {fitted_to}"
        for name, c in study.conditions.items()
        if c.needs_hearing or name in own
    }
    label = "Synthetic speech" if study.speech_is_synthetic else None
    recipes = study.scenes(study.speech[: _MOST_SCENES if study.finished else 1])
    examples: list[AudioExample] = []
    for recipe in recipes[:: -(-len(recipes) // _MOST_SCENES)]:
        try:
            scene = recipe.build()
            reference = present_clean(scene.reference, scene).signal
        except EarbenchError:
            continue  # The scores name the problem.
        outputs = {}
        for name, condition in study.conditions.items():
            with suppress(EarbenchError):
                heard = own_condition(condition, who) if who else as_tried(condition)
                # What is fitted to a listener lies where a withdrawal erases it.
                cache = study.cache_of(who.id) if who and name in notes else study.cache
                if not heard.lacking:
                    outputs[name] = present_condition(scene, heard, cache)
        most_s = _MOST_SECONDS_OF_PARTS if study.parts else _MOST_SECONDS
        cut = [f"the first {most_s} s"] * (reference.duration_s > most_s)
        clean, *others = (
            AudioExample(
                scene.name, name, audio, "audio/flac", ", ".join(filter(None, [notes.get(name), *cut])), label
            )
            for name, audio in _matched_audio(reference, outputs, most_s)
        )
        if study.finished:  # It has no input that a gain could be drawn against.
            examples += [replace(clean, condition=REFERENCE)] * study.finished.has_reference + others
            continue
        if not any(example.spectrograms for example in examples):
            fitted = listing(name for name in outputs if name in notes)
            note = f"Fitted to {fitted_to}: {fitted}." if fitted else ""
            clean = replace(clean, spectrograms=_spectrograms(scene, outputs, note))
        examples += [clean, *others]
    return tuple(examples)


def _matched_audio(reference: Signal, outputs: dict[str, Presented], most_s: int) -> list[tuple[str, bytes]]:
    signals = [("clean speech", reference)]
    for name, output in outputs.items():
        with suppress(EarbenchError):
            signals.append((name, with_loudness(output, "matched", reference).signal))
    peak = max(np.abs(signal.pascals).max() for _, signal in signals)
    scale = min(_QUIET_RMS / np.sqrt(np.mean(reference.pascals**2)), 0.99 / peak)
    return [(name, _flac(signal, scale, most_s)) for name, signal in signals]


def _flac(signal: Signal, scale: float, most_s: int) -> bytes:
    stream = io.BytesIO()
    samples = signal.pascals[:2, : most_s * signal.rate_hz].T * scale
    if len(samples) < signal.sample_count:
        fade = round(FADE_S * signal.rate_hz)
        samples[-fade:] *= np.linspace(1, 0, fade)[:, None]
    soundfile.write(stream, samples, signal.rate_hz, "PCM_16", format="FLAC")
    return stream.getvalue()


def _spectrograms(scene: Scene, outputs: dict[str, Presented], note: str) -> Spectrograms | None:
    """None where no condition changes the input."""
    speech, unprocessed = (present_clean(part, scene).signal for part in (scene.reference, scene.heard()))
    fed = _power(unprocessed)
    # Smoothed over neighbouring bins, or the ratio would show where the input happens to cancel.
    gains_db = {
        name: _decibels(scipy.ndimage.uniform_filter(_power(output.signal), 3))
        - _decibels(scipy.ndimage.uniform_filter(fed, 3))
        for name, output in outputs.items()
        if not np.allclose(output.signal.pascals[0], unprocessed.pascals[0], rtol=1e-6, atol=1e-9)
    }
    if not gains_db:
        return None
    duration_s = min(speech.duration_s, _MOST_SECONDS_DRAWN)
    top_hz = min(speech.rate_hz / 2, _HIGHEST_DRAWN_HZ)
    return Spectrograms(
        scene.name, duration_s, top_hz, _decibels(_power(speech)), _decibels(fed), gains_db, note
    )


def _power(signal: Signal) -> np.ndarray:
    """Of the first channel, with shape (frequencies, frames)."""
    frame = round(_FRAME_S * signal.rate_hz)
    samples = np.pad(signal.pascals[0, : _MOST_SECONDS_DRAWN * signal.rate_hz], frame // 4)
    frequencies_hz, _, power = scipy.signal.spectrogram(
        samples, signal.rate_hz, "hann", frame, frame // 2, detrend=False
    )
    return power[frequencies_hz <= _HIGHEST_DRAWN_HZ]


def _decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(power, _FLOOR))
