"""Each method's errors, out of fold and on test rows."""

import numpy as np
from pydantic import Field

from models_core.domain.arrays import Floats
from models_core.domain.notices import InputError
from models_core.domain.sample import Sample
from models_core.domain.spec import Record
from models_core.ensembles.blend import BlendSurface, Member
from models_core.ensembles.validation import affordable_folds, fit_once, out_of_fold
from models_core.surfaces.base import SurfaceSpec


class ErrorSizes(Record):
    rmse: float
    max_abs: float
    mean_abs: float

    @classmethod
    def of(cls, errors: Floats) -> "ErrorSizes | None":
        if not len(errors) or np.isnan(errors).any():
            return None
        sizes = np.abs(errors)
        return cls(rmse=np.sqrt(np.mean(sizes**2)), max_abs=sizes.max(), mean_abs=sizes.mean())


class MethodScore(Record):
    method: str
    out_of_fold: ErrorSizes | None = Field(description="Null if some fold cannot support the method.")
    test: ErrorSizes | None = Field(description="On the test rows, which took no part in any choice.")
    members: list[Member] = Field(description="Of an ensemble: weights and encompassing tests.")
    failure: str | None = Field(description="Why the method could not be fitted.")


def score_method(spec: SurfaceSpec, label: str, training: Sample, test: Sample | None) -> MethodScore:
    try:
        surface = fit_once(spec, training)
    except InputError as error:
        return MethodScore(method=label, out_of_fold=None, test=None, members=[], failure=error.detail)
    return MethodScore(
        method=label,
        out_of_fold=ErrorSizes.of(out_of_fold(spec, training, affordable_folds(training)).errors),
        test=ErrorSizes.of(test.y - surface.mean(test.x)) if test else None,
        members=list(surface.members) if isinstance(surface, BlendSurface) else [],
        failure=None,
    )
