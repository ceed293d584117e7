"""The bad parts that a bell-shaped forecast does not foresee: wild ones, and those of a heavy tail or a second mode."""

from collections.abc import Sequence
from dataclasses import dataclass

# They are counted among about so many recent measurements.
MEMORY = 2000
# A rate starts as that of so many parts.
PRIOR_PARTS = 50
# The tail is judged on parts whose forecast chance of being bad is under this. The others say more about the mean.
RARE = 0.1
# Bad parts beyond those forecast are chance, up to so many sds of their count.
CHANCE_SDS = 2.0


@dataclass
class Tail:
    """Of one response: `wild` of the `measured` parts were wild and out of limits.

    Of the `judged` others, `bad` were out of limits, where the forecasts `expected` so many.
    """

    measured: float = 0.0
    wild: float = 0.0
    judged: float = 0.0
    bad: float = 0.0
    expected: float = 0.0

    def count(self, blame: float, wild: bool, chance: float) -> None:
        """`blame` is its share of a bad part, so that one with several faults counts once."""
        kept, judged = 1 - 1 / MEMORY, not wild and chance < RARE
        self.measured, self.wild = kept * self.measured + 1, kept * self.wild + wild * blame
        self.judged, self.bad = kept * self.judged + judged, kept * self.bad + judged * blame
        self.expected = kept * self.expected + judged * chance

    @property
    def excess(self) -> float:
        """The rate of bad parts beyond the forecast one, shrunk by the non-negative garrote."""
        more, chance = self.bad - self.expected, CHANCE_SDS**2 * (self.expected + 1)
        return (more - chance / more) / (PRIOR_PARTS + self.judged) if more > chance**0.5 else 0.0


def unforeseen_shares(tails: Sequence[Tail]) -> list[float]:
    """By response. The first wild part may be a slip of the gauge. More are the process."""
    real = 1 - 1 / max(sum(tail.wild for tail in tails), 1)
    return [min(real * tail.wild / (PRIOR_PARTS + tail.measured) + tail.excess, 0.99) for tail in tails]
