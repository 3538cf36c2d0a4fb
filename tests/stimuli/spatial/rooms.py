"""Simulated sound fields and rigs, made without earbench's filters: plane waves, each delayed in the spectrum."""

import numpy as np
from scipy.fft import irfft, rfft, rfftfreq

from earbench.stimuli.spatial.directions import unit_vectors
from earbench.stimuli.spatial.heads import RADIUS_M, Sphere, on_rigid_sphere

RATE_HZ = 16000


def at_head(vectors):
    return on_rigid_sphere(RADIUS_M, Sphere().places(), vectors)


def waves(responses_of, directions, sources):
    """The channels of an array, or `at_head`, for a periodic source in each direction."""
    count = sources.shape[1]
    responses = responses_of(unit_vectors(directions))(rfftfreq(512, 1 / RATE_HZ))
    taps = np.roll(irfft(responses, axis=0), 256, axis=0)
    spectra = np.einsum("fcd,df->cf", rfft(taps, count, axis=0), rfft(sources))
    return np.roll(irfft(spectra, count), -256, axis=1)


def rig_responses(responses_of, loudspeakers):
    """(loudspeakers, channels, taps) of a poor rig: unequal loudspeakers and distances, and a wall's reflection."""
    random, responses = np.random.default_rng(5), []
    for direction in loudspeakers:
        paths, delay = np.zeros((2, 512)), 100 + random.integers(12)
        paths[0, delay : delay + 2] = random.uniform(0.6, 1.2), 0.3
        paths[1, delay + random.integers(40, 200)] = 0.35
        responses.append(waves(responses_of, [direction, random.uniform(0, 360)], paths))
    return np.array(responses)


def band_db(samples, low_hz, high_hz):
    hz = rfftfreq(samples.shape[-1], 1 / RATE_HZ)
    spectra = rfft(samples * np.hanning(samples.shape[-1]))[..., (low_hz <= hz) & (hz < high_hz)]
    return 10 * np.log10(np.mean(np.abs(spectra) ** 2))


def error_db(heard, true, low_hz, high_hz):
    return band_db(heard - true, low_hz, high_hz) - band_db(true, low_hz, high_hz)
