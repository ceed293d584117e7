"""A result as a page for people, and its tables as files."""

from services.reports.downloads import sheet_csv, sheets_xlsx
from services.reports.page import render_report, report_script_sources

__all__ = ["render_report", "report_script_sources", "sheet_csv", "sheets_xlsx"]
