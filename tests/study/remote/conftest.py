import pytest

from tests.conftest import require


@pytest.fixture(scope="session")
def serving():
    require("starlette"), require("uvicorn")
    from earbench.study.remote.serving import serving

    return serving
