"""A running line on a fitted model. It holds no state itself, so one object serves any number of threads."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from setpoint.models_core.domain.arrays import Flags
from setpoint.models_core.domain.definition import units_of
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.notices import LEADING, InputError, Notice, quoted
from setpoint.models_core.domain.responses import measured_only
from setpoint.models_core.domain.units import require_same_units
from setpoint.models_core.lines.alarms import NO_GOOD_SETTING, no_good_setting
from setpoint.models_core.lines.bank import Bank
from setpoint.models_core.lines.baseline import Baseline
from setpoint.models_core.lines.forecast import LinePredictive
from setpoint.models_core.lines.parts import PartReader
from setpoint.models_core.lines.recipe import Adviser, Choice
from setpoint.models_core.lines.specs import (
    Alarm,
    LineSettings,
    LineStatus,
    Part,
    Reading,
    Recipe,
    RecipeRequest,
    ResponseStatus,
)
from setpoint.models_core.lines.state import LineState, Memory
from setpoint.models_core.lines.tails import Tail
from setpoint.models_core.lines.tracker import Tracker
from setpoint.models_core.lines.watch import STUCK, Watch
from setpoint.models_core.predictive.process_model import ProcessModel, extrapolation_notice, overlaid

# Without `min_probability`, a setting is good enough up to this scrap, or this multiple of the least that the
# model promised.
USUAL_SCRAP, PROMISED_MULTIPLE = 0.15, 3.0


class Line:
    """Raises InputError where the settings do not suit the model. `model` has their limits and wander."""

    def __init__(self, model: ProcessModel, settings: LineSettings) -> None:
        require_same_units(
            units_of(*model.factors, *measured_only(model.specs)),
            units_of(*settings.factors, *settings.responses),
        )
        factors = overlaid(model.factors, settings.factors, "factor")
        lasting = [
            FactorSpec(name=each.name, sd=each.sd, role=each.role, fixed=each.fixed) for each in factors
        ]
        self.model, self.settings = model.amended(lasting, settings.responses), settings
        self._adviser = Adviser(self.model, factors, settings)
        self._reader, self._bank = (
            PartReader(self.model, self._adviser.region.box),
            Bank(Baseline(self.model)),
        )

    def start(self) -> LineState:
        bank, count = self._bank.start(), len(self.model.responses)
        return LineState(
            memory=Memory(
                bank=bank,
                watches=[Watch() for _ in range(count)],
                tails=[Tail() for _ in range(count)],
                products=self.model.correlation.copy(),
                pairs=np.minimum.outer(bank.df, bank.df),
            )
        )

    def check(self, parts: Sequence[Part]) -> None:
        """Raises InputError, naming the first part that cannot be read and the cause."""
        self._reader.read(parts)

    def advance(
        self, state: LineState, parts: Sequence[Part]
    ) -> tuple[LineState, list[Alarm], list[Reading]]:
        """The state after these parts, the alarms that they raised, and a reading for each.

        All three are the same, bit for bit, however the parts are split into batches.
        """
        read, memory = self._reader.read(parts), state.memory.copy()
        tracker = Tracker(self._bank, memory, self._good_enough, self._highest_probability)
        readings = tracker.take(parts, read)
        return LineState(memory=memory), tracker.alarms.raised, readings

    @cached_property
    def _good_enough(self) -> float | None:
        objective = self._adviser.objective
        if not self.model.predictive.has_probability:
            return None
        if "min_probability" in objective.model_fields_set and objective.min_probability:
            return objective.min_probability
        start = self.start().memory
        predictive = LinePredictive(self._bank, start, self.model.space.varying, None)
        scrap = 1 - self._adviser.highest_probability(predictive, self._adviser.scouts[0])
        return 1 - min(max(USUAL_SCRAP, PROMISED_MULTIPLE * scrap), (1 + scrap) / 2)

    def _as_it_runs(self, memory: Memory) -> LinePredictive:
        return LinePredictive(self._bank, memory, self._flags(memory.given), None)

    def _flags(self, factors: Sequence[int]) -> Flags:
        flags = np.zeros(len(self.model.space), dtype=bool)
        flags[list(factors)] = True
        return flags

    def _highest_probability(self, memory: Memory) -> float:
        return self._adviser.highest_probability(self._as_it_runs(memory), np.array(memory.setting))

    def recipe(self, state: LineState, request: RecipeRequest) -> Recipe:
        space, memory = self.model.space, state.memory
        if controls := [name for name in request.given if not space.covariates[space.index(name)]]:
            raise InputError(
                "not_a_covariate",
                f"`given` takes covariates, but the recipe sets {quoted(controls)}. To hold a factor, make it "
                "`fixed` in the line's `factors`.",
            )
        given, covariates = space.covariates_in(request.given), self._adviser.region.box.low.copy()
        for index, value in given.items():
            covariates[index] = space.factors[index].code(value)
        predictive = LinePredictive(self._bank, memory, self._flags(list(given)), request.lot)
        last = np.array(memory.setting) if memory.setting else None
        choice = self._adviser.choose(predictive, last, covariates)
        forecast = predictive.at(choice.x[None])
        probability, setting = forecast.probabilities()[0], space.decode(choice.x)
        moved = self._flags(memory.astray) | (last is None or np.abs(choice.x - last) > 1e-9)
        return Recipe(
            setting=setting,
            covariates=predictive.space.decode_covariates(choice.x),
            probability=probability,
            responses=forecast.records(with_ppk=True)[0],
            changed=bool(moved[~space.covariates].any()),
            notices=self._notices(choice, probability, predictive, memory),
        )

    def _notices(
        self, choice: Choice, probability: float | None, predictive: LinePredictive, memory: Memory
    ) -> list[Notice]:
        found = [each for each in self.model.notices if each.code in LEADING]
        least, space = self._good_enough, self.model.space
        if choice.beyond_max_move:
            message = (
                "The last part's setting is more than `max_move` away from any that the ranges, constraints and "
                "region allow, so this recipe moves further than that."
            )
            found.append(Notice(code="max_move_exceeded", message=message))
        if choice.held_back:
            message = (
                "`max_move` keeps this recipe short of the best setting. The next ones will go on towards it."
            )
            found.append(Notice(code="max_move", message=message))
        elif least is not None and probability is not None and probability < least:
            found.append(Notice(code=NO_GOOD_SETTING, message=no_good_setting(probability, least)))
        if self.model.extrapolated(choice.x[None])[0]:
            found.append(extrapolation_notice("The recipe, with its covariates,"))
        if unknown := [space.names[index] for index in memory.given if predictive.space.varying[index]]:
            message = (
                f"This recipe is across {quoted(unknown)}, varying as in the model's data. Give today's value in "
                "`given` for a better one."
            )
            found.append(Notice(code="covariate_not_given", message=message))
        found += self._slips(memory)
        standing = [each for each in memory.alarms if each.code != NO_GOOD_SETTING]
        return found + [Notice(code=each.code, message=each.message) for each in standing]

    def _slips(self, memory: Memory) -> list[Notice]:
        found = []
        if names := [self.model.space.names[index] for index in memory.astray]:
            message = (
                f"The last part's {quoted(names)} is so far out of range that it is taken for a slip. This recipe "
                "and its `max_move` start from the value before. Check the machine, and correct the part."
            )
            found.append(Notice(code="setting_astray", message=message))
        for response, watch in zip(self.model.responses, memory.watches, strict=True):
            if watch.repeats >= STUCK:
                message = (
                    f"'{response.spec.name}' has read {watch.value:g} on the last {watch.repeats + 1:,} parts. If its "
                    "gauge is stuck, the line may have drifted unseen."
                )
                found.append(Notice(code="stuck_gauge", message=message))
        return found

    def status(self, state: LineState) -> LineStatus:
        memory, counts = state.memory, np.zeros(len(self.model.specs), dtype=int)
        counts[self._bank.baseline.rows] = [watch.count for watch in memory.watches]
        if not memory.setting:
            unknown = dict.fromkeys(["mean", "sd", "ppk", "probability"])
            responses = [
                ResponseStatus(name=spec.name, offset=0, measured_count=0, **unknown)
                for spec in self.model.specs
            ]
            return LineStatus(setting=None, lot=None, probability=None, responses=responses, alarms=[])
        predictive, x = self._as_it_runs(memory), np.array([memory.setting])
        forecast = predictive.at(x)
        offsets = (forecast.mean - predictive.model.predictive.at(x).mean)[:, 0]
        return LineStatus(
            setting=self.model.space.decode(x[0]),
            lot=memory.bank.lot,
            probability=forecast.probabilities()[0],
            responses=[
                ResponseStatus(
                    **each.model_dump(include={"name", "mean", "sd", "ppk", "probability"}),
                    offset=offset,
                    measured_count=count,
                )
                for each, offset, count in zip(
                    forecast.records(with_ppk=True)[0], offsets, counts, strict=True
                )
            ],
            alarms=list(memory.alarms),
        )
