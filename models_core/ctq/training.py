"""The rows that one search may learn from, made ready for it."""

from functools import cached_property

import numpy as np

from setpoint.models_core.ctq.lasso import Singles
from setpoint.models_core.ctq.options import CtqOptions
from setpoint.models_core.ctq.outcomes import PartOutcome
from setpoint.models_core.ctq.scaling import apply_scales, fit_scale
from setpoint.models_core.ctq.scorers import SCORERS, Scorer
from setpoint.models_core.ctq.two_sided import distances, turning_points
from setpoint.models_core.domain.arrays import Flags, Floats, Ints

# The default penalty, in standard errors of an idle column's correlation with the outcome.
PENALTY_IN_ERRORS = 1.5


class Training:
    """Training rows, scaled and balanced. Everything that learns is given this and nothing else.

    The scorer takes `scores`. The search takes `x`, where a two-sided column is its distance from its centre.
    """

    def __init__(self, x: Floats, outcome: PartOutcome, options: CtqOptions, seed: int) -> None:
        self.scales = [fit_scale(column, options.scale) for column in x.T]
        self.scores = apply_scales(self.scales, x)
        self.outcome = outcome
        self.seed = seed
        self.penalty = options.penalty or PENALTY_IN_ERRORS * float(np.linalg.norm(outcome.weights))
        missing = np.isnan(x)
        ranked = options.scale == "ranks"
        self.centres = turning_points(self.scores, missing, outcome.standard("ranks")) if ranked else {}
        self.x = self._folded(self.scores, missing)
        self.balanced_scores, self.balanced_x, self.balanced = self.scores, self.x, outcome
        if options.balance == "smote":
            self.balanced_scores, self.balanced = outcome.oversample(self.scores, seed)
            made_up = len(self.balanced_scores) - len(x)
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
        lengths = np.linalg.norm(centred, axis=0) * np.linalg.norm(y - y.mean())
        return (y - y.mean()) @ centred / np.maximum(lengths, 1e-12)

    def scorer(self, columns: Ints, options: CtqOptions) -> Scorer:
        return SCORERS[options.classifier](
            self.balanced_scores[:, columns], self.balanced, options, self.seed
        )

    def scaled(self, x: Floats, columns: Ints) -> Singles:
        return apply_scales([self.scales[column] for column in columns], x[:, columns])
