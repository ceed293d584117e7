import numpy as np
import pytest

from setpoint.models_core.domain.table import Table
from tests.support import analyse

QUICK = {
    "repeats": 1,
    "comparison_repeats": 0,
    "trees": 30,
    "bootstrap_samples": 8,
    "blocks": 3,
    "shuffles": 199,
}


@pytest.fixture(scope="session")
def ctq():
    """Runs the kind on a table or on columns, with little resampling."""

    def run(columns, **request):
        table = columns if isinstance(columns, Table) else Table.of(columns)
        return analyse("ctq", table, **{"outcome": {"name": "fail"}} | QUICK | request)

    return run


@pytest.fixture
def line():
    """300 parts and 12 sensors; a high `s0` makes parts fail."""
    random = np.random.default_rng(0)
    columns = {f"s{index}": random.standard_normal(300) for index in range(12)}
    return columns | {"fail": 2 * columns["s0"] + random.logistic(size=300) > 2.5}
