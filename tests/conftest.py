import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=30,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    # Compiled code is kept between test runs, but apart from the user's own.
    os.environ.setdefault("MPIEMU_CACHE", str(config.rootpath / ".pytest_cache" / "compiled"))


@pytest.fixture(autouse=True)
def _in_the_project(monkeypatch, request):
    monkeypatch.chdir(request.config.rootpath)
