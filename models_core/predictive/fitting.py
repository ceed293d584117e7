"""Fits a process model to an experiment."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.experiment import Experiment
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.notices import Notice, listing
from setpoint.models_core.domain.parallel import parallel_map
from setpoint.models_core.domain.progress import Progress, silent
from setpoint.models_core.domain.tested_region import tested_ellipsoid
from setpoint.models_core.model.correlation import (
    CorrelationSurface,
    by_part,
    correlation_surface,
    residual_correlation,
)
from setpoint.models_core.model.diagnostics import response_caveats
from setpoint.models_core.model.response import ModelledResponse, ResponseModel, fit_response
from setpoint.models_core.model.scale import check_transformable
from setpoint.models_core.model.spread import require_variances
from setpoint.models_core.predictive.distribution import Prior
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.models_core.surfaces.auto import AutoSpec
from setpoint.models_core.surfaces.methods import ModelSpec

AUTO = AutoSpec()


def check_fit(experiment: Experiment, responses: Sequence[ModelledResponse], model: ModelSpec = AUTO) -> None:
    """Raises what can be seen without fitting."""
    for measured, spec in zip(experiment.responses, responses, strict=True):
        check_transformable(spec.transform, measured.sample, experiment.row_numbers[measured.runs])
        (spec.model or model).check(measured.sample)
        if spec.spread and spec.spread.scale != "constant":
            require_variances(measured.sample)


def fit_process(
    experiment: Experiment,
    factors: Sequence[FactorSpec],
    responses: Sequence[ModelledResponse],
    model: ModelSpec = AUTO,
    prior: Prior = "independent",
    progress: Progress = silent,
) -> ProcessModel:
    """`factors` and `responses` are those that the experiment was read with."""
    pairs = list(zip(experiment.responses, responses, strict=True))
    for measured, spec in pairs:
        check_transformable(spec.transform, measured.sample, experiment.row_numbers[measured.runs])
    models = parallel_map(lambda pair: fit_response(*pair, model), pairs, progress, experiment.setting_count)
    correlation, surface = _correlations(experiment, models, prior)
    tested, strays = tested_ellipsoid(experiment.space, experiment.x)
    notices = list(experiment.notices)
    if strays.any():
        message = (
            f"The settings in row {listing(np.sort(experiment.row_numbers[strays]))} lie far from all the others. "
            "They count in the fit but not in the tested region; check them for typing errors."
        )
        notices.append(Notice(code="stray_setting", message=message))
    for measured, fitted in zip(experiment.responses, models, strict=True):
        notices += response_caveats(fitted, measured.sample, experiment.row_numbers[measured.runs])
    return ProcessModel(
        space=experiment.space,
        factors=tuple(
            factor.replace(fixed=None) if factor.fixed is not None else factor for factor in factors
        ),
        responses=tuple(models),
        correlation=correlation,
        correlation_surface=surface,
        prior=prior,
        tested=tested,
        runs=experiment.x,
        notices=(*notices, *_copy_notices(models, experiment)),
    )


def _correlations(
    experiment: Experiment, models: list[ResponseModel], prior: Prior
) -> tuple[Floats, CorrelationSurface | None]:
    if len(models) == 1:
        return np.ones((1, 1)), None
    samples = [model.as_fitted(sample) for model, sample in zip(models, experiment.samples, strict=True)]
    sds = [np.sqrt(m.noise_variance(s.x) + 1e-200) for m, s in zip(models, samples, strict=True)]
    errors = [m.surface.errors(s) / sd for m, s, sd in zip(models, samples, sds, strict=True)]
    df = min(model.surface.df for model in models)
    overall = residual_correlation(by_part(experiment, errors)[0], df, shrink=prior == "independent")
    if any(sample.points.pure_error_df < 8 or sample.points.pure_error_ss == 0 for sample in samples):
        return overall, None
    standardised, x = by_part(experiment, [sample.y / sd for sample, sd in zip(samples, sds, strict=True)])
    return overall, correlation_surface(standardised, experiment.space.to_unit(x), overall)


def _copy_notices(models: list[ResponseModel], experiment: Experiment) -> list[Notice]:
    if len(models) == 1:
        return []
    values = by_part(experiment, [(s.y - s.y.mean()) / s.y.std() for s in experiment.samples])[0]
    alike = np.abs(residual_correlation(values, 0, shrink=False)) > 1 - 1e-7
    return [
        Notice(
            code="copied_response",
            message=f"'{models[i].spec.name}' and '{models[j].spec.name}' are copies of each other, up to units.",
        )
        for i, j in combinations(range(len(models)), 2)
        if alike[i, j]
    ]
