"""Studies through the API."""

from tests.e2e.fixtures import embedded as embedded
from tests.e2e.fixtures import polymer_request, problem


def test_a_study_holds_its_definition_data_and_results(embedded):
    api, definition = embedded.client, polymer_request(embedded, name="Polymer", labels={"reactor": "7"})
    study = api.post("/v1/studies", json=definition).json()
    address = f"/v1/studies/{study['id']}"
    assert api.get(address).json()["definition"] == definition

    request = {key: definition[key] for key in ("dataset", "factors", "responses")}
    fit = embedded.submit("fit", request | {"model": {"method": "polynomial"}}, study=study["id"], wait=60)
    assert [each["id"] for each in api.get(f"{address}/analyses").json()["items"]] == [fit["id"]]
    for member in ({"analysis": fit["id"]}, {"dataset": definition["dataset"]}, {"label": "reactor:7"}):
        assert [each["id"] for each in api.get("/v1/studies", params=member).json()["items"]] == [study["id"]]

    api.delete(f"/v1/datasets/{definition['dataset']}").raise_for_status()
    changed = api.put(f"{address}?revision=1", json=definition | {"labels": {}}).json()
    assert changed["revision"] == 2 and not api.get("/v1/studies?label=reactor:7").json()["items"]
    problem(api.put(f"{address}?revision=1", json=definition), 409, "study_changed")

    api.delete(address).raise_for_status()
    problem(api.get(f"{address}/analyses"), 404, "study_not_found")
    assert embedded.poll(fit)["status"] == "succeeded"


def test_what_a_study_cannot_hold_is_refused(embedded):
    api = embedded.client
    problem(api.post("/v1/studies", json={"dataset": "gone"}), 422, "dataset_not_found")
    problem(api.post("/v1/studies", json={"factors": [{"name": "a", "step": 0}]}), 422, "invalid_request")
    problem(api.post("/v1/studies", json={"exclude_rows": [*range(1, 90_000)]}), 422, "study_too_large")
    problem(api.post("/v1/analyses/fit?study=gone", json=polymer_request(embedded)), 422, "study_not_found")
