"""NIST's Statistical Reference Datasets for linear regression."""

import csv

import numpy as np
import pytest

from tests.support import analyse, clean_table, named

DEGREES = {"norris": 1, "pontius": 2, "filip": 10} | {f"wampler{number}": 5 for number in range(1, 6)}


def digits(value, certified):
    return -np.log10(abs(value - certified) / abs(certified) + 1e-16)


@pytest.mark.parametrize("name", [*DEGREES, "longley"])
def test_certified_values(reference_data, name):
    table = clean_table(reference_data / "strd" / f"{name}.csv")
    with (reference_data / "strd" / "certified.csv").open() as file:
        certified = {
            row["quantity"]: float(row["value"]) for row in csv.DictReader(file) if row["dataset"] == name
        }
    factors = table.names[1:]
    terms = (
        [["x"] * power for power in range(1, DEGREES[name] + 1)]
        if name in DEGREES
        else [[each] for each in factors]
    )
    model = {"method": "polynomial", "terms": terms}
    [fit] = analyse("fit", table, factors=named(*factors), responses=named("y"), model=model).result.responses
    assert len(fit.terms) == len(terms) + 1
    for index, term in enumerate(fit.terms):
        assert digits(term.coefficient, certified[f"B{index}"]) >= (5 if name == "wampler5" else 7)
        error = certified[f"B{index}_se"]
        assert digits(term.std_error, error) >= 7 if error else term.std_error == 0
