"""Spectrograms of one scene, coloured by the gain that each condition applied."""

import math

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, PowerNorm

from earbench.analysis.report.parts import Figure
from earbench.analysis.report.plots.figure_style import (
    PAGE_WIDTH_IN,
    figure_style,
    new_figure,
    wrapped,
)
from earbench.analysis.report.plots.plot_axes import (
    panel_axes,
    round_ticks,
)
from earbench.analysis.results import Spectrograms

_MOST_CONDITIONS = 10
_RANGE_DB = 60
_GAIN_STEP_DB = 5
# One condition that removes all noise would leave the others a single colour.
_MOST_ATTENUATION_DB = 25
# Viridis without its darkest part, which would look like silence.
_GAIN_COLOURS = ListedColormap(colormaps["viridis"](np.linspace(0.14, 1, 256)))


@figure_style()
def gain_figure(scene: Spectrograms) -> Figure:
    """The speech and the input in grey, then the input tinted by each condition's gain."""
    peak_db = np.percentile(scene.input_db, 99.9)
    brightness = PowerNorm(0.7, -_RANGE_DB, 0, clip=True)
    lit = np.asarray(brightness(scene.input_db - peak_db))
    gains_db = dict(list(scene.gains_db.items())[:_MOST_CONDITIONS])
    limits_db = np.percentile([gain_db[lit >= min(0.2, lit.max())] for gain_db in gains_db.values()], [5, 95])
    low, high = (np.round(limits_db / _GAIN_STEP_DB) * _GAIN_STEP_DB).tolist()
    low = np.clip(low, -_MOST_ATTENUATION_DB, -2 * _GAIN_STEP_DB if high <= 0 else 0)
    gain_scale = Normalize(low, max(high, 0), clip=True)
    panels = [
        ("Speech alone", colormaps["gray"](brightness(scene.speech_db - peak_db))[..., :3]),
        ("Input", colormaps["gray"](lit)[..., :3]),
        *((name, _GAIN_COLOURS(gain_scale(db))[..., :3] * lit[..., None]) for name, db in gains_db.items()),
    ]
    n_columns = {3: 3, 4: 2, 5: 3, 6: 3, 9: 3}.get(len(panels), 4)
    n_rows = math.ceil(len(panels) / n_columns)
    figure = new_figure(0.7 + 1.35 * n_rows, PAGE_WIDTH_IN)
    grid = panel_axes(figure, (n_rows, n_columns), len(panels))
    extent = (0, scene.duration_s, 0, scene.top_hz / 1000)
    for index, (axes, (title, colours)) in enumerate(zip(grid, panels, strict=True)):
        image = (255 * colours).astype(np.uint8)
        axes.imshow(image, origin="lower", aspect="auto", interpolation="none", extent=extent)
        axes.set_title(wrapped(title, 84 // n_columns), pad=3, fontsize=7.5)
        round_ticks(axes.xaxis, 4)
        round_ticks(axes.yaxis, 4)
        is_lowest, is_leftmost = index + n_columns >= len(panels), index % n_columns == 0
        axes.tick_params(labelbottom=is_lowest, labelleft=is_leftmost, length=2)
        axes.set(xlabel="Time (s)" * is_lowest, ylabel="Frequency (kHz)" * is_leftmost)
    key = ScalarMappable(gain_scale, _GAIN_COLOURS)
    figure.colorbar(key, ax=grid, label="Gain (dB)", extend="both", aspect=12 * n_rows, shrink=0.8, pad=0.02)
    caption = (
        f"What the conditions did to one scene ({scene.item}; first channel). Brightness is the level of the "
        f"input, over {_RANGE_DB} dB. Colour is the gain: the level of a condition’s output, with its delay "
        "removed, minus that of the unprocessed input."
    )
    if len(scene.gains_db) > _MOST_CONDITIONS:
        caption += f" These are the first {_MOST_CONDITIONS} of {len(scene.gains_db)} processed conditions."
    return Figure("gains", figure, f"{caption} {scene.note}".strip())
