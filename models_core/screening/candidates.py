"""One response's runs, with the factors that are up for screening."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from setpoint.models_core.domain.factors import MAX_LEVELS
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.space import Factor, FactorSpace
from setpoint.models_core.gp.runs import Runs
from setpoint.models_core.linear.least_squares import column_count
from setpoint.models_core.linear.terms import Basis, Order, terms_of_order

MOST_COLUMNS = 1500


@dataclass(frozen=True)
class Candidates:
    """The F tests take `sample`, as the textbook does. The evidence takes it as `modelled`, where that differs."""

    sample: Sample
    modelled: Sample | None = None

    @classmethod
    def of(cls, sample: Sample, modelled: Sample | None = None) -> "Candidates":
        """In order of name, so that ties fall the same way whatever the order of the columns."""
        order = np.argsort(sample.space.names).tolist()
        return cls(sample.with_factors(order), modelled.with_factors(order) if modelled else None)

    @property
    def latent(self) -> Sample:
        return self.modelled or self.sample

    @property
    def names(self) -> list[str]:
        return self.sample.space.names

    @property
    def count(self) -> int:
        return len(self.names)

    @cached_property
    def blocked(self) -> Sample:
        """With any blocks as one more factor, after the candidates."""
        sample = self.sample
        if sample.blocks is None or np.ptp(sample.blocks) == 0:
            return sample
        labels, blocks = np.unique(sample.blocks, return_inverse=True)
        if len(labels) > MAX_LEVELS:
            raise InputError(
                "too_many_levels", f"`block` has {len(labels)} blocks; the limit is {MAX_LEVELS}."
            )
        factor = Factor.with_levels("block", [str(label) for label in labels])
        space = FactorSpace(factors=(*sample.space.factors, factor))
        return replace(sample, space=space, x=np.column_stack([sample.x, blocks]), blocks=None)

    def thinned(self, most: int) -> "Candidates":
        """At most so many settings, spread over the range of the response."""
        points = (sample := self.latent if self.latent.shared else self.blocked).cells
        if len(points) <= most:
            return self
        rows = np.isin(points.index, Runs.of(sample).spread_out(most))
        return Candidates(self.sample.rows(rows), self.latent.rows(rows))

    def basis(self, order: Order) -> Basis | None:
        """Blocks only shift the mean. None when there would be too many columns."""
        space = self.blocked.space
        terms = [term for term in terms_of_order(space, order) if len(term) < 2 or max(term) < self.count]
        return Basis(space, terms) if column_count(self.blocked, terms) <= MOST_COLUMNS else None
