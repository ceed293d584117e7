"""A result as a page for people, and its tables as files."""

from setpoint.services.reports.downloads import sheet_csv, sheets_xlsx
from setpoint.services.reports.page import render_report, report_script_sources

__all__ = ["render_report", "report_script_sources", "sheet_csv", "sheets_xlsx"]
