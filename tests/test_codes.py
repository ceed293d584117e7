"""Every code of a notice, an alarm or an error has a test that provokes it."""

from tests.source_codes import PACKAGES, Source, named_in, texts_under

# The source could spell these, but no input leads there.
UNREACHABLE = {"ambiguous_kind": "No two kinds differ only in their capitals."}

SAMPLE = """
class InputError(Exception):
    def __init__(self, code, detail): ...

class Missing(InputError):
    def __init__(self, what):
        super().__init__(f"{what}_missing", "It is not there.")

class Clash(InputError): ...

NAMED = "by_constant"

def check(flag, other):
    yield Notice(code="by_keyword" if flag else NAMED, message="")
    yield Notice(code=other.code, message="")
    for code, message in {"by_table": "Said in a table."}.items():
        yield Notice(code=code, message=message)
    raise Missing("lot") if flag else Clash("by_subclass", "")
"""


def test_every_code_is_named_by_a_test():
    codes = Source(texts_under(*PACKAGES)).codes()
    assert len(codes) > 250 and UNREACHABLE.keys() <= codes
    untested = codes - UNREACHABLE.keys() - named_in(texts_under("tests"))
    assert not untested, (
        f"Write a test that provokes each of these, and names it as a string: {sorted(untested)}"
    )


def test_codes_are_found_however_they_are_written():
    assert Source([SAMPLE]).codes() == {"by_keyword", "by_constant", "by_table", "lot_missing", "by_subclass"}


def test_a_code_that_is_only_said_to_be_absent_is_not_named():
    assert named_in(["assert 'here' in found and 'gone' not in found"]) == {"here"}
