"""Kind `screen`: which factors matter, and a reduced model on those."""

from collections.abc import Sequence

from pydantic import Field

from setpoint.models_core.analyses.kind import Inputs, Kind, Outcome, Result, Sheet
from setpoint.models_core.analyses.process_request import FitRequest, check_process, obtain_process
from setpoint.models_core.domain.experiment import Experiment
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.model import StoredModel
from setpoint.models_core.domain.notices import InputError, Notice, quoted
from setpoint.models_core.domain.parallel import parallel_map
from setpoint.models_core.domain.progress import Progress, silent, stage
from setpoint.models_core.linear.terms import terms_of_order
from setpoint.models_core.model.response import ModelledResponse
from setpoint.models_core.model.scale import check_transformable, choose_power
from setpoint.models_core.predictive.process_model import input_noise_of
from setpoint.models_core.screening.candidates import Candidates
from setpoint.models_core.screening.removal import LackOfFitOptions
from setpoint.models_core.screening.results import ScreenedResponse
from setpoint.models_core.screening.rules import RULES, RuleName, screen_response

MOST_CANDIDATES = 50


class ScreenRequest(FitRequest):
    """`model` and `prior` are those of the reduced models."""

    factors: list[FactorSpec] = Field(min_length=1, max_length=MOST_CANDIDATES, description="The candidates.")
    rule: RuleName = Field(
        "evidence",
        description="`evidence` goes by likelihood. `lack_of_fit` goes by F tests, and needs replicates.",
    )
    lssvr: LackOfFitOptions = Field(
        default_factory=LackOfFitOptions, description="The model behind the lack-of-fit test."
    )


class ScreenResult(Result):
    rule: RuleName
    significant: list[str] = Field(description="The factors that matter to any response.")
    removable: list[str] = Field(description="The factors that matter to none.")
    model_id: str | None = Field(description="All the responses on the significant factors; null with none.")
    responses: list[ScreenedResponse]

    def sheets(self) -> list[Sheet]:
        return [sheet for response in self.responses for sheet in _sheets(response)]


def _sheets(response: ScreenedResponse) -> list[Sheet]:
    measures = [name for name in ("evidence", "p_value") if getattr(response.factors[0], name) is not None]
    sheets = [Sheet.of(f"Factors: {response.name}", response.factors, "name", "significant", *measures)]
    if response.steps:
        sheets.append(Sheet.of(f"Removed in turn: {response.name}", response.steps, "name", "p_value"))
    for model, table in (
        ("all factors", response.full_lack_of_fit),
        ("significant factors", response.lack_of_fit),
    ):
        if table:
            sheets.append(Sheet(f"Lack of fit on {model}: {response.name}", *table.cells()))
    return sheets


def _candidates(experiment: Experiment, request: ScreenRequest) -> list[Candidates]:
    """Each response on the scale that its model will use."""
    every = []
    for measured, spec in zip(experiment.responses, request.responses, strict=True):
        sample = measured.sample
        check_transformable(spec.transform, sample, experiment.row_numbers[measured.runs])
        power = choose_power(spec.transform, sample, terms_of_order(sample.space, "linear"))
        every.append(Candidates.of(sample.with_y(power.forward(sample.y)) if power else sample))
        RULES[request.rule].check(every[-1])
    return every


def check(inputs: Inputs, request: ScreenRequest) -> None:
    experiment = request.experiment(inputs)
    input_noise_of(experiment.space, request.factors)
    _candidates(experiment, request)


def run(inputs: Inputs, request: ScreenRequest, progress: Progress) -> Outcome[ScreenResult]:
    experiment = request.experiment(inputs)
    names = experiment.space.names
    screened = _screened(experiment, request, stage(progress, 0, 0.7))
    significant = [name for name in names if any(name in each.significant for each, _ in screened)]
    wanted = [([spec], each.significant) for spec, (each, _) in zip(request.responses, screened, strict=True)]
    if len(wanted) > 1:
        wanted.append((request.responses, significant))
    reduced = parallel_map(
        lambda pair: _reduced(inputs, request, *pair),
        wanted,
        stage(progress, 0.7, 1),
        experiment.setting_count,
    )
    ids = [next(iter(models), None) for models, _ in reduced]
    responses = [each.replace(model_id=model_id) for (each, _), model_id in zip(screened, ids, strict=False)]
    removable = [name for name in names if name not in significant]
    result = ScreenResult(
        summary=_summary(responses, removable),
        rule=request.rule,
        significant=significant,
        removable=removable,
        model_id=ids[-1],
        responses=responses,
    )
    notices = [notice for _, own in [*screened, *reduced] for notice in own] + experiment.notices
    models = {model_id: model for own, _ in reduced for model_id, model in own.items()}
    return Outcome(result, list(dict.fromkeys(notices)), models)


def _screened(
    experiment: Experiment, request: ScreenRequest, progress: Progress
) -> list[tuple[ScreenedResponse, list[Notice]]]:
    rule, names = RULES[request.rule], experiment.space.names
    # Responses that run side by side can only report when each ends.
    within = progress if len(request.responses) == 1 else silent
    return parallel_map(
        lambda candidates: screen_response(candidates, rule, request.lssvr, names, within),
        _candidates(experiment, request),
        progress,
        experiment.setting_count,
    )


def _reduced(
    inputs: Inputs, request: ScreenRequest, responses: Sequence[ModelledResponse], kept: list[str]
) -> tuple[dict[str, StoredModel], list[Notice]]:
    """A model that cannot be fitted must not cost the user the screening."""
    if not kept:
        return {}, []
    factors = [spec for spec in request.factors if spec.name in kept]
    reduced = request.replace(factors=factors, responses=list(responses))
    try:
        check_process(inputs, reduced)
        process = obtain_process(inputs, reduced, silent)
    except InputError as error:
        message = f"There is no reduced model of {quoted(spec.name for spec in responses)}. {error}"
        return {}, [Notice(code="no_reduced_model", message=message)]
    return {process.model_id: process.model}, list(process.model.notices) if len(responses) == 1 else []


def _summary(responses: list[ScreenedResponse], removable: list[str]) -> str:
    sentences = [
        f"'{each.name}' depends on {quoted(each.significant, MOST_CANDIDATES)}."
        if each.significant
        else f"No factor shows an effect on '{each.name}' beyond the noise, so it has no reduced model."
        for each in responses
    ]
    if removable and any(each.significant for each in responses):
        subject = "any response" if len(responses) > 1 else "it"
        sentences.append(
            f"Over the ranges tested, no effect on {subject} shows from {quoted(removable, 20)}."
        )
    return " ".join(sentences)


KIND = Kind(
    name="screen",
    purpose="Find which factors matter, on a process of any shape.",
    request=ScreenRequest,
    result=ScreenResult,
    check=check,
    run=run,
    long=True,
)
