"""What holds for every kind in the catalogue, over HTTP and on the command line."""

import json
import re

import pytest
import schemathesis
from click.testing import CliRunner

from setpoint.cli import main
from setpoint.models_core.analyses.catalogue import KIND_NAMES, load_kind
from setpoint.services.documents import parse
from tests.e2e.every_kind import CASES, analysis_of
from tests.support import EXAMPLES

pytestmark = pytest.mark.parametrize("kind", KIND_NAMES)


@pytest.fixture(scope="module")
def schema(embedded):
    return schemathesis.openapi.from_dict(embedded.client.get("/openapi.json").json())


def without_model_ids(result):
    return re.sub('"[0-9a-f]{32}"', "id", json.dumps(result))


def test_the_analysis_is_as_the_document_says(embedded, schema, kind):
    answer = embedded.client.get(f"/v1/analyses/{kind}/{analysis_of(embedded, kind)['id']}")
    schema[f"/v1/analyses/{kind}/{{id}}"]["GET"].validate_response(answer)
    for path in CASES[kind].promised.split():
        node = answer.json()["result"]
        for name in path.split("."):
            node = node[0] if isinstance(node, list) else node
            assert name in node, path
            node = node[name]


def test_it_has_a_report_and_tables_and_its_models_are_stored(embedded, kind):
    analysis = analysis_of(embedded, kind)
    for view in ("report", "tables", "tables.csv", "tables.xlsx"):
        embedded.client.get(f"/v1/analyses/{kind}/{analysis['id']}/{view}").raise_for_status()
    for model in re.findall(r'"model_id": "(\w+)"', json.dumps(analysis["result"])):
        assert embedded.client.get(f"/v1/models/{model}").json()["analysis_id"] == analysis["id"]


def test_the_command_line_gives_the_same_numbers_on_more_cores(embedded, kind, tmp_path):
    case, served = CASES[kind], analysis_of(embedded, kind)
    (request := tmp_path / "request.json").write_text(json.dumps(case.request))
    table = [str(EXAMPLES / case.table)] if case.table else []
    arguments = ["run", kind, *table, "--request", str(request), "--json", "--cores", "3"]
    local = json.loads(CliRunner().invoke(main, arguments, catch_exceptions=False).stdout)
    assert local.keys() == served.keys() and local["provenance"] == served["provenance"]
    assert without_model_ids(local["result"]) == without_model_ids(served["result"])


def bare(node):
    """With each `{"name": ...}` as its name."""
    if isinstance(node, dict):
        return node["name"] if list(node) == ["name"] else {key: bare(each) for key, each in node.items()}
    return list(map(bare, node)) if isinstance(node, list) else node


def test_a_factor_or_response_may_be_its_bare_name(kind):
    request, fields = load_kind(kind).request, CASES[kind].request
    named = fields | ({"responses": [{"name": "conversion"}]} if "responses" in request.model_fields else {})
    assert bare(named) != named
    assert parse(request, json.dumps(bare(named)).encode()) == parse(request, json.dumps(named).encode())
