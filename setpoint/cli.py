"""The `setpoint` command."""

import io
import os
import sys

import click

from setpoint.commands.data import backup, prune
from setpoint.commands.export import export
from setpoint.commands.keys import keys
from setpoint.commands.run import run
from setpoint.commands.service import migrate, serve, worker
from setpoint.services.children import ONE_THREAD


@click.group(
    commands=[serve, run, export, worker, migrate, keys, backup, prune],
    context_settings={"max_content_width": 100},
)
@click.version_option(package_name="setpoint")
def main() -> None:
    """Which process settings give good parts, and how sure that is."""
    # Before NumPy loads: every command must get the same numbers as a worker's child.
    os.environ.update(ONE_THREAD)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console in cp936 or cp1252 lacks some of the signs and names that are printed.
        sys.stdout.reconfigure(errors="backslashreplace")
