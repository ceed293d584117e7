"""The elementary forms of the distribution functions, against SciPy."""

import numpy as np
import pytest
from scipy import stats

from setpoint.models_core.export.distributions import ROUTINES, poisson_cdf, t_cdf
from setpoint.models_core.export.expression import evaluate, input_at

X = input_at(0)
SIZES = np.r_[0, np.geomspace(1e-12, 1e12, 300), np.linspace(0, 10, 300)]


def at(expression, values):
    return evaluate([expression], values[:, None])[:, 0]


@pytest.mark.parametrize("df", [0.5, 1, 2.3, 7.5, 41.7, 1e4, 1e7])
def test_students_t(df):
    t = np.r_[SIZES, -SIZES]
    # SciPy loses digits near 0, where the tangent has them all.
    expected = np.where(np.abs(t) < 1e-4, 0.5 + t * stats.t.pdf(0, df), stats.t.cdf(t, df))
    assert at(t_cdf(df, X), t) == pytest.approx(expected, rel=0, abs=2e-12)


def test_the_normal_keeps_its_digits_in_the_tail():
    z = np.linspace(-37, 9, 2000)
    assert at(ROUTINES["normal_cdf"](X), z) == pytest.approx(stats.norm.cdf(z), rel=1e-11, abs=0)


def test_the_normal_quantile():
    chances = np.r_[np.geomspace(1e-300, 0.5, 1000), 1 - np.geomspace(1e-15, 0.5, 300)]
    assert at(ROUTINES["normal_quantile"](X), chances) == pytest.approx(
        stats.norm.ppf(chances), rel=0, abs=1e-11
    )


@pytest.mark.parametrize("count", [0, 3, 400])
def test_poisson(count):
    means = np.geomspace(1e-3, 1e4, 200)
    expected = stats.poisson.cdf(count, means)
    assert at(poisson_cdf(count, X), np.log(means)) == pytest.approx(expected, rel=0, abs=1e-11)
