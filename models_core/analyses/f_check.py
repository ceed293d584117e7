"""Kind `f-check`: whether the lack-of-fit test's p-values can be trusted on this design."""

import numpy as np
from pydantic import Field

from setpoint.models_core.analyses.kind import Inputs, Kind, Outcome, Result, Sheet, TableRequest
from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.definition import units_of
from setpoint.models_core.domain.experiment import Experiment, Measured, read_experiment
from setpoint.models_core.domain.factors import MAX_FACTORS, FactorSpec
from setpoint.models_core.domain.layout import RowOptions
from setpoint.models_core.domain.notices import InputError, Notice
from setpoint.models_core.domain.parallel import parallel_map
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.domain.responses import MAX_RESPONSES, ResponseSpec, measured_only
from setpoint.models_core.domain.spec import LARGEST_NUMBER, ExcludedRows, Name
from setpoint.models_core.screening.candidates import Candidates
from setpoint.models_core.screening.f_check import CheckedResponse, Trust, compare_with_f, simulate_f
from setpoint.models_core.screening.lack_of_fit import tuned_test
from setpoint.models_core.screening.replicates import (
    replicated_runs,
    require_measurements,
    require_pure_error,
)
from setpoint.models_core.surfaces.kernel_smoother import check_size
from setpoint.models_core.surfaces.lssvr import LssvrOptions

IN_WORDS: dict[Trust, str] = {
    "accurate": "can be trusted",
    "conservative": "are too large, so a real lack of fit may be missed",
    "liberal": "cannot be trusted: they are too small, and raise false alarms",
}
# Means this many sds apart leave the noise below the rounding of the simulation.
MOST_SDS = 1e12


class FCheckResponse(ResponseSpec):
    """A response, and the truth to simulate around if that is known."""

    true_means: Name | None = Field(None, description="A column of true means. Default: the fitted means.")
    true_sd: float | None = Field(
        None,
        ge=1e-100,
        le=LARGEST_NUMBER,
        description="The true standard deviation of the noise. Default: from the repeat runs.",
    )


class FCheckRequest(TableRequest):
    factors: list[FactorSpec] = Field(min_length=1, max_length=MAX_FACTORS, description="The settings.")
    responses: list[FCheckResponse] = Field(
        min_length=1, max_length=MAX_RESPONSES, description="The measured characteristics, with replicates."
    )
    block: Name | None = Field(None, description="A column of blocks.")
    lssvr: LssvrOptions = Field(default_factory=LssvrOptions, description="The model whose fit is tested.")
    replications: int = Field(5000, ge=100, le=200_000, description="How many experiments to simulate.")
    exclude_rows: ExcludedRows = Field(default_factory=list)

    @property
    def row_options(self) -> RowOptions:
        """The test is the textbook's, for independent rows in fixed blocks."""
        return RowOptions(block=self.block, group=[], drift=False, exclude_rows=self.exclude_rows)


class FCheckResult(Result):
    replications: int
    responses: list[CheckedResponse]

    def sheets(self) -> list[Sheet]:
        rates = ("verdict", "rejection_rate", "adjusted_verdict", "adjusted_rejection_rate")
        return [
            Sheet.of(
                "The F approximation", self.responses, "name", *rates, "ks_distance", "simulated_p_value"
            ),
            *(
                Sheet(f"Lack of fit: {self.titled(each.name)}", *each.lack_of_fit.cells())
                for each in self.responses
            ),
        ]


def check(inputs: Inputs, request: FCheckRequest) -> Experiment:
    experiment = read_experiment(
        inputs.require_table(), request.factors, measured_only(request.responses), request.row_options
    )
    for measured, spec in zip(experiment.responses, measured_only(request.responses), strict=True):
        require_measurements(measured)
        candidates = Candidates(measured.sample)
        require_pure_error(candidates, "screen with `rule: evidence`, which needs no F test")
        check_size(candidates.blocked, "`f-check`")
        _true_means(inputs, measured, spec)
    return experiment


def _true_means(inputs: Inputs, measured: Measured, spec: FCheckResponse) -> Floats | None:
    """By row of the response's sample."""
    if spec.true_means is None:
        return None
    rows = measured.row_numbers
    means = inputs.require_table().numbers(spec.true_means)[rows - 1]
    if (missing := np.isnan(means)).any():
        raise InputError("missing_value", f"'{spec.true_means}' is missing in row {rows[missing].min()}.")
    points = Candidates(measured.sample.with_y(means)).blocked.points
    if (uneven := np.abs(means - points.means[points.index]) > 1e-6 * np.ptp(means)).any():
        raise InputError(
            "uneven_true_means",
            f"'{spec.true_means}' differs between row {rows[uneven].min()} and its replicates, "
            "but one setting has one true mean.",
        )
    return means


def run(inputs: Inputs, request: FCheckRequest, progress: Progress) -> Outcome[FCheckResult]:
    experiment = check(inputs, request)

    def check_response(pair: tuple[Measured, FCheckResponse]) -> CheckedResponse:
        return _checked(Candidates.of(pair[0].sample), _true_means(inputs, *pair), pair[1], request)

    pairs = list(zip(experiment.responses, measured_only(request.responses), strict=True))
    responses = parallel_map(check_response, pairs, progress, experiment.setting_count)
    result = FCheckResult(
        summary=" ".join(map(_in_words, responses)),
        units=units_of(*request.responses),
        replications=request.replications,
        responses=responses,
    )
    untrusted = [
        Notice(
            code="liberal_f_test",
            message=f"For '{each.name}', the usual test raises false alarms. Go by the simulated p-value.",
        )
        for each in responses
        if "liberal" in (each.verdict, each.adjusted_verdict)
    ]
    return Outcome(result, untrusted + experiment.notices)


def _checked(
    candidates: Candidates, true_means: Floats | None, spec: FCheckResponse, request: FCheckRequest
) -> CheckedResponse:
    runs = replicated_runs(candidates)
    test = tuned_test(runs, request.lssvr.search(candidates.sample), tolerance=float("inf"))
    sd = spec.true_sd or runs.y_scale * np.sqrt(runs.pure_error_variance)
    if true_means is not None:
        runs = replicated_runs(Candidates(candidates.sample.with_y(true_means)))
    means = runs.y_scale * (runs.y - (test.spectrum.misfit(test.ridge)[0] if true_means is None else 0))
    if np.ptp(means) > MOST_SDS * sd:
        raise InputError(
            "out_of_range", f"The noise of '{spec.name}' is too small beside its means to simulate."
        )
    return compare_with_f(
        spec.name, test, simulate_f(test, means / sd, request.replications, request.seed), sd
    )


def _in_words(response: CheckedResponse) -> str:
    words = (
        f"For '{response.name}', the F table's p-values {IN_WORDS[response.verdict]}: with no lack of fit, "
        f"the 5% test rejects in {response.rejection_rate:.1%} of simulated experiments. "
        f"The adjusted p-values, which screening goes by, {IN_WORDS[response.adjusted_verdict]} "
        f"({response.adjusted_rejection_rate:.1%})."
    )
    return f"{words} The simulated p-value of the observed lack of fit is {response.simulated_p_value:.2g}."


KIND = Kind(
    name="f-check",
    purpose="Check by simulation whether the lack-of-fit p-values can be trusted on this design.",
    request=FCheckRequest,
    result=FCheckResult,
    check=check,
    run=run,
    heavy_imports=("scipy.stats", "scipy.ndimage"),
)
