"""Writes the tables that earbench and R both analyse. Every listener in them is simulated."""

from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd

random = np.random.RandomState(11)
LISTENERS = [f"L{number:02}" for number in range(1, 15)]


def write(name, columns, rows):
    table = pd.DataFrame(rows, columns=columns.split())
    table.round(2).to_csv(Path(__file__).parents[1] / "tables" / f"{name}.csv", index=False)


# Two groups of unequal size, two within factors, and no sphericity.
benefit = {"mild": (1.0, 0.4), "off": (0.0, 0.2), "strong": (1.6, 1.5)}
rows = []
for number, listener in enumerate(LISTENERS):
    group, own = ("impaired", random.normal(3, 2)) if number < 8 else ("normal", random.normal(0, 1))
    gains = {nr: random.normal(mean, sd) for nr, (mean, sd) in benefit.items()}
    for aid, nr in product("AB", benefit):
        rows.append((listener, group, aid, nr, own - gains[nr] * (1 + (aid == "B")) + random.normal(0, 0.6)))
write("factorial", "listener group aid nr score", rows)

# Whole-number ratings, so that ranks are tied and some differences are zero.
rows = [
    (listener, condition, round(own + step + random.normal(0, 1.2)))
    for listener in LISTENERS
    for own in [random.normal(5, 1)]
    for condition, step in zip("abcd", (0, 0.3, 1, 2), strict=True)
]
write("ratings", "listener condition score", rows)

# Crossed listeners and items, a random slope, and a tenth of the rows missing.
items = {f"item{number}": random.normal(0, 4) for number in range(6)}
rows = [
    (listener, item, condition, snr, own + items[item] + step + slope * snr + random.normal(0, 3))
    for listener in LISTENERS[:10]
    for own, slope in [random.normal((50, 2), (6, 0.8))]
    for item, (condition, step) in product(items, zip("abc", (0, 1, 3), strict=True))
    for snr in [random.choice([-5, 0, 5])]
    if random.rand() > 0.1
]
write("crossed", "listener item condition snr score", rows)

worth = {"p": 1.0, "q": 1.6, "r": 2.5, "s": 0.7}
for name, tie in (("choices", 0), ("choices_with_ties", 0.7)):
    rows = []
    for listener, (a, b) in product(LISTENERS, combinations(worth, 2)):
        odds = np.array([worth[a], worth[b], tie * np.sqrt(worth[a] * worth[b])])
        rows.append((listener, a, b, random.choice(["a", "b", "same"], p=odds / odds.sum())))
    write(name, "listener a b choice", rows)

# L02 misses the hidden reference and L05 the mid anchor, each on two of four items.
quality = {"anchor35": 20, "anchor70": 55, "dnn": 70, "off": 35, "reference": 100, "wiener": 48}
rows = []
for listener, item, condition in product(LISTENERS[:10], range(4), quality):
    score = 100 if condition == "reference" else np.clip(random.normal(quality[condition], 9), 0, 100)
    slip = {("L02", "reference"): 70, ("L05", "anchor70"): 95}.get((listener, condition))
    rows.append((listener, f"item{item}", condition, round(slip if slip and item < 2 else score)))
write("mushra", "listener item condition score", rows)

heard = random.normal(60, 15, 10)
write("agreement", "heard close far", np.c_[heard, heard[:, None] + random.normal(0, (5, 20), (10, 2))])

snrs_db = np.r_[0, -3, -6, -9, random.normal(-7, 1.5, 16)].round(1)
words_correct = random.binomial(5, 1 / (1 + np.exp(-0.6 * (snrs_db + 7))))
write("track", "snr_db words_correct", zip(snrs_db, words_correct, strict=True))

# Sentences of five words; each listener hears a third of them in each condition, and has an SNR slope of their own.
ease, rows = random.normal(0, 0.7, 24), []
for number, listener in enumerate(LISTENERS):
    own, slope = random.normal(0, 0.8), random.normal(0.25, 0.12)
    for item, snr in product(range(24), (-4, 0, 4)):
        condition = ("off", "mild", "strong")[(item + number) % 3]
        log_odds = own + ease[item] + slope * snr + {"off": 0, "mild": 0.5, "strong": 0.7}[condition]
        rows.append(
            (listener, f"s{item}", condition, snr, random.binomial(5, 1 / (1 + np.exp(-log_odds))), 5)
        )
write("words", "listener item condition snr correct words", rows)

srts_db = random.normal(-5, 2, (14, 1)) + random.normal([0, -0.5, -0.7], 0.6, (14, 3))
write("visits", "listener visit score", [(LISTENERS[i], j + 1, srts_db[i, j]) for i, j in np.ndindex(14, 3)])

rows = []
for listener in LISTENERS:
    age, sex, own = random.randint(50, 85), random.choice(["f", "m"]), random.normal(50, 10)
    for condition, slope in (("off", 0), ("mild", 0.1), ("strong", 0.4)):
        rows.append((listener, age, sex, condition, own + slope * (age - 50) + random.normal(0, 2)))
write("ages", "listener age sex condition score", rows)
