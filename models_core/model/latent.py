"""From a response as it was recorded to a normal sample: its scale, its wild values, and the error that rows share."""

import re
from dataclasses import dataclass, replace

import numpy as np

from setpoint.models_core.domain.arrays import Flags, Floats
from setpoint.models_core.domain.experiment import Measured
from setpoint.models_core.domain.layout import SET_UP, Source, at_set_points
from setpoint.models_core.domain.notices import InputError, Notice, listing
from setpoint.models_core.domain.observations import Observations
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.linear.support import level_counts, supported_terms
from setpoint.models_core.model.likelihood import Events, Intervals, PseudoSample, pseudo_sample
from setpoint.models_core.model.scale import AnyScale, Count, Measurement, PassFail
from setpoint.models_core.model.shared_error import KRIGING_POINTS, SharedError, find_shared_error
from setpoint.models_core.model.transform import LOG, Logit, Transform, TransformSpec, choose_power
from setpoint.models_core.model.wild_values import wild_values
from setpoint.models_core.surfaces.auto import POLYNOMIAL, best_kriging, can_show_other_shapes
from setpoint.models_core.surfaces.base import SurfaceSpec
from setpoint.models_core.surfaces.polynomial import TermsSpec
from setpoint.models_core.surfaces.validation import fit_once

# With fewer rows nothing is found: a few round numbers are as likely to be an example as a coarse gauge.
LEAST_ROWS = 8
# The scale is chosen on at most this many rows.
MOST_ROWS = 2000
# The log evidence by which a transform, or a count, must beat the plain measurement.
TRANSFORM_ODDS, COUNT_ODDS = 3.0, 0.0
# Whole numbers may be counts if their least is at most this, and this share of their median.
NEAR_ZERO, NEAR_ZERO_SHARE = 5, 0.5
MOST_GRADES, FEW_MARKS = 10, 40

_GRADE = re.compile(r"grade|rating|score|rank|class|\bnote\b|等级|评分")
_SHARE = re.compile(
    r"yield|conversion|(?<!im)purity|recovery|selectivity|efficiency|ausbeute|收率|良率|转化率|纯度"
)
_POSITIVE = re.compile(
    r"impurit|roughness|porosity|moisture|concentration|contamin|residu(e|al)|particle|杂质"
)


@dataclass(frozen=True)
class Latent:
    """`sample` is on the latent scale, for the rows of `measured`; `wild` are the rows that were set aside.

    `pseudo` is set where the observations are not exact normal values.
    """

    measured: Measured
    wild: Measured | None
    scale: AnyScale
    sample: Sample
    shared: SharedError
    pseudo: PseudoSample | None
    notices: list[Notice]


def latent_sample(measured: Measured, transform: TransformSpec | None, model: SurfaceSpec) -> Latent:
    latent = _with_scale(measured, transform, model)
    # Least squares takes the settings as they stand, and is not misled: it does not weigh rows by their groups.
    return latent if isinstance(model, TermsSpec) else replace(latent, sample=at_set_points(latent.sample))


def _with_scale(measured: Measured, transform: TransformSpec | None, model: SurfaceSpec) -> Latent:
    spec, wild, notices = measured.spec, None, list[Notice]()
    finds = model.adaptive and len(measured.sample) >= LEAST_ROWS and not _is_exact(measured.sample)
    if spec.type == "pass_fail":
        parts, passing = int(measured.observations.trials.sum()), measured.observations.pass_label
        return _on_scale(
            measured, PassFail(counts_passes=spec.counts_passes, parts=parts, pass_label=passing)
        )
    untyped = finds and spec.type is None and transform is None
    counts = spec.type == "count" or (untyped and not _are_grades(measured) and _are_counts(measured))
    if finds and (flags := _wild(measured, counts)).any():
        measured, wild = measured.rows(~flags), measured.rows(flags)
    if counts:
        message = (
            f"'{spec.name}' is read as a count. If it is a rounded measurement, say so (`type: measurement`)."
        )
        notices = [] if spec.type else [Notice(code="type_found", message=message)]
        return replace(_on_scale(measured, Count()), wild=wild, notices=notices)
    scale = _with_resolution(measured, _bounds(measured, finds, notices), finds, notices)
    if transform is not None:
        latent = _on_scale(measured, scale.replace(transform=_stated(transform, measured, scale, model)))
    else:
        latent = _on_scale(measured, scale)
        if finds and (better := _better_transform(latent, scale)):
            latent = _on_scale(measured, scale.replace(transform=better))
            message = (
                f"'{spec.name}' is modelled on the {better.name} scale, which fits it better. Limits and "
                "results stay in its own units. It can be modelled as measured instead (`transform: none`)."
            )
            notices.append(Notice(code="transform_found", message=message))
    if (censored := measured.observations.inexact).any():
        rows = listing(np.unique(measured.row_numbers[censored]))
        notices.append(
            Notice(
                code="censored",
                message=f"'{spec.name}' is known only to lie above or below a value in row {rows}; the figures "
                "allow for that.",
            )
        )
    return replace(latent, wild=wild, notices=notices)


def _wild(measured: Measured, counts: bool) -> Flags:
    sample, bounds = measured.sample.without_blocks(), measured.observations.inexact
    if counts:
        # Anscombe's root gives a Poisson count a variance of a quarter.
        return wild_values(sample.with_y(np.sqrt(sample.y + 3 / 8)), bounds, 1 / 4)
    step = measured.spec.resolution or grid_step(sample.y[~bounds]) or 0
    return wild_values(sample, bounds, step**2 / 3)


def _is_exact(sample: Sample) -> bool:
    """Values that a polynomial meets without noise are computed, not measured. Tied replicates prove nothing,
    and nor do a few marks of a gauge on a design of few levels.
    """
    if sample.points.pure_error_df or np.ptp(sample.y) == 0:
        return False
    step, levels = grid_step(sample.y), max(level_counts(sample), default=2)
    if step and levels <= 3 and np.ptp(sample.y) <= FEW_MARKS * step:
        return False
    return (
        fit_once(POLYNOMIAL, sample.without_blocks().thinned(MOST_ROWS)).noise_variance
        < 1e-8 * sample.y.var()
    )


def _on_scale(measured: Measured, scale: AnyScale) -> Latent:
    sample, values = measured.sample.without_blocks(), measured.observations
    if not isinstance(scale, Measurement):
        trials = values.trials if isinstance(scale, PassFail) else None
        events = Events.of(values.values * values.trials, trials)
        pseudo = pseudo_sample(sample, events)
        shared = SharedError([], [])
        if measured.sources:
            # Before the groups are known, their error passes for each row's own.
            own = replace(
                pseudo.sample,
                weights=1
                / np.maximum(
                    1 / pseudo.sample.weights - 0.7 * pseudo.noise_variance, 0.3 / pseudo.sample.weights
                ),
            )
            shared = find_shared_error(own, measured.sources)
        if shared.found:
            pseudo = pseudo_sample(replace(sample, shared=shared.effects), events)
        return Latent(measured, None, scale, pseudo.sample, shared, pseudo, [])
    intervals = latent_intervals(measured.observations, scale)
    if scale.transform or intervals:
        sample = sample.with_y(intervals.start()[0] if intervals else scale.latent(sample.y))
    if intervals and scale.resolution and measured.sources:
        shared = _shared_behind_a_gauge(sample, intervals, measured.sources)
    else:
        shared = find_shared_error(sample, measured.sources)
    sample = replace(sample, shared=shared.effects) if shared.found else sample
    if intervals is None:
        return Latent(measured, None, scale, sample, shared, None, [])
    pseudo = pseudo_sample(sample, intervals)
    return Latent(measured, None, scale, pseudo.sample, shared, pseudo, [])


def _shared_behind_a_gauge(sample: Sample, intervals: Intervals, sources: list[Source]) -> SharedError:
    """Tied readings hide the noise within a group, so each is moved at random between its marks.

    That and the rounding add a known variance, which is taken out of the noise again.
    """
    widths = np.nan_to_num(intervals.upper - intervals.lower, posinf=0)
    blurred = sample.with_y(sample.y + widths * np.random.default_rng(0).uniform(-0.5, 0.5, len(widths)))
    shared, blur = find_shared_error(blurred, sources), np.mean(widths**2) / 6
    if not shared.found:
        return shared
    noise = POLYNOMIAL.fit(replace(blurred, shared=shared.effects).thinned(MOST_ROWS)).noise_variance
    gain = noise / max(noise - blur, noise / 3)
    found = [
        replace(
            each, source=replace(each.source, effect=replace(each.effect, ratio=gain * each.effect.ratio))
        )
        for each in shared.found
        # The parts of one set-up share their rounding too.
        if each.effect.name != SET_UP or each.effect.ratio * noise > 1.5 * blur
    ]
    return replace(shared, found=found)


def latent_intervals(recorded: Observations, scale: Measurement) -> Intervals | None:
    """None where every value is exact. A value at a physical bound stands for all the latent ones beyond it."""
    values, half = recorded.values, (scale.resolution or 0) / 2
    lower, upper = recorded.lower - half, recorded.upper + half
    for sign, bound, inner, outer in ((1, scale.minimum, upper, lower), (-1, scale.maximum, lower, upper)):
        if bound is not None and (at_bound := values == bound).any():
            outer[at_bound] = -sign * np.inf
            if scale.transform and not half:
                gaps = sign * (values - bound)
                inner[at_bound] = (
                    bound + sign * gaps[gaps > 0].min(initial=np.inf if (gaps > 0).any() else 1e-6) / 2
                )
    if (lower == upper).all():
        return None
    lower, upper = (
        np.where(np.isfinite(end), scale.latent(np.nan_to_num(end)), end) for end in (lower, upper)
    )
    widths = (upper - lower)[np.isfinite(upper - lower)]
    finite = np.where(np.isfinite(lower), lower, upper)
    # Tied readings cannot show how far below the gauge's step the noise lies.
    return Intervals(lower, upper, max(np.median(widths) / 6 if len(widths) else 0, 1e-4 * finite.std()))


def _are_grades(measured: Measured) -> bool:
    y = measured.sample.y
    whole = not (y % 1).any() and 0 <= y.min() <= y.max() <= MOST_GRADES
    return whole and measured.spec.resolution is None and bool(_GRADE.search(measured.spec.name.casefold()))


def _are_counts(measured: Measured) -> bool:
    spec, y = measured.spec, measured.sample.y
    plain = spec.resolution is None and spec.maximum is None and not measured.observations.inexact.any()
    if not plain or (y % 1).any() or not 0 <= y.min() <= min(NEAR_ZERO, NEAR_ZERO_SHARE * np.median(y)):
        return False
    sample = measured.sample.without_blocks().thinned(MOST_ROWS)
    rounded = pseudo_sample(sample, Intervals(sample.y - 0.5, sample.y + 0.5, 1 / 6))
    return pseudo_sample(sample, Events.of(sample.y)).score > rounded.score + COUNT_ODDS


def _bounds(measured: Measured, finds: bool, notices: list[Notice]) -> Measurement:
    """Those stated, or else those that its name or unit implies. The range of the data never implies one."""
    spec, y = measured.spec, measured.sample.y
    implied, bounds = _implied_bounds(spec, y) if finds else (None, None), {}
    for name, sign, stated, found, limit in (
        ("minimum", 1, spec.minimum, implied[0], spec.lower),
        ("maximum", -1, spec.maximum, implied[1], spec.upper),
    ):
        if stated is not None and (sign * y < sign * stated).any():
            rows = listing(np.unique(measured.row_numbers[sign * y < sign * stated]))
            message = (
                f"'{spec.name}' is beyond its stated {name} of {stated:g} (`{name}`) in row {rows}, so "
                "that bound is not used."
            )
            notices.append(Notice(code="bound_dropped", message=message))
        elif stated is not None:
            bounds[name] = stated
        # A limit of 100% says that a part could lie beyond it, unless the runs crowd below it.
        elif (
            found is not None
            and (sign * y >= sign * found).all()
            and (
                sign > 0
                or limit is None
                or limit < found
                or (y == found).sum() > 1
                or np.mean(found - y < 0.1 * np.ptp(y)) >= 0.15
            )
        ):
            bounds[name] = found
    near = {name: bound for name, bound in bounds.items() if np.abs(y - bound).min() < np.ptp(y)}
    if ends := [f"{name} {bound:g}" for name, bound in near.items() if getattr(spec, name) is None]:
        message = (
            f"By its name or unit, '{spec.name}' has the {listing(ends)}. If it can go further, give its "
            "true ends (`minimum`, `maximum`)."
        )
        notices.append(Notice(code="bounds_found", message=message))
    return Measurement(**bounds)


def _implied_bounds(spec: ResponseSpec, y: Floats) -> tuple[float | None, float | None]:
    words = f"{spec.name} {spec.unit or ''}".casefold()
    # An error or a change may be in per cent too, and of either sign.
    if re.search(r"error|dev|change|diff|offset|bias|delta|strength|stress|elongation", words):
        return None, None
    if re.search(r"%|percent|pct", words) or (_SHARE.search(words) and spec.unit is None):
        return 0, 100 if y.max() > 1 or not _SHARE.search(words) or "%" in words else 1
    return 0 if _POSITIVE.search(words) or re.search(r"\bpp[mb]\b", words) else None, None


def _with_resolution(
    measured: Measured, scale: Measurement, finds: bool, notices: list[Notice]
) -> Measurement:
    """A step matters only where it is as large as the scatter that is left."""
    spec, sample = measured.spec, measured.sample.without_blocks()
    step = spec.resolution
    if finds and spec.type is None and _are_grades(measured):
        message = (
            f"'{spec.name}' is read as whole grades. If it is a rounded measurement, say so "
            "(`type: measurement`)."
        )
        notices.append(Notice(code="type_found", message=message))
        return scale.replace(resolution=1, graded=True)
    if step is None and finds:
        step = grid_step(sample.y[~measured.observations.inexact])
        if step is None or step**2 < fit_once(POLYNOMIAL, sample.thinned(MOST_ROWS)).noise_variance:
            return scale
        message = (
            f"'{spec.name}' is recorded in steps of {step:g}, which is coarse beside its noise, so each value counts "
            "as anywhere between two marks. If the values are exact, say so (`resolution: 0`)."
        )
        notices.append(Notice(code="resolution_found", message=message))
    if not step:
        return scale
    span = np.inf if spec.minimum is None or spec.maximum is None else spec.maximum - spec.minimum
    return scale.replace(resolution=step, graded=bool(spec.resolution) and span <= MOST_GRADES * step)


def grid_step(y: Floats) -> float | None:
    gaps = np.diff(np.unique(y))
    for step in gaps.min() / np.arange(1, 4) if len(gaps) else ():
        if np.abs(gaps / step - np.round(gaps / step)).max() < 1e-3:
            return float(f"{step:.6g}")
    return None


def _stated(
    spec: TransformSpec, measured: Measured, scale: Measurement, model: SurfaceSpec
) -> Transform | None:
    sample = measured.sample
    if spec.type != "logit":
        terms = (
            model.resolve(sample.space)
            if isinstance(model, TermsSpec)
            else supported_terms(measured.sample.without_blocks())
        )
        return choose_power(
            spec, sample if isinstance(model, TermsSpec) else measured.sample.without_blocks(), terms
        )
    minimum = 0 if scale.minimum is None else scale.minimum
    maximum = (1 if sample.y.max() <= 1 else 100) if scale.maximum is None else scale.maximum
    at_end = [
        (sample.y == end).any() and own is None
        for end, own in ((minimum, scale.minimum), (maximum, scale.maximum))
    ]
    if sample.y.min() < minimum or sample.y.max() > maximum or any(at_end):
        raise InputError(
            "out_of_range",
            f"The logit needs values between two bounds, but '{sample.name}' runs from {sample.y.min():g} to "
            f"{sample.y.max():g}. Give its `minimum` and `maximum`.",
        )
    return Logit(minimum=minimum, maximum=maximum)


def _better_transform(latent: Latent, scale: Measurement) -> Transform | None:
    """By evidence, with the transform's Jacobian. Over a narrow range a transform is as good as a straight line."""
    y, candidates = latent.measured.sample.y, list[Transform]()
    if (y.min() > 0 or scale.minimum == 0) and y.max() > 1.5 * y.min():
        candidates.append(LOG)
    if (
        scale.minimum is not None
        and scale.maximum is not None
        and scale.maximum - y.min() > 1.5 * (scale.maximum - y.max())
    ):
        candidates.append(Logit(minimum=scale.minimum, maximum=scale.maximum))
    if not candidates:
        return None
    rows = np.random.default_rng(0).permutation(len(y)) < MOST_ROWS
    measured = latent.measured.rows(rows)
    sample = replace(
        measured.sample.without_blocks(), shared=tuple(effect.rows(rows) for effect in latent.shared.effects)
    )
    scores = [_evidence(measured, sample, scale.replace(transform=each)) for each in (None, *candidates)]
    best = int(np.argmax(scores[1:]))
    if scores[1 + best] <= scores[0] + TRANSFORM_ODDS:
        return None
    # What a quadratic misses of a peak is skewed too. A transform must also beat Kriging on the plain scale.
    sample = at_set_points(sample).thinned(KRIGING_POINTS)
    if (
        latent.pseudo is None
        and can_show_other_shapes(sample)
        and np.isfinite(moved := candidates[best].forward(sample.y)).all()
    ):
        gains = [_kriging_gain(each) for each in (sample, sample.with_y(moved))]
        if scores[1 + best] + gains[1] <= scores[0] + gains[0] + TRANSFORM_ODDS:
            return None
    return candidates[best]


def _kriging_gain(sample: Sample) -> float:
    """In log evidence, over the polynomial."""
    return max(best_kriging(sample)[2] - fit_once(POLYNOMIAL, sample).log_bayes_factor(sample), 0)


def _evidence(measured: Measured, sample: Sample, scale: Measurement) -> float:
    if intervals := latent_intervals(measured.observations, scale):
        exact = sample.y[intervals.lower == intervals.upper]
        return pseudo_sample(sample, intervals).score + (
            scale.transform.log_slope(exact).sum() if scale.transform else 0
        )
    # The constant's flat prior uses up one row.
    jacobian = (len(sample) - 1) * scale.transform.log_slope(sample.y).mean() if scale.transform else 0
    surface = fit_once(POLYNOMIAL, sample.with_y(scale.latent(sample.y)))
    return surface.log_evidence + jacobian
