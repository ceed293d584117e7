"""Myers and Montgomery's polymer experiment: published values, and those of a plain implementation."""

import numpy as np
import pytest

from setpoint.models_core.domain.model import PredictRequest
from setpoint.models_core.domain.table import Table
from tests.support import EXAMPLES, analyse, clean_table, message, named

NAMES = ["time", "temperature", "catalyst"]
CENTRES, HALF_RANGES = np.array([45, 85, 2.5]), np.array([5, 5, 0.5])
COST = [[0.1, 0.025], [0.025, 0.5]]
RESPONSES = [
    {"name": "conversion", "goal": "maximize", "lower": 80, "upper": 100, "target": 100},
    {"name": "activity", "goal": "target", "lower": 55, "upper": 60, "target": 57.5},
]


class Polymer:
    def __init__(self, units):
        self.centres, self.half_ranges = (
            (CENTRES, HALF_RANGES) if units == "natural" else (np.zeros(3), np.ones(3))
        )
        natural = clean_table(EXAMPLES / "polymer.csv")
        coded = (np.column_stack([natural.numbers(name) for name in NAMES]) - CENTRES) / HALF_RANGES
        factors = dict(zip(NAMES, (self.centres + coded.round(9) * self.half_ranges).T, strict=True))
        self.table = Table.of(dict(natural.values) | factors)

    def run(self, kind, **request):
        return analyse(kind, self.table, **{"factors": named(*NAMES), "responses": RESPONSES} | request)

    def setting(self, coded):
        return dict(zip(NAMES, (self.centres + np.array(coded) * self.half_ranges).tolist(), strict=True))

    def coded(self, setting):
        return (np.array([setting[name] for name in NAMES]) - self.centres) / self.half_ranges


@pytest.fixture(params=["natural", "coded"], scope="module")
def polymer(request):
    return Polymer(request.param)


def test_quadratic_fit(polymer):
    outcome = polymer.run("fit", model={"method": "polynomial"})
    conversion, activity = outcome.result.responses
    assert [term.coded_coefficient for term in conversion.terms] == pytest.approx(
        [81.0909, 1.0284, 4.0403, 6.2037, 2.125, 11.375, -3.875, -1.8336, 2.9382, -5.1915], abs=5e-5
    )
    assert [term.coded_coefficient for term in activity.terms] == pytest.approx(
        [59.8498, 3.583, 0.2546, 2.2298, -0.3875, -0.0375, 0.3125, 0.8348, 0.0748, 0.0572], abs=5e-5
    )
    for fit, expected in ((conversion, [0.9199, 0.7566, 0.8691]), (activity, [0.8918, 0.2533, 0.0226])):
        assert [fit.r2, fit.predicted_r2, fit.lack_of_fit.p_value] == pytest.approx(expected, abs=5e-5)
    assert "activity" in message(outcome, "lack_of_fit")
    assert "conversion" not in message(outcome, "lack_of_fit")


def test_natural_equation_gives_the_prediction(polymer):
    outcome = polymer.run("fit")
    setting = polymer.setting([0.3, -1.1, 0.7])
    [prediction] = (
        outcome.models[outcome.result.model_id].predict(PredictRequest(points=[setting])).predictions
    )
    for fit, predicted in zip(outcome.result.responses, prediction.responses, strict=True):
        by_hand = sum(term.coefficient * np.prod([setting[name] for name in term.term]) for term in fit.terms)
        assert by_hand == pytest.approx(predicted.mean)


def test_mrr2_bandwidths(polymer):
    fits = polymer.run("fit", model={"method": "mrr2"}).result.responses
    tuned = [{each.name: each.value for each in fit.tuning.parameters} for fit in fits]
    assert tuned == [{"bandwidth": 0.68, "mixing": 1}, {"bandwidth": 0.35, "mixing": 1}]
    assert fits[1].tuning.curve.values == [0.30, 0.31, 0.32, 0.33, 0.34, 0.35]


# Joint and marginal probabilities and loss at one setting; the highest probability; the least loss.
CASES = {
    ("polynomial", "independent"): (
        (0.6812, 0.8919, 0.7532, 20.118),
        (0.6815, [-0.49, 1.16, -0.45]),
        (10.441, [-0.304, 1.682, -0.425]),
    ),
    ("polynomial", "jeffreys"): (
        (0.6459, 0.8729, 0.7271, 20.990),
        (0.6462, [-0.48, 1.16, -0.45]),
        (11.575, [-0.292, 1.682, -0.413]),
    ),
    ("mrr2", "jeffreys"): (
        (0.6430, 0.8742, 0.7243, 21.144),
        (0.6551, [-0.41, 1.16, -0.38]),
        (11.207, [-0.280, 1.682, -0.393]),
    ),
}


@pytest.mark.parametrize(("method", "prior"), CASES)
def test_probabilities_losses_and_optima(polymer, method, prior):
    (joint, *marginals, loss), (highest, safest), (least, cheapest) = CASES[method, prior]
    common = {"model": {"method": method}, "prior": prior, "region": "box"}
    by_loss = {"objective": {"type": "loss", "cost": COST}}
    fixed = [{"name": name, "fixed": value} for name, value in polymer.setting([-0.46, 1.15, -0.48]).items()]

    there = polymer.run("optimize", **common, **by_loss, factors=fixed).result
    assert there.probability == pytest.approx(joint, abs=2e-4)
    assert [each.probability for each in there.responses] == pytest.approx(marginals, abs=5e-5)
    assert there.expected_loss == pytest.approx(loss, abs=5e-4)

    best = polymer.run("optimize", **common).result
    assert best.probability == pytest.approx(highest, abs=2e-4)
    assert polymer.coded(best.setting) == pytest.approx(safest, abs=0.015)

    best = polymer.run("optimize", **common, **by_loss).result
    assert best.expected_loss == pytest.approx(least, abs=5e-4)
    assert polymer.coded(best.setting) == pytest.approx(cheapest, abs=0.003)


def test_desirability(polymer):
    responses = [RESPONSES[0] | {"target": 97}, RESPONSES[1]]
    request = {"model": {"method": "polynomial"}, "region": "box", "objective": {"type": "desirability"}}
    best = polymer.run("optimize", responses=responses, **request).result
    assert best.desirability == pytest.approx(0.9451, abs=5e-5)
    assert polymer.coded(best.setting) == pytest.approx([-0.544, 1.682, -0.599], abs=0.003)


def test_the_papers_limits(polymer):
    common = {"model": {"method": "mrr2"}, "prior": "jeffreys", "region": "box"}
    responses = [RESPONSES[0], RESPONSES[1] | {"upper": 66}]
    fixed = [
        {"name": name, "fixed": value} for name, value in polymer.setting([-0.05, 1.682, -0.063]).items()
    ]
    there = polymer.run(
        "optimize", **common, responses=responses, factors=fixed, objective={"type": "loss", "cost": COST}
    )
    assert (there.result.expected_loss, there.result.probability) == pytest.approx((13.335, 0.686), abs=1e-3)
    assert polymer.run("optimize", **common, responses=responses).result.probability == pytest.approx(
        0.8775, abs=3e-4
    )


def test_draws_agree_with_the_integral(polymer):
    result = polymer.run(
        "simulate", model={"method": "polynomial"}, setting=polymer.setting([-0.46, 1.15, -0.48])
    ).result
    assert result.probability == pytest.approx(0.6812, abs=3 * result.standard_error)
    assert result.standard_error == pytest.approx(0.00466, abs=1e-4)
    assert [len(trace.values) for trace in result.trace] == [2000, 2000]
    assert [sum(each.counts) + each.below + each.above for each in result.histograms] == [10_000, 10_000]
