"""The settings of highest conformance, which need limits but no goals."""

from collections.abc import Sequence

import numpy as np

from models_core.domain.notices import InputError
from models_core.domain.responses import ResponseSpec
from models_core.inference.law import PredictiveLaw
from models_core.inference.process import ProcessModel
from models_core.optimize.region import Region
from models_core.optimize.search import Peaks, maximise

MOST_FOUNDERS = 200


def require_limits(specs: Sequence[ResponseSpec], subject: str) -> None:
    if not any(spec.limited for spec in specs):
        raise InputError("missing_limits", f"{subject} needs `lower` or `upper` on at least one response.")


def require_noise(law: PredictiveLaw, subject: str) -> None:
    if not law.has_noise.all():
        raise InputError("saturated", f"{subject} needs probabilities. {law.notices[0].message}")


def safest_settings(model: ProcessModel, region: Region, rng: np.random.Generator) -> Peaks:
    """Scored as the objective `conformance` scores them."""
    founders = model.runs[:: 1 + len(model.runs) // MOST_FOUNDERS]
    return maximise(lambda x, effort: model.law.at(x, effort).log_odds / 20, region, rng, founders)
