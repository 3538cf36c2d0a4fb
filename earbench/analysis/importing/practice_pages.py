"""Tells a webMUSHRA test's practice pages from its items. The file does not mark them."""

import re
from collections import Counter
from itertools import takewhile

import pandas as pd

_PRACTICE = re.compile(
    r"training|practi[cs]e|familiari[sz]|warm.?up|(?<![a-z])(ü|ue?)bung|oefen|entra[iî]nement|entrenamiento|"
    r"pr[aá]ctica|treino|allenamento|trening|[öø]vning|øvelse|harjoitus|練習|练习|연습|тренир",
    re.IGNORECASE,
)
_BY_CHANCE = 0.01
_LEAST_IN_SERIES = 3


def practice_pages(ratings: pd.DataFrame) -> tuple[list[str], str | None]:
    """The practice pages, and else the first page if the file cannot show whether it is one.

    A page is practice if its name says so. So are the pages with which everyone began, if the rest were
    shuffled or are named as one numbered series.
    """
    pages = list(ratings["item"].unique())
    if named := [page for page in pages if _PRACTICE.search(page)]:
        return named if len(named) < len(pages) else [], None
    orders = [tuple(own.unique()) for _, own in ratings.groupby("listener", sort=False)["item"]]
    places = takewhile(lambda place: len(set(place)) == 1, zip(*orders, strict=False))
    opening = [place[0] for place in places]
    if not opening or len(pages) < 2:
        return [], None
    stems = {page: re.sub(r"\d+", "#", page) for page in pages}
    series, n_in_series = Counter(stems.values()).most_common(1)[0]
    if stems[opening[0]] == series and n_in_series > 1:
        return [], None
    is_shuffled = len({order[len(opening)] for order in orders if len(order) > len(opening)}) > 1
    if is_shuffled and len(opening) < len(pages) / 2 and len(pages) ** (1 - len(orders)) < _BY_CHANCE:
        return opening, None
    before = list(takewhile(lambda page: stems[page] != series, opening))
    if n_in_series >= _LEAST_IN_SERIES and n_in_series + len(before) == len(pages):
        return before, None
    return [], opening[0]
