"""A run sheet for the plant floor: with units, and with its plan, so that it uploads as the same study."""

import re
from collections import Counter
from dataclasses import replace

from setpoint.models_core.analyses.kind import Result, Sheet
from setpoint.models_core.analyses.sheets import PlannedRuns
from setpoint.models_core.domain.notices import InputError, name_key
from setpoint.models_core.domain.units import with_unit
from setpoint.services.reports.downloads import sheet_csv, sheets_xlsx
from setpoint.services.tables.plan_line import PLAN_SHEET, SheetPlan, plan_line

# What a spreadsheet would take for a number, a date or a truth value, and write back otherwise.
_ALTERED = re.compile(
    r"(?i)(?![1-9]\d{0,8}$)([ .,+\-($]*\d|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\w*[ ./-]*\d|(true|false)$)"
    r"[\w .,:/%+\-()$]{0,200}"
)


def run_sheet_csv(result: Result, analysis_id: str | None) -> bytes:
    sheet, line = _with_plan(result, analysis_id)
    return sheet_csv(sheet, line, _ALTERED)


def run_sheet_xlsx(result: Result, analysis_id: str | None) -> bytes:
    sheet, line = _with_plan(result, analysis_id)
    return sheets_xlsx([sheet], line)


def result_xlsx(result: Result, analysis_id: str | None) -> bytes:
    """Every table of any result. Where the first is a run sheet, the workbook holds its plan too."""
    line: list[str] = _with_plan(result, analysis_id)[1] if isinstance(result, PlannedRuns) else []
    return sheets_xlsx(result.sheets(), hidden_sheet=Sheet(PLAN_SHEET, line, []) if line else None)


def _with_plan(result: Result, analysis_id: str | None) -> tuple[Sheet, list[str]]:
    if not isinstance(result, PlannedRuns):
        raise InputError("no_run_sheet", "Only `design` and `next-runs` give a run sheet.")
    sheet = result.run_sheet()
    if result.definition is None:
        return sheet, []
    units = result.definition.units
    headings = [with_unit(name, units.get(name)) for name in sheet.columns]
    counts = Counter(map(name_key, headings))
    headings = [
        heading if counts[name_key(heading)] == 1 else name
        for heading, name in zip(headings, sheet.columns, strict=True)
    ]
    plan = SheetPlan(
        analysis_id=analysis_id,
        definition=result.definition,
        columns=dict(zip(headings, sheet.columns, strict=True)),
        runs=[row[0] for row in sheet.rows],
        levels={
            name: [row[at] for row in sheet.rows]
            for at, name in enumerate(sheet.columns)
            if all(isinstance(row[at], str) for row in sheet.rows)
        },
    )
    return replace(sheet, columns=headings, units={}), plan_line(plan)
