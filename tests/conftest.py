import os
from pathlib import Path

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

pytest.register_assert_rewrite("support")


def pytest_addoption(parser):
    parser.addoption("--graphs", type=int, default=200, help="how many random graphs to test")
    parser.addoption("--first-seed", type=int, default=0, help="the seed of the first random graph")


@pytest.fixture(scope="session")
def test_data():
    """The directory of third-party models and images. A test that requests it is skipped without it."""
    directory = os.environ.get("INGOT_TEST_DATA")
    if not directory:
        pytest.skip("INGOT_TEST_DATA is not set")
    return Path(directory)
