"""Kind `screen`: which factors matter, and a reduced model on those."""

from collections.abc import Sequence

from pydantic import Field

from setpoint.models_core.analyses.kind import Inputs, Kind, Outcome, Result, Sheet
from setpoint.models_core.analyses.later_runs import held
from setpoint.models_core.analyses.process_request import FitRequest, check_process, obtain_process
from setpoint.models_core.analyses.sheets import effect_sheets
from setpoint.models_core.domain.definition import units_of
from setpoint.models_core.domain.experiment import Experiment, Measured
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.model import StoredModel
from setpoint.models_core.domain.notices import LEADING, InputError, Notice, quoted
from setpoint.models_core.domain.parallel import parallel_map
from setpoint.models_core.domain.progress import Progress, silent, stage
from setpoint.models_core.domain.remembering import remembering_fits
from setpoint.models_core.model.latent import latent_sample
from setpoint.models_core.model.response import ModelledResponse
from setpoint.models_core.predictive.fitting import AUTO, check_options
from setpoint.models_core.predictive.process_model import input_noise_of
from setpoint.models_core.screening.removal import LackOfFitOptions
from setpoint.models_core.screening.results import ScreenedResponse
from setpoint.models_core.screening.rules import RULES, RuleName, screen_response

MOST_CANDIDATES = 50
# The screening has said these already, with every factor in the model.
_SAID = (*LEADING, "drift_found", "group_found", "shared_error", "crossed_groups", "wild_value")
# Without the factors that were dropped, a whole mixture would read as part of one, and a centre as no centre.
_OF_THE_DESIGN = ("mixture_found", "part_of_mixture", "no_curvature")


class ScreenRequest(FitRequest):
    """`model` and `prior` are those of the reduced models."""

    factors: list[FactorSpec] = Field(min_length=1, max_length=MOST_CANDIDATES, description="The candidates.")
    rule: RuleName = Field(
        "evidence",
        description="Keep factors by the weight of evidence (`evidence`), or by lack-of-fit tests, which need "
        "repeat runs (`lack_of_fit`).",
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
        return [
            sheet for response in self.responses for sheet in _sheets(response, self.titled(response.name))
        ]


def _sheets(response: ScreenedResponse, titled: str) -> list[Sheet]:
    measures = [
        name
        for name in ("probability", "evidence", "p_value")
        if getattr(response.factors[0], name) is not None
    ]
    sheets = [Sheet.of(f"Factors: {response.name}", response.factors, "name", "significant", *measures)]
    sheets += effect_sheets(titled, response)
    if response.steps:
        sheets.append(Sheet.of(f"Removed in turn: {response.name}", response.steps, "name", "p_value"))
    for model, table in (
        ("all factors", response.full_lack_of_fit),
        ("significant factors", response.lack_of_fit),
    ):
        if table:
            sheets.append(Sheet(f"Lack of fit on {model}: {titled}", *table.cells()))
    return sheets


def check(inputs: Inputs, request: ScreenRequest) -> Experiment:
    experiment = request.experiment(inputs)
    input_noise_of(experiment.space, request.factors)
    for measured, spec in zip(experiment.responses, request.measured, strict=True):
        check_options(measured, spec)
        RULES[request.rule].check(measured)
    return experiment


def run(inputs: Inputs, request: ScreenRequest, progress: Progress) -> Outcome[ScreenResult]:
    experiment = check(inputs, request)
    names = experiment.space.names
    screened = _screened(experiment, request, stage(progress, 0, 0.7))
    significant = [name for name in names if any(name in each.significant for each, _ in screened)]
    wanted = [([spec], each.significant) for spec, (each, _) in zip(request.measured, screened, strict=True)]
    if len(wanted) > 1:
        wanted.append((request.measured, significant))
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
        units=units_of(*request.factors, *request.responses),
        rule=request.rule,
        significant=significant,
        removable=removable,
        model_id=ids[-1],
        responses=responses,
    )
    notices = [notice for _, own in screened for notice in own] + experiment.notices
    for (_, said), (_, own) in zip(screened, reduced, strict=False):
        notices += _of_reduced_model(own, [*said, *experiment.notices])
    notices += [each for each in reduced[-1][1] if each.code == "no_reduced_model"]
    models = {model_id: model for own, _ in reduced for model_id, model in own.items()}
    return Outcome(result, notices, models)


def _of_reduced_model(notices: list[Notice], said: list[Notice]) -> list[Notice]:
    """Those that add to what the screening has `said`, marked as being about another model."""
    settled = {*_SAID, *_OF_THE_DESIGN, *(each.code for each in said)}
    if any(each.code == "wild_value" for each in said):
        # A plain polynomial keeps the rows that the screening set aside, and would blame them again.
        settled |= {"outlier", "influential_run"}
    return [
        each
        if each.code == "no_reduced_model"
        else Notice(code=each.code, message=f"With only the factors that matter: {each.message}")
        for each in notices
        if each.code not in settled
    ]


def _screened(
    experiment: Experiment, request: ScreenRequest, progress: Progress
) -> list[tuple[ScreenedResponse, list[Notice]]]:
    # Responses that run side by side can only report when each ends.
    within = progress if len(request.measured) == 1 else silent

    def screen(pair: tuple[Measured, ModelledResponse]) -> tuple[ScreenedResponse, list[Notice]]:
        measured, spec = pair
        with remembering_fits():
            latent = latent_sample(measured, spec.transform, AUTO)
            shown = latent.measured.sample
            if spec.transform and latent.pseudo is None:
                shown = shown.with_y(latent.sample.y)
            return screen_response(latent, shown, RULES[request.rule], request.lssvr, within)

    pairs = list(zip(experiment.responses, request.measured, strict=True))
    return parallel_map(screen, pairs, progress, experiment.setting_count)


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
        message = (
            f"No model of {quoted(spec.name for spec in responses)} could be fitted on the factors that "
            f"matter. {error}"
        )
        return {}, [Notice(code="no_reduced_model", message=message)]
    dropped = [held(spec, inputs.require_table()) for spec in request.factors if spec.name not in kept]
    return {process.model_id: process.model.replace(screened_out=tuple(dropped))}, list(process.model.notices)


def _summary(responses: list[ScreenedResponse], removable: list[str]) -> str:
    sentences = list(map(_finding, responses))
    if removable and any(each.significant for each in responses):
        subject = "any response" if len(responses) > 1 else "it"
        unsure = [
            name
            for name in removable
            if any(f.name == name and not f.small for each in responses for f in each.factors)
        ]
        if small := [name for name in removable if name not in unsure]:
            sentences.append(
                f"Over the ranges tested, no effect on {subject} shows from {quoted(small, 20)}."
            )
        if unsure:
            sentences.append(f"The runs cannot tell an effect of {quoted(unsure, 20)} from the noise.")
    return " ".join(sentences)


def _finding(response: ScreenedResponse) -> str:
    of_spread = [each.name for each in response.factors if each.spread_only]
    of_mean = [each for each in response.factors if each.significant and not each.spread_only]
    doubtful = [each.name for each in of_mean if (each.probability or 1) < 0.5]
    likely = [name for name in response.significant if name not in doubtful + of_spread]
    claims = [
        f"{verb} {quoted(names, MOST_CANDIDATES)}"
        for verb, names in (
            ("depends on", likely),
            ("may depend on", doubtful),
            ("changes its spread with", of_spread),
        )
        if names
    ]
    if claims:
        return f"'{response.name}' {', and '.join(claims)}."
    if all(factor.small for factor in response.factors):
        return f"No factor shows an effect on '{response.name}' beyond the noise."
    return f"These runs cannot tell which factors, if any, affect '{response.name}'."


KIND = Kind(
    name="screen",
    purpose="Find which factors matter, on a process of any shape.",
    request=ScreenRequest,
    result=ScreenResult,
    check=check,
    run=run,
    long=True,
)
