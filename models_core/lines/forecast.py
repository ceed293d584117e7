"""The predictive distribution of a line's next part: the model's, with the moments that the line has learnt."""

from functools import lru_cache

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.domain.lazy import lazy
from setpoint.models_core.lines.bank import Bank
from setpoint.models_core.lines.state import Memory
from setpoint.models_core.lines.tails import PRIOR_PARTS, unforeseen_shares
from setpoint.models_core.predictive.distribution import Forecast, PosteriorPredictive
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.models_core.predictive.quadrature import Effort, Nodes

# Degrees of freedom are rounded to powers of this, so that the integration nodes can be kept.
DF_RATIO = 1.25
# Any limit this many scales away is met.
FAR = 1e3


@lru_cache(maxsize=64)
def _kept_nodes(_: tuple[object, ...]) -> dict[Effort, Nodes]:
    return {}


class LinePredictive(PosteriorPredictive):
    """A response that no part has measured yet is as the model has it."""

    def __init__(self, bank: Bank, memory: Memory, given: Flags, lot: str | None) -> None:
        self.baseline, self.belief = bank.baseline, bank.belief(memory.bank, lot)
        self.model = model = self.baseline.knowing(given)
        self.learnt = np.array([watch.count > 0 for watch in memory.watches])
        own, rows = model.predictive, self.baseline.rows
        super().__init__(
            own.space,
            own.responses,
            _correlation(memory, model) if self.learnt.any() else model.correlation,
            model.correlation_surface,
            model.prior,
            own.input_noise,
            own.observed,
        )
        scaled = self.learnt & self.baseline.measurement
        self.df[rows[scaled]] = DF_RATIO ** np.round(np.log(self.belief.df[scaled]) / np.log(DF_RATIO))
        self.inflation[rows[self.learnt]] = 1
        measured, unforeseen = np.zeros((2, len(self.known)))
        measured[rows], unforeseen[rows] = (
            [tail.measured for tail in memory.tails],
            unforeseen_shares(memory.tails),
        )
        modelled = (1 - self.tame_shares) * PRIOR_PARTS / (PRIOR_PARTS + measured[self.limited])
        self.tame_shares = (1 - modelled) * (1 - unforeseen[self.limited])
        self.tame_share = float(self.tame_shares.prod())
        self._nodes = _kept_nodes((own, self.df.tobytes(), self.entangled))

    def at(self, x: Floats, effort: Effort = Effort.FINE) -> "LineForecast":
        return LineForecast(self, x, effort)


def _correlation(memory: Memory, model: ProcessModel) -> Floats:
    """Pairs rest on different parts where responses are missing, so the matrix may need mending."""
    if len(model.responses) == 1:
        return model.correlation
    sds = np.sqrt(memory.products.diagonal()) + 1e-9
    values, vectors = np.linalg.eigh(memory.products / np.outer(sds, sds))
    mended = (vectors * values.clip(min=1e-4)) @ vectors.T
    return mended / np.sqrt(np.outer(mended.diagonal(), mended.diagonal()))


class LineForecast(Forecast):
    predictive: LinePredictive

    @lazy
    def _moments(self) -> Floats:
        predictive = self.predictive
        baseline, belief, learnt = predictive.baseline, predictive.belief, predictive.learnt
        moments = self._model_moments()
        centre, model_variance, noise = moments[:, baseline.rows]
        features, unit = baseline.features(self._reached, model_variance), baseline.unit[:, None]
        features = np.concatenate([features, np.ones((*centre.shape, 1))], axis=-1)
        corrected = [
            centre + unit * np.matvec(features, belief.mean),
            unit**2 * np.abs(np.vecdot(features @ belief.covariance, features)),
            belief.noise[:, None] * baseline.own_noise(noise)
            + unit**2 * belief.shared[:, None]
            + baseline.link_variance[:, None],
        ]
        moments[:, baseline.rows[learnt]] = np.array(corrected)[:, learnt]
        return self._by_node(moments)

    @lazy
    def mean_alone(self) -> Floats:
        return self.mean


class SmoothForecast(LineForecast):
    """Without the cliffs at the limits of rigid formulas, which a search takes as constraints."""

    def _standardised(self, centre: Floats, scale: Floats) -> tuple[Floats, Floats]:
        lower, upper = super()._standardised(centre, scale)
        rigid = self.predictive.rigid[self.predictive.limited]
        lower[rigid], upper[rigid] = -FAR, FAR
        return lower, upper
