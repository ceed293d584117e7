"""Independent draws of future parts."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import expit

from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.parallel import parallel_map
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.predictive.distribution import PosteriorPredictive
from setpoint.models_core.predictive.quadrature import Effort, t_radii

# The table of radii has this many steps, out to these log-odds.
GRID_SIZE, REACH = 1024, 20
BINS = 50
TRACE_LENGTH = 2000
# Arrays of this size stay in the processor's cache.
BATCH_VALUES = 2**15


@dataclass(frozen=True)
class Tally:
    """`good` parts met every limit. The rest are by response; `bins` begin and end with an open one."""

    good: int
    within: Ints
    bins: Ints
    trace: Floats


def histogram_edges(predictive: PosteriorPredictive, setting: Floats) -> Floats:
    """By response: the 95% interval, and most of its width again shared between both sides."""
    forecast = predictive.at(setting[None])
    lower, upper = (end[:, 0] for end in forecast.intervals())
    upper = np.where(np.isfinite(upper), upper, forecast.mean[:, 0] + 4 * forecast.sd[:, 0])
    verdicts = np.array([response.scale.type == "pass_fail" for response in predictive.responses])
    lower, upper = (
        np.where(verdicts, 0, lower),
        np.where(
            verdicts,
            1,
            np.maximum(upper, lower + [each.scale.type == "count" for each in predictive.responses]),
        ),
    )
    margin = 0.4 * np.maximum(upper - lower, 1e-12 * np.abs(upper) + 1e-100)
    return np.linspace(lower - margin, upper + margin, BINS + 1, axis=1)


def tally_draws(
    predictive: PosteriorPredictive, setting: Floats, count: int, seed: int, edges: Floats, progress: Progress
) -> Tally:
    """In batches with their own seeds, so that memory is bounded and the cores do not change the numbers."""
    specs = [response.spec for response in predictive.responses]
    lower, upper = np.array(
        [
            each.scale.latent_limits(each.spec) if each.spec.formula else each.spec.acceptable
            for each in predictive.responses
        ]
    ).T[..., None]
    wild = np.array(
        [[response.errors.wild_share * response.spec.limited] for response in predictive.responses]
    )
    spacing = max(count // TRACE_LENGTH, 1)
    per_bin = BINS / (edges[:, -1:] - edges[:, :1])
    sampler, batch = PartSampler(predictive, setting), BATCH_VALUES // len(specs)

    def tally(start: int) -> Tally:
        rng = np.random.Generator(np.random.SFC64([seed, start]))
        values = sampler.draw(min(batch, count - start), rng)
        within = (values >= lower) & (values <= upper)
        if wild.any():
            within &= rng.random(within.shape) >= wild
        trace = values[:, -start % spacing :: spacing].copy()
        values -= edges[:, :1] - 1 / per_bin
        values *= per_bin
        places = values.clip(0, BINS + 1, out=values).astype(np.intp)
        return Tally(
            int(np.count_nonzero(within.all(axis=0))),
            np.array([np.count_nonzero(row) for row in within]),
            np.array([np.bincount(row, minlength=BINS + 2) for row in places]),
            trace,
        )

    parts = parallel_map(tally, range(0, count, batch), progress)
    return Tally(
        sum(part.good for part in parts),
        np.sum([part.within for part in parts], axis=0),
        np.sum([part.bins for part in parts], axis=0),
        np.hstack([part.trace for part in parts])[:, :TRACE_LENGTH],
    )


class PartSampler:
    """Draws parts made at one setting."""

    def __init__(self, predictive: PosteriorPredictive, setting: Floats) -> None:
        self._predictive, self._setting = predictive, setting
        self._cholesky = np.linalg.cholesky(predictive.correlation(setting[None])[0])
        self._still = None if predictive.input_noise.any() else predictive.at(setting[None], Effort.ROUGH)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """By (response, draw), in the responses' own units."""
        predictive = self._predictive
        forecast = self._still or predictive.held_still.at(
            predictive.strayed(self._setting, count, rng), Effort.ROUGH
        )
        values = self._cholesky @ rng.standard_normal((len(predictive.df), count))
        values *= _inverse_radii(predictive.df, count, rng)
        values *= forecast.scale[..., 0]
        values += forecast.centre[..., 0]
        for row, response in zip(values, predictive.responses, strict=True):
            if not response.scale.is_identity:
                row[:] = response.scale.draw(row, rng)
        return values


def _inverse_radii(df: Floats, count: int, rng: np.random.Generator) -> Floats:
    """√(df/χ²) at one quantile for each part; a single row where the responses have the same df."""
    logs, slopes = _radius_table(tuple(df.tolist() if np.ptp(df) else df[:1].tolist()))
    quantiles = rng.random(count).clip(expit(-REACH), expit(REACH - 1e-3))
    # Single precision is far finer than the table, and several times as quick.
    places = np.log(quantiles / (1 - quantiles), dtype=np.float32)
    places *= GRID_SIZE / (2 * REACH)
    places += GRID_SIZE / 2
    steps = np.floor(places)
    index = steps.astype(np.intp)
    return np.exp(logs.take(index, axis=1) + (places - steps) * slopes.take(index, axis=1))


@lru_cache(maxsize=16)
def _radius_table(df: tuple[float, ...]) -> tuple[Floats, Floats]:
    """The chi-squared quantile is slow, and its log is nearly straight against the log-odds."""
    logs = -np.log(t_radii(np.array(df), expit(np.linspace(-REACH, REACH, GRID_SIZE + 1))))
    return logs.astype("float32"), np.diff(logs).astype("float32")
