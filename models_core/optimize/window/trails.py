"""The windows that earlier seeds grew through. Most seeds lead the same way, and need not be followed to the end."""

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.optimize.window.requirement import Requirement

# Of a window's width in each factor: it grows like an earlier one whose edges are all this near, or like a larger
# one that covers this much of it.
NEAR, COVERED = 0.2, 0.7


class Retraced(Exception):
    """The window has met an earlier one's trail."""


class Trail:
    """Among seeds with the same levels and the same walls."""

    def __init__(self, factors: int) -> None:
        self._known, self._fresh = np.empty((0, 2, factors)), list[Floats]()

    def visit(self, edges: Floats) -> None:
        known, widths = self._known, edges[1] - edges[0]
        if self._fresh and (_shared(self._fresh[-1], edges) < 0).any():
            # A leap to another valley: a seed near the earlier steps may well stay in its own.
            self.forget()
        near = (np.abs(known - edges) < NEAR * widths).all(axis=(1, 2))
        shared = _shared(known, edges)
        larger = (known[:, 1] - known[:, 0]).prod(axis=1) >= widths.prod()
        if widths.min() > 0 and (near | larger & (shared > COVERED * widths).all(axis=1)).any():
            raise Retraced
        self._fresh.append(edges)

    def forget(self) -> None:
        """The steps since the last `keep` stalled or missed a trouble spot, so they say nothing of other seeds."""
        self._fresh = []

    def keep(self) -> None:
        self._known, self._fresh = (
            np.array([*self._known, *self._fresh]).reshape(-1, *self._known.shape[1:]),
            [],
        )


def _shared(windows: Floats, edges: Floats) -> Floats:
    """The widths that they have in common; negative across a gap."""
    return np.minimum(windows[..., 1, :], edges[1]) - np.maximum(windows[..., 0, :], edges[0])


class Trails(dict[bytes, Trail]):
    def of(self, need: Requirement) -> Trail:
        key = np.concatenate([need.base[need.region.space.categorical], need.walls[1]]).round(9).tobytes()
        return self.setdefault(key, Trail(len(need.ranges)))
