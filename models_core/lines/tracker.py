"""Takes a line's parts one by one: forecasts each, judges it, and learns from it."""

from collections.abc import Callable, Sequence
from functools import partial
from math import erfc, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr, stdtrit

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.domain.spec import finite
from setpoint.models_core.lines.alarms import Alarms
from setpoint.models_core.lines.bank import MOST_DF, REFRESH, STEADY, Bank, Innovation
from setpoint.models_core.lines.baseline import Expected
from setpoint.models_core.lines.evidence import EXACT, Evidence, Moments, chance_beyond, weigh
from setpoint.models_core.lines.parts import Observation, ReadParts
from setpoint.models_core.lines.specs import Part, Reading
from setpoint.models_core.lines.state import Memory
from setpoint.models_core.lines.tails import unforeseen_shares
from setpoint.models_core.lines.watch import REPEATS, WILD, Finding
from setpoint.models_core.model.response import ResponseModel
from setpoint.models_core.model.scale import Count, Measurement

# The model is evaluated on blocks of this many rows, with each part always in the same row. Matrix products round
# differently in other shapes, and the state must not depend on how the parts were batched.
BLOCK = 32
# A jump within so many parts of a new lot is that lot's.
NEW_LOT_PARTS = 5
# After a change in scatter, what was learnt of the noise weighs as this many parts.
RELEARNT_DF = 6.0
# No filter is quite a moving line's own motion, so on such a line an alarm needs this much more evidence.
UNSTEADY_EXTRA = 3.0
NORMAL_DF = 1e6


class Point(NamedTuple):
    """One response of one part: its forecast, as a departure from the model, and the standardised error."""

    mean: float
    variance: float
    df: float
    error: float = np.nan
    wild: bool = False


class Tracker:
    """Changes `memory` in place. `highest` gives the best conformance of any setting, which should reach `least`."""

    def __init__(
        self, bank: Bank, memory: Memory, least: float | None, highest: Callable[[Memory], float]
    ) -> None:
        self._bank, self._baseline, self._memory = bank, bank.baseline, memory
        self._least, self._highest = least, partial(highest, memory)
        self._responses, self._units = bank.baseline.model.responses, bank.baseline.unit.tolist()
        self._limits = [each.scale.latent_limits(each.spec) for each in self._responses]
        self._learns_scale = 1.0 * ~bank.baseline.pass_fail
        self.alarms = Alarms(bank.baseline, memory)

    def take(self, parts: Sequence[Part], read: ReadParts) -> list[Reading]:
        readings: list[Reading] = []
        while (start := len(readings)) < len(parts):
            first = self._memory.bank.steps % BLOCK
            own = slice(start, min(start + BLOCK - first, len(parts)))
            rows = slice(first, first + own.stop - start)
            x, given = read.x[[start] * BLOCK], read.given[[start] * BLOCK]
            x[rows], given[rows] = read.x[own], read.given[own]
            expected, observed = self._baseline.at(x, given), read.observed[own]
            points, astray = [], [bool(each.any()) for each in read.astray[own]]
            for row, number in enumerate(range(start, own.stop), first):
                self._begin(parts[number], expected.features[row])
                self._remember(x[row], given[row], read.astray[number])
                seen = [None] * len(self._responses) if astray[number - start] else read.observed[number]
                points.append(self._learn_from(seen, expected, row))
                if self._least is not None and not astray[number - start]:
                    chance = self._rough_chance(expected.mean[row].tolist(), points[-1])
                    self.alarms.of_line(chance, self._least, self._highest)
            readings += self._readings(parts[own], observed, expected.mean[rows], np.array(points))
        return readings

    def _begin(self, part: Part, features: Floats) -> None:
        memory, self.alarms.part = self._memory, part.id
        if part.lot not in (None, *memory.bank.lots):
            for watch in memory.watches:
                watch.count_in_lot = 0
        self._bank.step(memory.bank, part.lot)
        if memory.bank.steps % REFRESH == 1:
            self._bank.refresh(memory.bank, features)

    def _remember(self, x: Floats, given: Flags, astray: Flags) -> None:
        memory = self._memory
        memory.given, memory.astray = given.nonzero()[0].tolist(), astray.nonzero()[0].tolist()
        memory.setting = (np.where(astray, memory.setting or 0.0, x) if memory.astray else x).tolist()

    def _learn_from(
        self, observed: Sequence[Observation | None], expected: Expected, row: int
    ) -> list[Point]:
        bank, memory, state = self._bank, self._memory, self._memory.bank
        forecast = partial(
            Innovation, bank, state, expected.features[row], expected.noise[row], expected.wander[row]
        )
        innovation, origins, dfs = forecast(), expected.mean[row].tolist(), state.df.tolist()
        weights, by_filter = state.reference_weights(), (state.weights * state.scale).sum(axis=1)
        nows, references = (
            list(map(Moments, *innovation.forecast(each))) for each in (state.weights, weights)
        )
        thresholds = (self.alarms.threshold + UNSTEADY_EXTRA * (1 - weights[:, 0, STEADY])).tolist()
        scales, white = by_filter.sum(axis=1).tolist(), np.vecdot(by_filter, bank.white).tolist()
        doubts = state.weights[:, 1].sum(axis=1).tolist()
        points = [Point(*now, df) for now, df in zip(nows, dfs, strict=True)]
        lessons, errors = [(0.0, 0.0, df) for df in dfs], dict[int, float]()
        was_calm = [not watch.suspects_shift for watch in memory.watches]
        for index, seen in enumerate(observed):
            if seen is None:
                continue
            response, watch, df = self._responses[index], memory.watches[index], dfs[index]
            judge = partial(weigh, seen, response.scale, origins[index], self._units[index])
            evidence = judge(nows[index], watch.reference(references[index], scales[index]), df)
            watch.note_value(seen.value if evidence.precision == EXACT else None)
            finding = watch.see(evidence, thresholds[index])
            self.alarms.of_response(index, finding, scales[index], white[index], doubts[index])
            points[index] = Point(*nows[index], df, evidence.error, finding is Finding.WILD)
            if finding is Finding.WILD:
                continue
            if evidence.precision == EXACT and abs(evidence.error) < WILD:
                errors[index] = evidence.error
            if finding is Finding.SHIFT:
                in_lot = state.lot is not None and watch.count_in_lot <= NEW_LOT_PARTS < watch.count
                bank.release(state, index, watch.jump, in_lot)
                innovation = forecast()
                released = list(map(Moments, *innovation.forecast(state.weights)))[index]
                evidence = judge(released, released, df)
            elif finding in (Finding.SCATTER, Finding.QUIETER):
                state.df[index] = min(df, RELEARNT_DF)
            lessons[index] = _lesson(innovation, index, evidence, df)
        values, precisions, tails = np.array(lessons).T.copy()
        calm = np.array([not watch.suspects_shift for watch in memory.watches], dtype=float)
        learns_scale = self._learns_scale * [watch.repeats < REPEATS for watch in memory.watches]
        innovation.learn(values, precisions, tails, learns_scale, calm)
        self._learn_correlation(errors)
        self._learn_tails(observed, origins, points, was_calm)
        return points

    def _learn_tails(
        self,
        observed: Sequence[Observation | None],
        origins: list[float],
        points: list[Point],
        calm: list[bool],
    ) -> None:
        """Bad parts during a suspected shift are that shift's, and a count or verdict has its own tail."""
        bad = {index: self._is_bad(index, seen) for index, seen in enumerate(observed) if seen}
        faults = max(sum(bad.values()), 1)
        for index, is_bad in bad.items():
            point, origin, unit, chance = points[index], origins[index], self._units[index], 1.0
            if calm[index] and self._baseline.measurement[index]:
                forecast = Moments(origin + unit * point.mean, unit**2 * point.variance)
                chance = chance_beyond(*self._limits[index], forecast, point.df)
            self._memory.tails[index].count(is_bad / faults, point.wild, chance)

    def _is_bad(self, index: int, seen: Observation) -> bool:
        if seen.lower < seen.upper:
            lower, upper = self._limits[index]
            return bool(seen.upper <= lower or seen.lower >= upper)
        least, most = self._responses[index].spec.acceptable
        return not least <= seen.value <= most

    def _learn_correlation(self, errors: dict[int, float]) -> None:
        if len(errors) < 2:
            return
        memory = self._memory
        seen, values = np.array([(at in errors, errors.get(at, 0.0)) for at in range(len(self._units))]).T
        both = seen[:, None] * seen
        memory.pairs = np.minimum(memory.pairs + both, MOST_DF)
        memory.products += both * (values[:, None] * values - memory.products) / memory.pairs

    def _rough_chance(self, origins: list[float], forecasts: list[Point]) -> float:
        """Of a good part, on the low side. It only decides when to work out the real one."""
        scrap = 0.0
        for index, (lower, upper) in enumerate(self._limits):
            unit, forecast, scale = self._units[index], forecasts[index], self._responses[index].scale
            mean, variance = origins[index] + unit * forecast.mean, unit**2 * forecast.variance
            if scale.type != "measurement":
                # The events' own noise: about that of a count's logarithm, or the logistic distribution's.
                variance += float(expit(-mean)) if scale.type == "count" else np.pi**2 / 3
            reach = 1.1 * sqrt(2 * variance)
            scrap += (erfc((upper - mean) / reach) + erfc((mean - lower) / reach)) / 2
        return 1 - scrap - sum(unforeseen_shares(self._memory.tails))

    def _readings(
        self, parts: Sequence[Part], observed: list[list[Observation | None]], origins: Floats, points: Floats
    ) -> list[Reading]:
        """`origins` is (part, response), and `points` has a last axis of the fields of `Point`."""
        columns = []
        for index, (response, unit) in enumerate(zip(self._responses, self._units, strict=True)):
            mean, variance, df, errors, wild = points[:, index].T
            seen = [each[index] for each in observed]
            trials = np.array([each.trials if each else 1.0 for each in seen])
            centre = origins[:, index] + unit * mean
            chart = _chart(response, centre, unit**2 * variance, df, trials)
            offsets = response.scale.natural(centre) - response.scale.natural(origins[:, index])
            rows = np.array([*chart, errors, offsets, wild]).T.tolist()
            columns.append(
                [
                    {
                        "name": response.spec.name,
                        "value": each.value if each else None,
                        "forecast": forecast,
                        "lower": finite(lower),
                        "upper": finite(upper),
                        "error": finite(-error if response.spec.counts_passes else error),
                        "offset": offset,
                        "wild": bool(is_wild or (each and np.isnan(error))),
                    }
                    for each, (forecast, lower, upper, error, offset, is_wild) in zip(seen, rows, strict=True)
                ]
            )
        return [
            Reading.model_validate({"part": part.id, "responses": own})
            for part, *own in zip(parts, *columns, strict=True)
        ]


def _lesson(innovation: Innovation, index: int, evidence: Evidence, df: float) -> tuple[float, float, float]:
    """A value, its precision and its df. One of many wild values counts, but as no more than just wild."""
    df = df if evidence.precision == EXACT else NORMAL_DF
    if abs(evidence.error) <= WILD:
        return evidence.value, evidence.precision, df
    return evidence.value, 1 / (1 / evidence.precision + innovation.excess(index, evidence.value, WILD)), df


def _chart(
    response: ResponseModel, centre: Floats, variance: Floats, df: Floats, trials: Floats
) -> tuple[Floats, Floats, Floats]:
    """The centre line and the limits of an individuals, c or p chart."""
    scale = response.scale
    if isinstance(scale, Measurement):
        reach = stdtrit(df, ndtr(3)) * np.sqrt(variance)
        return scale.natural(centre), *scale.interval(centre - reach, centre + reach, 3)
    if isinstance(scale, Count):
        mean, variance = scale.moments(centre, variance, 0 * variance)
        return mean, np.maximum(mean - 3 * np.sqrt(variance), 0), mean + 3 * np.sqrt(variance)
    rate = scale.natural(centre)
    reach = 3 * np.sqrt(rate * (1 - rate) * (1 / trials + rate * (1 - rate) * variance))
    return rate, np.maximum(rate - reach, 0), np.minimum(rate + reach, 1)
