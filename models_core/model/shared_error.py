"""Weighs the candidates for an error that rows share, and estimates the variance of each that counts.

Half the prior is on no such error, and the rest is a half-Cauchy on its sd over the others'. The mean surface is a
normal prior on some features, so a candidate is never credited with what the settings explain.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.layout import SET_UP, Source
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.shared_error import RandomEffect
from setpoint.models_core.linear.active_factors import prior_root
from setpoint.models_core.linear.ridge import Centred, normalised, one_t
from setpoint.models_core.surfaces.auto import (
    KRIGING,
    POLYNOMIAL,
    SCALE_COST,
    SHARP_KRIGING,
    can_show_other_shapes,
)
from setpoint.models_core.surfaces.averaged import AveragedSurface
from setpoint.models_core.surfaces.validation import LONG_HISTORY

# The search takes stretches of this many rows in all. The variances are then refined on more.
SEARCHED_ROWS, REFINED_ROWS, STRETCHES = 1200, 20_000, 24
MOST_FEATURES, KRIGING_POINTS = 100, 300
# In the log of a variance ratio or of a drift's span: the first steps, and the ratio's bounds.
RATIO_STEP, SPAN_STEP, LEAST_RATIO, MOST_RATIO = 1.2, 1.3, -6.0, 12.0
# A drift that forgets within this many rows is noise.
SHORTEST_SPAN = 1.5
# The grid grows until the log posterior has fallen this far, and is refined where one node has this much of it.
FALL, CROWDED = 4.5, 0.55
# What each length scale costs Kriging in log evidence here: more than in `auto`, since it can hide a shared error.
TUNING_COST = 2.2
# And what it costs to take most of the groups' error for shape: if that is wrong, the quote is far too high.
ROUGH_COST = 3.0
# Two Kriging fits whose θ differ by less than this share are one rival.
SAME_SHAPE = 0.5
ENOUGH_GROUPS = 10
# The least share of the prior variance that a term has while a shared error's size is judged.
OPEN_SHARE = 0.15


@dataclass(frozen=True)
class Weighed:
    """A candidate with its effect estimated. `doubt` is what it adds to 1 / df of a future part's variance."""

    source: Source
    log_evidence: float
    log_odds: float
    doubt: float

    @property
    def effect(self) -> RandomEffect:
        return self.source.effect


@dataclass(frozen=True)
class SharedError:
    """`passed_over` are groups that showed an error, but cross a stronger one."""

    found: list[Weighed]
    passed_over: list[str]

    @property
    def effects(self) -> tuple[RandomEffect, ...]:
        return tuple(each.effect for each in self.found)

    @property
    def doubt(self) -> float:
        return sum(each.doubt for each in self.found)


def find_shared_error(sample: Sample, sources: list[Source]) -> SharedError:
    sources = [
        each for each in sources if each.effect.times is not None or 1 < each.effect.level_count < len(sample)
    ]
    if not sources:
        return SharedError([], [])
    rows = _stretches(sources, SEARCHED_ROWS)
    part, candidates = sample.rows(rows), [source.rows(rows) for source in sources]
    polynomial = POLYNOMIAL.fit(part)
    if not polynomial.noise_variance:
        return SharedError([], [])
    best = _Evidence(part, _features(polynomial, part)).select(candidates)
    mean: Callable[[Floats], Floats] = polynomial.mean
    if sum(effect.ratio for effect in best.effects) > 0.05:
        # Taken as independent, the rows made their groups' luck look like effects, which then explained that luck.
        polynomial = POLYNOMIAL.fit(replace(part, shared=best.effects))
        evidence, mean = _Evidence(part, _features(polynomial, part)), polynomial.mean
        best = replace(best, found=evidence.settle(best.found))
        if can_show_other_shapes(part):
            best, mean = _with_kriging(part, candidates, best, evidence.at(best.effects)[0], mean)
        if mean == polynomial.mean:
            # The likeliest terms were picked for taking up the most luck, so the size is judged with the others in.
            best = replace(
                best, found=_Evidence(part, _features(polynomial, part, OPEN_SHARE)).settle(best.found)
            )
    found = [(sources[_place(each, candidates)], each) for each in best.found]
    if len(rows) < len(sample):
        found = _refined(sample, mean, found)
    return replace(
        best, found=[replace(each, source=_estimated(source, each.effect)) for source, each in found]
    )


def _features(polynomial: AveragedSurface, sample: Sample, least_share: float = 0.02) -> Floats:
    """(rows, k): its likeliest terms, each with a prior variance in proportion to its probability."""
    assert polynomial.inclusion is not None
    basis = polynomial.basis
    shares = np.maximum(polynomial.inclusion[basis.owners[1:]], 0.02)
    kept = shares >= np.sort(shares)[-MOST_FEATURES:][0]
    shares = np.maximum(shares, least_share)
    return ((basis(sample.x) @ prior_root(basis))[:, 1:] * np.sqrt(shares))[:, kept]


def _place(weighed: Weighed, candidates: list[Source]) -> int:
    return next(at for at, each in enumerate(candidates) if each.effect.levels is weighed.effect.levels)


def _estimated(source: Source, like: RandomEffect) -> Source:
    return replace(source, effect=replace(source.effect, ratio=like.ratio, span=like.span))


def _stretches(sources: list[Source], most: int) -> Ints:
    """At most so many rows, in evenly spaced stretches of time or of groups."""
    keys = [
        source.effect.levels for source in sorted(sources, key=lambda each: each.effect.times is not None)
    ]
    order = np.lexsort(keys)
    if len(order) <= most:
        return np.arange(len(order))
    starts = np.linspace(0, len(order) - most // STRETCHES, STRETCHES).astype(np.intp)
    return np.sort(order[(starts[:, None] + np.arange(most // STRETCHES)).ravel()])


def _with_kriging(
    part: Sample,
    candidates: list[Source],
    best: SharedError,
    at_best: float,
    mean: Callable[[Floats], Floats],
) -> tuple[SharedError, Callable[[Floats], Floats]]:
    """What a quadratic misses of a curved truth looks like an error of each set-up. Kriging may explain it better.

    `at_best` is the quadratic's log evidence at the effects of `best`.
    """
    most, effects = _held_to_its_odds(best), best.effects
    rivals = [(KRIGING, 1.0), (KRIGING, 0.05)]
    groups = [each for each in best.found if each.effect.times is None]
    if any(each.effect.name != SET_UP for each in groups):
        # Lots take up most of a drift, so one that did not show beside them is not worth another search.
        drifts = any(effect.times is not None for effect in effects)
        candidates = [each for each in candidates if drifts or each.effect.times is None]
    if len(part) < LONG_HISTORY and not groups:
        # Later runs that crowd around a narrow peak look like a drift.
        rivals.append((SHARP_KRIGING, 0.01))
    tried: list[Floats] = []
    for spec, share in rivals:
        shared = tuple(replace(effect, ratio=share * effect.ratio) for effect in effects)
        kriging = spec.fit(replace(part, shared=shared).thinned(KRIGING_POINTS))
        rates = np.exp(kriging.logs[:-1])
        if not spec.sharp and any(np.abs(rates - other).sum() < SAME_SHAPE * other.sum() for other in tried):
            continue
        evidence = _Evidence(part, kriging.features(part.x, MOST_FEATURES))
        cost = (SCALE_COST if spec.sharp else TUNING_COST) * kriging.active_count
        cost += ROUGH_COST if groups and share < 1 else 0
        if max(evidence.at(each)[0] for each in (effects, shared)) - cost < at_best - FALL:
            continue
        rival = evidence.select(candidates)
        tried.append(rates)
        # A rough surface and the groups' luck look alike, so the groups stay in, at what size the rival leaves them.
        if dropped := [
            each for each in groups if each.effect.name not in [own.name for own in rival.effects]
        ]:
            rival = replace(rival, found=evidence.settle([*rival.found, *dropped]))
        if (score := (_held_to_its_odds(rival) if rival.found else evidence.at(())[0]) - cost) > most:
            most, best, mean = score, rival, kriging.mean
    return best, mean


def _held_to_its_odds(shared: SharedError) -> float:
    """Its log evidence. A drift that was only guessed at must beat another surface by as much as it beat its own."""
    drifts = [each.source for each in shared.found if each.effect.times is not None]
    return shared.found[-1].log_evidence - sum(np.log(max(each.needed, 1)) for each in drifts)


def _refined(
    sample: Sample, mean: Callable[[Floats], Floats], found: list[tuple[Source, Weighed]]
) -> list[tuple[Source, Weighed]]:
    """On so many rows the surface is as good as known, and serves as the only feature."""
    if not found:
        return []
    rows = _stretches([source for source, _ in found], REFINED_ROWS)
    part = sample.rows(rows)
    fitted = mean(part.x)
    evidence = _Evidence(part, (fitted / (fitted.std() or 1))[:, None])
    again = [replace(each, source=_estimated(source.rows(rows), each.effect)) for source, each in found]
    return list(zip((source for source, _ in found), evidence.settle(again), strict=True))


class _Evidence:
    def __init__(self, sample: Sample, features: Floats) -> None:
        self._sample, self._features = sample, features
        self._axes = np.eye(features.shape[1])

    def at(self, effects: tuple[RandomEffect, ...]) -> tuple[float, float]:
        """The log marginal likelihood, and the noise variance."""
        data = Centred.of(replace(self._sample, shared=effects), self._features)
        # Where equal groups each hold one setting, every ratio has the same axes.
        gram = data.columns.T @ data.columns
        images = gram @ self._axes
        eigenvalues = np.vecdot(self._axes.T, images.T)
        if np.abs(images - self._axes * eigenvalues).max(initial=0) > 1e-13 * gram.trace():
            eigenvalues, self._axes = np.linalg.eigh(gram)
        evidence, noise, _ = data.evidence(eigenvalues.clip(min=0), data.y @ data.columns @ self._axes)
        return float(np.logaddexp.reduce(evidence)), float((normalised(evidence) @ np.sqrt(noise)) ** 2)

    def select(self, candidates: list[Source]) -> SharedError:
        """The stated ones; then the strongest of the others, while each adds enough to those before."""
        found: list[Weighed] = []
        for source in candidates:
            found += [self.weigh(source, found)] if source.stated else []
        waiting, passed_over = [each for each in candidates if not each.stated], []
        while waiting:
            weighed = [self.weigh(source, found) for source in waiting]
            weighed = [each for each in weighed if each.log_odds > np.log(each.source.needed)]
            if not weighed:
                break
            found.append(max(weighed, key=lambda each: round(each.log_odds - np.log(each.source.needed), 6)))
            others = [each for each in weighed if each.effect.name != found[-1].effect.name]
            crossing = [each for each in others if _crosses(each.effect, found[-1].effect)]
            passed_over += [
                each.effect.name for each in crossing if self.weigh(each.source, found).log_odds > np.log(20)
            ]
            waiting = [each.source for each in others if all(each is not other for other in crossing)]
        if len(found) > 1:
            found = self.settle(found)
            found = [
                each
                for each in found
                if each.source.stated or each.log_odds > min(np.log(each.source.needed), 0)
            ]
        taken = {each.effect.name for each in found}
        return SharedError(found, [name for name in dict.fromkeys(passed_over) if name not in taken])

    def settle(self, found: list[Weighed]) -> list[Weighed]:
        """Each again, given the others."""
        found = found.copy()
        for place, each in enumerate(found):
            found[place] = self.weigh(each.source, found[:place] + found[place + 1 :])
        return found

    def weigh(self, source: Source, others: list[Weighed]) -> Weighed:
        fixed, effect = tuple(each.effect for each in others), source.effect
        rest = 1 + sum(each.ratio for each in fixed)
        without, noise = self.at(fixed)
        start = np.log(effect.ratio / rest) if effect.ratio else -1.0

        def by_ratio(span: float, log_ratio: float) -> tuple[float, Floats]:
            """The log posterior, with a node: the ratio, the span's log and the noise."""
            ratio = rest * np.exp(log_ratio)
            evidence, noise = self.at((*fixed, replace(effect, ratio=ratio, span=span)))
            return evidence + log_ratio / 2 - np.logaddexp(0, log_ratio) - np.log(np.pi), np.array(
                [[0, ratio, np.log(span), noise]]
            )

        def by_span(log_span: float) -> tuple[float, Floats]:
            nonlocal start
            total, nodes = _integrate(
                partial(by_ratio, np.exp(log_span)), start, RATIO_STEP, LEAST_RATIO, MOST_RATIO
            )
            start = np.log(nodes[nodes[:, 0].argmax(), 1] / rest)
            return total, nodes

        if effect.times is None:
            total, nodes = by_span(0)
        else:
            low, high = np.log(SHORTEST_SPAN), np.log(max(np.ptp(effect.times) / 2, 2 * SHORTEST_SPAN))
            total, nodes = _integrate(
                by_span, np.log(effect.span) if effect.span else (low + high) / 2, SPAN_STEP, low, high
            )
            total -= np.log(high - low)
        span = float(np.exp(normalised(nodes[:, 0]) @ nodes[:, 2])) if effect.times is not None else 0.0
        if effect.times is None and effect.level_count >= ENOUGH_GROUPS:
            # The prior's tail would count as one more group without any error. So many groups need no tail.
            nodes[:, 0] = np.log(normalised(nodes[:, 0] + np.log1p(nodes[:, 1] / rest) / 2) + 1e-300)
        weights = normalised(np.r_[without, total + nodes[:, 0]])
        noises, ratios = np.r_[noise, nodes[:, 3]], np.r_[0, nodes[:, 1]]
        df = self._sample.noise(0, len(self._sample) - 1)[1]
        whole, matched, factor = one_t(weights, noises * (rest + ratios), df)
        part = (weights @ np.sqrt(noises)) ** 2
        # The t's heavy tails already allow for a variance that is larger than estimated.
        ratio = max(whole / part - rest, 0.3 * (whole / factor / part - rest), 1e-4)
        return Weighed(
            _estimated(source, replace(effect, ratio=ratio, span=span)),
            float(np.logaddexp(without, total)),
            total - without,
            1 / matched - 1 / df,
        )


def _integrate(
    evaluate: Callable[[float], tuple[float, Floats]], start: float, step: float, low: float, high: float
) -> tuple[float, Floats]:
    """The log of an integral of one peak, by the trapezoid rule. `evaluate` gives the log integrand and its nodes.

    The nodes come back stacked; their first column is each one's log share of the whole.
    """
    start = float(np.clip(start, low, high))
    known = {start: evaluate(start)}
    for sign, end in ((1, high), (-1, low)):
        at = start
        while at != end and known[at][0] > max(value for value, _ in known.values()) - FALL:
            at = float(np.clip(at + sign * step, low, high))
            known[at] = evaluate(at)
    for refinement in range(6):
        places = np.array(sorted(known))
        gaps = np.diff(places, prepend=places[0], append=places[-1])
        logs = np.array([known[at][0] for at in places]) + np.log((gaps[:-1] + gaps[1:]) / 2 + 1e-300)
        peak = int(logs.argmax())
        if normalised(logs)[peak] < CROWDED or refinement == 5:
            break
        for middle in {places[peak] - gaps[peak] / 2, places[peak] + gaps[peak + 1] / 2} - set(known):
            known[middle] = evaluate(middle)
    total = float(np.logaddexp.reduce(logs))
    shift = np.eye(known[start][1].shape[1])[0]
    return total, np.vstack(
        [known[at][1] + (log - total) * shift for at, log in zip(places, logs, strict=True)]
    )


def _crosses(first: RandomEffect, second: RandomEffect) -> bool:
    """Groups of which neither lies within the other, but for a few."""
    if first.times is not None or second.times is not None:
        return False
    cells = len(np.unique(first.levels * second.level_count + second.levels))
    return cells > 1.2 * max(first.level_count, second.level_count)
