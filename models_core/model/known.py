"""A response that a formula gives. It joins the fitted ones as a surface with no error."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.formula import parse_formula
from setpoint.models_core.domain.notices import InputError, name_key
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.domain.sample import KNOWN_DF, Sample
from setpoint.models_core.domain.space import Factor, FactorSpace
from setpoint.models_core.domain.spec import LARGEST_NUMBER
from setpoint.models_core.linear.residuals import Residuals
from setpoint.models_core.model.discrepancy import Discrepancy
from setpoint.models_core.model.response import ErrorStructure, ResponseModel
from setpoint.models_core.model.scale import Measurement
from setpoint.models_core.surfaces.auto import AutoSpec
from setpoint.models_core.surfaces.base import Estimate, Surface

MOST_VALUES_KEPT = 32


class FormulaSurface(Surface):
    form: Literal["formula"] = "formula"
    name: str
    text: str

    @classmethod
    def of(cls, spec: ResponseSpec, space: FactorSpace) -> Self:
        if name_key(spec.name) in map(name_key, space.names):
            raise InputError(
                "duplicate_name", f"'{spec.name}' names both a factor and a formula. Rename one."
            )
        return cls(name=spec.name, text=spec.formula or "", space=space, noise_variance=0, df=KNOWN_DF)

    @cached_property
    def used(self) -> dict[str, int]:
        """The factor behind each of its names."""
        try:
            return {name: self.space.index(name) for name in parse_formula(self.text).names}
        except InputError as error:
            raise InputError(error.code, f"In the formula of '{self.name}': {error}") from None

    def _natural(self, factor: Factor, coded: Floats) -> Floats:
        if not factor.levels:
            natural = factor.centre + coded * factor.half_range
            # Coding's rounding error would take a root or a logarithm at 0 to either side of it.
            return np.where(np.abs(natural) < 1e-13 * factor.half_range, 0, natural)
        try:
            return np.array(factor.levels, dtype=float)[np.rint(coded).astype(int)]
        except ValueError:
            raise InputError(
                "not_numeric", f"The formula of '{self.name}' needs numbers, but '{factor.name}' holds text."
            ) from None

    def _values(self, x: Floats) -> Floats:
        columns = {name: self._natural(self.space.factors[at], x[:, at]) for name, at in self.used.items()}
        return parse_formula(self.text).values(columns, len(x))

    def defined_at(self, x: Floats) -> Floats:
        """The (settings,) values at (settings, factors), or an error that names a setting without one."""
        values = self._values(x)
        if (undefined := ~(np.abs(values) <= LARGEST_NUMBER)).any():
            pairs = zip(self.space.factors, x[undefined.argmax()], strict=True)
            setting = [(factor.name, factor.decode(value)) for factor, value in pairs]
            where = ", ".join("{} {}".format(*setting[at]) for at in self.used.values()) or "any setting"
            raise InputError(
                "formula_undefined",
                f"The formula of '{self.name}' has no finite value at {where}. Look for a division by 0, or a "
                "root or logarithm of too small a number.",
            )
        return values

    def mean(self, x: Floats) -> Floats:
        """Wander and the search's probes pass the ends of the data. Where it has no value there, theirs holds."""
        values = self._values(x)
        if (undefined := ~(np.abs(values) <= LARGEST_NUMBER)).any():
            values[undefined] = self.defined_at(x[undefined].clip(*self.space.coded_ends))
        return values

    def predict(self, x: Floats) -> Estimate:
        return Estimate(self.mean(x), np.zeros(len(x)))

    def covariance(self, x: Floats) -> Floats:
        return np.zeros((len(x), len(x)))

    def residuals(self, sample: Sample) -> Residuals:
        raise TypeError("A formula is not fitted to a sample.")


class Exact(Measurement):
    """A value on its limit is within it, whatever rounding error of up to `tolerance` it carries."""

    estimates_noise: ClassVar[bool] = False

    tolerance: float

    def latent_limits(self, spec: ResponseSpec) -> tuple[float, float]:
        lower, upper = spec.acceptable
        return lower - self.tolerance, upper + self.tolerance


class KnownResponse(ResponseModel):
    """`place` is its position among all the responses. `y` are some of its values at the runs, for their size."""

    scale: Exact
    surface: FormulaSurface
    place: int

    @classmethod
    def of(cls, spec: ResponseSpec, place: int, space: FactorSpace, runs: Floats) -> Self:
        surface = FormulaSurface.of(spec, space)
        values = surface.defined_at(runs)
        rows = np.argsort(values)[np.linspace(0, len(runs) - 1, min(len(runs), MOST_VALUES_KEPT)).astype(int)]
        return cls(
            spec=spec,
            place=place,
            model=AutoSpec(),
            scale=Exact(tolerance=1e-9 * np.ptp(values) + 1e-13 * np.abs(values).max() + 1e-90),
            surface=surface,
            discrepancy=Discrepancy(),
            errors=ErrorStructure(part_variance=0, df=KNOWN_DF),
            rows=rows,
            y=values[rows],
            weights=np.ones(len(rows)),
        )


def known_responses(
    specs: Sequence[ResponseSpec], space: FactorSpace, runs: Floats
) -> tuple[KnownResponse, ...]:
    """For those of `specs` that have a formula."""
    names = [name_key(spec.name) for spec in specs]
    for spec in specs:
        if spec.formula and names.count(name_key(spec.name)) > 1:
            raise InputError(
                "duplicate_name", f"'{spec.name}' is named twice. Give each response its own name."
            )
    return tuple(
        KnownResponse.of(spec, place, space, runs) for place, spec in enumerate(specs) if spec.formula
    )
