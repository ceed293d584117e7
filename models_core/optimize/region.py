"""Where the search may go: a box, linear constraints, and perhaps an ellipsoid. All in coded units."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.domain.constraints import Constraint, coded_constraints, mixture_constraints
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.notices import InputError, listing, quoted
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.domain.tested_region import Ellipsoid, TestedRegion, spacing
from setpoint.models_core.optimize.box import Box
from setpoint.models_core.optimize.interior import deepest_point, nearest_point
from setpoint.models_core.optimize.recipes import snap_recipes

RegionShape = Literal["tested", "box", "sphere"]
SLACK = 1e-9


class Region:
    """`lower ≤ rows @ x ≤ upper` are the constraints. `anchor` is a point well inside, steps aside.
    `holes` are around settings that gave no value; `repair` and `anchor` do not avoid them.

    Raises InputError, naming the conflict, when nothing is left.
    """

    # In a mixture's window: the component that makes up the total.
    balance: int | None = None

    def __init__(
        self,
        space: FactorSpace,
        factors: Sequence[FactorSpec],
        constraints: Sequence[Constraint] = (),
        shape: RegionShape = "box",
        tested: TestedRegion | None = None,
    ) -> None:
        self.space, self.shape, self.box = space, shape, Box.of(space, factors)
        constraints = [*constraints, *mixture_constraints(space)]
        self.rows, self.lower, self.upper = coded_constraints(space, constraints)
        _check_covariates(space, self.rows)
        self.equal = self.upper - self.lower < SLACK
        self.ellipsoid = (
            _sphere(space, factors) if shape == "sphere" else tested if shape == "tested" else None
        )
        self._stated, deepest = len(constraints), self._inside_constraints(constraints)
        if shape == "tested" and tested and tested.faces is not None and tested.ends is not None:
            deepest = self._inside_faces(tested.faces, *tested.ends)
        excluded = tested.excluded if tested and shape == "tested" else None
        if excluded and len(excluded.cuts):
            deepest = self._inside_faces(excluded.cuts, np.full(len(excluded.ends), -np.inf), excluded.ends)
        self.holes = excluded if excluded and len(excluded.holes) else None
        self.anchor = self._inside_ellipsoid(deepest)

    def _inside_faces(self, faces: Floats, lower: Floats, upper: Floats) -> Floats:
        """They join the constraints."""
        self.rows, self.equal = (
            np.vstack([self.rows, faces]),
            np.r_[self.equal, np.zeros(len(faces), dtype=bool)],
        )
        self.lower, self.upper = np.r_[self.lower, lower], np.r_[self.upper, upper]
        if (point := deepest_point(self.box, self.rows, self.lower, self.upper)) is None:
            raise self._nothing_tested()
        return point

    def _nothing_tested(self) -> InputError:
        return InputError(
            "empty_region",
            "The ranges, fixed factors and constraints leave no setting inside the region searched "
            f"(`region: {self.shape}`). Relax them, or search the whole ranges (`region: box`), beyond what the "
            "runs covered.",
        )

    def _inside_constraints(self, constraints: Sequence[Constraint]) -> Floats:
        if not constraints:
            return (self.box.low + self.box.high) / 2

        def solve(kept: list[int]) -> Floats | None:
            return deepest_point(self.box, self.rows[kept], self.lower[kept], self.upper[kept])

        conflict = list(range(len(constraints)))
        if (point := solve(conflict)) is not None:
            return point
        for index in list(conflict):
            if solve(others := [other for other in conflict if other != index]) is None:
                conflict = others
        names = [f"constraint {number} ({each})" for number, each in enumerate(constraints, 1)]
        if self.space.mixture:
            names[-1] = f"the mixture's total ({self.space.mixture})"
        named = listing(names[index] for index in conflict)
        raise InputError(
            "empty_region",
            f"No setting within the factors' ranges meets {named}"
            f"{' together' if len(conflict) > 1 else ''}. Relax a constraint or widen the ranges.",
        )

    def _inside_ellipsoid(self, deepest: Floats) -> Floats:
        if self.ellipsoid is None or self.ellipsoid.reach(deepest[None])[0] < 0.5:
            return deepest
        nearest = nearest_point(self.ellipsoid, self.box, self.rows, self.lower, self.upper, deepest)
        if self.ellipsoid.reach(nearest[None])[0] > 1 + 1e-7:
            raise self._nothing_tested()
        step = (deepest - nearest)[None]
        return nearest + 0.3 * min(_ellipsoid_room(self.ellipsoid, nearest, step)[0], 1) * step[0]

    @cached_property
    def without_steps(self) -> "Region":
        """The same region with every numeric factor continuous."""
        relaxed = copy(self)
        relaxed.box = replace(self.box, step=self.box.step * self.space.categorical)
        return relaxed

    def without_holes_around(self, point: Floats) -> "Region":
        """A convex part of the region, in which each hole is walled off on the side that faces `point`."""
        if self.holes is None:
            return self
        centres, scales, numeric = self.holes.holes, self.holes.scales, ~self.space.categorical
        # At other levels than its own, a hole is narrower or gone.
        squares = self.holes.radii**2 - spacing(point[None], centres, scales * ~numeric)[0] ** 2
        centres, radii = centres[squares > 0], np.sqrt(squares[squares > 0])
        towards = (centres - point) * scales * numeric
        rows = towards / np.maximum(np.linalg.norm(towards, axis=1, keepdims=True), 1e-12) * scales
        part = copy(self)
        part.rows, part.equal = (
            np.vstack([self.rows, rows]),
            np.r_[self.equal, np.zeros(len(rows), dtype=bool)],
        )
        part.lower = np.r_[self.lower, np.full(len(rows), -np.inf)]
        part.upper = np.r_[self.upper, (rows * centres).sum(axis=1) - radii]
        return part

    def violation(self, x: Floats) -> Floats:
        """How far settings within the box lie outside the rest of the region; 0 inside."""
        excess = self._excess(x, len(self.rows))
        if self.ellipsoid is not None:
            excess += np.maximum(self.ellipsoid.reach(x) - 1 - 5e-7, 0)
        if self.holes:
            excess += np.maximum(self.holes.depth_in_holes(x) - 5e-7, 0)
        return excess

    def constraint_violation(self, x: Floats) -> Floats:
        """Of the request's own constraints, and a mixture's total."""
        return self._excess(x, self._stated)

    def _excess(self, x: Floats, count: int) -> Floats:
        if not count:
            return np.zeros(len(x))
        sums = x @ self.rows[:count].T
        return (
            (np.maximum(self.lower[:count] - sums, sums - self.upper[:count]) - SLACK).clip(min=0).sum(axis=1)
        )

    def contains(self, x: Floats) -> Flags:
        return (np.abs(self.box.clip(x) - x).max(axis=1) <= SLACK) & (self.violation(x) == 0)

    def repair(self, x: Floats) -> Floats:
        """Nearby settings that can be set. Only rounding to steps, or a hole, can leave one outside the region."""
        x = self.box.clip(x)
        if self.ellipsoid is None and not len(self.rows):
            return self.box.snap(x)
        x = self.snap(self.pull_inside(x))
        if self.equal.any() and self.box.stepped.any():
            x = self.box.clip(self._onto_equalities(x, self.box.free & ~self.box.stepped))
        return x

    def snap(self, x: Floats) -> Floats:
        """Onto the steps, keeping a mixture's total wherever they allow it."""
        return snap_recipes(self.space, self.box, x) if self.space.components else self.box.snap(x)

    def balanced(self, x: Floats) -> Floats:
        """Settings (settings, factors), with the `balance` making up the total, whether or not its range allows."""
        if self.balance is None:
            return x
        slopes, x = self.space.sum_slopes, x.copy()
        x[:, self.balance] += (self.space.on_total(self.anchor) - x) @ slopes / slopes[self.balance]
        return x

    def pull_inside(self, x: Floats) -> Floats:
        """Draws settings within the box towards the anchor until they are in the region, steps aside."""
        step = x - self.anchor
        step[:, self.space.categorical] = 0
        room = np.ones(len(x))
        if self.equal.any():
            step = (self._onto_equalities(self.anchor + step, self.box.free) - self.anchor) * self.box.free
            room = np.minimum(room, _slab_room(step, self.box.low - self.anchor, self.box.high - self.anchor))
        if not self.equal.all():
            rows, lower, upper = self.rows[~self.equal], self.lower[~self.equal], self.upper[~self.equal]
            sums = rows @ self.anchor
            room = np.minimum(room, _slab_room(step @ rows.T, lower - sums, upper - sums))
        if self.ellipsoid is not None:
            room = np.minimum(room, _ellipsoid_room(self.ellipsoid, self.anchor, step))
        pulled = self.anchor + room[:, None] * step
        pulled[:, self.space.categorical] = x[:, self.space.categorical]
        return pulled

    def _onto_equalities(self, x: Floats, movable: Flags) -> Floats:
        rows = self.rows[self.equal]
        return x + (self.lower[self.equal] - x @ rows.T) @ np.linalg.pinv(rows * movable, 1e-10).T

    @cached_property
    def extent(self) -> Floats:
        """A matrix that maps the unit ball to about the region's own shape, thin directions included."""
        moving = self.box.free & ~self.space.categorical
        precision = np.diag(1 / np.where(moving, self.box.width / 2, 1.0) ** 2)
        if self.ellipsoid is not None:
            precision += self.ellipsoid.whitening @ self.ellipsoid.whitening.T * np.outer(moving, moving) / 4
        rows, widths = (self.rows * moving)[: self._stated], (self.upper - self.lower)[: self._stated]
        precision += rows.T @ (rows / np.maximum(widths, 1e-5)[:, None] ** 2)
        values, vectors = np.linalg.eigh(precision)
        return (vectors / np.sqrt(np.maximum(values, 1e-30))) @ vectors.T * np.outer(moving, moving)

    def distances(self, first: Floats, second: Floats) -> Floats:
        """The largest gap in any factor, as a share of its range; another level is a whole range away."""
        return (np.abs(first[:, None] - second) * self._per_range).max(axis=2)

    @cached_property
    def _per_range(self) -> Floats:
        return 1 / np.where(self.box.free & ~self.space.categorical, self.box.width, 1.0)

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        """Settings spread over the region, its edges included; rounding to steps can leave some outside."""
        uniform = rng.uniform(-1, 1, (count, len(self.anchor)))
        x = self.anchor + 1.2 * uniform @ self.extent
        x[::2] = (self.box.low + self.box.high) / 2 + 0.55 * uniform[::2] * self.box.width
        return self.repair(self.box.draw_levels(x, rng))


def _check_covariates(space: FactorSpace, rows: Floats) -> None:
    if space.covariates.all():
        raise InputError("bad_option", "Every factor is a covariate, so there is nothing to set.")
    if (tied := rows.any(axis=0) & space.varying).any():
        raise InputError(
            "bad_option",
            f"A constraint names the covariate {quoted(np.array(space.names)[tied])}, which varies. "
            "Give its `fixed` value, or leave it out of the constraint.",
        )


def _sphere(space: FactorSpace, factors: Sequence[FactorSpec]) -> Ellipsoid:
    box = Box.of(space, [spec.replace(fixed=None, step=None) for spec in factors])
    round_sides = box.free & ~space.categorical
    return Ellipsoid(
        centre=(box.low + box.high) / 2,
        whitening=np.diag(round_sides / np.where(round_sides, box.width / 2, 1)),
    )


def _slab_room(steps: Floats, lower: Floats, upper: Floats) -> Floats:
    """How many of each step fit between the bounds, which are measured from the start."""
    bounds = np.where(steps > 0, upper, -lower).clip(0, 1e100)
    return np.where(np.abs(steps) > 1e-13, bounds / np.maximum(np.abs(steps), 1e-13), 1.0).min(axis=1)


def _ellipsoid_room(ellipsoid: Ellipsoid, start: Floats, steps: Floats) -> Floats:
    offset, whitened = (start - ellipsoid.centre) @ ellipsoid.whitening, steps @ ellipsoid.whitening
    squares, along = np.einsum("ij,ij->i", whitened, whitened) + 1e-200, whitened @ offset
    return (np.sqrt(along**2 + squares * max(1 - offset @ offset, 0)) - along) / squares
