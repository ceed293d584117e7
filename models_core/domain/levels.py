"""Signs that a categorical factor was mistyped or not fully crossed."""

import re
from itertools import combinations

import numpy as np

from models_core.domain.arrays import Floats
from models_core.domain.notices import Notice, listing
from models_core.domain.space import Factor, FactorSpace


def level_notices(space: FactorSpace, x: Floats) -> list[Notice]:
    categorical = [
        (factor, x[:, index].astype(int)) for index, factor in enumerate(space.factors) if factor.levels
    ]
    notices = []
    for factor, rows in categorical:
        counts = np.bincount(rows)
        if _has_lookalikes(factor) or counts.min() == 1:
            tally = listing(
                (f"'{level}' ({count})" for level, count in zip(factor.levels, counts, strict=True)), 20
            )
            message = (
                f"Factor '{factor.name}' has these levels and run counts: {tally}. Check for typing errors."
            )
            notices.append(Notice(code="suspect_levels", message=message))
    for (first, first_rows), (second, second_rows) in combinations(categorical, 2):
        empty = np.ones((len(first.levels), len(second.levels)), dtype=bool)
        empty[first_rows, second_rows] = False
        if empty.any():
            cells = listing(f"'{first.levels[i]}' with '{second.levels[j]}'" for i, j in np.argwhere(empty))
            message = f"'{first.name}' and '{second.name}' were never run as {cells}; nothing is known there."
            notices.append(Notice(code="empty_cell", message=message))
    return notices


def _has_lookalikes(factor: Factor) -> bool:
    bare = {re.sub(r"[\s.,;_]", "", level).casefold() for level in factor.levels}
    return len(bare) < len(factor.levels)
