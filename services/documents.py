"""Turns a JSON document into a typed request, or says in plain words what is wrong with it."""

from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import SchemaValidator, from_json

from setpoint.models_core.domain.notices import InputError, suggestion

Model = TypeVar("Model", bound=BaseModel)

MOST_FAULTS_NAMED = 10
_LONGEST_FAULT = 600
_EVERY_FAULT_BYTES = 2**20


def parse_json(document: bytes) -> Any:
    """The parser itself refuses NaN, lone surrogates and nesting deeper than 200."""
    if b"\\u0000" in document.replace(b"\\\\", b""):
        raise InputError("invalid_json", "The JSON holds a NUL character (\\u0000). Remove it.")
    try:
        # .NET and PowerShell put a byte order mark first.
        return from_json(document.removeprefix(BOM_UTF8), allow_inf_nan=False)
    except ValueError as error:
        raise InputError("invalid_json", f"The request is not valid JSON: {error}.") from None


def validated(model: type[Model], content: Any, strict: bool | None = None) -> Model:
    try:
        return model.model_validate(content, strict=strict)
    except ValidationError as error:
        raise invalid_request(error.errors(include_url=False, include_input=False)) from None


def parse(model: type[Model], document: bytes) -> Model:
    content = parse_json(document)
    if len(document) <= _EVERY_FAULT_BYTES:
        return validated(model, content)
    try:
        return _stopping_early(model).validate_python(content)
    except ValidationError as error:
        raise invalid_request(error.errors(include_url=False, include_input=False)) from None


@cache
def _stopping_early(model: type[BaseModel]) -> SchemaValidator:
    """The model's validator, but each list and dictionary stops at its first fault. All could take gigabytes."""

    def marked(node: Any) -> Any:
        if isinstance(node, list):
            return [marked(each) for each in node]
        if not isinstance(node, dict):
            return node
        early = {"fail_fast": True} if node.get("type") in ("list", "dict") else {}
        return {key: each if key == "default" else marked(each) for key, each in node.items()} | early

    model.model_rebuild()
    return SchemaValidator(marked(model.__pydantic_core_schema__))


def invalid_request(faults: Sequence[Mapping[str, Any]]) -> InputError:
    """Names the first few faults. It echoes no input, which might be huge or not even text."""
    sentences = [_sentence(fault) for fault in faults[:MOST_FAULTS_NAMED]]
    if len(faults) > MOST_FAULTS_NAMED:
        sentences.append(f"There are {len(faults) - MOST_FAULTS_NAMED} more faults.")
    return InputError("invalid_request", " ".join(sentences))


def _sentence(fault: Mapping[str, Any]) -> str:
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"]).lstrip(".")
    sentence = (f"{place}: {_message(fault)}" if place else _message(fault))[:_LONGEST_FAULT]
    return sentence if sentence.endswith((".", "?")) else f"{sentence}."


def _message(fault: Mapping[str, Any]) -> str:
    """Pydantic's own, except where that speaks of tags and discriminators."""
    match fault:
        case {
            "type": "union_tag_invalid",
            "ctx": {"discriminator": field, "tag": tag, "expected_tags": tags},
        }:
            known = [each.strip("'") for each in tags.split(", ")]
            return f"{field} cannot be '{tag[:100]}'. {suggestion(tag, known)}"
        case {"type": "union_tag_not_found", "ctx": {"discriminator": field}}:
            return f"{field} is required"
    return fault["msg"].removeprefix("Value error, ")
