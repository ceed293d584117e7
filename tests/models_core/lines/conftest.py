import pytest

from benchmarks.plants import COUPLED, ONE_RESPONSE, Disturbance, Production
from tests.models_core.lines.support import fitted, noisy, plane


@pytest.fixture(scope="session")
def steady():
    return Production(ONE_RESPONSE, Disturbance(), seed=0, count=200)


@pytest.fixture(scope="session")
def coupled():
    return Production(COUPLED, Disturbance(walk=0.1, lot_sd=1.5), seed=0, count=150)


@pytest.fixture(scope="session")
def model():
    return fitted(noisy(plane))
