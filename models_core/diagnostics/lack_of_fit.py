"""Lack of fit against pure error, for any surface."""

from pydantic import Field
from scipy.special import fdtrc

from models_core.domain.arrays import Floats
from models_core.domain.sample import Sample
from models_core.domain.spec import Record


class LackOfFit(Record):
    """Does the surface miss the runs by more than their replicates differ?"""

    f: float | None
    p_value: float | None
    sum_of_squares: float
    df: float
    pure_error_ss: float
    pure_error_df: int
    reason: str | None = Field(description="Why there is no test, when `f` is null.")


def lack_of_fit(sample: Sample, error_ss: float, model_df: float) -> LackOfFit:
    points = sample.points_within_blocks
    squares, df = max(error_ss - points.pure_error_ss, 0), max(round(len(points) - model_df, 9), 0)
    reason = f = p_value = None
    if points.pure_error_df == 0:
        reason = "no setting was replicated"
    elif points.pure_error_ss == 0:
        reason = "the replicates are identical, which gives zero pure error"
    elif df < 0.5:
        reason = "the model has as many terms as there are distinct settings"
    else:
        f = squares / df / (points.pure_error_ss / points.pure_error_df)
        p_value = fdtrc(df, points.pure_error_df, f)
    return LackOfFit(
        f=f,
        p_value=p_value,
        sum_of_squares=squares,
        df=df,
        pure_error_ss=points.pure_error_ss,
        pure_error_df=points.pure_error_df,
        reason=reason,
    )


def surface_lack_of_fit(sample: Sample, fitted: Floats, model_df: float) -> LackOfFit:
    return lack_of_fit(sample, float(sample.weights @ (sample.y - fitted) ** 2), model_df)
