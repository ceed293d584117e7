"""A bank of Kalman filters for each response, weighed by likelihood. All responses are stepped together.

    y = model(x) + features(x)·w + level + swing + lot + noise

The filters differ in how the level and the swing move. Each is exact given w, the model's error, because it filters
the features beside the data (de Jong's augmented filter). So the bank needs only two posteriors of w: one that takes
the model as fitted, and one that doubts it. Values are in units of the response's usual noise, and variances are
multiples of a `scale` that each filter learns, as in West and Harrison's dynamic linear model.
"""

from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from setpoint.models_core.domain.arrays import Floats, StoredFloats
from setpoint.models_core.lines.baseline import Baseline


class Motion(NamedTuple):
    """Per part: the level takes a step of sd `walk`; the swing keeps `memory` of itself, and has a long-run `sd`.

    With `wear` the swing is the level's rate of change. `noise` is the share of the noise that stays white.
    """

    weight: float
    walk: float = 0.0
    memory: float = 0.0
    sd: float = 0.0
    wear: bool = False
    noise: float = 1.0


def _autoregression(weight: float, memory: float, share: float) -> Motion:
    """`share` of the noise carries over to later parts."""
    return Motion(weight, memory=memory, sd=np.sqrt(share / (1 - memory**2)), noise=1 - share)


MOTIONS = (
    Motion(0.6),
    *(Motion(0.04, walk) for walk in (0.03, 0.08, 0.18, 0.4, 1.0)),
    Motion(0.02, 0.0, 0.9995, 0.02, wear=True),
    Motion(0.02, 0.08, 0.998, 0.1, wear=True),
    _autoregression(0.03, 0.35, 0.9),
    _autoregression(0.03, 0.65, 0.9),
    _autoregression(0.03, 0.9, 0.9),
    _autoregression(0.03, 0.6, 0.4),
    _autoregression(0.03, 0.88, 0.35),
)
STEADY = 0
LEVEL, SWING, FIRST_LOT, LOTS_KEPT = 0, 1, 2, 3
STATES = FIRST_LOT + LOTS_KEPT
# The chance, at each part, that the line starts to move in another way.
SWITCH = 4e-4
# The doubted model starts at these odds, and must gain this much log-likelihood a part to be believed.
DOUBT_ODDS, DOUBT_COST = 1e-3, 0.03
# Every so many parts, the fitted and the doubted model's errors lose these shares of what was learnt of them.
REFRESH, FORGOTTEN = 16, np.array([0.003, 0.05])[:, None, None]
# The noise is learnt from the model's runs, as at most so many, and from about so many recent parts.
MOST_PRIOR_DF, MOST_DF = 30.0, 400.0
LEAST_SCALE = 0.02
# Of a jump, this much is left to the filters. A larger variance would cost their covariances too many digits.
LARGEST_DOUBT = 1e3
# The bank would explain a step away before an alarm saw it. So once a line has run for so many parts, alarms judge
# by a reference: the weights of about so many parts ago, with these odds added for a steady line.
SETTLED, LAG, PRESUMPTION = 40, 30, 20.0
LOT_VARIANCES = np.array([0.03, 0.15, 0.3, 0.5, 0.75, 1.1, 1.5, 2.1, 3, 4.5, 7, 12]) ** 2
LOT_PRIOR = np.array([0.5, 0.08, 0.08, 0.08, 0.08, 0.07, 0.05, 0.03, 0.015, 0.005, 0.001, 0.0002])
LOT_MEMORY = 0.98


@dataclass
class BankState:
    """Arrays by response, then by hypothesis about w where marked H, and by filter where marked F."""

    # (F, states, coefficients + 1): the states' mean is the last column less the others times w.
    filtered: StoredFloats
    # (F, states, states), given w.
    covariance: StoredFloats
    # (H, coefficients) and (H, coefficients, coefficients).
    error: StoredFloats
    error_covariance: StoredFloats
    # (H, F) each.
    weights: StoredFloats
    lagged_weights: StoredFloats
    scale: StoredFloats
    df: StoredFloats
    # (F, variances): the log-likelihood of each lot variance, from the lots that are no longer kept.
    lot_evidence: StoredFloats
    # (F, lots): the variance that each kept lot began with.
    lot_prior: StoredFloats
    # The name in each place, and the places in use from the longest unseen to the present one.
    lots: list[str | None]
    recent: list[int]
    steps: int = 0

    @property
    def lot(self) -> str | None:
        return self.lots[self.recent[-1]]

    def reference_weights(self) -> Floats:
        """Those that alarms judge by."""
        weights = self.lagged_weights.copy()
        if self.steps > SETTLED:
            weights[:, 0, STEADY] *= PRESUMPTION
        return weights / weights.sum(axis=(1, 2), keepdims=True)

    def copy(self) -> "BankState":
        return BankState(**{name: copy(value) for name, value in vars(self).items()})


@dataclass(frozen=True)
class Belief:
    """The bank as one normal, by response: the next part departs from the model by [features, 1] @ θ.

    θ has a `mean` and a `covariance`. Beyond that the part varies by `shared` + `noise` × the model's noise.
    """

    mean: Floats
    covariance: Floats
    shared: Floats
    noise: Floats
    df: Floats


class Bank:
    """The filters' fixed matrices, by (response, filter)."""

    def __init__(self, baseline: Baseline) -> None:
        self.baseline = baseline
        motions = [[*MOTIONS, _as_modelled(*each)] for each in zip(baseline.drift, baseline.lot, strict=True)]
        weight, walk, memory, sd, wear, self.white = np.array(motions, dtype=float).transpose(2, 0, 1)
        self.shape = weight.shape
        self.transition = np.tile(np.eye(STATES), (*self.shape, 1, 1))
        self.transition[..., LEVEL, SWING], self.transition[..., SWING, SWING] = wear, memory
        self.transposed = np.ascontiguousarray(self.transition.swapaxes(-1, -2))
        self.disturbance, self.first = np.zeros((2, *self.shape, STATES, STATES))
        self.disturbance[..., LEVEL, LEVEL] = walk**2
        self.disturbance[..., SWING, SWING] = sd**2 * (1 - memory**2)
        self.first[..., SWING, SWING] = sd**2
        self.first[:, :-1, LEVEL, LEVEL] = baseline.drift[:, :1]
        # By the place of the present lot: which states a part shows.
        self.shown = np.zeros((LOTS_KEPT, *self.shape, STATES))
        self.shown[..., LEVEL], self.shown[..., SWING] = 1, 1 - wear
        self.shown[..., FIRST_LOT:] = np.eye(LOTS_KEPT)[:, None, None]
        prior = weight[:, None] * np.array([[1], [DOUBT_ODDS]])
        self.prior = prior / prior.sum(axis=(1, 2), keepdims=True)
        modelled = baseline.lot[:, :1]
        near = np.exp(-0.5 * np.log(LOT_VARIANCES / modelled.clip(0.01, 100)) ** 2)
        near /= near.sum(axis=1, keepdims=True)
        self.lot_log_prior = np.log(np.where(modelled > 0, 0.9 * near + 0.1 * LOT_PRIOR, LOT_PRIOR))[:, None]

    def start(self) -> BankState:
        prior, (responses, filters) = self.baseline.prior, self.shape
        df = np.array([each.errors.df for each in self.baseline.model.responses])
        return BankState(
            filtered=np.zeros((responses, filters, STATES, prior.shape[1] + 1)),
            covariance=self.first.copy(),
            error=np.zeros((responses, 2, prior.shape[1])),
            error_covariance=np.stack([prior, prior], axis=1),
            weights=self.prior.copy(),
            lagged_weights=self.prior.copy(),
            scale=np.ones(self.prior.shape),
            df=np.where(self.baseline.measurement, df.clip(2, MOST_PRIOR_DF), 3.0),
            lot_evidence=np.zeros((responses, filters, len(LOT_VARIANCES))),
            lot_prior=np.zeros((responses, filters, LOTS_KEPT)),
            lots=[None] * LOTS_KEPT,
            recent=[],
        )

    def step(self, state: BankState, lot: str | None) -> None:
        """In place: on to the next part."""
        state.filtered = self.transition @ state.filtered
        state.covariance = self.transition @ state.covariance @ self.transposed + self.disturbance
        if not state.recent or lot not in (None, state.lot):
            self._change_lot(state, lot)
        state.steps += 1

    def _change_lot(self, state: BankState, lot: str | None) -> None:
        if lot is not None and lot in state.lots:
            state.recent.remove(place := state.lots.index(lot))
            state.recent.append(place)
            return
        evidence = self._lot_evidence(state)
        logs = self.lot_log_prior + state.lot_evidence + evidence.sum(axis=2)
        chances = np.exp(logs - logs.max(axis=-1, keepdims=True))
        variance = (chances @ np.sqrt(LOT_VARIANCES) / chances.sum(axis=-1)) ** 2
        if lot is None:
            variance = np.broadcast_to(self.baseline.lot[:, :1], self.shape)
        place = state.recent.pop(0) if len(state.recent) == LOTS_KEPT else len(state.recent)
        kept = LOT_MEMORY * state.lot_evidence + evidence[:, :, place]
        state.lot_evidence = np.maximum(kept - kept.max(axis=-1, keepdims=True), -30)
        at = FIRST_LOT + place
        state.filtered[:, :, at] = state.covariance[:, :, at] = state.covariance[..., at] = 0
        state.covariance[..., at, at] = state.lot_prior[..., place] = variance
        state.lots[place] = lot
        state.recent.append(place)

    def _lot_evidence(self, state: BankState) -> Floats:
        """(response, filter, lot, variance): the likelihood of each kept lot is its posterior over its prior."""
        through = state.filtered[:, :, FIRST_LOT:, :-1]
        mean = state.filtered[:, :, FIRST_LOT:, -1] - np.vecdot(through, state.error[:, :1, None])
        variance = state.covariance.diagonal(axis1=2, axis2=3)[..., FIRST_LOT:] + 1e-12
        variance += np.vecdot(through @ state.error_covariance[:, :1], through)
        precision = np.maximum(1 / variance - 1 / (state.lot_prior + 1e-12), 0) * (state.lot_prior > 0)
        squares = (precision > 0) * (mean / variance) ** 2 / state.scale[:, 0, :, None]
        widening = 1 + precision[..., None] * LOT_VARIANCES
        return (squares[..., None] * LOT_VARIANCES / widening - np.log(widening)) / 2

    def refresh(self, state: BankState, features: Floats) -> None:
        """In place: the model's error may change. In doubt it pivots about the present setting, since a jump
        there is a shift and no misfit.
        """
        prior, doubt = self.baseline.prior, self.baseline.doubt
        here = np.matvec(doubt + prior, features)
        pivoting = doubt + prior - here[..., None] * (here / np.vecdot(here, features)[:, None])[:, None]
        wanted = np.stack([prior, prior + pivoting], axis=1)
        state.error_covariance += (wanted - state.error_covariance) * (FORGOTTEN if state.steps > 1 else 1)
        # Rounding would in time undo their symmetry.
        state.covariance = (state.covariance + state.covariance.swapaxes(-1, -2)) / 2

    def release(self, state: BankState, response: int, jump: float, in_lot: bool) -> None:
        """In place: the response has jumped by about this much, with the lot or by itself."""
        unsure = min(max(jump, -LARGEST_DOUBT), LARGEST_DOUBT)
        variance = unsure**2 / float(np.vdot(state.weights[response], state.scale[response]))
        at = FIRST_LOT + state.recent[-1] if in_lot else LEVEL
        state.filtered[response, :, at, -1] += jump - unsure
        state.covariance[response, :, at, at] += variance
        state.lagged_weights[response] = state.weights[response]
        if in_lot:
            state.lot_prior[response, :, state.recent[-1]] += variance

    def belief(self, state: BankState, lot: str | None) -> Belief:
        """About the next part."""
        self.step(state := state.copy(), lot)
        shown, weights = self.shown[state.recent[-1]], state.weights
        filtered = np.vecmat(shown, state.filtered)[:, None]
        through, scaled = filtered[..., :-1], weights * state.scale
        offsets = filtered[..., -1] - np.vecdot(through, state.error[:, :, None])
        errors = np.broadcast_to(state.error[:, :, None], (*weights.shape, through.shape[-1]))
        means = np.concatenate([errors, offsets[..., None]], axis=-1)
        mean = np.einsum("rhf,rhfi->ri", weights, means)
        gaps = (np.sqrt(weights)[..., None] * (means - mean[:, None, None])).reshape(
            len(mean), -1, mean.shape[1]
        )
        covariance = gaps.swapaxes(1, 2) @ gaps
        leaning = through @ state.error_covariance
        across = np.einsum("rhf,rhfi->ri", scaled, leaning)
        covariance[:, :-1, :-1] += np.einsum("rhf,rhij->rij", scaled, state.error_covariance)
        covariance[:, -1, :-1] -= across
        covariance[:, :-1, -1] -= across
        covariance[:, -1, -1] += np.sum(scaled * np.vecdot(leaning, through), axis=(1, 2))
        by_filter, own = scaled.sum(axis=1), np.vecdot(np.matvec(state.covariance, shown), shown)
        return Belief(mean, covariance, np.vecdot(by_filter, own), np.vecdot(by_filter, self.white), state.df)


class Innovation:
    """Every filter's forecast of one part, and then what it learns from it.

    `features` is (response, coefficients); `noise` and `wander` are the model's variances, by response.
    """

    def __init__(self, bank: Bank, state: BankState, features: Floats, noise: Floats, wander: Floats) -> None:
        self._bank, self._state, self._wander = bank, state, wander
        shown = bank.shown[state.recent[-1]]
        self._gain = np.matvec(state.covariance, shown)
        self._own = np.vecdot(self._gain, shown) + bank.white * noise[:, None]
        self._left = -(shown[:, :, None] @ state.filtered)[:, :, 0]
        self._left[..., :-1] += features[:, None]
        through = self._left[:, None, :, :-1]
        self._leaning = through @ state.error_covariance
        self._means = (through @ state.error[..., None])[..., 0] - self._left[:, None, :, -1]
        self._scaled = (self._own[:, None] + np.vecdot(self._leaning, through)) * state.scale

    def forecast(self, weights: Floats) -> tuple[list[float], list[float]]:
        """The mean and variance of the mixture, by response."""
        count = len(weights)
        weights, means = weights.reshape(count, -1), self._means.reshape(count, -1)
        mean = np.vecdot(weights, means)
        variance = np.vecdot(weights, (means - mean[:, None]) ** 2 + self._scaled.reshape(count, -1))
        return mean.tolist(), (variance + self._wander).tolist()

    def excess(self, response: int, value: float, sigmas: float) -> float:
        """The variance to add to a value, for some filter to have it within so many sigmas."""
        needed = ((value - self._means[response]) / sigmas) ** 2 - self._scaled[response]
        return max(float(needed.min()), 0.0)

    def learn(
        self, values: Floats, precisions: Floats, df: Floats, learns_scale: Floats, calm: Floats
    ) -> None:
        """In place, by response: `values` were seen with these `precisions`, beyond the noise; 0 if not at all.

        Their errors are Student's t on `df`. The reference learns only where `calm` is 1.
        """
        state, bank = self._state, self._bank
        outer = (precisions / (1 + precisions * self._wander))[:, None, None]
        precision = outer / (1 + outer * self._scaled)
        errors = values[:, None, None] - self._means
        squares, share, df = errors * errors * precision, self._scaled * precision, df[:, None, None]
        logs = np.log1p(outer * self._scaled) + (df + 1) * np.log1p(squares / df)
        weights = state.weights * np.exp((logs.min(axis=(1, 2), keepdims=True) - logs) / 2)
        weights /= weights.sum(axis=(1, 2), keepdims=True)
        # How much of a measurement the value is worth. What ages the bank's knowledge goes at that pace.
        worth = (weights * share).sum(axis=(1, 2), keepdims=True)
        weights[:, 1] *= 1 - DOUBT_COST * worth[:, 0]
        weights += SWITCH * worth * bank.prior + 1e-200
        totals = weights.sum(axis=2, keepdims=True)
        state.weights = weights / totals.sum(axis=1, keepdims=True)
        pace = worth * calm[:, None, None] / LAG if state.steps > SETTLED else 0.5
        state.lagged_weights += pace * (state.weights - state.lagged_weights)

        pull = weights / totals * precision * state.scale
        state.error += ((pull * errors)[:, :, None] @ self._leaning)[:, :, 0]
        state.error_covariance -= (self._leaning * pull[..., None]).swapaxes(-1, -2) @ self._leaning

        own = outer[:, 0] * state.scale[:, 0]
        gain = (self._gain * (own / (1 + own * self._own))[..., None])[..., None]
        self._left[..., -1] += values[:, None]
        state.filtered += gain * self._left[:, :, None]
        state.covariance -= gain * self._gain[:, :, None]

        # Fisher scoring, which for a plain measurement is the running mean of the squared errors.
        state.df = np.minimum(state.df + learns_scale * worth[:, 0, 0] ** 2, MOST_DF)
        step = (learns_scale / state.df)[:, None, None] * np.minimum(share * (squares - 1), 50)
        state.scale = np.maximum(state.scale * (1 + step), LEAST_SCALE)


def _as_modelled(drift: Floats, lot: Floats) -> Motion:
    """The model's own drift; or else its lots, for parts that do not name theirs."""
    if drift[0]:
        return Motion(2.0, memory=np.exp(-1 / drift[1]), sd=np.sqrt(drift[0]))
    if lot[0]:
        return Motion(0.2, memory=np.exp(-1 / lot[1]), sd=np.sqrt(lot[0]))
    return _autoregression(0.02, 0.97, 0.06)
