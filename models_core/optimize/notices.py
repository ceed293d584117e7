"""What the user must be told about an optimum."""

from collections.abc import Iterator

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.layout import DRIFT, SET_UP
from setpoint.models_core.domain.notices import Notice, listing, quoted
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.units import amount
from setpoint.models_core.model.response import ResponseModel
from setpoint.models_core.optimize.goals import Goals
from setpoint.models_core.optimize.objectives import (
    NO_LOSS,
    ConformanceObjective,
    DualResponseObjective,
    Objective,
)
from setpoint.models_core.optimize.optimum import GOOD_ENOUGH
from setpoint.models_core.optimize.safest import safest_settings
from setpoint.models_core.predictive.assessment import Assessment, percent
from setpoint.models_core.predictive.process_model import ProcessModel, extrapolation_notice
from setpoint.models_core.predictive.quadrature import Effort
from setpoint.models_core.surfaces.averaged import AveragedSpec
from setpoint.models_core.surfaces.polynomial import PolynomialSpec
from setpoint.models_core.surfaces.validation import fit_once

POOR = 0.5
OPTIMISM = 0.05
# Of the bad parts.
NOTABLE_SHARE = 1 / 3
_REGIONS = {"tested": "what the runs covered", "sphere": "the sphere that was searched"}


def optimum_notices(goals: Goals, objective: Objective, point: Floats, found: Assessment) -> list[Notice]:
    notices = list(_shortfalls(goals, objective, found))
    # A slope that is only noise leads nowhere.
    notices += () if is_no_guide(goals.model) else _edges(goals, objective, point)
    at_edge = any(each.code in ("unreachable_limit", "at_bound", "held_by_region") for each in notices)
    if (shared := _shared_error(goals.model, point, found, at_edge)) and _is_safest(goals, objective, found):
        notices.append(shared)
    notices += _optimism(goals.model, point, found)
    if found.extrapolated:
        notices.append(extrapolation_notice("The setting"))
    if not goals.has_loss:
        notices.append(Notice(code="loss_undefined", message=NO_LOSS))
    return notices


def is_no_guide(model: ProcessModel) -> bool:
    """Whether none of its responses can tell one setting from another."""
    blind = {each.name for each in model.quality if each.verdict == "no_guide"}
    return all(each.spec.name in blind and not each.errors.spread for each in model.every_response)


def _shortfalls(goals: Goals, objective: Objective, found: Assessment) -> Iterator[Notice]:
    yield from _unreachable(goals, found)
    if isinstance(objective, DualResponseObjective) and objective.criterion == "on_target":
        gaps = np.abs([each.mean for each in found.responses] - goals.targets) / goals.observed_sd
        if off := [spec.name for spec, gap in zip(goals.specs, gaps, strict=True) if gap > 0.01]:
            yield Notice(
                code="off_target", message=f"No setting puts {quoted(off)} on target; this comes nearest."
            )
    if found.probability is None:
        return
    chance = (
        f"the chance of a good part is {percent(found.probability)}, limited by '{found.limiting_response}'"
    )
    if objective.min_probability and found.probability < objective.min_probability:
        message = (
            f"No setting reaches the {100 * objective.min_probability:g}% asked for (`min_probability`). At the "
            f"nearest, {chance}."
        )
        yield Notice(code="min_probability_not_met", message=message)
    elif found.probability < POOR:
        yield Notice(
            code="low_probability", message=f"Most parts will miss their limits: at this setting {chance}."
        )


def _unreachable(goals: Goals, found: Assessment) -> Iterator[Notice]:
    for index, (spec, predicted) in enumerate(zip(goals.specs, found.responses, strict=True)):
        for sign, limit, word in ((1, spec.lower, "highest"), (-1, spec.upper, "lowest")):
            if (
                limit is not None
                and sign * predicted.mean < sign * limit
                and sign * goals.extreme(index, sign) < sign * limit
            ):
                yield Notice(
                    code="unreachable_limit",
                    message=f"By the model, no setting searched reaches the limit {limit:g} on '{spec.name}': its "
                    f"{word} average is {amount(spec.name, f'{goals.extreme(index, sign):.4g}', spec.unit)}.",
                )


def _edges(goals: Goals, objective: Objective, point: Floats) -> Iterator[Notice]:
    """Looks one small step beyond the setting, in each factor and straight out of the region."""
    region, box = goals.region, goals.region.box
    moving = box.free & ~region.space.categorical
    axes = np.diag(np.maximum(0.01 * box.width, box.step))[moving]
    probes = point + np.vstack([np.zeros_like(point), axes, -axes, 0.02 * (point - region.anchor) * moving])
    forecast = goals.model.predictive.at(probes, Effort.SEARCH)
    scores = objective.score(goals, forecast)
    if objective.min_probability is not None:
        # A step that gives up the conformance asked for is no improvement.
        scores[forecast.probability < min(objective.min_probability, forecast.probability[0])] = -np.inf
    better = probes[(scores > scores[0] + 1e-5) & (region.constraint_violation(probes) == 0)]
    # There is nothing beyond none of a component.
    better = better[(region.space.to_natural(better)[:, region.space.components] > -1e-9).all(axis=1)]
    beyond_box = np.abs(box.clip(better) - better) > 1e-9
    held, excluded = better[~beyond_box.any(axis=1)], goals.model.tested.excluded
    held = held[region.violation(held) > 0]
    if excluded and (excluded.depth(held) > 0).any():
        yield Notice(
            code="held_by_region",
            message="The model improves towards settings whose runs gave no value. Small steps that way would show "
            "how far the process can go.",
        )
    elif len(held):
        yield Notice(
            code="held_by_region",
            message=f"The setting is at the edge of {_REGIONS.get(region.shape, 'the region searched')}, and the "
            "model improves beyond it. "
            "Add runs in that direction, or search the whole ranges (`region: box`) and confirm the result.",
        )
    if beyond_box.any():
        names = [region.space.names[index] for index in np.flatnonzero(beyond_box.any(axis=0))]
        message = (
            f"The setting is at the end of the range of {quoted(names)}, and the model improves beyond it."
        )
        yield Notice(code="at_bound", message=message)


def _is_plain_least_squares(response: ResponseModel) -> bool:
    return (
        isinstance(response.model, PolynomialSpec)
        and not response.errors.components
        and (response.weights == 1).all().item()
    )


def _shared_error(model: ProcessModel, point: Floats, found: Assessment, at_edge: bool) -> Notice | None:
    """Where most of the bad parts would go if lots and drift were held still, no setting is the remedy."""
    shared = [each for each in model.responses if each.spec.limited and each.errors.components]
    if not shared or found.probability is None or found.probability > GOOD_ENOUGH:
        return None
    steady = [each.replace(errors=each.errors.replace(components=())) for each in model.responses]
    forecasts = (each.predictive.at(point[None]) for each in (model, model.replace(responses=tuple(steady))))
    # Of the process as estimated: doubt about the surface would hide what the groups cost.
    now, without = (each.supposing(each.centre, 0 * each.centre).probability[0] for each in forecasts)
    if without - now > max(NOTABLE_SHARE * (1 - now), 0.005):
        largest = (
            max(each.errors.components, key=lambda component: component.variance).name for each in shared
        )
        words = {DRIFT: "Drift", SET_UP: "Variation between set-ups"}
        causes = listing(
            dict.fromkeys(words.get(name, f"Variation from one '{name}' to the next") for name in largest)
        )
        where = " within the region searched" * at_edge
        return Notice(
            code="limited_by_shared_error",
            message=f"{causes}, not the setting, limits the yield{where}: if the model is exact, removing it would "
            f"raise the chance of a good part here from {percent(now)} to {percent(without)}. "
            "Reduce it, or adjust the setting as it changes.",
        )
    return None


def _is_safest(goals: Goals, objective: Objective, found: Assessment) -> bool:
    """Whether no other setting would do much better. Other aims than conformance give up good parts on purpose."""
    chance = found.probability or 0
    if isinstance(objective, ConformanceObjective):
        return True
    if objective.min_probability is not None:
        return chance < objective.min_probability - 1e-6
    safest = safest_settings(goals.model, goals.region, np.random.default_rng(goals.seed), goals.rugged)
    return bool(
        goals.model.predictive.at(safest.x[:1]).probability[0] - chance < NOTABLE_SHARE * (1 - chance)
    )


def _optimism(model: ProcessModel, point: Floats, found: Assessment) -> Iterator[Notice]:
    """Plain least squares lets the search chase noise; the average over polynomials shows by how much."""
    plain = [index for index, each in enumerate(model.responses) if _is_plain_least_squares(each)]
    if not plain or found.probability is None:
        return
    responses = list(model.responses)
    for index in plain:
        response = responses[index]
        surface = fit_once(AveragedSpec(), Sample.of(model.space, model.runs[response.rows], response.y))
        errors = response.errors.replace(part_variance=surface.noise_variance, df=surface.df)
        responses[index] = response.replace(surface=surface, errors=errors)
    predictive = model.replace(responses=tuple(responses), prior="independent").predictive
    if (
        predictive.has_probability
        and (averaged := predictive.at(point[None], Effort.SEARCH).probability[0])
        < found.probability - OPTIMISM
    ):
        yield Notice(
            code="optimistic_probability",
            message=f"The chance of {percent(found.probability)} is probably too high, since this model takes "
            "every term "
            f"as real. One that allows for terms that may be noise (`model: auto`) gives {percent(averaged)} here.",
        )
