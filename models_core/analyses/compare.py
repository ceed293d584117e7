"""Kind `compare`: which method predicts each response best."""

from collections import Counter
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from setpoint.models_core.analyses.kind import (
    Inputs,
    Kind,
    Outcome,
    Result,
    Sheet,
    TableRequest,
    heading,
)
from setpoint.models_core.domain.definition import units_of
from setpoint.models_core.domain.experiment import Measured
from setpoint.models_core.domain.factors import MAX_FACTORS, FactorSpec
from setpoint.models_core.domain.layout import SET_UP, RowOptions
from setpoint.models_core.domain.notices import InputError, Notice
from setpoint.models_core.domain.progress import Progress, stage, stages
from setpoint.models_core.domain.remembering import remembering_fits
from setpoint.models_core.domain.responses import MAX_RESPONSES, ResponseSpec, measured_only
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.spec import Record
from setpoint.models_core.model.holdout import split_experiment
from setpoint.models_core.model.shared_error import find_shared_error
from setpoint.models_core.surfaces.auto import AutoSpec
from setpoint.models_core.surfaces.base import SurfaceSpec
from setpoint.models_core.surfaces.blend import Member
from setpoint.models_core.surfaces.comparison import (
    Contest,
    MethodScore,
    NoiseCurve,
    NoiseStudy,
    Quantity,
    by_setting,
    quantities_of,
)
from setpoint.models_core.surfaces.ensemble import EnsembleSpec, paper_members
from setpoint.models_core.surfaces.methods import ModelSpec

QUANTITIES = {"mean": "average", "sd": "spread"}
METHODS = {
    "auto": "Setpoint's own choice",
    "linear": "straight lines",
    "interaction": "straight lines with interactions",
    "quadratic": "the quadratic",
    "polynomial": "the chosen polynomial",
    "local_linear": "local straight lines",
    "mrr1": "a blend of polynomial and local fit",
    "mrr2": "a polynomial with local corrections",
    "rbf": "a flexible surface through the runs",
    "lssvr": "a flexible surface near the runs",
    "kriging": "Kriging",
    "encompassing": "a blend of the methods that add something",
    "equal": "an equal blend of methods",
    "stacking": "a weighted blend of methods",
    "bma": "an average of simpler quadratics",
}


class CompareRequest(RowOptions, TableRequest):
    factors: list[FactorSpec] = Field(min_length=1, max_length=MAX_FACTORS, description="The settings.")
    responses: list[ResponseSpec] = Field(
        min_length=1, max_length=MAX_RESPONSES, description="What to predict."
    )
    methods: list[ModelSpec] | None = Field(
        None,
        min_length=1,
        max_length=20,
        description="Default: six single methods, four blends of them, and Setpoint's own choice (`auto`).",
    )
    test_rows: list[Annotated[int, Field(ge=1, le=10**9)]] = Field(
        default_factory=list,
        max_length=100_000,
        description="Rows, from 1, kept out of every fit and choice.",
        examples=[[21, 22]],
    )
    noise_multiples: list[Annotated[float, Field(gt=0, le=100)]] = Field(
        default_factory=list,
        max_length=20,
        description="Also compare on simulated repeat runs, with the noise multiplied by each of these.",
        examples=[[0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 3.5, 4]],
    )
    noise_repeats: int = Field(5, ge=1, le=200, description="Simulations at each multiple of the noise.")

    def specs_by_label(self) -> dict[str, SurfaceSpec]:
        ensembles = [EnsembleSpec(rule=rule) for rule in ("encompassing", "equal", "stacking", "bma")]
        specs: list[SurfaceSpec] = [*(self.methods or [*paper_members(), *ensembles, AutoSpec()])]
        counts = Counter(spec.label for spec in specs)
        return {
            spec.label + (f" ({place})" if counts[spec.label] > 1 else ""): spec
            for place, spec in enumerate(specs, 1)
        }


class Comparison(Record):
    name: str
    quantity: Quantity = Field(description="Each setting's mean, or the sd of its replicates.")
    best: str | None = Field(description="The method with the least out-of-fold RMSE.")
    methods: list[MethodScore]
    encompassing: list[Member] = Field(description="The tests of the first ensemble that has members.")
    noise_study: list[NoiseCurve]

    def sheets(self, titled: str) -> list[Sheet]:
        """`titled` is the response's name with its unit."""
        subject = f"the {self.quantity} of {titled}"
        sizes = [(part, size) for part in ("out_of_fold", "test") for size in ("rmse", "max_abs", "mean_abs")]
        sizes = [(part, size) for part, size in sizes if any(getattr(each, part) for each in self.methods)]
        rows = [
            [each.method, *(getattr(getattr(each, part), size, None) for part, size in sizes)]
            for each in self.methods
        ]
        sheets = [Sheet(f"Errors for {subject}", ["method", *(heading(f"{p}_{s}") for p, s in sizes)], rows)]
        if self.encompassing:
            sheets.append(
                Sheet.of(f"Encompassing tests for {subject}", self.encompassing, *Member.model_fields)
            )
        if self.noise_study:
            columns = ["method", *(f"× {multiple:g}" for multiple in self.noise_study[0].multiples)]
            sheets.append(
                Sheet(f"Noise study for {subject}", columns, [[c.method, *c.rmse] for c in self.noise_study])
            )
        return sheets


class CompareResult(Result):
    responses: list[Comparison]

    def sheets(self) -> list[Sheet]:
        return [
            sheet
            for comparison in self.responses
            for sheet in comparison.sheets(self.titled(comparison.name))
        ]


def check(
    inputs: Inputs, request: CompareRequest
) -> tuple[list[tuple[Measured, Sample | None]], list[Notice]]:
    samples, notices = split_experiment(
        inputs.require_table(), request.factors, measured_only(request.responses), request, request.test_rows
    )
    for training in (measured.sample for measured, _ in samples):
        if len(training.points) < 4:
            raise InputError(
                "too_few_runs", f"Comparing methods on '{training.name}' needs 4 or more distinct settings."
            )
        if request.noise_multiples and training.points.pure_error_ss == 0:
            raise InputError(
                "needs_replicates", f"The noise study needs replicates of '{training.name}' that differ."
            )
        for spec in request.methods or ():
            spec.check(by_setting(training, "mean"))
    return samples, notices


def run(inputs: Inputs, request: CompareRequest, progress: Progress) -> Outcome[CompareResult]:
    split, notices = check(inputs, request)
    samples = [(_with_shared_error(measured), test) for measured, test in split]
    cases: list[tuple[Sample, Sample | None, Quantity]] = []
    for (measured, _), (training, test) in zip(split, samples, strict=True):
        # The spread of verdicts and counts follows from their mean.
        has_spread = measured.spec.type not in ("pass_fail", "count")
        cases += [(training, test, each) for each in quantities_of(training) if has_spread or each == "mean"]
    comparisons = [_compare(request, *case, own_progress) for case, own_progress in stages(cases, progress)]
    for each in comparisons:
        for score in each.methods:
            if score.out_of_fold is None:
                reason = score.failure or "Without one of the settings, the others cannot support it."
                message = (
                    f"There is no score for {method_in_words(score.method)} on {_subject(each)}. {reason}"
                )
                notices.append(Notice(code="method_not_scored", message=message))
    summary = " ".join(
        f"For {_subject(each)}, new runs are predicted best by {method_in_words(each.best)}."
        if each.best
        else f"No method could be scored for {_subject(each)}."
        for each in comparisons
    )
    return Outcome(
        CompareResult(summary=summary, units=units_of(*request.responses), responses=comparisons), notices
    )


def _subject(comparison: Comparison) -> str:
    return f"the {QUANTITIES[comparison.quantity]} of '{comparison.name}'"


def method_in_words(label: str) -> str:
    """With the name that a request gives it. A label may end in its place among several of one kind."""
    name, _, place = label.partition(" ")
    return f"{METHODS.get(name, 'the method')} (`{name}`) {place}".strip()


def _with_shared_error(measured: Measured) -> Sample:
    """Each setting's mean counts once in any case, so a set-up's error needs no allowance."""
    points = len(measured.sample.points)
    sources = [
        each for each in measured.sources if each.effect.name != SET_UP or each.effect.level_count != points
    ]
    return replace(measured.sample, shared=find_shared_error(measured.sample, sources).effects)


def _compare(
    request: CompareRequest, training: Sample, test: Sample | None, quantity: Quantity, progress: Progress
) -> Comparison:
    specs, share = request.specs_by_label(), 0.3 if request.noise_multiples else 1.0
    contest = Contest(by_setting(training, quantity), by_setting(test, quantity) if test else None)
    with remembering_fits():
        scores = [
            contest.score(specs[label], label) for label, _ in stages(list(specs), stage(progress, 0, share))
        ]
    errors = {score.method: score.out_of_fold.rmse for score in scores if score.out_of_fold}
    study = NoiseStudy(request.noise_multiples, request.noise_repeats, request.seed)
    return Comparison(
        name=training.name,
        quantity=quantity,
        best=min(errors, key=errors.__getitem__, default=None),
        methods=scores,
        encompassing=next((score.members for score in scores if score.members), []),
        noise_study=study.run(specs, training, test, quantity, stage(progress, share, 1))
        if study.multiples
        else [],
    )


KIND = Kind(
    name="compare",
    purpose="Compare the methods' errors out of fold and on test rows.",
    request=CompareRequest,
    result=CompareResult,
    check=check,
    run=run,
    long=True,
    heavy_imports=("scipy.optimize",),
)
