"""Progress bars and notes, on standard error. rich is imported on use, as most short commands show neither."""

from collections.abc import Collection, Iterable
from typing import TypeVar

_T = TypeVar("_T")


def with_progress(work: Collection[_T], description: str) -> Iterable[_T]:
    from rich.console import Console
    from rich.progress import track

    return track(work, description, console=Console(stderr=True), disable=len(work) < 2)


def say(text: str) -> None:
    """Tell the user something beside the progress bar."""
    from rich.console import Console

    Console(stderr=True).print(text, markup=False, highlight=False, soft_wrap=True)
