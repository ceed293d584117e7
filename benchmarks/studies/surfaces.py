"""Every surface on simulated processes: error against the truth, coverage, and honesty at the optimum.

`python -m benchmarks.studies.surfaces [REPEATS [METHOD ...]]`
"""

import sys

import numpy as np
from scipy.special import ndtr

from benchmarks.harness import analyse, print_table
from benchmarks.processes import PROCESSES, Process, factor_names, table_of
from setpoint.models_core.domain.experiment import read_experiment
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.remembering import remembering_fits
from setpoint.models_core.model.response import ModelledResponse
from setpoint.models_core.predictive.fitting import fit_responses, process_model
from setpoint.models_core.predictive.process_model import ProcessModel

SINGLE = ["quadratic", "local_linear", "mrr1", "mrr2", "rbf", "lssvr", "kriging"]
RULES = ["equal", "encompassing", "stacking", "bma"]
METHODS = [*SINGLE, *RULES, "auto"]
MINIMISED = {"camel-2", "camel-6", "piston"}


def fit(u: np.ndarray, y: np.ndarray, method: str) -> ProcessModel:
    factors = [FactorSpec(name=name) for name in factor_names(u.shape[1])]
    responses = [
        ModelledResponse(
            name="y", model={"method": "ensemble", "rule": method} if method in RULES else method
        )
    ]
    experiment = read_experiment(table_of(u, y=y), factors, responses)
    return process_model(experiment, factors, fit_responses(experiment, responses))


def true_probability(process: Process, u: np.ndarray, lower: float, upper: float) -> np.ndarray:
    return ndtr((upper - process.mean(u)) / process.sd(u)) - ndtr((lower - process.mean(u)) / process.sd(u))


def limits_for(process: Process, u: np.ndarray) -> list[dict]:
    """One limit, a noise sd short of the best run's true mean; and a window of ±2 sd about the median run's."""
    means, sds = process.mean(u), process.sd(u)
    best = means.argmin() if process.name in MINIMISED else means.argmax()
    one_sided = (
        {"upper": means[best] + sds[best]}
        if process.name in MINIMISED
        else {"lower": means[best] - sds[best]}
    )
    return [
        one_sided,
        {"lower": np.median(means) - 2 * np.median(sds), "upper": np.median(means) + 2 * np.median(sds)},
    ]


def score(process: Process, u: np.ndarray, model: ProcessModel, fresh: np.ndarray) -> list[float]:
    """Mean squared error, coverage, and quoted minus true probability for each kind of limit."""
    fresh = fresh[model.tested.beyond(model.space.to_coded(fresh)) <= 1]
    forecast = model.predictive.at(model.space.to_coded(fresh))
    lower, upper = forecast.intervals()
    figures = [
        np.mean((forecast.mean[0] - process.mean(fresh)) ** 2),
        true_probability(process, fresh, lower[0], upper[0]).mean(),
    ]
    for limits in limits_for(process, u):
        result = analyse("optimize", stored=model, responses=[{"name": "y", **limits}]).result
        setting = np.array([list(result.setting.values())])
        true = true_probability(process, setting, limits.get("lower", -np.inf), limits.get("upper", np.inf))
        figures.append(result.probability - true[0])
    return figures


def trials(process: Process, methods: list[str], repeats: int, seed: int = 2027) -> np.ndarray:
    """`score` by repeat and method; NaN where a method leaves no estimate of the noise."""
    rng = np.random.default_rng(seed)
    figures = np.full((repeats, len(methods), 4), np.nan)
    for repeat in figures:
        u = process.design(rng)
        y, fresh = process.observe(u, rng), rng.random((500, u.shape[1]))
        with remembering_fits():
            for row, method in zip(repeat, methods, strict=True):
                model = fit(u, y, method)
                if model.predictive.has_noise.all():
                    row[:] = score(process, u, model, fresh)
    return figures


def summarised(figures: np.ndarray) -> np.ndarray:
    """By method: RMSE, coverage, and the two gaps."""
    means = np.nanmean(figures, axis=0)
    means[:, 0] **= 0.5
    return means


if __name__ == "__main__":
    repeats, chosen = int(sys.argv[1]) if sys.argv[1:] else 40, sys.argv[2:] or METHODS
    every = [trials(process, chosen, repeats) for process in PROCESSES]
    results = np.array([summarised(figures) for figures in every])
    results[..., 0] /= results[:, :1, 0].copy()
    titles = [f"RMSE ÷ {chosen[0]}'s", "Coverage", "Quoted − true, one limit", "Quoted − true, window"]
    for title, form, table in zip(titles, (".2f", ".1%", "+.2f", "+.2f"), results.T, strict=True):
        rows = (
            [method, *(format(value, form) for value in row)]
            for method, row in zip(chosen, table, strict=True)
        )
        print_table([title, *(each.name for each in PROCESSES)], rows)
        print()
    errors = np.nanstd(every, axis=1).max(axis=(0, 1)) / np.sqrt(repeats)
    print(f"The gaps' standard errors are at most {errors[2]:.3f} and {errors[3]:.3f}.")
