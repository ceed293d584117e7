"""The result in words: the summary, and what the validation warns of."""

from setpoint.models_core.ctq.outcomes import SMOTE_NEIGHBOURS
from setpoint.models_core.ctq.results import (
    CtqValidation,
    HeldOutPerformance,
    OutcomeDescription,
)
from setpoint.models_core.ctq.study import Study
from setpoint.models_core.domain.notices import Notice, listing, quoted

FEW_OF_A_CLASS = 30
# Less than this share of a measured outcome's variance is of no use, and about what noise can reach.
LEAST_USEFUL_R2 = 0.05
# Causes seldom reach this AUC or R²; columns that were filled in with the outcome do.
ALL_BUT_PERFECT = 0.98


def summarise(
    outcome: OutcomeDescription, columns: int, selected: list[str], validation: CtqValidation
) -> str:
    subject = f"'{outcome.name}' in {outcome.rows} parts"
    if outcome.fail is not None:
        subject = f"'{outcome.name}' = '{outcome.fail}' ({outcome.failures} of {outcome.rows} parts)"
    found = f"None of {columns} measurements is tied to {subject} more than chance allows."
    if selected:
        found = f"Tied to {subject} beyond chance, out of {columns} measurements: {quoted(selected, 12)}."
    unseen = "parts" if validation.group is None else "lots"
    tested = f"On unseen {unseen}, a model of the top {validation.feature_count} {_figures(validation)}."
    later = (
        ""
        if validation.future is None
        else f" Trained on earlier parts and tried on later ones, it {_figures(validation.future)}."
    )
    return f"{found} {tested}{later}"


def _figures(performance: HeldOutPerformance) -> str:
    if performance.auc is None:
        return (
            f"explains {max(performance.r2 or 0, 0):.0%} of the variation, and misses by about "
            f"{performance.rmse:.3g}"
        )
    auc = f"AUC {performance.auc:.2f} ± {performance.auc_std_error:.2f}"
    return (
        f"ranks a bad part above a good one {performance.auc:.0%} of the time ({auc}), and missorts "
        f"{performance.balanced_error:.0%} of each kind on average"
    )


def cautions(study: Study, validation: CtqValidation) -> list[Notice]:
    parts, options, selected = study.parts, study.options, study.selected_effects()
    outcome, group = parts.outcome, parts.roles.group
    turning = [f"'{one.name}' (about {one.centre:.6g})" for one in selected if one.centre is not None]
    twins = [f"'{one.name}' and '{one.twin}'" for one in selected if one.twin]
    blank = [one.name for one in selected if one.direction.endswith("when_blank")]
    decided = (validation.auc or validation.r2 or 0) >= ALL_BUT_PERFECT or study.is_computed_outcome()
    names = quoted(one.name for one in study.ranked_columns() if one.selected) if decided else ""
    told = any(notice.code == "decides_outcome" for notice in parts.notices)
    pass_fail, future = validation.auc is not None, validation.future
    in_training = outcome.rarest * (validation.folds - 1) // validation.folds
    messages = {
        "fewer_folds": validation.folds < options.folds
        and f"The parts were tested in {validation.folds} portions, not {options.folds} (`folds`): too few parts "
        "or lots of one outcome.",
        "fewer_neighbours": (pass_fail and options.balance == "smote" and in_training <= SMOTE_NEIGHBOURS)
        and f"Each test learns from only about {in_training} parts of the rarer outcome, so the made-up ones "
        "(`balance: smote`) are less varied than usual.",
        "lots_split": validation.group != group
        and f"An outcome occurs in too few lots of '{group}' to hold lots out. The figures are for other parts "
        "of the same lots, and the model may only be recognising those lots. Do not use it on new ones.",
        "two_sided": bool(turning)
        and f"Low and high values act alike for {listing(turning)}. The effect shown is for the distance from "
        "that value; a designed experiment can place it better.",
        "twin_difference": bool(twins)
        and f"What counts is the difference between sensors that otherwise move together: {listing(twins)}. "
        "Look for what makes them part, such as a gradient, a leak or a failing gauge.",
        "telling_blanks": bool(blank)
        and f"It counts whether {quoted(blank)} is blank, as a sensor beyond its range may be. If it is blank "
        "because the part had already failed, leave it out (`exclude`). In scoring new parts, an empty value "
        "counts as blank.",
        "decides_outcome": (decided and not told)
        and f"Together, {names or 'the top columns'} all but decide the outcome. If "
        "any is measured afterwards, or the outcome is computed from them, leave it out (`exclude`).",
        "few_parts": outcome.rarest < FEW_OF_A_CLASS
        and f"The figures rest on only {outcome.rarest} parts{' of the rarer outcome' * pass_fail}, so they "
        "are rough, and only a very strong cause can be found.",
        "nothing_selected": not selected
        and "No single column stands out from chance. Some are picked often by luck alone, and a cause that "
        "changes only between lots or slowly in time is hard to prove, so treat "
        "the ranking as a list of things to test.",
        "no_predictive_power": not _beats_chance(validation)
        and "On unseen parts the model is not clearly better than chance. Do not sort parts with it.",
        "measured_outcome": not pass_fail
        and "The outcome is a measured number, so the model is judged by how much of its variation it explains.",
        "no_future_test": (validation.time is not None and future is None)
        and f"By '{validation.time}', no period has enough parts of each outcome, in it and before it, to test on.",
        "worse_in_future": (future is not None and _falls_short(future, validation))
        and "The model does clearly worse on later parts than on random ones: the process drifts. Expect the "
        "figures for later parts in use, and refit often.",
    }
    return [Notice(code=code, message=message) for code, message in messages.items() if message]


def _beats_chance(performance: HeldOutPerformance) -> bool:
    if performance.auc is None:
        return (performance.r2 or 0) > LEAST_USEFUL_R2
    return performance.auc - 2 * (performance.auc_std_error or 0) > 0.5


def _falls_short(future: HeldOutPerformance, overall: HeldOutPerformance) -> bool:
    if future.auc is None:
        return (future.rmse or 0) > 1.25 * (overall.rmse or 0)
    return future.auc + 2 * (future.auc_std_error or 0) < (overall.auc or 0)
