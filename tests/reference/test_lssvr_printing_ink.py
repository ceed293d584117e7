"""The LS-SVR lack-of-fit test on Box and Draper's printing-ink runs, at h² = 1 and γ = 10."""

import pytest

from setpoint.models_core.domain.experiment import read_experiment
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.gp.runs import Runs
from setpoint.models_core.screening.lack_of_fit import tuned_test
from setpoint.models_core.surfaces.lssvr import LssvrOptions
from tests.support import EXAMPLES, clean_table


@pytest.fixture(scope="module")
def full():
    table = clean_table(EXAMPLES / "printing_ink.csv")
    factors = [FactorSpec(name=name) for name in ("speed", "pressure", "distance")]
    sample = read_experiment(table, factors, [ResponseSpec(name="y", columns=table.names[-3:])]).samples[0]
    return tuned_test(Runs.of(sample), LssvrOptions(h2=1, gamma=10).search(sample))


def test_all_factors(full):
    table = full.table()
    misfit, pure, _ = table.anova
    assert (pure.sum_of_squares, pure.df) == pytest.approx((244_024.67, 54), abs=0.005)
    assert misfit.sum_of_squares == pytest.approx(77_080.72, abs=0.005)
    assert (misfit.df, table.f) == pytest.approx((6.5786, 2.5928), abs=5e-5)
    assert table.p_value == pytest.approx(0.02436, abs=5e-6)


def test_without_pressure(full):
    table = full.on(full.runs.factors([0, 2])).table()
    assert table.anova[0].sum_of_squares == pytest.approx(1_172_214.70, abs=0.005)
    assert (table.anova[0].df, table.f) == pytest.approx((18.5852, 13.9572), abs=5e-5)
