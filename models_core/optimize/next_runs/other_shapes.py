"""The model that runs are chosen by, which keeps in mind the shapes that the runs have not yet ruled out.

`auto` predicts with a quadratic until another shape is proven. Runs chosen by a quadratic would never prove one.
"""

from dataclasses import replace
from operator import is_

import numpy as np
from scipy.special import expit

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.sample import Sample, group_rows
from setpoint.models_core.linear.support import level_counts
from setpoint.models_core.model.discrepancy import Discrepancy
from setpoint.models_core.model.response import ResponseModel
from setpoint.models_core.model.scale import Measurement
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.models_core.surfaces.auto import MANY_LEVELS, SHARP_KRIGING, AutoSpec, can_show_other_shapes
from setpoint.models_core.surfaces.blend import BlendSurface

# On three levels every curve is a parabola.
LEAST_LEVELS = 4
LEAST_POINTS = 8
# With more settings than this, `auto` has had the evidence to choose.
MOST_POINTS = 200
# Of the noise variance, where no setting was run twice.
MISFIT_SHARE = 0.8
# Kriging's odds are these at equal left-out errors, and go as this power of the ratio of their mean squares.
EVEN_LOG_ODDS, POWER = 2.0, 4.0


def with_other_shapes(model: ProcessModel) -> ProcessModel:
    """`model` itself, where no response is open to another shape."""
    responses = tuple(_with_kriging(model, each) for each in model.responses)
    return model if all(map(is_, responses, model.responses)) else model.replace(responses=responses)


def _sample(model: ProcessModel, response: ResponseModel) -> Sample:
    return replace(Sample.of(model.space, model.runs[response.rows], response.y), weights=response.weights)


def _with_kriging(model: ProcessModel, response: ResponseModel) -> ResponseModel:
    """A method that the user named stands. So does a fit with shared errors, which would be taken for shape."""
    own, errors = response.surface, response.errors
    if not isinstance(response.model, AutoSpec) or not isinstance(response.scale, Measurement):
        return response
    sample = _sample(model, response)
    if errors.components or not own.noise_variance or not _shape_is_open(model, sample):
        return response
    # Here a wiggle counts as shape, since a run beside it will settle that.
    kriging = SHARP_KRIGING.fit(sample)
    squares = [np.nanmean(sample.weights * each.residuals(sample).left_out ** 2) for each in (own, kriging)]
    share = _share(np.array(squares))
    weights = np.array([1 - share, share])
    blend = BlendSurface.of((own, kriging), weights).replace(df=own.df)
    errors = errors.replace(part_variance=weights @ [errors.part_variance, kriging.noise_variance])
    return response.replace(surface=blend, errors=errors, discrepancy=Discrepancy())


def _shape_is_open(model: ProcessModel, sample: Sample) -> bool:
    """A design made for a quadratic has too few levels to fit anything else, unless the quadratic has failed."""
    levels = level_counts(sample) or [0]
    if not LEAST_POINTS <= len(sample.points) <= MOST_POINTS or max(levels) < LEAST_LEVELS:
        return False
    misfits = any(notice.code == "lack_of_fit" for notice in model.notices)
    return misfits or float(np.median(levels)) >= MANY_LEVELS or can_show_other_shapes(sample)


def _share(squares: Floats) -> float:
    """Kriging's, from each surface's mean squared left-out error."""
    ratio = (squares[0] + 1e-300) / (squares[1] + 1e-300)
    return float(expit(EVEN_LOG_ODDS + POWER * np.log(ratio)))


def with_noise_as_misfit(explorer: ProcessModel) -> ProcessModel:
    """Without replicates, what passes for noise may be the surface's own error, and the parts be steadier."""

    def reread(response: ResponseModel) -> ResponseModel:
        errors, points = response.errors, _sample(explorer, response).points
        if not isinstance(response.surface, BlendSurface) or errors.spread or errors.components:
            return response
        misfit = errors.part_variance * MISFIT_SHARE / (1 + points.pure_error_df)
        return response.replace(
            errors=errors.replace(part_variance=errors.part_variance - misfit),
            discrepancy=response.discrepancy.replace(misfit=response.discrepancy.misfit + misfit),
        )

    return explorer.replace(responses=tuple(map(reread, explorer.responses)))


def unconfirmed_wild_runs(model: ProcessModel) -> Floats:
    """(runs, factors): settings whose only value was set aside as wild. A narrow peak looks just the same."""
    settings = group_rows(model.runs)[1]
    alone, wild = np.bincount(settings)[settings] == 1, np.zeros(len(settings), dtype=bool)
    for response in model.responses:
        absent = ~np.isin(np.arange(len(settings)), response.rows)
        # Where some values were blank as well, the model cannot tell which rows were the wild ones.
        if round(response.errors.wild_share * (len(settings) + 1)) == absent.sum():
            wild |= absent
    return model.runs[wild & alone & (settings.max() < MOST_POINTS)]


def repeats_exactly(model: ProcessModel) -> bool:
    """Whether a setting run again would only give the same values, as a simulator's does."""

    def exact(response: ResponseModel) -> bool:
        points = _sample(model, response).points
        agree = points.pure_error_df > 0 and points.pure_error_ss <= 1e-20 * response.y.var()
        noise = response.errors.part_variance + response.errors.shared_variance
        return isinstance(response.scale, Measurement) and (agree or noise <= 1e-6 * response.y.var())

    return all(map(exact, model.responses))
