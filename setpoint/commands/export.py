"""The command that exports a model."""

from pathlib import Path
from typing import Any

import click

from setpoint.commands.common import BadInput, data_dir_option


@click.command()
@click.argument("model")
@click.argument("file", type=click.Path(dir_okay=False, writable=True, path_type=Path))
@click.option("--format", type=click.Choice(["xlsx", "st", "c"]), help="[default: the suffix of FILE]")
@click.option("--name", help="Starts every global name in the code.  [default: setpoint]")
@click.option("--wander/--no-wander", default=True, help="Whether to allow for the factors' `sd`.")
@click.option("--means-only", is_flag=True, help="Leave out intervals and chances, for the least code.")
@data_dir_option
def export(model: str, file: Path, data_dir: Path | None, **options: Any) -> None:
    """Write MODEL to FILE as a workbook with live formulas, Structured Text or C99.

    MODEL is a saved model's file, or else the id or name of one in the service's database.
    """
    from setpoint.local_files import stored_model
    from setpoint.model import Model
    from setpoint.models_core.domain.notices import InputError

    try:
        is_file = Path(model).is_file()
        if is_file and file.exists() and file.samefile(model):
            raise BadInput("FILE is the model itself, which would be lost. Give another name.")
        or_else = "the path of a saved model: there is no file of this name"
        opened = Model.read(Path(model)) if is_file else stored_model(model, data_dir, or_else)
        opened.export(file, **{name: value for name, value in options.items() if value is not None})
    except (InputError, OSError) as error:
        raise BadInput(str(error)) from None
