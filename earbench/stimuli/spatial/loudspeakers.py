"""Sound for real loudspeakers: each feed at its output, and a noise that can run on for ever."""

from collections.abc import Sequence

import numpy as np

from earbench.errors import EarbenchError, listing
from earbench.stimuli.noises import NoiseSource, seamless_loop
from earbench.stimuli.signal import Signal, pascals_at
from earbench.stimuli.spatial.directions import Direction
from earbench.stimuli.spatial.feeds import feed_name
from earbench.stimuli.spatial.layout import Layout

LOOP_S = (1, 21)
"""The stretch of a running noise that repeats. The rest continues it, so that filters find no edge there."""
_JOINT_S = 0.1


def is_for_loudspeakers(signal: Signal) -> bool:
    return signal.channels[0].endswith("deg")


def at_outputs(feeds: Signal, outputs_deg: Sequence[Direction] | None) -> Signal:
    """Put the feeds in the order of a rig's outputs, given by their directions; the others stay silent."""
    if outputs_deg is None:
        return feeds
    names = tuple(map(feed_name, outputs_deg))
    if len(set(names)) < len(names):
        raise EarbenchError("listening.loudspeakers_deg has a direction twice. Give one for each output.")
    if missing := [name.replace("deg", "°") for name in feeds.channels if name not in names]:
        raise EarbenchError(
            f"the layout has sound from {listing(missing)}, where listening.loudspeakers_deg has no loudspeaker. "
            "Change one of the two."
        )
    pascals = np.zeros((len(names), feeds.sample_count))
    pascals[[names.index(name) for name in feeds.channels]] = feeds.pascals
    return Signal(pascals, feeds.rate_hz, names)


def running_noise(
    layout: Layout, noise: NoiseSource, level_db_spl: float, rate_hz: int, random: np.random.Generator
) -> Signal:
    """Feeds whose loop has the stated level at the centre, all loudspeakers together."""
    start, stop = (time_s * rate_hz for time_s in LOOP_S)
    joint = round(_JOINT_S * rate_hz)
    drawn = layout.noise_feeds(noise, stop - start + joint, rate_hz, random, None)
    feeds = drawn.at_loudspeakers(layout.loudspeakers_deg)
    loop = seamless_loop(feeds, joint)
    centre = seamless_loop(drawn.at_centre(), joint) if drawn.fields else loop.sum(axis=0)
    loop *= pascals_at(level_db_spl) / np.sqrt(np.mean(centre**2))
    return feeds.with_pascals(np.pad(loop, [(0, 0), (start, start)], mode="wrap"))
