import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import unavailable

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public data sets, which the project may not ship."""
    folder = os.environ.get("SETPOINT_REFERENCE_DATA")
    if not folder:
        unavailable("SETPOINT_REFERENCE_DATA is not set")
    return Path(folder)
