"""What the user must be told about one response's model before trusting it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from setpoint.models_core.domain.arrays import Flags
from setpoint.models_core.domain.layout import DRIFT, SET_UP
from setpoint.models_core.domain.notices import InputError, Notice, listing, quoted
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.anova import (
    LackOfFit,
    centre_point_curvature,
    lack_of_fit,
    surface_lack_of_fit,
)
from setpoint.models_core.linear.least_squares import LeastSquares, least_squares
from setpoint.models_core.linear.residuals import Influence, least_squares_influence, surface_influence
from setpoint.models_core.linear.support import unestimable_terms
from setpoint.models_core.linear.terms import Term, term_label, terms_of_order
from setpoint.models_core.model.classical import averaged_polynomial, classical_on_its_scale
from setpoint.models_core.model.latent import Latent
from setpoint.models_core.model.response import FittedResponse
from setpoint.models_core.model.spread import SIGNIFICANCE
from setpoint.models_core.surfaces.averaged import ACTIVE, AveragedSurface
from setpoint.models_core.surfaces.cubic import CubicSurface
from setpoint.models_core.surfaces.polynomial import equation_of

# A row with this Cook's distance is named if it is this unusual.
INFLUENTIAL, DOUBTFUL = 0.5, 0.02
# The leverage above which a row has few others near it.
ISOLATED = 0.75
# Where the posterior leaves this much to no effect at all, the runs have shown none.
NO_EFFECT = 0.1
# An effect is shown to be small if its slope is surely below this many noise sds, on at least this many df.
SMALL_SLOPE, LEAST_DF = 1.25, 8


def response_notices(fitted: FittedResponse) -> list[Notice]:
    latent, surface = fitted.latent, fitted.model.surface
    shape: list[Notice] = []
    rows: list[Notice] = []
    if latent.pseudo is None:
        classical = classical_on_its_scale(fitted)
        misfit, influence = checks(fitted, classical)
        shape = [*_misfit(fitted.sample, misfit)]
        # That the centre points fit is no comfort where the other runs do not.
        shape += [each for each in _curvature(classical) if each.code == "curvature" or not _departs(shape)]
        rows = [*_outliers(fitted, classical, influence)]
    spread = [*_spread(fitted)]
    return [
        *_usefulness(fitted, _departs(shape), bool(spread)),
        *scale_notices(latent),
        *surface.notices,
        *_unestimable(fitted),
        *shape,
        *rows,
        *spread,
    ]


def _departs(notices: list[Notice]) -> bool:
    """Whether they show that the settings differ in a way that the surface does not follow."""
    return any(each.code in ("lack_of_fit", "curvature") for each in notices)


def checks(fitted: FittedResponse, classical: LeastSquares | None) -> tuple[LackOfFit, Influence]:
    """By least squares where that takes the rows as the model does, and else from the surface's own residuals."""
    sample, residuals = fitted.sample, fitted.residuals
    blocks = 0 if classical is None or classical.sample.blocks is None else 1
    if classical is not None and len(sample.shared) <= blocks and (sample.weights == 1).all():
        misfit = lack_of_fit(classical.sample, classical.error_ss, len(classical.coefficients))
        return misfit, least_squares_influence(classical)
    if classical is not None and all(effect.name == SET_UP for effect in sample.shared):
        misfit = lack_of_fit(classical.sample, classical.error_ss, len(classical.coefficients))
    else:
        # What the groups' predicted effects explain is neither pure error nor misfit.
        within = replace(sample, blocks=sample.cells.index)
        misfit = surface_lack_of_fit(within, residuals.fitted, residuals.leverage.sum())
    return misfit, surface_influence(sample, residuals)


def scale_notices(latent: Latent) -> Iterator[Notice]:
    """What was found of the response's type, its wild values and its shared error."""
    name = latent.sample.name
    if wild := latent.wild:
        order = np.argsort(wild.row_numbers, kind="stable")
        rows = listing(f"row {wild.row_numbers[at]} ({wild.sample.y[at]:g})" for at in order)
        cause = (
            "A typing error" if wild.sample.y.any() else "A run that failed, or a value that was not measured"
        )
        yield Notice(
            code="wild_value",
            message=f"'{name}' in {rows} is far beyond what the other rows allow. It is set aside from the fit, but "
            f"the chance of a good part allows for more like it. {cause}? Correct it, or leave the row out "
            "(`exclude_rows`).",
        )
    yield from latent.notices
    whole = 1 + sum(effect.ratio for effect in latent.shared.effects)
    for each in latent.shared.found:
        effect = each.effect
        share = (
            f" That is about {effect.ratio / whole:.0%} of the variance between parts."
            if latent.scale.type == "measurement"
            else ""
        )
        if effect.name == DRIFT and effect.times is not None:
            axis = f"along '{each.source.along}'" if each.source.along else "down the rows"
            message = (
                f"'{name}' drifts {axis}.{share} The figures allow for further drift, but the textbook's"
            )
            advice = "tables do not. If it cannot be drift, turn that off (`drift: false`)."
            yield Notice(code="drift_found", message=f"{message} {advice}")
        elif effect.name == SET_UP:
            message = f"'{name}' shifts from one set-up to the next, beyond what the settings explain.{share}"
            yield Notice(
                code="shared_error",
                message=f"{message} The figures are for a new set-up. If each row was set up afresh, give no "
                "groups (`group: []`).",
            )
        elif not each.source.stated:
            verb = "shifts" if each.log_odds > np.log(3) else "may shift"
            message = (
                f"'{name}' {verb} from one '{effect.name}' to the next.{share} The figures are for a new one."
            )
            yield Notice(
                code="group_found", message=f"{message} If the rows are grouped otherwise, say how (`group`)."
            )
    if latent.shared.passed_over:
        yield Notice(
            code="crossed_groups",
            message=f"'{name}' also varies with {quoted(latent.shared.passed_over)}, which cuts across the "
            "groups that the figures allow for. To allow for both, name it as the block (`block`).",
        )


def shows_no_effect(averaged: AveragedSurface) -> bool:
    return averaged.no_effect > NO_EFFECT and max(averaged.activity) < ACTIVE


def small_effects(sample: Sample, beside: Sequence[Term] = ()) -> Flags:
    """By factor: whether the runs show that its slope is small for a part's own scatter, with the terms `beside`."""
    try:
        plane = least_squares(sample, [*terms_of_order(sample.space, "linear"), *beside])
    except InputError:
        return np.zeros(len(sample.space), dtype=bool)
    noise, df = sample.noise(plane.error_ss, plane.df)
    if plane.df < LEAST_DF:
        return np.zeros(len(sample.space), dtype=bool)
    size = len(plane.basis)
    reach = np.abs(plane.coefficients[:size]) + stdtrit(df, 0.95) * np.sqrt(
        noise * plane.dispersion.diagonal()[:size]
    )
    starts = np.unique(plane.basis.owners, return_index=True)[1]
    by_term = dict(zip(plane.basis.terms, np.maximum.reduceat(reach, starts), strict=True))
    # A mixture's last component has no slope of its own: each of the others' is against it.
    of_last = max((by_term[index,] for index in sample.space.components[:-1]), default=np.inf)
    largest = np.array([by_term.get((index,), of_last) for index in range(len(sample.space))])
    # A drift may have taken up the effects themselves, so it is no yardstick for them.
    scatter = noise * (1 + sum(each.ratio for each in sample.shared if each.times is None))
    # On a latent scale without noise of its own, half a unit is a rate 1.6 times as high.
    allowed = 0.5 if sample.known_noise == 1 else SMALL_SLOPE * np.sqrt(scatter)
    return largest < allowed


def _no_effect_notice(
    averaged: AveragedSurface, sample: Sample, departs: bool, spread_varies: bool
) -> Notice:
    """A factor that moves only the spread, or acts in a shape that the model lacks, has an effect all the same."""
    name = f"the average of '{sample.name}'" if spread_varies else f"'{sample.name}'"
    so = "" if spread_varies else ", so no setting is known to be better for it than another"
    if departs:
        return Notice(
            code="inconclusive",
            message=f"The settings differ in {name} by more than repeat runs do, but in no pattern that the model "
            f"can follow{so}. Add runs between those made, or look for a cause that was not recorded.",
        )
    if max(averaged.activity) < 0.5 and small_effects(sample).all():
        return Notice(
            code="no_effect",
            message=f"No factor shows an effect on {name} beyond the noise{so}. Widen the ranges, or look for "
            "another factor.",
        )
    return Notice(
        code="inconclusive",
        message=f"These runs cannot tell whether any factor affects {name}{so}. Add runs, or widen the ranges.",
    )


def _left_out_rmse(fitted: FittedResponse) -> float:
    errors = fitted.residuals.left_out[np.isfinite(fitted.residuals.left_out)]
    return float(np.sqrt(np.mean(errors**2))) if len(errors) else np.inf


def _usefulness(fitted: FittedResponse, departs: bool, spread_varies: bool) -> Iterator[Notice]:
    sample, validation = fitted.sample, fitted.validation
    flexible = equation_of(fitted.model.surface) is None
    own, plain = validation.rmse() if validation else (_left_out_rmse(fitted), sample.y.std())
    # A polynomial that halves the error on so many independent runs leaves no doubt worth a second fit.
    ample = not sample.shared and len(sample.points) >= 20
    learnt = own < 0.85 * plain if flexible else ample and own < 0.5 * plain
    nothing = not learnt and shows_no_effect(averaged_polynomial(fitted))
    # On a small design, leaving a run out can ruin a polynomial that is sound.
    telling = flexible or len(sample.points) > 3 * fitted.residuals.model_df + 10
    if validation and fitted.cv_rmse and telling and own >= 0.98 * plain and (flexible or not nothing):
        own, plain = validation.rmse(fitted.model.scale.natural)
        advice = (
            "Do not rely on the averages that it gives."
            if spread_varies
            else "Do not choose a setting by it."
        )
        yield Notice(
            code="not_predictive",
            message=f"The model of '{sample.name}' predicts new runs no better than the plain average does "
            f"(a typical miss of {own:.3g} against {plain:.3g}). {advice}",
        )
    if nothing:
        yield _no_effect_notice(averaged_polynomial(fitted), sample, departs, spread_varies)


def _unestimable(fitted: FittedResponse) -> Iterator[Notice]:
    if not isinstance(fitted.model.surface, AveragedSurface | CubicSurface):
        return
    sample = fitted.sample
    if terms := unestimable_terms(sample.plain(), averaged_polynomial(fitted).terms):
        yield Notice(
            code="terms_not_estimable",
            message=f"These runs cannot estimate {listing((term_label(sample.space, term) for term in terms), 3)} for "
            f"'{sample.name}' one by one. The figures allow for that doubt, which grows away from the runs.",
        )


def _misfit(sample: Sample, test: LackOfFit) -> Iterator[Notice]:
    if test.p_value is not None and test.p_value < SIGNIFICANCE:
        as_set_ups = (
            " The model counts that as variation between set-ups, though it may be a shape that it misses."
        )
        yield Notice(
            code="lack_of_fit",
            message=f"The model misses the runs of '{sample.name}' by more than repeat runs differ (lack of fit, "
            f"{_p(test.p_value)}).{as_set_ups * any(each.name == SET_UP for each in sample.shared)} Confirm any "
            "setting with new runs.",
        )
    elif test.pure_error_df and test.pure_error_ss == 0:
        yield Notice(
            code="zero_pure_error",
            message=f"The repeat runs of '{sample.name}' are identical (zero pure error), so the model's shape "
            "cannot be checked "
            "against them. Check that they are separate runs, measured finely enough.",
        )


def _p(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def _curvature(fit: LeastSquares | None) -> Iterator[Notice]:
    if fit is None or (test := centre_point_curvature(fit)) is None:
        return
    side = "above" if test.offset > 0 else "below"
    if test.p_value is not None and test.p_value >= SIGNIFICANCE:
        message = f"The centre points show no clear curvature in '{fit.sample.name}' ({_p(test.p_value)})."
        yield Notice(code="no_curvature", message=message)
    elif abs(test.offset) ** 2 * len(fit.sample) > 1e-12 * fit.sample.total_ss:
        evidence = "" if test.p_value is None else f" ({_p(test.p_value)})"
        yield Notice(
            code="curvature",
            message=f"'{fit.sample.name}' shows curvature: the centre points lie {abs(test.offset):.3g} {side} the "
            f"surface through the other runs{evidence}. Add axial runs, which move one factor at a time from the "
            "centre, to tell which factors cause it.",
        )


def _outliers(
    fitted: FittedResponse, classical: LeastSquares | None, influence: Influence
) -> Iterator[Notice]:
    measured, sample = fitted.latent.measured, fitted.sample
    # A surface that all but meets its rows has errors of its own making, and they say nothing of any row.
    if np.sum((sample.y - fitted.residuals.fitted) ** 2) < 1e-5 * sample.y.var() * len(sample):
        return
    certain = influence.p_values < SIGNIFICANCE / len(sample)
    doubtful = (influence.p_values < DOUBTFUL) & (influence.cooks_distance > INFLUENTIAL) & ~certain
    if (
        classical is not None
        and (certain | doubtful).any()
        and _misfit_remains(classical, certain | doubtful)
    ):
        return
    # A flexible surface's own error is not normal, and where few runs lie near, it is most of a row's.
    alone = (influence.leverage > ISOLATED) & (sample.points.counts[sample.points.index] == 1)
    alone &= (certain | doubtful) & (classical is None)
    typing = "It was kept; check for a typing error."
    for code, flags, finding in (
        ("outlier", certain & ~alone, f"is far from what the other runs predict. {typing}"),
        ("influential_run", doubtful & ~alone, f"is unusual and pulls the fit. {typing}"),
        (
            "influential_run",
            alone,
            "departs from the others, but few lie near it, so the process may bend there. Repeat that run.",
        ),
    ):
        if flags.any():
            worst = np.flatnonzero(flags)[np.argsort(influence.p_values[flags], kind="stable")]
            rows = listing(
                f"row {measured.row_numbers[index]} ({measured.sample.y[index]:g})" for index in worst
            )
            message = f"'{sample.name}' in {rows} {finding}"
            yield Notice(code=code, message=message)


def _misfit_remains(fit: LeastSquares, blamed: Flags) -> bool:
    """Then the shape is at fault, and not these rows. A row that its own replicates contradict is at fault anyway."""
    points = fit.sample.points
    if (points.counts[points.index[blamed]] > 1).all():
        return False
    try:
        rest = least_squares(fit.sample.rows(~blamed), fit.basis.terms)
    except InputError:
        return blamed.sum() > 1
    return (lack_of_fit(rest.sample, rest.error_ss, len(rest.coefficients)).p_value or 1) < SIGNIFICANCE / 5


def _spread(fitted: FittedResponse) -> Iterator[Notice]:
    p_value, spread = fitted.spread_p_value, fitted.model.errors.spread
    if (p_value is None and spread is None) or (p_value or 0) >= SIGNIFICANCE:
        return
    finding = f"The spread of '{fitted.sample.name}' changes with the settings"
    finding += "" if p_value is None else f" ({_p(p_value)})"
    if spread:
        yield Notice(code="spread_modelled", message=f"{finding}; the figures allow for that.")
    elif not fitted.model.model.adaptive:
        yield Notice(
            code="uneven_spread",
            message=f"{finding}, but this model takes it as even. Model the spread (`spread`), or leave "
            "the choice of model to Setpoint (`model: auto`).",
        )
