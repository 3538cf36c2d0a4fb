"""Functions that numba compiles. It loads at the first call, which spares most commands a quarter of a second."""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any


class _Kernel:
    def __init__(self, function: Callable[..., Any], elementwise: bool, options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        self._function, self._elementwise, self._options = function, elementwise, options

    @cached_property
    def _compiled(self) -> Any:
        import numba

        decorator = numba.vectorize if self._elementwise else numba.njit
        return decorator(cache=True, **self._options)(self._function)

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self._compiled._numba_type_

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._compiled(*arguments, **keywords)


def compiled(
    *, elementwise: bool = False, **options: Any
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator like `numba.njit`, or `numba.vectorize`. The machine code is kept on disk."""
    return lambda function: _Kernel(function, elementwise, options)
