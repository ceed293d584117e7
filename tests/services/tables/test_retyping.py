"""A stored text column, read as numbers, is what the file would have given."""

import pytest

from setpoint.models_core.domain.notices import InputError
from setpoint.services.tables import ReadOptions, TableLimits, read_table
from setpoint.services.tables.retyping import with_numbers

CELLS = ["1,250", "open", "<0,5", "open", "2,5", "open"]
FILE = ("heat;^gap.*$;die\n" + "".join(f"{at},5;{cell};A\n" for at, cell in enumerate(CELLS))).encode()


def read(**options):
    return read_table(FILE, ReadOptions(**options), TableLimits())


def test_it_agrees_with_reading_the_file_again():
    changed, again = with_numbers(read(), "^gap.*$", None), read(as_number=["^gap.*$"])
    assert changed.frame.rows() == again.frame.rows()
    assert (changed.columns[1].high, changed.columns[1].bounds, changed.columns[1].missing) == (2.5, 1, 3)
    assert changed.notices == again.notices


@pytest.mark.parametrize(("name", "words"), [("heat", "does not hold text"), ("die", "holds no numbers")])
def test_a_column_that_cannot_be_changed_is_refused(name, words):
    with pytest.raises(InputError, match=words):
        with_numbers(read(), name, None)
