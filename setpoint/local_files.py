"""The request file and the database that `setpoint run` reads."""

import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from setpoint.commands.common import configured
from setpoint.model import Model
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.stored import load_model
from setpoint.services.documents import parse_json
from setpoint.services.errors import Outage


def read_request(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        content = tomllib.loads(text) if path.suffix.lower() == ".toml" else parse_json(text.encode())
    except (ValueError, RecursionError) as error:
        raise InputError(
            "invalid_request", f"{path} cannot be read as UTF-8 JSON or TOML: {error}."
        ) from None
    if not isinstance(content, dict):
        raise InputError("invalid_request", f"{path} must hold one object, in braces.")
    return content


def stored_model(reference: str, data_dir: Path | None, or_else: str) -> Model:
    """From the service's database, by id or name. `or_else` says how this command takes a saved model."""
    from setpoint.services.store import models
    from setpoint.services.store.database import SQLITE_FILE
    from setpoint.services.store.upgrade import current_database

    with configured(data_dir) as settings:
        if not settings.database_url and not (settings.data_dir / SQLITE_FILE).exists():
            raise InputError(
                "model_not_found",
                f"There is no database in {settings.data_dir} to hold the model '{reference}'. "
                f"Give --data-dir, or {or_else}.",
            )
        with current_database(settings, or_copy=True) as database:
            with database.reading() as connection:
                id = models.resolve(connection, reference)
                document = bytes(models.document(connection, id))
            # So that pruning spares it. A database that takes no writes can still lend its models.
            with suppress(Outage), database.writing() as connection:
                models.note_use(connection, [id])
        return Model(id, load_model(document))
