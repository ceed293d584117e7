import numpy as np

from setpoint.models_core.analyses.capability import (
    CapabilityRequest,
    CapabilityResponse,
    CapabilityResult,
    ChartTrack,
    PartCounts,
)
from setpoint.models_core.domain.model import StoredModel
from setpoint.models_core.domain.responses import measured_only
from setpoint.services.reports.charts import GREY, INK, RED, axis, chart, dots, line, rules, trace
from setpoint.services.reports.opening import (
    ppk_figure,
)
from setpoint.services.reports.view import Chart, Figure, Section, View

_MOST_FIGURES = 12
_TRACKS = {"individuals": ("value", "moving range"), "xbar_r": ("mean", "range"), "xbar_s": ("mean", "sd")}


def view(request: CapabilityRequest, result: CapabilityResult, model: StoredModel | None) -> View:
    figures, histograms, tracks = [], [], []
    for spec, found in zip(measured_only(request.responses), result.responses, strict=True):
        name, control = result.titled(spec.name), found.control_chart
        if found.ppk is not None:
            interval = f"{found.ppk_lower:.2f} to {found.ppk_upper:.2f}"
            figures.append(ppk_figure(f"Ppk of {spec.name}", found.ppk, interval))
        if found.stable is not None:
            state = "stable" if found.stable else "not stable"
            figures.append(Figure(f"Process of {spec.name}", state, tone="good" if found.stable else "bad"))
        histograms.append(_histogram(name, found.histogram, spec))
        for what, track in zip(_TRACKS[control.type], (control.level, control.spread), strict=True):
            tracks.append(_control_chart(name, what, track, request.baseline))
    limits = "Bars count the parts, and the curve is the fitted distribution. Red dashes are the limits."
    stability = "Red dashes are the control limits, three short-term sds from the centre line."
    stability += " The dotted line ends the baseline." * (request.baseline is not None)
    return View(
        "Process capability",
        figures[:_MOST_FIGURES],
        [
            Section("Parts against the limits", limits, histograms),
            Section("Control charts", stability, tracks),
        ],
        result.sheets()[:1],
    )


def _histogram(name: str, histogram: PartCounts, spec: CapabilityResponse) -> Chart:
    edges = np.array(histogram.edges)
    middles = (edges[1:] + edges[:-1]) / 2
    traces = [
        trace("bar", middles, histogram.counts, marker={"color": GREY}),
        line(middles, histogram.expected),
    ]
    ends = [end for end in (edges[0], edges[-1], spec.lower, spec.upper) if end is not None]
    margin = 0.05 * (max(ends) - min(ends))
    x = axis(name, range=[min(ends) - margin, max(ends) + margin])
    return chart(name, traces, x, axis("parts"), shapes=rules("x", [spec.lower, spec.upper]), bargap=0.05)


def _control_chart(name: str, what: str, track: ChartTrack, baseline: int | None) -> Chart:
    outside = set(track.out)
    colours = [RED if label in outside else INK for label in track.labels]
    traces = [
        line(track.points, track.centre, width=1),
        *(
            line(track.points, limit, colour=RED, dash="dash", width=1.5)
            for limit in (track.lower, track.upper)
        ),
        line(track.points, track.values, colour=GREY, width=1),
        dots(track.points, track.values, labels=track.labels, color=colours, size=7),
    ]
    end = rules("x", [baseline + 0.5] if baseline else [], INK, "dot")
    return chart(f"{name}: {what}", traces, axis("order"), axis(what), shapes=end)
