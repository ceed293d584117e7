"""The noise study: how the methods fare as the replicates are redrawn with more or less scatter."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from models_core.comparison.quantities import Quantity, by_setting
from models_core.domain.notices import InputError
from models_core.domain.parallel import parallel_map
from models_core.domain.progress import Progress
from models_core.domain.sample import Sample
from models_core.domain.spec import Record
from models_core.ensembles.validation import fit_once, remembering_fits
from models_core.surfaces.base import SurfaceSpec


class NoiseCurve(Record):
    """Against the values that the replicates were drawn around: at the test rows, or else at the runs."""

    method: str
    multiples: list[float]
    rmse: list[float] = Field(description="At each multiple, over all the repeats.")


@dataclass(frozen=True)
class NoiseStudy:
    multiples: list[float]
    repeats: int
    seed: int

    def run(
        self,
        specs: Mapping[str, SurfaceSpec],
        training: Sample,
        test: Sample | None,
        quantity: Quantity,
        progress: Progress,
    ) -> list[NoiseCurve]:
        truth = by_setting(test or training, quantity)
        if not len(truth):
            return []
        points = training.points
        pooled = points.pure_error_ss / points.pure_error_df
        sds = np.sqrt(np.where(points.counts > 1, points.squares / np.maximum(points.counts - 1, 1), pooled))

        def squared_errors(case: tuple[float, int]) -> list[float]:
            multiple, repeat = case
            noise = np.random.default_rng([self.seed, repeat]).standard_normal(len(training))
            redrawn = by_setting(
                training.with_y(points.means[points.index] + multiple * sds[points.index] * noise), quantity
            )
            true = truth.with_y(truth.y * multiple) if quantity == "sd" else truth
            with remembering_fits():
                return [_squared_error(spec, redrawn, true) for spec in specs.values()]

        cases = [(multiple, repeat) for multiple in self.multiples for repeat in range(self.repeats)]
        errors = np.reshape(
            parallel_map(squared_errors, cases, progress, len(points)),
            (len(self.multiples), self.repeats, -1),
        )
        return [
            NoiseCurve(method=label, multiples=self.multiples, rmse=curve.tolist())
            for label, curve in zip(specs, np.sqrt(errors.mean(axis=1)).T, strict=True)
            if np.isfinite(curve).all()
        ]


def _squared_error(spec: SurfaceSpec, training: Sample, truth: Sample) -> float:
    try:
        return float(np.mean((truth.y - fit_once(spec, training).mean(truth.x)) ** 2))
    except InputError:
        return np.nan
