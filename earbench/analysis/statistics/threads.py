"""Statistics run on one thread."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def on_one_thread() -> Iterator[None]:
    """NumPy and SciPy each bring threads that spin while they wait. With small matrices, that can take minutes."""
    import scipy.linalg  # noqa: F401 (a library is limited only once it is loaded)

    with threadpool_limits(1, "blas"):
        yield
