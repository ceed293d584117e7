"""Fits a process model to an experiment."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.barren import barren_runs, exclusions
from setpoint.models_core.domain.covariates import with_covariates
from setpoint.models_core.domain.experiment import Experiment, Measured
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.notices import InputError, Notice, listing
from setpoint.models_core.domain.parallel import parallel_map
from setpoint.models_core.domain.progress import Progress, silent
from setpoint.models_core.domain.remembering import remembering_fits
from setpoint.models_core.domain.sample import group_rows
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.domain.tested_region import Exclusions, tested_region
from setpoint.models_core.model.correlation import (
    CorrelationSurface,
    by_part,
    correlation_surface,
    residual_correlation,
)
from setpoint.models_core.model.diagnostics import response_notices
from setpoint.models_core.model.quality import quality_of
from setpoint.models_core.model.response import FittedResponse, ModelledResponse, fit_response
from setpoint.models_core.model.spread import require_variances
from setpoint.models_core.model.transform import check_transformable
from setpoint.models_core.predictive.distribution import Prior
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.models_core.surfaces.auto import AutoSpec
from setpoint.models_core.surfaces.methods import ModelSpec

AUTO = AutoSpec()
# A response with values in no more than this share of the runs was only sampled.
SAMPLED = 0.6


def check_options(measured: Measured, spec: ModelledResponse) -> None:
    """Raises where a response's options do not go with how it was recorded."""
    wants_spread = spec.spread is not None and spec.spread.scale != "constant"
    if measured.spec.type in ("pass_fail", "count") and (
        wants_spread or (spec.transform and spec.transform.type != "none")
    ):
        raise InputError(
            "bad_option",
            f"'{spec.name}' is read as `{measured.spec.type}`, whose spread follows from its mean. Leave out `spread` "
            "and `transform`, or give `type: measurement`.",
        )
    if wants_spread and (measured.observations.inexact.any() or spec.resolution):
        raise InputError(
            "bad_option",
            f"A `spread` surface needs exact values, and '{spec.name}' has bounds or a `resolution`.",
        )
    check_transformable(spec.transform, measured.sample, measured.row_numbers)
    if wants_spread:
        require_variances(measured.sample)


def check_fit(experiment: Experiment, responses: Sequence[ModelledResponse], model: ModelSpec = AUTO) -> None:
    """Raises what can be seen without fitting."""
    for measured, spec in zip(experiment.responses, responses, strict=True):
        check_options(measured, spec)
        (spec.model or model).check(measured.sample.without_blocks())


def fit_responses(
    experiment: Experiment,
    responses: Sequence[ModelledResponse],
    model: ModelSpec = AUTO,
    progress: Progress = silent,
    validated: bool = False,
) -> list[FittedResponse]:
    """`responses` are those that the experiment was read with."""
    pairs = list(zip(experiment.responses, responses, strict=True))
    for pair in pairs:
        check_options(*pair)
    with remembering_fits():
        return parallel_map(
            lambda pair: fit_response(*pair, model, validated), pairs, progress, experiment.setting_count
        )


def process_model(
    experiment: Experiment,
    factors: Sequence[FactorSpec],
    fits: list[FittedResponse],
    prior: Prior = "independent",
) -> ProcessModel:
    correlation, surface = _correlations(experiment, fits, prior)
    space = with_covariates(experiment.space, factors, experiment.x)
    tested, strays = tested_region(space, experiment.x, experiment.history)
    excluded, notices = _barren_ground(experiment, space, fits)
    notices += experiment.notices
    if strays.any():
        message = (
            f"The settings in row {listing(np.sort(experiment.row_numbers[strays]))} lie far from all the others. "
            "They count in the fit but not in the tested region; check them for typing errors."
        )
        notices.append(Notice(code="stray_setting", message=message))
    findings = list(map(response_notices, fits))
    return ProcessModel(
        space=space,
        factors=tuple(
            factor.replace(fixed=None) if factor.fixed is not None and factor.role != "covariate" else factor
            for factor in factors
        ),
        responses=tuple(fitted.model for fitted in fits),
        correlation=correlation,
        correlation_surface=surface,
        prior=prior,
        tested=tested.replace(excluded=excluded),
        runs=experiment.x,
        notices=(
            *notices,
            *(each for own in findings for each in own),
            *_copy_notices(experiment),
        ),
        quality=tuple(
            quality_of(fitted, [each.code for each in own])
            for fitted, own in zip(fits, findings, strict=True)
        ),
    )


def _barren_ground(
    experiment: Experiment, space: FactorSpace, fits: list[FittedResponse]
) -> tuple[Exclusions | None, list[Notice]]:
    """Where a response was left blank, or typed as a 0 that was set aside."""
    x, count = np.vstack([experiment.x, experiment.blank_x]), len(experiment.x)
    row_numbers = np.r_[experiment.row_numbers, experiment.blank_row_numbers]
    barren, fruitful = np.zeros((2, len(x)), dtype=bool)
    for fitted in fits:
        valued = np.zeros(len(x), dtype=bool)
        valued[fitted.latent.measured.runs] = True
        if wild := fitted.latent.wild:
            valued[wild.runs[wild.sample.y != 0]] = True
        fruitful |= valued
        # A response that was measured on only some of the parts says nothing of the others.
        failed = ~valued if valued.sum() > SAMPLED * count else np.arange(len(x)) >= count
        barren |= barren_runs(space, x, row_numbers, failed, experiment.history)
    # The odd value among failed replicates does not redeem their setting.
    setting = group_rows(x * ~space.covariates)[1] if barren.any() else np.arange(len(x))
    fruitful &= ~np.isin(setting, setting[barren])
    if not barren.any() or not fruitful.any():
        return None, []
    rows = np.sort(row_numbers[barren])
    message = (
        f"The runs in row {listing(rows)} gave no value, so their settings do not count as tested, and a search of "
        "the tested region keeps away from them. If they were simply not measured, leave the rows out (`exclude_rows`)."
    )
    return exclusions(space, x[barren], x[fruitful]), [Notice(code="no_value_region", message=message)]


def _correlations(
    experiment: Experiment, fits: list[FittedResponse], prior: Prior
) -> tuple[Floats, CorrelationSurface | None]:
    if len(fits) == 1:
        return np.ones((1, 1)), None
    kept, samples = [fitted.latent.measured for fitted in fits], [fitted.sample for fitted in fits]
    sds = [_error_sds(fitted) for fitted in fits]
    errors = [fitted.model.surface.errors(fitted.sample) / sd for fitted, sd in zip(fits, sds, strict=True)]
    df = min(fitted.model.surface.df for fitted in fits)
    overall = residual_correlation(by_part(experiment.x, kept, errors)[0], df, shrink=prior == "independent")
    if any(
        each.known_noise or each.cells.pure_error_df < 8 or each.cells.pure_error_ss == 0 for each in samples
    ):
        return overall, None
    standardised, x = by_part(
        experiment.x, kept, [sample.y / sd for sample, sd in zip(samples, sds, strict=True)]
    )
    return overall, correlation_surface(standardised, experiment.space.to_unit(x), overall)


def _error_sds(fitted: FittedResponse) -> Floats:
    sample = fitted.sample
    if sample.known_noise:
        return np.sqrt(1 / sample.weights + sample.shared_ratio)
    return np.sqrt(fitted.model.errors.variance(sample.x) + 1e-200)


def _copy_notices(experiment: Experiment) -> list[Notice]:
    if len(samples := experiment.samples) == 1:
        return []
    standardised = [(each.y - each.y.mean()) / (each.y.std() or 1) for each in samples]
    values = by_part(experiment.x, experiment.responses, standardised)[0]
    alike = np.abs(residual_correlation(values, 0, shrink=False)) > 1 - 1e-7
    return [
        Notice(
            code="copied_response",
            message=f"'{samples[i].name}' and '{samples[j].name}' are copies of each other, up to units.",
        )
        for i, j in combinations(range(len(samples)), 2)
        if alike[i, j]
    ]
