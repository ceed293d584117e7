from setpoint.models_core.domain.experiment import read_experiment
from setpoint.models_core.domain.factors import FactorSpec
from setpoint.models_core.domain.layout import RowOptions
from setpoint.models_core.domain.responses import ResponseSpec
from setpoint.models_core.domain.table import Table


def test_a_table_is_read_again_only_when_something_else_is_asked():
    table = Table.of({"x": [1, 2, 3, 4], "y": [2, 3, 5, 4]})

    def read(factor=(), response=(), **options):
        specs = [FactorSpec(name="x", **dict(factor))], [ResponseSpec(name="y", **dict(response))]
        return read_experiment(table, *specs, RowOptions(**options))

    assert read() is read()
    assert read(exclude_rows=[1]).row_numbers.tolist() == [2, 3, 4]
    assert read(response={"upper": 9}).responses[0].spec.upper == 9
    assert read(factor={"unit": "mm"}).space.factors[0].unit == "mm"
