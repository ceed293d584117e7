"""The rows that one search may learn from, made ready for it."""

from functools import cached_property

import numpy as np

from setpoint.models_core.ctq.lasso import Singles
from setpoint.models_core.ctq.options import CtqOptions
from setpoint.models_core.ctq.outcomes import PartOutcome
from setpoint.models_core.ctq.patterns import Pattern, Scaled
from setpoint.models_core.ctq.refit import Refit
from setpoint.models_core.ctq.scorers import EXTRA_TREES, SCORERS, Blend, Forest, Scorer
from setpoint.models_core.ctq.two_sided import distances, turning_points
from setpoint.models_core.domain.arrays import Flags, Floats, Ints

# The default penalty, in standard errors of an idle column's correlation with the outcome.
PENALTY_IN_ERRORS = 1.5


class Training:
    """Training rows, scaled and balanced. Everything that learns is given this and nothing else.

    The columns are the measurements, then the `patterns` that these rows give strong evidence for. The scorer
    takes `scores`. The search takes `x`, where a two-sided column is its distance from its centre.
    """

    def __init__(self, scaled: Scaled, outcome: PartOutcome, options: CtqOptions, seed: int) -> None:
        self.scaled, self.outcome, self.seed = scaled, outcome, seed
        self.patterns = scaled.telling_patterns(outcome)
        self.scores, missing = scaled.with_patterns(self.patterns)
        self.penalty = options.penalty or PENALTY_IN_ERRORS * float(np.linalg.norm(outcome.weights))
        ranked = options.scale == "ranks"
        self.centres = turning_points(self.scores, missing, outcome.standard("ranks")) if ranked else {}
        self.x = self._folded(self.scores, missing)
        self.balanced_scores, self.balanced_x, self.balanced = self.scores, self.x, outcome
        if options.balance == "smote":
            self.balanced_scores, self.balanced = outcome.oversample(self.scores, seed)
            made_up = len(self.balanced_scores) - len(missing)
            self.balanced_x = self._folded(self.balanced_scores, np.pad(missing, [(0, made_up), (0, 0)]))

    def _folded(self, scores: Singles, missing: Flags) -> Singles:
        folded = scores.copy() if self.centres else scores
        for column, centre in self.centres.items():
            folded[:, column] = distances(scores[:, column], missing[:, column], centre)
        return folded

    @cached_property
    def correlations(self) -> Floats:
        """Of each column with the outcome. Their sizes are in the order of the pooled t statistics."""
        centred = self.x - self.x.mean(axis=0)
        y = self.outcome.standard("ranks")
        lengths = np.sqrt(np.einsum("ij,ij->j", centred, centred)) * np.linalg.norm(y - y.mean())
        return (y - y.mean()).astype(np.float32) @ centred / np.maximum(lengths, 1e-12)

    @cached_property
    def refit(self) -> Refit:
        return Refit(self.x, self.outcome)

    def scorer(self, columns: Ints, options: CtqOptions) -> Scorer:
        rows = self.balanced_scores[:, columns], self.balanced, options, self.seed
        if options.classifier != "blend":
            return SCORERS[options.classifier](*rows)
        leaders = self.refit.forward(columns)
        centres = {columns.tolist().index(leader): self.centres.get(leader) for leader in leaders}
        return Blend.fit(Forest.fit(*rows, style=EXTRA_TREES), self.scores[:, columns], self.outcome, centres)

    def pattern(self, column: int) -> Pattern | None:
        """None for a plain measurement."""
        at = column - len(self.scaled.scales)
        return self.patterns[at] if at >= 0 else None

    def measurements(self, column: int) -> list[int]:
        """Those that a column is made of."""
        return pattern.columns if (pattern := self.pattern(column)) else [column]
