import numpy as np
import pytest
from sklearn.linear_model import Lasso

from setpoint.models_core.ctq.lasso import NARROWEST_LEAP, WIDEST_GRAM, draw_rounds, split_lasso


def problem(rows, columns):
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, columns)) + 0.5 * random.standard_normal((rows, 1)) + 2
    y = x[:, :5] @ [0.5, -0.4, 0.3, 0.2, -0.2] + random.standard_normal(rows)
    return x.astype(np.float32), y, random.uniform(0.5, 2, rows)


def plain_round(x, y, weights, penalty, one):
    rows = np.repeat(np.arange(len(y)), one.counts)

    def fit(columns):
        lasso = Lasso(penalty, tol=1e-10, max_iter=100_000)
        return lasso.fit(x[np.ix_(rows, columns)].astype(float), y[rows], weights[rows]).coef_

    kept = np.concatenate([block[fit(block) != 0] for block in one.blocks])
    coefficients = np.zeros(x.shape[1])
    coefficients[kept] = fit(kept)
    return coefficients


@pytest.mark.parametrize(
    ("columns", "samples", "blocks"),
    [
        (40, 1, 1),
        (40, 1, 4),
        (40, 3, 1),
        (40, 3, 4),
        (3 * WIDEST_GRAM, 1, 23),
        (3 * WIDEST_GRAM, 2, 1),
        (3 * WIDEST_GRAM, 2, 2),
    ],
)
def test_matches_a_loop_of_scikit_learn_on_resampled_rows(columns, samples, blocks):
    x, y, weights = problem(300, columns)
    rounds = list(draw_rounds(np.zeros(300, int), columns, samples, blocks, seed=1))
    expected = [plain_round(x, y, weights, 0.08, one) for one in rounds]
    assert split_lasso(x, y, weights, 0.08, rounds) == pytest.approx(np.array(expected), abs=2e-3)


def test_near_copies_reach_the_least_loss():
    x, y, _ = problem(400, NARROWEST_LEAP)
    x = np.hstack([x, x[:, :20], x[:, :60] + 0.02 * x[:, 60:120]])
    found = split_lasso(x, y, np.ones(400), 0.01, draw_rounds(np.zeros(400, int), x.shape[1], 1, 1, seed=0))
    exact = Lasso(0.01, tol=1e-8, max_iter=100_000, precompute=True).fit(x.astype(float), y).coef_
    ours, least = (np.var(y - x @ one) / 2 + 0.01 * np.abs(one).sum() for one in (found[0], exact))
    assert ours == pytest.approx(least, rel=1e-4)


def test_a_penalty_that_nothing_survives_gives_zeros():
    x, y, weights = problem(100, 20)
    assert not split_lasso(x, y, weights, 50, draw_rounds(np.zeros(100, int), 20, 3, 4, seed=0)).any()


def test_every_sample_keeps_its_failures_and_every_column_has_one_block():
    failed = (np.arange(50) < 3).astype(int)
    rounds = list(draw_rounds(failed, 7, 20, 10, seed=0))
    assert {(one.counts[:3].sum(), one.counts.sum()) for one in rounds} == {(3, 50)}
    assert all(sorted(np.concatenate(one.blocks)) == list(range(7)) for one in rounds)
    assert len({tuple(one.counts) for one in rounds}) == 20
