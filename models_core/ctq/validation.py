"""Repeats the whole search on training rows alone, and judges it on the rows held out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any

import numpy as np

from setpoint.models_core.ctq.calibration import Calibration
from setpoint.models_core.ctq.folds import FEWEST_FOLDS, deal_folds, most_folds, periods
from setpoint.models_core.ctq.options import CtqOptions, MethodName
from setpoint.models_core.ctq.parts import Parts
from setpoint.models_core.ctq.patterns import Scaled
from setpoint.models_core.ctq.performance import mean_performance
from setpoint.models_core.ctq.ranking import Ranking, rank
from setpoint.models_core.ctq.results import (
    CtqComparison,
    CtqValidation,
    FuturePerformance,
    HeldOutPerformance,
    PeriodPerformance,
)
from setpoint.models_core.ctq.training import Training
from setpoint.models_core.domain.arrays import Flags, Floats, Ints
from setpoint.models_core.domain.parallel import parallel_map
from setpoint.models_core.domain.progress import Progress, stage

SWEEP_BLOCKS = (3, 4, 5, 8, 10, 15, 20, 25, 30)
FEATURE_COUNTS = (2, 5, 10, 20, 40, 80)
# Repeats average out the luck of the folds, which matters only while few parts or lots have the rarer outcome.
SCORES_WANTED = 300
MOST_REPEATS = 4
FEWEST_SAMPLES_OF_A_FOLD = 10
FEWEST_TREES_OF_A_FOLD = 50


@dataclass(frozen=True)
class Variant:
    method: MethodName
    blocks: int
    feature_count: int


@dataclass(frozen=True)
class Trial:
    """The rows to train on, those to score, and the variants to score them with."""

    seen: Flags
    held_out: Flags
    variants: list[Variant]
    seed: int


@dataclass(frozen=True)
class Scored:
    scores: Floats
    chosen_per_sample: float


def validate(
    parts: Parts, options: CtqOptions, seed: int, progress: Progress, meanwhile: Callable[[], object]
) -> tuple[CtqValidation, Calibration]:
    """`meanwhile` is other work, which shares the cores with the folds."""
    options = _thinned(options)
    chosen = Variant(options.method, options.blocks, min(options.max_features, len(parts.measurements)))
    comparisons = _comparisons(chosen, options)
    compared = list(dict.fromkeys([chosen, *(variant for row in comparisons.values() for variant in row)]))
    repeats = options.repeats or min(MOST_REPEATS, -(-SCORES_WANTED // most_folds(parts.outcome, parts.lots)))
    share = 1 if parts.times is None else repeats / (repeats + 0.5)
    run = _CrossValidation(parts, options, repeats, seed, compared, stage(progress, 0, share), meanwhile)
    scores = run.scores(chosen, repeats)
    validation = CtqValidation(
        **dict(run.performance(scores)),
        **dict(parts.outcome.curves(scores)),
        **{name: [run.compare(variant) for variant in row] for name, row in comparisons.items()},
        feature_count=chosen.feature_count,
        folds=run.fold_count,
        repeats=repeats,
        false_alarm_rate=options.false_alarm_rate,
        group=parts.roles.group if run.keeps_lots else None,
        time=parts.roles.time,
        future=_past_to_future(parts, options, chosen, seed, stage(progress, share, 1)),
    )
    return validation, parts.outcome.calibrate(scores)


def _thinned(options: CtqOptions) -> CtqOptions:
    """A mean of fewer samples and trees is a little noisier, so the figures err on the modest side."""

    def share(count: int, fewest: int) -> int:
        return min(count, max(fewest, round(options.validation_effort * count)))

    return options.replace(
        bootstrap_samples=share(options.bootstrap_samples, FEWEST_SAMPLES_OF_A_FOLD),
        trees=share(options.trees, FEWEST_TREES_OF_A_FOLD),
    )


def _comparisons(chosen: Variant, options: CtqOptions) -> dict[str, list[Variant]]:
    method, blocks, count = chosen.method, chosen.blocks, chosen.feature_count
    counts = [*(fewer for fewer in FEATURE_COUNTS if fewer < count), count]
    rows = {
        "by_feature_count": [Variant(method, blocks, kept) for kept in counts],
        "by_method": [Variant(other, blocks, count) for other in dict.fromkeys([method, *options.baselines])],
        "by_blocks": [Variant(method, swept, count) for swept in SWEEP_BLOCKS if options.sweep],
    }
    return {name: row if options.comparison_repeats else [] for name, row in rows.items()}


class _CrossValidation:
    """Every repeat scores the first variant; the first few repeats score them all."""

    def __init__(
        self,
        parts: Parts,
        options: CtqOptions,
        repeats: int,
        seed: int,
        variants: list[Variant],
        progress: Progress,
        meanwhile: Callable[[], object],
    ) -> None:
        self.parts, self.options = parts, options
        self.keeps_lots = most_folds(parts.outcome, parts.lots) >= FEWEST_FOLDS
        self.lots = parts.lots if self.keeps_lots else np.arange(len(parts.lots))
        self.fold_count = min(options.folds, most_folds(parts.outcome, self.lots))
        self.compared_repeats = min(options.comparison_repeats, repeats)
        random = np.random.default_rng(seed)
        self.folds: list[Ints] = []
        trials = []
        for repeat in range(repeats):
            self.folds.append(deal_folds(parts.outcome, self.lots, self.fold_count, random))
            wanted = variants if repeat < self.compared_repeats else variants[:1]
            for fold in range(self.fold_count):
                own = self.folds[-1] == fold
                trials.append(Trial(~own, own, wanted, int(random.integers(2**32))))
        tasks: list[Callable[[], Any]] = [partial(_run, parts, parts.scaled, options, one) for one in trials]
        done: list[Any] = parallel_map(call, [meanwhile, *tasks], progress)
        self.scored: list[dict[Variant, Scored]] = done[1:]

    def scores(self, variant: Variant, repeats: int) -> Floats:
        scores = np.empty((repeats, len(self.parts.x)))
        for index, scored in enumerate(self.scored[: repeats * self.fold_count]):
            repeat, fold = divmod(index, self.fold_count)
            scores[repeat, self.folds[repeat] == fold] = scored[variant].scores
        return scores

    def performance(self, scores: Floats) -> HeldOutPerformance:
        """Each fold is calibrated on the others, so that no part helps to set its own alarm threshold."""
        outcome, estimates = self.parts.outcome, np.empty_like(scores)
        for repeat, fold in np.ndindex(len(scores), self.fold_count):
            own = self.folds[repeat] == fold
            calibration = outcome.rows(~own).calibrate(scores[repeat, ~own][None])
            estimates[repeat, own] = calibration.estimate(scores[repeat, own])
        return outcome.judge(scores, estimates, self.lots, self.options.false_alarm_rate)

    def compare(self, variant: Variant) -> CtqComparison:
        return CtqComparison(
            **dict(self.performance(self.scores(variant, self.compared_repeats))),
            **vars(variant),
            chosen_per_sample=np.mean(
                [one[variant].chosen_per_sample for one in self.scored if variant in one]
            ),
        )


def _run(parts: Parts, scaled: Scaled, options: CtqOptions, trial: Trial) -> dict[Variant, Scored]:
    training = Training(scaled.rows(trial.seen), parts.outcome.rows(trial.seen), options, trial.seed)
    held_out = scaled.rows(trial.held_out).with_patterns(training.patterns)[0]
    rankings: dict[tuple[MethodName, int], Ranking] = {}
    scored = {}
    for variant in trial.variants:
        key = variant.method, variant.blocks
        if key not in rankings:
            rankings[key] = rank(training, options.replace(method=variant.method, blocks=variant.blocks))
        columns = rankings[key].order[: variant.feature_count]
        scores = training.scorer(columns, options).score(held_out[:, columns])
        scored[variant] = Scored(scores, rankings[key].frequencies.sum())
    return scored


def _past_to_future(
    parts: Parts, options: CtqOptions, variant: Variant, seed: int, progress: Progress
) -> FuturePerformance | None:
    """As a plant would use it: each period is scored by a model of all that came before."""
    if parts.times is None:
        return None
    period = periods(parts.times, options.folds + 1)
    trials = [Trial(period < index, period == index, [variant], seed) for index in range(1, period[-1] + 1)]
    trials = [
        one for one in trials if all(parts.outcome.rows(rows).varies for rows in (one.seen, one.held_out))
    ]

    def test(trial: Trial) -> PeriodPerformance:
        # Where sensors drift, even their scales would tell of the future.
        scaled = Scaled.of(parts.x, parts.is_reading, options.scale, trial.seen)
        outcome, scores = (
            parts.outcome.rows(trial.held_out),
            _run(parts, scaled, options, trial)[variant].scores,
        )
        performance = outcome.judge(scores[None], None, parts.lots[trial.held_out], options.false_alarm_rate)
        return PeriodPerformance(**dict(performance), past_rows=int(trial.seen.sum()), rows=len(scores))

    tested = parallel_map(test, trials, progress)
    weights = np.array([parts.outcome.rows(trial.held_out).rarest for trial in trials])
    return FuturePerformance(**dict(mean_performance(tested, weights)), periods=tested) if tested else None
