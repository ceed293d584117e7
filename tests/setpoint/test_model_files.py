"""A model file that is not as Setpoint wrote it is refused by name, in Python and on the command line."""

import json
import re

import pytest
from click.testing import CliRunner

import setpoint
from setpoint.cli import main
from tests.e2e.fixtures import POLYMER
from tests.support import EXAMPLES

CHANGED, NOT_WHOLE = "was changed", "not a whole model"
DAMAGE = {
    "a coefficient": (lambda text: re.sub(r'("coefficients":\[-?)', r"\g<1>1", text, count=1), CHANGED),
    "a limit": (lambda text: text.replace('"lower":80.0', '"lower":70.0'), CHANGED),
    "no checksum": (lambda text: re.sub(r',"sha256":"\w+"', "", text), NOT_WHOLE),
    "an older format": (lambda text: text.replace('"format_version":2', '"format_version":1'), NOT_WHOLE),
    "a newer format": (lambda text: text.replace('"format_version":2', '"format_version":99'), "A newer"),
    "cut in half": (lambda text: text[: len(text) // 2], NOT_WHOLE),
    "the last byte lost": (lambda text: text[:-1], NOT_WHOLE),
    "empty": (lambda text: "", NOT_WHOLE),
    "other JSON": (lambda text: "[1]", NOT_WHOLE),
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    fit = setpoint.run("fit", EXAMPLES / "polymer.csv", **POLYMER | {"model": {"method": "polynomial"}})
    fit.model.save(path := tmp_path_factory.mktemp("saved") / "model.json")
    return path


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_refused(saved, damage, tmp_path):
    change, said = DAMAGE[damage]
    (path := tmp_path / "model.json").write_text(change(saved.read_text("utf-8")), "utf-8")
    with pytest.raises(setpoint.InputError, match=said) as refusal:
        setpoint.load(path)
    assert refusal.value.code == "invalid_model" and str(path) in refusal.value.detail

    (request := tmp_path / "request.json").write_text("{}")
    ran = CliRunner().invoke(main, ["run", "optimize", "--model", str(path), "--request", str(request)])
    assert (ran.exit_code, ran.stdout) == (2, "") and said in ran.stderr


def test_a_file_that_is_only_indented_still_opens(saved, tmp_path):
    (path := tmp_path / "model.json").write_text(json.dumps(json.loads(saved.read_bytes()), indent=2))
    assert setpoint.load(path).stored.model_dump_json() == saved.read_text("utf-8")
