"""The OpenAPI document is current, true, and makes clients that work."""

import json
import os
import shutil
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import pytest

from benchmarks.live import live_server
from setpoint.api.app import bare_app
from setpoint.models_core.analyses.catalogue import KIND_NAMES
from tests.e2e.every_kind import analysis_of
from tests.e2e.fixtures import POLYMER_CSV, polymer_request
from tests.support import EXAMPLES, ROOT, unavailable

CLIENTS = Path(__file__).with_name("clients")
# The generator of Python clients calls ruff, which it installs beside the interpreter.
ENVIRONMENT = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}


@pytest.fixture(scope="module")
def document():
    return bare_app().openapi()


def run(*command, folder, **variables):
    ran = subprocess.run(command, cwd=folder, env=ENVIRONMENT | variables, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def nodes(tree):
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from nodes(child)


def test_the_committed_document_is_current(document):
    current = json.loads((ROOT / "openapi.json").read_bytes()) == document
    assert current, "Run `python -m setpoint.api > openapi.json`."


def test_the_schemas_suit_generators(document):
    schemas = document["components"]["schemas"]
    assert [name for name in schemas if not name.isalnum()] == []
    for name, schema in schemas.items():
        for node in nodes(schema):
            assert "prefixItems" not in node, name
            for tag in [node["discriminator"]] if "discriminator" in node else []:
                members = [schemas[reference.rpartition("/")[2]] for reference in tag["mapping"].values()]
                assert all(tag["propertyName"] in member["required"] for member in members), name


def test_every_list_and_count_in_a_request_has_a_limit(document):
    schemas, seen = document["components"]["schemas"], set()

    def unlimited(tree, place):
        for node in nodes(tree):
            if (name := node.get("$ref", "").rpartition("/")[2]) and name not in seen:
                seen.add(name)
                for field, schema in schemas[name]["properties"].items():
                    yield from unlimited(schema, f"{name}.{field}")
            limits = {"maxItems", "maximum", "exclusiveMaximum", "enum", "const"}
            if node.get("type") in ("array", "integer") and not limits & node.keys():
                yield place

    bodies = [node["requestBody"] for node in nodes(document["paths"]) if "requestBody" in node]
    assert list(unlimited(bodies, "")) == [] and "FactorSpec" in seen


def test_a_generated_python_client(embedded, document, tmp_path):
    for kind in KIND_NAMES:
        analysis_of(embedded, kind)
    (tmp_path / "openapi.json").write_text(json.dumps(document))
    generate = "openapi-python-client generate --path openapi.json --meta none --fail-on-warning"
    run(*generate.split(), folder=tmp_path)
    program = (sys.executable, CLIENTS / "use_client.py", embedded.url, EXAMPLES, *KIND_NAMES)
    printed = run(*program, folder=tmp_path, PYTHONPATH=str(tmp_path))
    optimised, predicted = json.loads(printed)
    assert optimised > 0.5 and predicted == pytest.approx(optimised, abs=0.01)


def test_a_generated_typescript_client(embedded, document, tmp_path):
    generator = shutil.which("openapi-typescript")
    if not generator:
        unavailable(
            "openapi-typescript, openapi-fetch and typescript must be installed from npm, and on PATH"
        )
    (tmp_path / "node_modules").symlink_to(Path(generator).resolve().parents[2])
    (tmp_path / "openapi.json").write_text(json.dumps(document))
    shutil.copy(CLIENTS / "use_client.mts", tmp_path)
    run(generator, "openapi.json", "--default-non-nullable=false", "-o", "setpoint.d.ts", folder=tmp_path)
    run("tsc", "--strict", "--module", "nodenext", "--target", "es2022", "use_client.mts", folder=tmp_path)
    optimised, predicted = json.loads(
        run("node", "use_client.mjs", embedded.url, POLYMER_CSV, folder=tmp_path)
    )
    assert optimised > 0.5 and predicted == pytest.approx(optimised, abs=0.01)


def test_schemathesis_finds_no_server_error_or_schema_violation(document, tmp_path):
    """SETPOINT_FUZZ_EXAMPLES asks for a longer search."""
    fuzzed = deepcopy(document)
    # A random wait only costs time, and a random webhook would have every submission refused for the same reason.
    for node in nodes(fuzzed["paths"]):
        if "parameters" in node:
            node["parameters"] = [
                each for each in node["parameters"] if each["name"] not in ("wait", "webhook")
            ]
    (tmp_path / "openapi.json").write_text(json.dumps(fuzzed))
    command = (
        "schemathesis run openapi.json --phases examples,fuzzing --seed 0 --suppress-health-check all "
        "--checks not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance "
        f"--request-timeout 120 --max-examples {os.environ.get('SETPOINT_FUZZ_EXAMPLES', 3)}"
    )
    # A server of its own: this deletes whatever it finds.
    with live_server(max_job_seconds=10) as server:
        server.analyse("optimize", polymer_request(server))
        run(*command.split(), "--url", server.url, folder=tmp_path)
        failures = server.client.get("/v1/analyses?status=failed").json()["items"]
        assert [each for each in failures if each["error"]["code"] in ("internal_error", "crashed")] == []
