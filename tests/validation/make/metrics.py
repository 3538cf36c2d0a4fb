"""Writes expected/metrics.csv and expected/nal.csv from the peers. See ../README.md."""

import csv
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
from clarity.enhancer.nalr import NALR
from clarity.evaluator.haaqi import haaqi_v1
from clarity.evaluator.haspi import haspi_v2
from clarity.evaluator.hasqi import hasqi_v2
from clarity.evaluator.mbstoi import mbstoi
from clarity.utils.audiogram import Audiogram
from fast_bss_eval.numpy import si_sdr
from pesq import pesq
from pystoi import stoi

HERE = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(HERE))
import sounds  # noqa: E402


def audiogram(name):
    return Audiogram(np.array(sounds.AUDIOGRAMS_DB_HL[name]), np.array(sounds.AUDIOGRAM_HZ))


def scores():
    for name, (*_, listener) in sounds.PAIRS.items():
        x, y, rate_hz = sounds.pair(name)
        yield name, "stoi", stoi(x, y, rate_hz), "pystoi"
        yield name, "estoi", stoi(x, y, rate_hz, extended=True), "pystoi"
        yield name, "si_sdr", si_sdr(x[None], y[None], zero_mean=True)[0], "fast_bss_eval"
        if rate_hz == 16_000:
            yield name, "pesq_wb", pesq(rate_hz, x, y, "wb"), "pesq"
            yield name, "pesq_nb", pesq(rate_hz, x, y, "nb"), "pesq"
        for metric, index in (("haspi", haspi_v2), ("hasqi", hasqi_v2)):
            value = index(x, rate_hz, y, rate_hz, audiogram(listener), level1=sounds.FULL_SCALE_DB_SPL)[0]
            yield name, metric, value, "pyclarity"
    for name in sounds.BINAURAL_PAIRS:
        x, y = sounds.binaural_pair(name)
        yield name, "mbstoi", mbstoi(*x, *y, sounds.RATE_HZ), "pyclarity"
    for name, (*_, listener) in sounds.TUNES.items():
        x, y, rate_hz = sounds.pair(name)
        value = haaqi_v1(x, rate_hz, y, rate_hz, audiogram(listener), 1, sounds.FULL_SCALE_DB_SPL)[0]
        yield name, "haaqi", value, "pyclarity"


def nal_gains():
    """pyclarity gives a filter, so the gains are read from the response of a long one."""
    for name in ("mild", "moderate", "severe"):
        taps, _ = NALR(nfir=800, sample_rate=16_000).build(audiogram(name))
        for frequency_hz in (500, 1000, 2000, 4000):
            response = taps @ np.exp(-2j * np.pi * frequency_hz / 16_000 * np.arange(len(taps)))
            yield name, frequency_hz, 20 * np.log10(abs(response)), "pyclarity"


def write(name, header, rows):
    with (HERE / "expected" / name).open("w", newline="") as file:
        lines = ((*keys, f"{value:.12g}", f"{peer} {version(peer)}") for *keys, value, peer in rows)
        csv.writer(file, lineterminator="\n").writerows([header, *lines])


np.random.seed(1)  # noqa: NPY002 (the peers draw their internal noise from the global generator)
write("nal.csv", ("audiogram", "frequency_hz", "gain_db", "peer"), nal_gains())
write("metrics.csv", ("pair", "metric", "value", "peer"), scores())
