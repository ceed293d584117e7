"""What is left out or refused, and the three ways to ask for an export."""

import numpy as np
import pytest
from click.testing import CliRunner

import setpoint
from setpoint.cli import main
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.export import surfaces
from setpoint.models_core.export.expression import Size
from setpoint.models_core.export.program import Target, program_of
from setpoint.models_core.surfaces import kriging
from setpoint.services.export.description import Description
from tests.e2e.fixtures import embedded, polymer_request, problem
from tests.services.export.agreement import Export, structured_text_gap
from tests.services.export.cases import QUADRATIC, by_method, fitted, process, wandering

__all__ = ["embedded"]


def text_of(export):
    return " ".join(export.about.notes())


@pytest.fixture(scope="module")
def kriged():
    return by_method("kriging")


def test_what_does_not_fit_is_left_out_and_named(kriged):
    program = program_of(kriged, Target("a small PLC", Size(400, 10**6, 10**6), ""))
    assert [output.field for output in program.outputs] == ["mean", "sd", "extrapolated"]
    notes = list(Description(program, "id", "m").notes())
    assert sum(note.startswith("Left out") and "too large for a small PLC" in note for note in notes) == 4


def test_means_that_do_not_fit_are_refused_with_a_remedy_that_works():
    model = wandering("kriging")
    with pytest.raises(InputError, match=r"too large for Structured Text.*without wander.*as `c`") as refusal:
        Export.of(model, "st")
    assert refusal.value.code == "export_too_large"
    still = Export.of(model, "st", wander=False)
    assert "wander is left out" in text_of(still) and not still.about.program.omissions
    still.model = model.amended([FactorSpec(name=name, sd=0) for name in model.space.names])
    assert structured_text_gap(still, 5) < 1e-9


def test_a_quadratics_mean_under_wander_stays_small():
    columns, signal, rng = process()
    factors = [{"name": "pressure", "sd": 4}, {"name": "gap", "sd": 2e-5}, "tool"]
    model = fitted(columns | {"y": signal + 0.1 * rng.normal(size=30)}, factors, ["y"], QUADRATIC)
    export = Export.of(model, "st", means_only=True)
    assert export.about.output_names == ["mean_y", "extrapolated"]
    assert Size.of(export.about.program.roots).operations < 500
    assert structured_text_gap(export, 5) < 1e-9


def test_a_number_that_differs_from_predict_is_never_written(kriged, monkeypatch):
    right = surfaces.FORMS["kriging"]

    def spoil(mean, variance):
        def form(surface, x):
            own = right(surface, x)
            return surfaces.SurfaceAt(own.mean + mean, lambda: own.variance() + variance)

        monkeypatch.setitem(surfaces.FORMS, "kriging", form)

    spoil(0, 1e-5)
    export = Export.of(kriged, "c")
    assert export.about.output_names == ["mean_y", "sd_y", "extrapolated"]
    assert text_of(export).count("Left out") == 4
    spoil(1e-7, 0)
    with pytest.raises(InputError, match="The mean of 'y' cannot be written"):
        Export.of(kriged, "c")


def test_kriging_through_inducing_points(monkeypatch):
    monkeypatch.setattr(kriging, "MOST_EXACT_POINTS", 12)
    export = Export.of(by_method("kriging"), "st")
    assert not export.about.program.omissions and structured_text_gap(export, 5) < 1e-9


def test_a_saturated_fit_exports_its_mean_and_says_why_no_more():
    columns = {"a": [0.0, 1, 0], "b": [0.0, 0, 1], "y": [1.5, 2.5, 4.1]}
    export = Export.of(
        fitted(columns, ["a", "b"], [{"name": "y", "lower": 2}], QUADRATIC | {"order": "linear"}), "st"
    )
    assert export.about.output_names == ["mean_y", "extrapolated"] and "only a mean" in text_of(export)
    assert structured_text_gap(export, 5) < 1e-9


def test_a_fit_that_magnifies_rounding_states_its_own_tolerance():
    a = np.linspace(0, 1, 12)
    export = Export.of(fitted({"a": a, "y": np.sin(5 * a)}, ["a"], ["y"], {"method": "rbf", "c": 3}), "st")
    mean = export.about.program.outputs[0]
    assert mean.loose and "Agrees only to" in text_of(export)
    assert structured_text_gap(export, 20) < mean.tolerance / np.ptp(np.sin(5 * a)) < 1e-4


def test_long_names_keep_what_tells_them_apart():
    names = {
        "Barrel temperature zone 2": "in_barrel_temper_zone_2",
        "Barrel temperature zone 1": "in_barrel_temper_zone_1",
        "Zylindertemperatur hinten": "in_zylindertempe_hinten",
        "ThermocoupleTemperature12": "in_thermocoupletemper12",
        "Ø Maß µm": "in_o_mass_um",
        "a b c d e f g h i j k l 7": "in_d_e_f_g_h_i_j_k_l_7",
    }
    rng = np.random.default_rng(0)
    columns = {name: rng.uniform(size=12) for name in [*names, "y"]}
    model = fitted(columns, list(names), ["y"], QUADRATIC | {"order": "linear"})
    assert Export.of(model, "c", means_only=True).about.input_names == list(names.values())


def test_the_file_gives_each_outputs_unit_and_asks_for_a_covariates_value():
    columns, signal, rng = process()
    factors = ["pressure", {"name": "gap", "role": "covariate"}]
    responses = [{"name": "y", "unit": "mm", "lower": 1}]
    export = Export.of(
        fitted(columns | {"y": signal + rng.normal(size=30)}, factors, responses, QUADRATIC), "c"
    )
    assert b'"y" in mm: mean' in export.file and b'"y": chance' in export.file
    assert 'today\'s value of "gap"' in text_of(export)


def test_the_route_the_command_and_python_write_the_same_file(embedded, tmp_path):
    fit = embedded.analyse("fit", polymer_request(embedded, model=QUADRATIC))
    id, api = fit["result"]["model_id"], embedded.client
    (saved := tmp_path / id).write_bytes(api.get(f"/v1/models/{id}/file").content)

    answer = api.get(f"/v1/models/{id}/export?format=st&name=line3&means_only=true").raise_for_status()
    assert answer.headers["content-disposition"] == f'attachment; filename="{id}.st"'
    assert b"FUNCTION_BLOCK line3_predict" in answer.content and b"chance_" not in answer.content
    setpoint.load(saved).export(tmp_path / "python.ST", name="line3", means_only=True)
    arguments = ["export", str(saved), str(tmp_path / "cli.txt"), "--name", "line3", "--means-only"]
    assert CliRunner().invoke(main, [*arguments, "--format", "st"]).exit_code == 0
    assert (tmp_path / "python.ST").read_bytes() == (tmp_path / "cli.txt").read_bytes() == answer.content
    assert api.get(f"/v1/models/{id}/export?format=xlsx").content.startswith(b"PK")

    assert "'xlsx', 'st' or 'c'" in problem(
        api.get(f"/v1/models/{id}/export?format=py"), 422, "invalid_request"
    )
    problem(api.get(f"/v1/models/{id}/export?format=c&name=a__b"), 422, "invalid_request")
    problem(api.get("/v1/models/none/export?format=c"), 404, "model_not_found")
    for refused, said in (
        (arguments, "End it in .xlsx, .st or .c"),
        (["export", str(saved), str(saved), "--format", "c"], "the model itself"),
        (["export", "none", str(tmp_path / "m.c"), "--data-dir", str(tmp_path)], "no file of this name"),
    ):
        ran = CliRunner().invoke(main, refused)
        assert ran.exit_code == 2 and said in ran.stderr
    assert (tmp_path / "cli.txt").read_bytes() == answer.content
