"""Independent draws of future parts."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from models_core.domain.arrays import Floats, Ints
from models_core.domain.parallel import parallel_map
from models_core.domain.progress import Progress
from models_core.inference.law import PredictiveLaw
from models_core.inference.nodes import Effort, t_radii

GRID_SIZE = 256
BINS = 50
TRACE_LENGTH = 2000
BATCH = 50_000


@dataclass(frozen=True)
class Tally:
    """`good` parts met every limit. The rest are by response; `bins` begin and end with an open one."""

    good: int
    within: Ints
    bins: Ints
    trace: Floats


def histogram_edges(law: PredictiveLaw, setting: Floats) -> Floats:
    """By response: the 95% interval, and most of its width again shared between both sides."""
    forecast = law.at(setting[None])
    lower, upper = (end[:, 0] for end in forecast.intervals())
    upper = np.where(np.isfinite(upper), upper, forecast.mean[:, 0] + 4 * forecast.sd[:, 0])
    margin = 0.4 * np.maximum(upper - lower, 1e-12 * np.abs(upper) + 1e-100)
    return np.linspace(lower - margin, upper + margin, BINS + 1, axis=1)


def tally_draws(
    law: PredictiveLaw, setting: Floats, count: int, seed: int, edges: Floats, progress: Progress
) -> Tally:
    """In batches with their own seeds, so that memory is bounded and the cores do not change the numbers."""
    specs = [response.spec for response in law.responses]
    lower = np.array([[-np.inf if spec.lower is None else spec.lower] for spec in specs])
    upper = np.array([[np.inf if spec.upper is None else spec.upper] for spec in specs])
    spacing = max(count // TRACE_LENGTH, 1)
    rows = (BINS + 2) * np.arange(len(specs))[:, None]

    def tally(start: int) -> Tally:
        values = draw_parts(law, setting, min(BATCH, count - start), np.random.default_rng([seed, start])).T
        within = (values >= lower) & (values <= upper)
        places = ((values - edges[:, :1]) * (BINS / (edges[:, -1:] - edges[:, :1])) + 1).clip(0, BINS + 1)
        bins = np.bincount((places.astype(np.intp) + rows).ravel(), minlength=rows.size * (BINS + 2))
        trace = values[:, -start % spacing :: spacing].copy()
        return Tally(int(within.all(axis=0).sum()), within.sum(axis=1), bins.reshape(len(specs), -1), trace)

    parts = parallel_map(tally, range(0, count, BATCH), progress)
    return Tally(
        sum(part.good for part in parts),
        np.sum([part.within for part in parts], axis=0),
        np.sum([part.bins for part in parts], axis=0),
        np.hstack([part.trace for part in parts])[:, :TRACE_LENGTH],
    )


def draw_parts(law: PredictiveLaw, setting: Floats, count: int, rng: np.random.Generator) -> Floats:
    """By (draw, response), in the responses' own units."""
    reached = setting[None]
    if law.wander.any():
        reached = setting + law.wander * rng.standard_normal((count, len(setting)))
    forecast = law.held_still.at(reached, Effort.ROUGH)
    normals = np.linalg.cholesky(law.correlation(setting[None])[0]) @ rng.standard_normal(
        (len(law.df), count)
    )
    values = forecast.centre[..., 0] + forecast.scale[..., 0] * normals / _radii(law.df, count, rng)
    for row, response in zip(values, law.responses, strict=True):
        if response.transform:
            row[:] = response.transform.inverse(row)
    return values.T


def _radii(df: Floats, count: int, rng: np.random.Generator) -> Floats:
    if np.ptp(df) == 0:
        return np.sqrt(rng.chisquare(df[0], count) / df[0])
    # The chi-squared quantile is slow, and nearly straight against the log-odds.
    grid = np.linspace(-20, 20, GRID_SIZE + 1)
    table = np.log(t_radii(df, expit(grid)))
    place = (rng.logistic(size=count).clip(-20, 20 - 1e-9) + 20) * (GRID_SIZE / 40)
    index = place.astype(np.intp)
    return np.exp(table[:, index] + (place - index) * np.diff(table)[:, index])
