"""Kind `capability`: are these measured parts from a stable process, and how well does it fit the limits?"""

from dataclasses import dataclass

import numpy as np
from pydantic import Field
from scipy.special import ndtr

from setpoint.models_core.analyses.kind import Inputs, Kind, Outcome, Result, Sheet, TableRequest
from setpoint.models_core.domain.arrays import Floats, Ints
from setpoint.models_core.domain.coding import is_constant
from setpoint.models_core.domain.definition import units_of
from setpoint.models_core.domain.experiment import included_rows
from setpoint.models_core.domain.layout import GroupColumns
from setpoint.models_core.domain.notices import InputError, Notice, listing
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.domain.responses import MAX_RESPONSES, ResponseSpec, measured_only
from setpoint.models_core.domain.spec import ExcludedRows, Name, Record
from setpoint.models_core.domain.table import Table
from setpoint.models_core.model.latent import grid_step
from setpoint.models_core.monitoring.capability import CapabilityStudy
from setpoint.models_core.monitoring.control_chart import ChartType, Finding
from setpoint.models_core.monitoring.skew import PowerTransform, Readings, Shape, weigh_transforms

LEAST_PARTS, FEW_PARTS, FEW_READINGS = 3, 30, 5
# In sds of the readings. Rounding to these steps adds 0.04% and 2% to the sd.
STATED_STEP, FOUND_STEP = 0.1, 0.7
MOST_POINTS, MOST_BINS = 500, 40
FINDINGS: dict[Finding, str] = {
    "outlying_point": "a point lies far outside the control limits",
    "wandering_level": "its level wanders",
    "step": "its level has shifted",
    "changing_spread": "its spread changes",
}


class CapabilityResponse(ResponseSpec):
    """A measured characteristic and its limits. With `columns`, each row is a subgroup."""

    transform: Shape = Field(
        "auto", description="The scale to judge it on. Default: one that evens out any skew (`auto`)."
    )


class CapabilityRequest(TableRequest):
    responses: list[CapabilityResponse] = Field(
        min_length=1, max_length=MAX_RESPONSES, description="The measured characteristics."
    )
    group: GroupColumns | None = Field(
        None, description="Columns that name the subgroup. Default: single parts.", examples=[["sample"]]
    )
    time: Name | None = Field(None, description="The column that orders the rows. Default: as they come.")
    exclude_rows: ExcludedRows = Field(default_factory=list)
    baseline: int | None = Field(
        None,
        ge=2,
        le=10**9,
        description="Only this many first points give the indices and control limits; later ones are held to them.",
    )
    confidence: float = Field(
        0.95, ge=0.5, le=0.999, description="How sure the intervals around the indices are."
    )
    significance: float = Field(
        0.05, ge=1e-6, le=0.5, description="The chance of calling a stable process unstable."
    )


class ChartTrack(Record):
    """Points against their three-sigma limits. Of very many, those outside and an even sample are kept."""

    points: list[int] = Field(description="Each one's place in the order, from 1.")
    labels: list[str] = Field(description="Its subgroup, or its row.")
    values: list[float]
    centre: list[float]
    lower: list[float]
    upper: list[float]
    out: list[str] = Field(description="The labels of the points outside the limits.")


class ControlChart(Record):
    type: ChartType
    level: ChartTrack = Field(description="Means or single values, in the response's units.")
    spread: ChartTrack = Field(description="Ranges, moving ranges or sds, on the transformed scale.")


class PartCounts(Record):
    edges: list[float]
    counts: list[int]
    expected: list[float] = Field(description="The counts under the fitted distribution.")


class ResponseCapability(Record):
    name: str
    lower: float | None = Field(None, description="Its specification limit.")
    upper: float | None = Field(None, description="Its specification limit.")
    count: int = Field(description="The parts behind the indices.")
    mean: float
    sd: float
    within_sd: float = Field(description="Short-term. After a transform, as it is at the median.")
    transform: str = Field(description="`none`, `log`, `sqrt` or `power`.")
    cp: float | None = Field(None, description="The tolerance over six short-term sds. Needs both limits.")
    cp_lower: float | None = None
    cp_upper: float | None = None
    cpk: float | None = Field(None, description="The distance to the nearer limit over three short-term sds.")
    cpk_lower: float | None = None
    cpk_upper: float | None = None
    pp: float | None = Field(None, description="As `cp`, with the overall sd.")
    pp_lower: float | None = None
    pp_upper: float | None = None
    ppk: float | None = Field(None, description="As `cpk`, with the overall sd.")
    ppk_lower: float | None = None
    ppk_upper: float | None = None
    ppm: float | None = Field(None, description="Parts per million expected outside the limits.")
    ppm_lower: float | None = None
    ppm_upper: float | None = None
    out_of_limits: int = Field(description="Parts that were measured outside the limits.")
    stable: bool | None = Field(description="Null with a single subgroup, or no short-term variation.")
    findings: list[str] = Field(description=f"Why it is not stable: {listing(FINDINGS)}.")
    control_chart: ControlChart
    histogram: PartCounts


class CapabilityResult(Result):
    responses: list[ResponseCapability]

    def sheets(self) -> list[Sheet]:
        indices = ("cp", "cpk", "pp", "ppk", "ppm")
        intervals: list[list[float | str | bool | None]] = [
            [each.name, index, *(getattr(each, index + end) for end in ("", "_lower", "_upper"))]
            for each in self.responses
            for index in indices
            if getattr(each, index) is not None
        ]
        parts = ("count", "out_of_limits", "mean", "sd", "within_sd", "transform")
        capability = (
            Sheet.of("Capability", self.responses, "name", *indices, "stable")
            .beside("name", "upper limit", {each.name: each.upper for each in self.responses})
            .beside("name", "lower limit", {each.name: each.lower for each in self.responses})
        )
        return [
            capability.beside("name", "unit", self.units),
            Sheet("Intervals", ["name", "index", "estimate", "lower", "upper"], intervals),
            Sheet.of("Parts", self.responses, "name", *parts).beside("name", "unit", self.units),
        ]


@dataclass(frozen=True)
class Parts:
    """One response's values in order, with each subgroup's size and label."""

    spec: CapabilityResponse
    readings: Readings
    sizes: Ints
    labels: list[str]
    baseline: Readings
    missing_rows: Ints


def check(inputs: Inputs, request: CapabilityRequest) -> list[Parts]:
    table = inputs.require_table()
    rows = np.flatnonzero(included_rows(table, request.exclude_rows))
    if request.time is not None:
        times = table.values[table.find(request.time)][rows]
        if times.dtype == object or np.isnan(times).any():
            raise InputError("missing_time", f"'{request.time}' needs a time or a number in every row.")
        rows = rows[np.argsort(times, kind="stable")]
    names = list(zip(*map(table.labels, request.group or ()), strict=True))
    # A row without a label is a subgroup of its own.
    keys = [names[row] if names and None not in names[row] else (f"row {row + 1}",) for row in rows.tolist()]
    places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
    subgroup = np.array([places[key] for key in keys], dtype=np.intp)
    order, labels = np.argsort(subgroup, kind="stable"), [" / ".join(key) for key in places]
    return [
        _parts(table, spec, rows[order], subgroup[order], labels, request.baseline)
        for spec in measured_only(request.responses)
    ]


def _parts(
    table: Table,
    spec: CapabilityResponse,
    rows: Ints,
    subgroup: Ints,
    labels: list[str],
    baseline: int | None,
) -> Parts:
    if spec.type not in (None, "measurement"):
        raise InputError("bad_option", f"Capability indices need measurements, and '{spec.name}' is not one.")
    lower, upper = np.stack([table.intervals(name) for name in spec.columns or [spec.name]], axis=2)[:, rows]
    present = ~np.isnan(lower)
    values = np.where(np.isfinite(lower), lower, upper)[present]
    side = (np.isinf(upper) * 1.0 - np.isinf(lower))[present]
    used, sizes = np.unique(np.repeat(subgroup, present.sum(axis=1)), return_counts=True)
    count = sizes[:baseline].sum()
    exact = values[:count][side[:count] == 0]
    if len(exact) < LEAST_PARTS:
        raise InputError(
            "too_few_runs",
            f"'{spec.name}' has {len(exact)} measured values; at least {LEAST_PARTS} are needed.",
        )
    if is_constant(exact):
        raise InputError(
            "constant_response", f"'{spec.name}' is {exact[0]:g} in every row. Measure it with a finer gauge."
        )
    if spec.type is None and np.isin(values, (0, 1)).all():
        raise InputError(
            "bad_option",
            f"Capability indices need measurements, and '{spec.name}' holds only 0 and 1. If a gauge read those, "
            "say so (`type: measurement`).",
        )
    if sizes[:baseline].max() == 1 < sizes.max():
        raise InputError("bad_option", "The `baseline` needs a subgroup of two parts or more. Lengthen it.")
    if spec.transform in ("log", "sqrt") and values.min() <= 0:
        raise InputError(
            "bad_transform", f"`{spec.transform}` needs '{spec.name}' above 0 in every row. Use `auto`."
        )
    readings = Readings(values, side, _coarse_step(spec, exact))
    return Parts(
        spec,
        readings,
        sizes,
        [labels[at] for at in used],
        readings.at(slice(count)),
        np.sort(rows[~present.all(axis=1)]) + 1,
    )


def _coarse_step(spec: CapabilityResponse, values: Floats) -> float:
    """The gauge's step, as stated or found; 0 where it is too fine to matter."""
    if spec.resolution is not None:
        if spec.resolution > 1.01 * np.ptp(values):
            raise InputError(
                "bad_option",
                f"The values of '{spec.name}' span only {np.ptp(values):g}, so its gauge's step (`resolution`) "
                f"cannot be {spec.resolution:g}.",
            )
        return spec.resolution if spec.resolution > STATED_STEP * values.std() else 0
    step = grid_step(values) if 2 * len(np.unique(values)) <= len(values) else None
    return step if step and step > FOUND_STEP * values.std() else 0


def run(inputs: Inputs, request: CapabilityRequest, progress: Progress) -> Outcome[CapabilityResult]:
    responses, notices = [], []
    for done, parts in enumerate(check(inputs, request)):
        progress(done / len(measured_only(request.responses)))
        possible = parts.readings.values
        if (parts.spec.lower or 0) < 0:
            # A limit below zero shows that the characteristic does not start there.
            possible = np.append(possible, parts.spec.lower or 0)
        transforms, weights = weigh_transforms(parts.baseline, parts.spec.transform, possible)
        limits = _missable_limits(parts, transforms[0])
        study = CapabilityStudy(
            parts.readings,
            parts.sizes,
            request.baseline,
            limits,
            transforms,
            weights,
            parts.spec.transform == "auto",
        )
        responses.append(_described(study, parts, request))
        notices += _notices(study, parts, responses[-1])
    summary = " ".join(_in_words(each, request.confidence) for each in responses)
    return Outcome(
        CapabilityResult(summary=summary, units=units_of(*request.responses), responses=responses), notices
    )


def _missable_limits(parts: Parts, transform: PowerTransform) -> Floats:
    """(2,) limits, infinite where there is none or where no part can pass it."""
    spec, values = parts.spec, parts.readings.values
    lower, upper = -np.inf if spec.lower is None else spec.lower, np.inf if spec.upper is None else spec.upper
    rises_from_below = transform.power < 1 and transform.unit > 0
    least = 0 if spec.minimum is None and lower == 0 and rises_from_below else spec.minimum
    if least is not None and lower <= least <= values.min():
        lower = -np.inf
    if spec.maximum is not None and values.max() <= spec.maximum <= upper:
        upper = np.inf
    return np.array([lower, upper])


def _described(study: CapabilityStudy, parts: Parts, request: CapabilityRequest) -> ResponseCapability:
    base, transform = study.estimated_from, study.transforms[0]
    testable = len(parts.sizes) > 1 and base.within[0] > 0
    tests = study.subgroups.stability_p_values(base) if testable else {}
    findings = [finding for finding, p in tests.items() if p < request.significance / len(tests)]
    values = transform.inverse(base.values)
    counts, edges = np.histogram(
        values, min(MOST_BINS, int(np.sqrt(len(values))) + 1, len(np.unique(values)))
    )
    step, (mean, within_sd, sd) = parts.readings.step, study.true_normal
    if step and np.ptp(values) < MOST_BINS * step:
        counts, edges = np.histogram(values, np.arange(values.min() - step / 2, values.max() + step, step))
    below = ndtr((transform(edges) - mean) / sd)
    return ResponseCapability.model_validate(
        {
            "name": parts.spec.name,
            "lower": parts.spec.lower,
            "upper": parts.spec.upper,
            "count": len(values),
            "mean": values.mean(),
            "sd": values.std(ddof=1) * sd / base.values.std(ddof=1),
            "within_sd": within_sd,
            "transform": transform.name,
            "out_of_limits": int(study.misses.sum()),
            "stable": not findings if testable else None,
            "findings": findings,
            "control_chart": _control_chart(study, parts.labels),
            "histogram": PartCounts(
                edges=edges.tolist(), counts=counts.tolist(), expected=(len(values) * np.diff(below)).tolist()
            ),
        }
        | {
            name + end: value
            for name, found in study.indices(request.confidence).items()
            for end, value in (("", found.value), ("_lower", found.lower), ("_upper", found.upper))
        }
    )


def _control_chart(study: CapabilityStudy, labels: list[str]) -> ControlChart:
    subgroups, base = study.subgroups, study.estimated_from
    sd, bands = base.within[0], np.array([[0], [-3], [3]])
    level = np.vstack([subgroups.means, base.values.mean() + bands * sd / np.sqrt(subgroups.sizes)])
    at, spreads, expected, scatter = subgroups.spreads(base.chart_type)
    return ControlChart(
        type=base.chart_type,
        level=_track(np.arange(len(labels)), study.transforms[0].inverse(level), labels),
        spread=_track(at, np.vstack([spreads, np.maximum(sd * (expected + bands * scatter), 0)]), labels),
    )


def _track(places: Ints, lines: Floats, labels: list[str]) -> ChartTrack:
    """`lines` (4, m): the values, the centre line and the two limits."""
    out = np.flatnonzero((lines[0] < lines[2]) | (lines[0] > lines[3]))
    out = out[:: 1 + len(out) // MOST_POINTS]
    kept = np.union1d(out, np.arange(0, len(places), 1 + (len(places) - 1) // MOST_POINTS))
    values, centre, lower, upper = lines[:, kept].tolist()
    return ChartTrack(
        points=(places[kept] + 1).tolist(),
        labels=[labels[at] for at in places[kept]],
        values=values,
        centre=centre,
        lower=lower,
        upper=upper,
        out=[labels[at] for at in places[out]],
    )


def _notices(study: CapabilityStudy, parts: Parts, found: ResponseCapability) -> list[Notice]:
    bounds, readings = np.count_nonzero(parts.readings.open_side), len(np.unique(parts.baseline.values))
    conditions = {
        "unstable": (
            found.stable is False,
            "is not stable, so its indices describe these parts and may not hold for later ones. Find the cause first.",
        ),
        "tail_too_thin": (
            study.tail_is_too_thin,
            "has more parts outside the limits than its fitted distribution allows. Its ppm is therefore the "
            "counted share, and its indices are too high. Check those parts.",
        ),
        "transform_found": (
            found.transform != "none" and parts.spec.transform == "auto",
            f"is skewed, so it is judged on a {found.transform} scale. It can be judged as measured instead "
            "(`transform: none`).",
        ),
        "heavy_tails": (
            study.heavy_tails,
            "has more far-out values than a bell curve allows, so its indices are held down to match how often "
            "it misses. Check the farthest parts. The textbook's indices take the values as they are "
            "(`transform: none`).",
        ),
        "not_normal": (
            study.fits_poorly(),
            "does not follow the fitted distribution, so its ppm may be far off. Look for mixed streams.",
        ),
        "few_parts": (found.count < FEW_PARTS, f"has only {found.count} parts: go by the intervals."),
        "coarse_gauge": (
            readings < min(FEW_READINGS, found.count / 2) or found.within_sd == 0,
            "is read too coarsely to show its short-term variation well. Use a finer gauge.",
        ),
        "resolution_found": (
            parts.readings.step > 0 and parts.spec.resolution is None,
            f"is recorded in steps of {parts.readings.step:g}, so each value counts as anywhere between two marks. "
            "If the values are exact, say so (`resolution: 0`).",
        ),
        "censored": (
            bounds > 0,
            f"is known only to lie beyond a bound in {bounds} cells; the figures allow for that.",
        ),
        "missing_response": (
            len(parts.missing_rows) > 0,
            f"is missing in row {listing(parts.missing_rows)}; the other values still count.",
        ),
    }
    return [
        Notice(code=code, message=f"'{found.name}' {words}")
        for code, (holds, words) in conditions.items()
        if holds
    ]


def _in_words(found: ResponseCapability, confidence: float) -> str:
    if found.ppk is None:
        words = f"'{found.name}' has no limit that it could miss, and so no indices."
    else:
        short_term = "" if found.cpk is None else f"Cpk {found.cpk:.2f} and "
        ppm = f"about {float(f'{found.ppm:.2g}'):,.10g}" if (found.ppm or 0) >= 0.1 else "under 0.1"
        words = (
            f"'{found.name}' has {short_term}Ppk {found.ppk:.2f} ({100 * confidence:g}% interval "
            f"{found.ppk_lower:.2f} to {found.ppk_upper:.2f}), with {ppm} parts per million outside the limits."
        )
    out = found.control_chart.level.out
    if found.stable is None:
        return f"{words} Its stability cannot be judged."
    if found.stable:
        return f"{words} It is stable{', with no point farther out than chance allows' * bool(out)}."
    reasons = listing(text for finding, text in FINDINGS.items() if finding in found.findings)
    return f"{words} It is not stable: {reasons}." + f" Outside the control limits: {listing(out)}." * bool(
        out
    )


KIND = Kind(
    name="capability",
    purpose="Give Cp, Cpk, Pp, Ppk and ppm for measured parts, and say whether the process is stable.",
    request=CapabilityRequest,
    result=CapabilityResult,
    check=check,
    run=run,
    heavy_imports=("scipy.stats",),
)
