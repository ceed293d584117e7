"""Optimises the polymer example through the API, as a plant's system would."""

from typing import Any

import httpx
from pydantic_core import from_json

from setpoint.models_core.analyses.catalogue import load_kind
from setpoint.models_core.domain.notices import Notice
from setpoint.services.example import EXAMPLE_KIND, example_request, example_table
from setpoint.services.records import UNFINISHED
from setpoint.terminal import show_error, show_line, show_result


def show_demo(url: str, secret: str) -> None:
    with httpx.Client(
        base_url=url, headers={"Authorization": f"Bearer {secret}"}, timeout=90, trust_env=False
    ) as api:
        try:
            analysis = _optimise(api)
        except httpx.HTTPError as error:
            show_error(f"The demo failed: {error}")
            return
    if analysis["status"] != "succeeded":
        show_error(f"The demo's analysis ended as {analysis['status']}: {analysis['error']}")
        return
    show_line("\nThe polymer example: 20 runs, three factors, two responses.\n")
    result = load_kind(EXAMPLE_KIND).result.model_validate(analysis["result"])
    show_result(result, [Notice(**notice) for notice in analysis["notices"]])
    show_line(f"Report: {url}/v1/analyses/{EXAMPLE_KIND}/{analysis['id']}/report\nWorkbench: {url}/")


def _optimise(api: httpx.Client) -> dict[str, Any]:
    dataset = api.post("/v1/datasets?name=polymer", content=example_table()).raise_for_status().json()
    request = from_json(example_request()) | {"dataset": dataset["id"]}
    submitted = api.post(f"/v1/analyses/{EXAMPLE_KIND}", json=request).raise_for_status()
    analysis = submitted.json()
    while analysis["status"] in UNFINISHED:
        analysis = api.get(submitted.headers["Location"], params={"wait": 60}).raise_for_status().json()
    return analysis
