"""What the fitted model says before any part: each response's mean, its errors by kind, and their priors."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.domain.layout import DRIFT, SET_UP
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.linear.terms import Basis, terms_of_order
from setpoint.models_core.model.response import Component, ResponseModel
from setpoint.models_core.model.scale import LOGISTIC_VARIANCE, Count, Measurement, PassFail
from setpoint.models_core.predictive.process_model import ProcessModel
from setpoint.models_core.predictive.quadrature import Effort

# The model's error is tracked as a quadratic if that has at most this many coefficients, and else as a plane.
MOST_FEATURES = 28
ANCHORS = 120
# In doubt, a coefficient has this share of itself as its sd, and these shares of the largest, by its order.
DOUBTED_SHARE, DOUBTED_FLOORS = 0.4, np.array([0.0, 0.1, 0.03])
# Events have no noise of their own to measure a drift by, so this variance of the log or the log-odds stands in.
EVENT_VARIANCE = 0.1


@dataclass(frozen=True)
class Expected:
    """By (part, response), on the latent scale. `wander` is the variance from wander and unknown covariates.

    All but `mean` are in the responses' units of noise. `features` has a last axis of coefficients.
    """

    mean: Floats
    noise: Floats
    wander: Floats
    features: Floats


class Baseline:
    """Arrays are by measured response. Variances are in units of its usual noise, whose sd is `unit`.

    `prior` is the covariance of the model's error, as coefficients of `basis`; `doubt` is what a model that has
    stopped fitting would add to it. `drift` and `lot` are (response, 2): a variance, and the parts that share it.
    """

    def __init__(self, model: ProcessModel) -> None:
        self.model, responses = model, model.responses
        self.rows = np.flatnonzero(~model.predictive.known)
        self.basis = _basis(model.space)
        self.measurement = np.array([isinstance(each.scale, Measurement) for each in responses])
        self.pass_fail = np.array([isinstance(each.scale, PassFail) for each in responses])
        self.given = lru_cache(maxsize=64)(self._given)

        kinds = [_by_kind(each) for each in responses]
        self._set_up = np.array([_total(each[SET_UP])[0] for each in kinds])
        self.link_variance = LOGISTIC_VARIANCE * self.pass_fail
        self._not_noise = self.link_variance + [
            sum(_total(own)[0] for own in each.values()) for each in kinds
        ]
        self._least = np.array([(1e-6 * np.ptp(each.y)) ** 2 + 1e-100 for each in responses])

        x = _anchors(model, max(ANCHORS, 3 * len(self.basis)))
        _, variances, noise, wander = self._moments(x, model.space.varying)
        usual = np.median(noise + wander, axis=1)
        self.unit = np.sqrt([_unit_variance(*each) for each in zip(responses, usual, strict=True)])
        self.drift, self.lot = (
            np.array([_total(each[kind]) for each in kinds]) / np.c_[self.unit**2, np.ones(len(kinds))]
            for kind in (DRIFT, "lot")
        )

        fit, size = np.linalg.pinv(self.basis(x), 1e-8), len(self.basis)
        orders = [len(column) for column in self.basis.columns]
        priors, doubts = [], []
        for response, own, set_up, unit in zip(responses, variances, self._set_up, self.unit, strict=True):
            values, vectors = np.linalg.eigh(fit @ response.covariance(x, own) @ fit.T / unit**2)
            priors.append((vectors * (values.clip(min=0) + set_up / unit**2 / size + 1e-6)) @ vectors.T)
            sizes = np.r_[0, np.abs(fit @ response.surface.mean(x))[1:]] / unit
            floors = DOUBTED_FLOORS[orders] * max(sizes.max(), 10)
            doubts.append(np.diag((DOUBTED_SHARE * sizes) ** 2 + floors**2))
        self.prior, self.doubt = np.array(priors), np.array(doubts)

    def _given(self, covariates: tuple[int, ...]) -> ProcessModel:
        """The model in which these covariates have the values that a setting gives them."""
        factors = self.model.space.factors
        return self.model.given(
            {factors[at].name: factors[at].decode(factors[at].code(None)) for at in covariates}
        )

    def knowing(self, given: Flags) -> ProcessModel:
        return self.given(tuple(np.flatnonzero(given & self.model.space.varying).tolist()))

    def _moments(self, x: Floats, given: Flags) -> tuple[Floats, Floats, Floats, Floats]:
        """By (response, setting): the mean, and the variances of the model, the noise and the wander."""
        forecast = self.knowing(given).predictive.at(x, Effort.ROUGH)
        weights, centre = forecast.nodes.offset_weights, forecast.centre[self.rows]
        mean = centre @ weights
        return (
            mean,
            forecast.model_variance[self.rows] @ weights,
            self.own_noise(forecast.noise_variance[self.rows] @ weights),
            (centre - mean[..., None]) ** 2 @ weights,
        )

    def own_noise(self, variance: Floats) -> Floats:
        """What parts do not share, of a future part's (response, settings) variance."""
        return np.maximum(variance - self._not_noise[:, None], self._least[:, None])

    def features(self, x: Floats, model_variance: Floats) -> Floats:
        """(response, settings, coefficients), scaled so that `prior` gives the model's own variance."""
        columns = self.basis(x)
        wanted = (model_variance + self._set_up[:, None]) / self.unit[:, None] ** 2 + 1e-6
        return columns * np.sqrt(wanted / np.vecdot(columns @ self.prior, columns))[..., None]

    def at(self, x: Floats, given: Flags) -> Expected:
        """At (parts, factors). Every row is computed for each pattern of `given`, so none depends on the others."""
        moments = np.empty((4, len(self.rows), len(x)))
        for pattern in {tuple(row) for row in given.tolist()}:
            own = (given == pattern).all(axis=1)
            moments[..., own] = np.array(self._moments(x, np.array(pattern)))[..., own]
        mean, variance, noise, wander = moments
        features = np.ascontiguousarray(self.features(x, variance).swapaxes(0, 1))
        return Expected(mean.T, noise.T / self.unit**2, wander.T / self.unit**2, features)


def _basis(space: FactorSpace) -> Basis:
    quadratic = Basis(space, terms_of_order(space, "quadratic"))
    return quadratic if len(quadratic) <= MOST_FEATURES else Basis(space, terms_of_order(space, "linear"))


def _anchors(model: ProcessModel, count: int) -> Floats:
    """Settings between and at the runs, in which every factor varies by itself."""
    rng, runs = np.random.default_rng(0), model.runs
    first, second = runs[rng.integers(len(runs), size=(2, count))]
    shares = rng.beta(0.5, 0.5, first.shape)
    between = first + (second - first) * np.where(model.space.categorical, shares.round(), shares)
    return model.space.on_total(between)


def _by_kind(response: ResponseModel) -> dict[str, list[Component]]:
    """An error that hardly any parts share is noise, and is left out."""
    kinds: dict[str, list[Component]] = {DRIFT: [], SET_UP: [], "lot": []}
    for each in response.errors.components:
        if each.rows > 1.2:
            kinds[each.name if each.name in kinds else "lot"].append(each)
    return kinds


def _total(components: list[Component]) -> tuple[float, float]:
    return sum(each.variance for each in components), max((each.rows for each in components), default=1.0)


def _unit_variance(response: ResponseModel, noise: float) -> float:
    if isinstance(response.scale, Measurement):
        return noise + (response.scale.resolution or 0) ** 2 / 12 * (response.scale.transform is None)
    if isinstance(response.scale, Count):
        return noise + min(float(np.exp(-np.median(response.y))), EVENT_VARIANCE)
    return noise + EVENT_VARIANCE
