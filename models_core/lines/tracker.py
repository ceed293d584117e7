"""Takes a line's parts one by one: forecasts each, judges it, and learns from it."""

from collections.abc import Callable, Sequence
from functools import partial
from math import erfc, sqrt

import numpy as np
from scipy.special import expit, ndtr, stdtrit

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.domain.spec import finite
from setpoint.models_core.lines.alarms import Alarms
from setpoint.models_core.lines.bank import MOST_DF, REFRESH, STEADY, Bank, Innovation
from setpoint.models_core.lines.baseline import Expected
from setpoint.models_core.lines.evidence import EXACT, Evidence, Moments, weigh
from setpoint.models_core.lines.parts import Observation, ReadParts
from setpoint.models_core.lines.specs import Part, Reading
from setpoint.models_core.lines.state import Memory
from setpoint.models_core.lines.watch import WILD, Finding
from setpoint.models_core.model.response import ResponseModel
from setpoint.models_core.model.scale import Count, Measurement

# The model is evaluated on blocks of this many rows, with each part always in the same row. Matrix products round
# differently in other shapes, and the state must not depend on how the parts were batched.
BLOCK = 32
# A jump within so many parts of a new lot is that lot's.
NEW_LOT_PARTS = 5
# After a change in scatter, what was learnt of the noise weighs as this many parts.
RELEARNT_DF = 6.0
# Wild parts are counted among about so many recent ones.
WILD_PARTS_MEMORY = 2000
# No filter is quite a moving line's own motion, so on such a line an alarm needs this much more evidence.
UNSTEADY_EXTRA = 3.0
NORMAL_DF = 1e6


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
            x, given = (np.repeat(each[start : start + 1], BLOCK, axis=0) for each in (read.x, read.given))
            x[rows], given[rows] = read.x[own], read.given[own]
            expected, observed = self._baseline.at(x, given), read.observed[own]
            points = [
                self._take_one(part, seen, x[row], given[row], expected, row)
                for row, (part, seen) in enumerate(zip(parts[own], observed, strict=True), first)
            ]
            readings += self._readings(parts[own], observed, expected.mean[rows], np.array(points))
        return readings

    def _take_one(
        self,
        part: Part,
        observed: list[Observation | None],
        x: Floats,
        given: Flags,
        expected: Expected,
        row: int,
    ) -> list[tuple[float, ...]]:
        """By response: the forecast's mean, variance and df, the standardised error, and whether it was wild."""
        bank, memory, state = self._bank, self._memory, self._memory.bank
        if part.lot not in (None, *state.lots):
            for watch in memory.watches:
                watch.count_in_lot = 0
        bank.step(state, part.lot)
        if state.steps % REFRESH == 1:
            bank.refresh(state, expected.features[row])
        forecast = partial(
            Innovation, bank, state, expected.features[row], expected.noise[row], expected.wander[row]
        )
        innovation, origins, dfs = forecast(), expected.mean[row].tolist(), state.df.tolist()
        nows = list(map(Moments, *innovation.forecast(state.weights)))
        weights = state.reference_weights()
        references = list(map(Moments, *innovation.forecast(weights)))
        thresholds = (self.alarms.threshold + UNSTEADY_EXTRA * (1 - weights[:, 0, STEADY])).tolist()
        by_filter = (state.weights * state.scale).sum(axis=1)
        scales, white = by_filter.sum(axis=1).tolist(), np.vecdot(by_filter, bank.white).tolist()
        doubts = state.weights[:, 1].sum(axis=1).tolist()
        self.alarms.part = part.id
        points, lessons, errors, wild_part = [], [], [], False
        for index, seen in enumerate(observed):
            response, now, df = self._responses[index], nows[index], dfs[index]
            if seen is None:
                points.append((*now, df, np.nan, False))
                lessons.append((0.0, 0.0, df))
                errors.append(None)
                continue
            judge = partial(weigh, seen, response.scale, origins[index], self._units[index])
            watch = memory.watches[index]
            evidence = judge(now, watch.reference(references[index], scales[index]), df)
            finding = watch.see(evidence, thresholds[index])
            points.append((*now, df, evidence.error, finding is Finding.WILD))
            errors.append(
                evidence.error if evidence.precision == EXACT and abs(evidence.error) < WILD else None
            )
            if finding is Finding.SHIFT:
                in_lot = state.lot is not None and watch.count_in_lot <= NEW_LOT_PARTS < watch.count
                bank.release(state, index, watch.jump, in_lot)
                innovation = forecast()
                released = list(map(Moments, *innovation.forecast(state.weights)))[index]
                evidence = judge(released, released, df)
            elif finding in (Finding.SCATTER, Finding.QUIETER):
                state.df[index] = min(df, RELEARNT_DF)
            if finding is Finding.WILD:
                least, most = response.spec.acceptable
                wild_part |= not least <= seen.value <= most
                lessons.append((0.0, 0.0, df))
            else:
                lessons.append(_lesson(innovation, index, evidence, df))
            self.alarms.of_response(index, finding, scales[index], white[index], doubts[index])
        values, precisions, tails = np.array(lessons).T.copy()
        calm = np.array([not watch.suspects_shift for watch in memory.watches], dtype=float)
        innovation.learn(values, precisions, tails, self._learns_scale, calm)
        self._learn_correlation(errors)
        fading = 1 - 1 / WILD_PARTS_MEMORY
        memory.wild_parts, memory.counted = (
            fading * memory.wild_parts + wild_part,
            fading * memory.counted + 1,
        )
        memory.setting, memory.given = x.tolist(), given.nonzero()[0].tolist()
        if self._least is not None:
            self.alarms.of_line(self._rough_chance(origins, nows), self._least, self._highest)
        return points

    def _learn_correlation(self, errors: list[float | None]) -> None:
        if len(errors) - errors.count(None) < 2:
            return
        memory = self._memory
        seen, values = np.array([[each is not None for each in errors], [each or 0.0 for each in errors]])
        both = seen[:, None] * seen
        memory.pairs = np.minimum(memory.pairs + both, MOST_DF)
        memory.products += both * (values[:, None] * values - memory.products) / memory.pairs

    def _rough_chance(self, origins: list[float], forecasts: list[Moments]) -> float:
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
        return 1 - scrap - max(self._memory.wild_parts - 1, 0) / self._memory.counted

    def _readings(
        self, parts: Sequence[Part], observed: list[list[Observation | None]], origins: Floats, points: Floats
    ) -> list[Reading]:
        """`origins` is (part, response), and `points` has a last axis of what `_take_one` gives."""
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
                        "wild": bool(is_wild),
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
