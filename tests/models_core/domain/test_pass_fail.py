import numpy as np
import pytest

from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.pass_fail import is_two_valued, read_failures

PAIRS = [
    ("FAIL", "PASS"),
    ("NG", "OK"),
    ("nok", "A"),
    ("Scrap", "shipped"),
    ("REJECT", "1"),
    ("n.i.O.", "i.O."),
    ("blister", "good"),
    ("No-Go", "Go"),
    ("leak", "no leak"),
    ("non-conforming", "conforming"),
    ("不合格", "合格"),
    ("F", "P"),
]


@pytest.mark.parametrize(("bad", "good"), PAIRS)
@pytest.mark.parametrize("failures", [1, 5, 9])
def test_the_labels_meaning_decides_however_common_they_are(bad, good, failures):
    failed, fail, guessed = read_failures([good] * (10 - failures) + [bad] * failures, None, "result")
    assert (failed.tolist(), fail, guessed) == ([0] * (10 - failures) + [1] * failures, bad, False)


def test_letter_case_makes_no_new_label():
    labels = ["Fail", "FAIL", None, "pass", "FAIL ", "Pass", "FAIL"]
    assert is_two_valued(labels)
    assert not is_two_valued(["ok", "OK", None])
    assert not is_two_valued(["a", "b", "c"])
    for asked in (None, "fail"):
        failed, fail, _ = read_failures(labels, asked, "result")
        np.testing.assert_array_equal(failed, [1, 1, np.nan, 0, 1, 0, 1])
        assert fail == "FAIL"


@pytest.mark.parametrize(
    ("labels", "asked", "name", "fail", "guessed"),
    [
        ("A A B", None, "result", "B", True),
        ("1 1 0", None, "pass/fail", "0", True),
        ("0 1", None, "y", "1", True),
        ("1 1 0", None, "is_defective", "1", False),
        ("no no yes", None, "Passed?", "no", False),
        ("OK OK NG", "ok", "result", "OK", False),
        ("1 1 0", "1.0", "y", "1", False),
    ],
)
def test_the_request_then_the_name_then_rarity(labels, asked, name, fail, guessed):
    assert read_failures(labels.split(), asked, name)[1:] == (fail, guessed)


@pytest.mark.parametrize(
    ("label", "asked", "failed"), [("OK", None, 0), ("NG", None, 1), ("0", None, 0), ("A", "B", 0)]
)
def test_a_single_label(label, asked, failed):
    assert read_failures([label] * 3, asked, "result").failed.tolist() == [failed] * 3


@pytest.mark.parametrize(
    ("labels", "asked", "code"),
    [
        ("A B", None, "fail_label_required"),
        ("A A", None, "fail_label_required"),
        ("A B C", None, "too_many_labels"),
        ("OK NG", "NH", "unknown_label"),
        ("FAIL FAIL", "FIAL", "unknown_label"),
    ],
)
def test_refusals(labels, asked, code):
    with pytest.raises(InputError) as caught:
        read_failures(labels.split(), asked, "result")
    assert caught.value.code == code
