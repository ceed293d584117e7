import json

import pytest

from setpoint.models_core.analyses.catalogue import load_kind
from setpoint.models_core.domain.notices import InputError
from setpoint.services.documents import parse, validated
from tests.e2e.every_kind import CASES

PADDING = b" " * 2**20


def test_a_large_body_is_refused_at_its_first_fault():
    body = json.dumps({"exclude_rows": ["1" * 9] * 99_000})
    with pytest.raises(InputError) as refusal:
        parse(load_kind("confirm").request, body.encode())
    assert refusal.value.detail == "exclude_rows[0]: Input should be a valid integer."


@pytest.mark.parametrize("kind", CASES)
def test_a_large_body_is_read_as_a_small_one_is(kind):
    model, request = load_kind(kind).request, CASES[kind].request
    large, small = parse(model, json.dumps(request).encode() + PADDING), validated(model, request)
    assert large == small and large.model_fields_set == small.model_fields_set
