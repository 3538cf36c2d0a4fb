"""The experimenter's page: progress, screening, and the votes for each item."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

import jinja2

from earbench.errors import EarbenchError
from earbench.listening.test_types.interludes import WithInterludes
from earbench.study.remote.listeners_course import ListenersCourse
from earbench.study.remote.places import Seat
from earbench.study.remote.reception import Reception

_MOST_ITEMS_SHOWN = 2000
_PROLIFIC_FILLS_IN = "?" + "&".join(
    f"{key}={{{{%{key}%}}}}" for key in ("PROLIFIC_PID", "STUDY_ID", "SESSION_ID")
)


@dataclass(frozen=True)
class _Row:
    seat: Seat
    course: ListenersCourse
    state: str


@dataclass(frozen=True)
class _Votes:
    """`counts` has, by item, a number for each of the `conditions`."""

    test: str
    conditions: list[str]
    counts: dict[str, list[int]]
    fewest: int
    most: int
    item_count: int


def listeners_links(reception: Reception, address: Callable[[str], str]) -> dict[str, str]:
    """By group for open links, and else by listener."""
    ending = _PROLIFIC_FILLS_IN if reception.study.file.remote.prolific else ""
    return {group: address(link) + ending for link, group in reception.open_links.items()} or {
        name: address(seat.link)
        for name, seat in sorted(reception.places.seats.items())
        if not seat.is_replaced
    }


def overview_page(reception: Reception, address: Callable[[str], str]) -> str:
    places, settings = reception.places, reception.study.file.remote
    with places.lock:
        places.refresh()
        seats, links = sorted(places.seats.items()), listeners_links(reception, address)
    rows, problems = [], list(reception.problems)
    for _, seat in seats:
        try:
            if course := places.course(seat):
                rows.append(_Row(seat, course, _state(seat, course, is_silent=places.is_silent(seat))))
        except EarbenchError as error:
            problems.append(("", str(error)))
    ended = [row for row in rows if row.seat.participant and row.course.is_over]
    doubtful = [
        row for row in ended if any(check.withholds_acceptance for check in row.course.verdict.failed)
    ]
    stopped = [row for row in ended if row.course.failed_headphones]
    tests = [test for test in reception.programme.tests if isinstance(test, WithInterludes)]
    return _template().render(
        title=reception.study.file.title,
        is_pilot=reception.panel.pool == "pilot",
        now=datetime.now(UTC).timestamp(),
        is_open=bool(reception.open_links),
        links=links,
        rows=rows,
        states=Counter(row.state for row in rows),
        places=settings.places and settings.places * len(reception.groups),
        taken=sum(places.is_holding(row.seat) for row in rows),
        problems=problems,
        participants={
            "Finished, and can be approved": [row for row in ended if row not in doubtful + stopped],
            "Failed a trap or did not listen": doubtful,
            "Failed the headphone check": stopped,
        },
        votes=[votes for test in tests if (votes := _votes_in(test, rows)).counts],
    )


def _state(seat: Seat, course: ListenersCourse, *, is_silent: bool) -> str:
    if course.is_over and course.verdict.failed:
        return "screened out"
    if seat.is_replaced or (seat.came_by_link and is_silent and course.is_mid_visit):
        return "dropped out"
    if course.is_over:
        return "finished"
    return "under way" if course.last_sitting and course.is_mid_visit else "waiting"


def _votes_in(test: WithInterludes, rows: list[_Row]) -> _Votes:
    counting = (row for row in rows if not row.seat.is_replaced and row.course.verdict.counts_in(test.name))
    votes = Counter(vote[1:] for row in counting for vote in row.course.votes if vote[0] == test.name)
    voted = {condition for _, condition in votes} or {""}
    planned = (condition.name for condition in test.staging.conditions if condition.name in voted)
    conditions = list(dict.fromkeys([*planned, *sorted(voted)]))
    items = sorted({*test.core.items, *(item for item, _ in votes)})
    counts = {item: [votes[item, name] for name in conditions] for item in items}
    if len(items) > _MOST_ITEMS_SHOWN:
        items.sort(key=lambda item: min(counts[item]))
    cells = [count for row in counts.values() for count in row] or [0]
    shown = {item: counts[item] for item in items[:_MOST_ITEMS_SHOWN]}
    return _Votes(test.name, conditions, shown, min(cells), max(cells), len(items))


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["utc"] = lambda time_s: f"{datetime.fromtimestamp(time_s, UTC):%Y-%m-%d %H:%M}"
    return environment.get_template("overview.html")
