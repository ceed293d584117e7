"""Writes an export. The function that takes progress is a task for a child."""

from collections.abc import Callable

from setpoint.models_core.domain.model import StoredModel
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.export.expression import MOST_NUMBERS, MOST_TERMS, Size
from setpoint.models_core.export.program import Target, program_of
from setpoint.models_core.stored import load_model
from setpoint.services.documents import parse
from setpoint.services.export.c import c_source
from setpoint.services.export.description import Description
from setpoint.services.export.options import ExportOptions, Format
from setpoint.services.export.structured_text import structured_text
from setpoint.services.export.workbook import workbook

_REFIT = 'efit with `"model": {"method": "polynomial"}` or fewer factors or responses, or call predict.'
TARGETS: dict[Format, tuple[Target, Callable[[Description], bytes]]] = {
    "xlsx": (Target("a workbook", Size(300_000, 500_000, 50_000), f"Export it as `c`, r{_REFIT}"), workbook),
    "st": (
        Target("Structured Text", Size(20_000, 200_000, 10_000), f"Export it as `c`, r{_REFIT}"),
        structured_text,
    ),
    "c": (Target("a C file", Size(MOST_NUMBERS, 30_000_000, MOST_TERMS), f"R{_REFIT}"), c_source),
}


def export_file(model: StoredModel, model_id: str, options: ExportOptions) -> bytes:
    target, write = TARGETS[options.format]
    program = program_of(model, target, options.wander, options.means_only)
    return write(Description(program, model_id, options.name))


def export_model(_: Progress, model: bytes, model_id: bytes, options: bytes) -> list[bytes]:
    return [export_file(load_model(model), model_id.decode(), parse(ExportOptions, options))]
