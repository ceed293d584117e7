"""Regular two-level fractions. A column is a bit mask: the product of the base factors whose bits are set."""

from dataclasses import dataclass
from functools import cache, cached_property
from math import comb

import numpy as np

from setpoint.models_core.domain.arrays import Floats, Ints

MAX_BASE_FACTORS = 10
# Work allowed for restarts of the search for least aberration, in cells of the table of contrasts.
SEARCH_CELLS = 4_000_000
# By base factors, the added columns of crowded fractions of resolution V, which random starts do not reach: 17 factors
# in 256 runs from the quadratic residue code, and 32 in 1,024 from a Goppa code.
CROWDED = {
    8: (46, 85, 154, 165, 179, 214, 217, 235, 236),
    10: (39, 121, 142, 182, 220, 424, 454, 461, 474, 555, 582, 605, 627, 696, 748, 783, 793, 842, 871, 888, 946, 1023),
}  # fmt: skip


def corners(factors: int) -> Floats:
    """The full two-level factorial in standard order: the first factor changes fastest."""
    return 2.0 * (np.arange(2**factors)[:, None] >> np.arange(factors) & 1) - 1


def _contrasts(base: int, masks: Ints) -> Ints:
    """A row for each mask: its sign in each run."""
    return 1 - 2 * (np.bitwise_count(masks[:, None] & ~np.arange(2**base)) & 1).astype(np.intp)


@dataclass(frozen=True)
class Fraction:
    base: int
    masks: tuple[int, ...]

    @classmethod
    def full(cls, factors: int) -> "Fraction":
        return cls(factors, tuple(1 << bit for bit in range(factors)))

    @cached_property
    def runs(self) -> Floats:
        return _contrasts(self.base, np.array(self.masks)).T.astype(float)

    @cached_property
    def word_lengths(self) -> list[int]:
        """How many words of length 0, 1, 2 … the defining relation has, by MacWilliams' identity."""
        factors = len(self.masks)
        lows = np.bincount((self.runs < 0).sum(axis=1)).tolist()
        return [
            sum(
                count * (-1) ** shared * comb(low, shared) * comb(factors - low, length - shared)
                for low, count in enumerate(lows)
                for shared in range(length + 1)
                if count
            )
            >> self.base
            for length in range(factors + 1)
        ]

    @property
    def resolution(self) -> int | None:
        """None for a full factorial."""
        return next((length for length, words in enumerate(self.word_lengths) if length and words), None)

    def reaches(self, resolution: int) -> bool:
        return self.resolution is None or self.resolution >= resolution

    def generators(self, names: list[str]) -> list[str]:
        return [
            f"{name} = {' × '.join(names[bit] for bit in range(self.base) if mask >> bit & 1)}"
            for name, mask in zip(names[self.base :], self.masks[self.base :], strict=True)
        ]

    def split(self, parts: int) -> Ints | None:
        """Each run's block, confounding the fewest low-order effects. None if no regular split will do."""
        if parts & (parts - 1) or parts >= 2**self.base:
            return None
        harm = self._harm_of_confounding()
        rng = np.random.default_rng(0)
        tries = [_block_words(harm, parts, rng) for _ in range(64)]
        cost, words = min(tries)
        if not np.isfinite(cost):
            return None
        signs = _contrasts(self.base, np.array(words, dtype=np.intp))
        return (1 << np.arange(len(words))) @ (signs != signs[:, :1])

    def _harm_of_confounding(self) -> Floats:
        """For each contrast: a main effect is barred, and one interaction outweighs any of the next order."""
        masks, size = np.array(self.masks), 2**self.base
        pairs = np.bincount((masks[:, None] ^ masks).ravel(), minlength=size)
        triples = np.bincount((masks[:, None, None] ^ masks[:, None] ^ masks).ravel(), minlength=size)
        harm = 1e6 * pairs + triples
        harm[[0, *masks]] = np.inf
        return harm


def _block_words(harm: Floats, parts: int, rng: np.random.Generator) -> tuple[float, list[int]]:
    """Adds one word at a time; each brings its products with the earlier ones into the blocks too."""
    group, words = np.array([0]), []
    while len(group) < parts:
        added = harm[np.arange(len(harm))[:, None] ^ group].sum(axis=1)
        # Some tries pass over the best word, which can leave no good one to follow it.
        word = int(np.argmin(added + rng.random(len(harm)) * rng.choice([0.5, 100, 5e6])))
        group = np.concatenate([group, group ^ word])
        words.append(word)
    return float(harm[group[1:]].sum()), words


@cache
def least_aberration(factors: int, base: int) -> Fraction:
    """The best fraction in 2^base runs that column exchange finds.

    The word-length pattern ranks fractions as the third and higher powers of the runs' sums do (Xu, 2003).
    """
    if base >= factors:
        return Fraction.full(factors)
    table = _contrasts(base, np.arange(2**base)).astype(float)
    spare = np.flatnonzero(np.bitwise_count(np.arange(2**base)) > 1)
    # Words of odd length alone make resolution IV, which a random start seldom reaches in a crowded design.
    odd = spare[np.bitwise_count(spare) % 2 == 1]
    added, rng = factors - base, np.random.default_rng(0)
    starts = [
        rng.choice(odd if start % 3 == 0 and len(odd) >= added else spare, added, replace=False)
        for start in range(int(np.clip(SEARCH_CELLS // (table.size * added), 3, 60)))
    ]
    if added <= len(CROWDED.get(base, ())):
        starts.append(np.array(CROWDED[base][:added]))
    _, masks = min(_exchange_columns(table, spare, start) for start in starts)
    return Fraction(base, (*Fraction.full(base).masks, *masks))


def _exchange_columns(table: Floats, spare: Ints, masks: Ints) -> tuple[list[float], list[int]]:
    sums = table[np.bitwise_count(np.arange(len(table))) == 1].sum(axis=0) + table[masks].sum(axis=0)
    powers = np.arange(3, 9)
    while True:
        before = masks.copy()
        for place, mask in enumerate(masks):
            sums -= table[mask]
            # A column adds ±1 to each sum, so the moments are linear in it, but for a constant.
            moments = table @ ((sums[:, None] + 1) ** powers - (sums[:, None] - 1) ** powers)
            free = np.array([mask, *np.setdiff1d(spare, masks)])
            masks[place] = free[np.lexsort(moments[free].T[::-1])[0]]
            sums += table[masks[place]]
        if (masks == before).all():
            return (sums[:, None] ** powers).sum(axis=0).tolist(), sorted(masks.tolist())


def smallest_fraction(factors: int, resolution: int) -> Fraction | None:
    """None when it would take more than 2^MAX_BASE_FACTORS runs."""
    # No fraction has fewer runs than the effects that its resolution keeps apart.
    apart = sum(comb(factors, order) for order in range((resolution - 1) // 2 + 1))
    bases = range(min((apart - 1).bit_length(), factors), MAX_BASE_FACTORS + 1)
    fractions = (least_aberration(factors, base) for base in bases)
    return next((fraction for fraction in fractions if fraction.reaches(resolution)), None)
