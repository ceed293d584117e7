"""The factor space: the one place that converts between natural and coded units.

A batch of settings is a matrix `x` with a column for each factor: coded values, or the level's index.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.factors import FactorType
from setpoint.models_core.domain.mixture import Mixture
from setpoint.models_core.domain.notices import InputError, find_name, listing, quoted, suggestion
from setpoint.models_core.domain.spec import Cell, Setting, Stored
from setpoint.models_core.domain.table import label_of

# Beyond this many half-ranges, high powers overflow; no model means anything there.
FARTHEST_CODED = 1e12


class Covariate(Stored):
    """The coded `value` that it has unless a setting gives one. If it `varies` as in the data, that is a stand-in."""

    value: float
    varies: bool


class Factor(Stored):
    """`low` and `high` are the ends of the data; coded = (natural − centre) / half_range."""

    name: str
    type: FactorType = "continuous"
    unit: str | None = None
    low: float = 0.0
    high: float = 1.0
    centre: float = 0.0
    half_range: float = 1.0
    levels: tuple[str, ...] = ()
    covariate: Covariate | None = None

    @classmethod
    def spanning(cls, name: str, low: float, high: float, type: FactorType = "continuous") -> "Factor":
        return cls(
            name=name, type=type, low=low, high=high, centre=(low + high) / 2, half_range=(high - low) / 2
        )

    @classmethod
    def with_levels(cls, name: str, levels: Sequence[str]) -> "Factor":
        return cls(name=name, type="categorical", high=len(levels) - 1, levels=tuple(levels))

    def code(self, value: Cell | None) -> float:
        if value is None and self.covariate:
            return self.covariate.value
        if self.levels:
            label = label_of(value)
            if label not in self.levels:
                hint = suggestion(label, self.levels)
                raise InputError("unknown_level", f"Factor '{self.name}' has no level '{label}'. {hint}")
            return self.levels.index(label)
        if value is None or isinstance(value, str):
            raise InputError("not_numeric", f"Factor '{self.name}' needs a number, not {value!r}.")
        coded = (value - self.centre) / self.half_range
        if not abs(coded) <= FARTHEST_CODED:
            raise InputError(
                "out_of_range",
                f"Factor '{self.name}' was run from {self.low:g} to {self.high:g}; {value:g} is too far.",
            )
        return coded

    def decode(self, coded: float) -> Cell:
        if self.levels:
            return self.levels[round(coded)]
        # Rounding sheds the coding's float error, so that a step of 0.05 reads 2.35.
        digits = 11 - int(np.floor(np.log10(self.half_range)))
        return float(f"{round(float(self.centre + coded * self.half_range), digits):.15g}") + 0.0


class FactorSpace(Stored):
    factors: tuple[Factor, ...]
    mixture: Mixture | None = None

    def __len__(self) -> int:
        return len(self.factors)

    @cached_property
    def names(self) -> list[str]:
        return [factor.name for factor in self.factors]

    @cached_property
    def categorical(self) -> Flags:
        return np.array([bool(factor.levels) for factor in self.factors], dtype=bool)

    @cached_property
    def components(self) -> list[int]:
        """The factors whose sum is fixed. Those that are only part of a mixture are free, up to its total."""
        whole = self.mixture.components if self.mixture and not self.mixture.rest else ()
        return [self.names.index(name) for name in whole]

    @cached_property
    def sum_slopes(self) -> Floats:
        """By factor: how much a coded unit adds to the components' sum."""
        return self.half_ranges * np.isin(np.arange(len(self)), self.components)

    def centred_on_total(self) -> "FactorSpace":
        """With coded zero at a central recipe. The middles of the components' ranges are no recipe at all."""
        if not (self.mixture and self.components):
            return self
        own = [self.factors[index] for index in self.components]
        share = (self.mixture.total - sum(each.low for each in own)) / sum(
            each.high - each.low for each in own
        )
        centred = {each.name: each.replace(centre=each.low + share * (each.high - each.low)) for each in own}
        return self.replace(factors=tuple(centred.get(each.name, each) for each in self.factors))

    def on_total(self, x: Floats) -> Floats:
        """Coded settings (..., factors), with the components scaled to their total: only their shares count."""
        if not (self.mixture and self.components):
            return x
        natural = self.to_natural(x)
        sums = natural[..., self.components].sum(axis=-1, keepdims=True)
        off = (self.sum_slopes > 0) & (np.abs(sums / self.mixture.total - 1) > 1e-13)
        return np.where(
            off, self.to_coded(natural * self.mixture.total / np.maximum(sums, 1e-9 * self.mixture.total)), x
        )

    @cached_property
    def covariates(self) -> Flags:
        return np.array([factor.covariate is not None for factor in self.factors], dtype=bool)

    @cached_property
    def varying(self) -> Flags:
        """The covariates that vary as they did in the data."""
        return np.array([bool(each.covariate and each.covariate.varies) for each in self.factors], dtype=bool)

    @cached_property
    def contrast_counts(self) -> tuple[int, ...]:
        """The columns that each factor's main effect takes."""
        return tuple(max(len(factor.levels) - 1, 1) for factor in self.factors)

    @cached_property
    def centres(self) -> Floats:
        return np.array([factor.centre for factor in self.factors])

    @cached_property
    def half_ranges(self) -> Floats:
        return np.array([factor.half_range for factor in self.factors])

    @cached_property
    def coded_ends(self) -> Floats:
        """The ends of the data: a row of lows and a row of highs."""
        return self.to_coded(np.array([[factor.low, factor.high] for factor in self.factors]).T)

    def index(self, name: str) -> int:
        return find_name(name, self.names, "factor")

    def subset(self, keep: Sequence[int]) -> "FactorSpace":
        factors = tuple(self.factors[index] for index in keep)
        whole = self.mixture and set(self.mixture.components) <= {factor.name for factor in factors}
        return FactorSpace(factors=factors, mixture=self.mixture if whole else None)

    def to_coded(self, natural: Floats) -> Floats:
        return (natural - self.centres) / self.half_ranges

    def to_natural(self, x: Floats) -> Floats:
        return self.centres + x * self.half_ranges

    def encode(self, settings: Sequence[Mapping[str, Cell | None]]) -> Floats:
        rows = [
            [factor.code(setting[factor.name]) for factor in self.factors]
            for setting in map(self._respelt, settings)
        ]
        x = np.array(rows, dtype=float).reshape(len(rows), len(self))
        return self.with_checked_total(x, "setting")

    def with_checked_total(self, x: Floats, what: str) -> Floats:
        """Coded (n, factors), on a mixture's total. One that is far off it is refused, as the `what` of its number."""
        if self.mixture:
            sums = self.to_natural(x)[:, list(map(self.index, self.mixture.components))].sum(axis=1)
            if (off := self.mixture.misses(sums)).any():
                wrong = listing(f"{what} {at + 1} has {sums[at]:.6g}" for at in np.flatnonzero(off))
                raise InputError("off_total", f"In this mixture {self.mixture}, but {wrong}.")
        return self.on_total(x)

    def decode(self, point: Floats) -> Setting:
        """What is to be set, so without the covariates."""
        pairs = zip(self.factors, point, strict=True)
        return {factor.name: factor.decode(value) for factor, value in pairs if not factor.covariate}

    def decode_covariates(self, point: Floats) -> dict[str, Cell | None]:
        """None for one that varies as it did in the data."""
        return {
            factor.name: None if factor.covariate.varies else factor.decode(value)
            for factor, value in zip(self.factors, point, strict=True)
            if factor.covariate
        }

    def covariates_in(self, setting: Mapping[str, Cell | None]) -> dict[int, Cell]:
        """The values that a setting gives to covariates, by factor."""
        given = {self.index(name): value for name, value in setting.items() if value is not None}
        return {index: value for index, value in given.items() if self.covariates[index]}

    def _respelt(self, setting: Mapping[str, Cell | None]) -> Mapping[str, Cell | None]:
        if list(setting) == self.names:
            return setting
        respelt = {self.names[self.index(name)]: value for name, value in setting.items()}
        if len(respelt) < len(setting):
            raise InputError("duplicate_name", f"A setting names one factor twice, among {quoted(setting)}.")
        respelt = {factor.name: None for factor in self.factors if factor.covariate} | respelt
        if missing := [name for name in self.names if name not in respelt]:
            raise InputError("missing_factor", f"A setting gives no value for {quoted(missing)}.")
        return respelt

    @cached_property
    def unit_owners(self) -> Ints:
        """The factor behind each column of `to_unit`."""
        widths = [len(factor.levels) if len(factor.levels) > 2 else 1 for factor in self.factors]
        return np.repeat(np.arange(len(self)), widths)

    def to_unit(self, x: Floats) -> Floats:
        """What kernels see: the data's range as [0, 1], and any two levels a distance of 1 apart."""
        low, high = self.coded_ends
        scaled = (x - low) / (high - low)
        if len(self.unit_owners) == len(self):
            return scaled
        return np.column_stack(
            [
                np.eye(len(factor.levels))[x[:, index].astype(int)] / np.sqrt(2)
                if len(factor.levels) > 2
                else scaled[:, index]
                for index, factor in enumerate(self.factors)
            ]
        )
