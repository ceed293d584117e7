import numpy as np

from tests.support import analyse


def ranges(count):
    return [{"name": f"x{index + 1}", "low": -1, "high": 1} for index in range(count)]


def design(factors, constraints=(), seed=0, **options):
    """`factors` is a list of them, or how many there are from −1 to 1."""
    factors = ranges(factors) if isinstance(factors, int) else factors
    return analyse("design", factors=factors, constraints=list(constraints), design=options, seed=seed)


def coded(outcome):
    """Numeric settings in standard order."""
    runs = sorted(outcome.result.runs, key=lambda run: run.standard_order)
    return np.array([list(run.setting.values()) for run in runs])
