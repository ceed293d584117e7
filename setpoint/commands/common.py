"""What the commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from setpoint.services.settings import Settings

data_dir_option = click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder of the embedded database.  [default: $SETPOINT_DATA_DIR, or setpoint-data]",
)


class BadInput(click.ClickException):
    exit_code = 2


@contextmanager
def configured(data_dir: Path | None = None) -> Iterator["Settings"]:
    """The operator's settings. What goes wrong for want of a right one ends as a message, not a traceback."""
    from sqlalchemy.exc import SQLAlchemyError

    from setpoint.models_core.domain.notices import InputError
    from setpoint.services.errors import Outage, SetupError

    try:
        yield _settings(data_dir)
    except (InputError, SetupError) as error:
        raise BadInput(str(error)) from None
    except Outage as outage:
        raise click.ClickException(str(outage)) from None
    except SQLAlchemyError as error:
        raise click.ClickException(f"The database cannot be used: {getattr(error, 'orig', error)}") from None
    except OSError as error:
        raise click.ClickException(str(error)) from None


def _settings(data_dir: Path | None) -> "Settings":
    from pydantic import ValidationError

    from setpoint.services.documents import invalid_request
    from setpoint.services.settings import Settings

    try:
        return Settings(data_dir=data_dir) if data_dir else Settings()
    except ValidationError as error:
        faults = [
            {**fault, "loc": [f"SETPOINT_{name}".upper() for name in fault["loc"]]}
            for fault in error.errors()
        ]
        raise invalid_request(faults) from None
