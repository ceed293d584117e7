"""The command that runs one analysis with no server."""

import os
from pathlib import Path
from typing import Any

import click

from setpoint.commands.common import data_dir_option
from setpoint.models_core.analyses.catalogue import KIND_NAMES

_INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
_OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command(epilog=f"KIND is one of: {', '.join(KIND_NAMES)}.")
@click.argument("kind", type=click.Choice(KIND_NAMES), metavar="KIND")
@click.argument("table", type=_INPUT, required=False)
@click.option("--request", type=_INPUT, required=True, help="The request without `dataset`, as JSON or TOML.")
@click.option("--model", type=_INPUT, help="A saved model, in place of the request's `model_id`.")
@click.option("--json", "as_json", is_flag=True, help="Print the analysis object.")
@click.option("--report", type=_OUTPUT, help="Write a self-contained HTML report.")
@click.option(
    "--tables", type=_OUTPUT, help="Write every table to an .xlsx file, or the first to a .csv file."
)
@click.option("--save-model", type=_OUTPUT, help="Write the fitted model, for --model.")
@click.option(
    "--read",
    "reading",
    multiple=True,
    metavar="OPTION=VALUE",
    help="Override how TABLE is read, e.g. decimal=, or sheet=2. May repeat.",
)
@click.option(
    "--cores",
    type=click.IntRange(min=1),
    default=os.cpu_count() or 1,
    envvar="SETPOINT_JOB_CORES",
    help="Cores to use; the numbers do not depend on it.  [default: all]",
)
@data_dir_option
def run(**options: Any) -> None:
    """Run one analysis on the file TABLE, with no server.

    Exits with 0, 1 (the analysis failed) or 2 (bad input).
    """
    from setpoint.local_run import LocalRun

    raise SystemExit(LocalRun(**options).run())
