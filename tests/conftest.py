import os
import shutil

import hypothesis
import pytest
from projects import Project

hypothesis.settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("SPHINX_ONNX_EXAMPLES", "60")),
    phases=[hypothesis.Phase.explicit, hypothesis.Phase.generate],  # shrinking takes minutes
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("quick")


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "emulates: needs touch, a colour scheme or no script, as only Chromium offers"
    )


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "mes docs é")


@pytest.fixture(scope="session")
def program():
    """Find a program that pip cannot install. Its tests are skipped without it, except in CI."""

    def find(*names):
        found = next(filter(None, map(shutil.which, names)), None)
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")
        return found

    return find
