"""The parts of a running service, and its chores."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from threading import Event

from sqlalchemy import select

from setpoint.services.background import repeating, surviving
from setpoint.services.dispatch import Broker, Dispatcher
from setpoint.services.health import SWEEP_SECONDS, Health
from setpoint.services.helpers import HelperPools
from setpoint.services.intake import Intake
from setpoint.services.lines.keeper import Lines
from setpoint.services.settings import Settings
from setpoint.services.store import models
from setpoint.services.store.database import Database, Now
from setpoint.services.uploads import Uploads
from setpoint.services.webhooks import WebhookSender


class Service:
    def __init__(self, settings: Settings, database: Database, broker: Broker, helpers: HelperPools) -> None:
        self.settings = settings
        self.database = database
        self.helpers = helpers
        self.dispatcher = Dispatcher(database, broker)
        self.uploads = Uploads(settings, database)
        self.intake = Intake(settings, database, self.dispatcher)
        self.lines = Lines(settings, database)
        self.health = Health(settings, database, self.dispatcher)
        # The ids of the models that have predicted since this was last written down.
        self.used_models: set[str] = set()
        self.stopping = Event()
        with database.reading() as connection:
            self.started_at = datetime.fromtimestamp(connection.execute(select(Now())).scalar_one(), UTC)

    @contextmanager
    def doing_chores(self) -> Iterator[None]:
        with ExitStack() as chores:
            chores.enter_context(repeating(self.health.sweep, SWEEP_SECONDS))
            chores.enter_context(repeating(self.dispatcher.republish, SWEEP_SECONDS))
            chores.enter_context(repeating(self._note_used_models, 5))
            if secret := self.settings.webhook_secret:
                sender = WebhookSender(self.database, self.settings.webhook_hosts, secret.get_secret_value())
                chores.enter_context(repeating(sender.send_webhooks, 0.25))
            yield
        with surviving("note_used_models"):
            self._note_used_models()

    def _note_used_models(self) -> None:
        if ids := self.used_models.copy():
            with self.database.writing() as connection:
                models.note_use(connection, ids)
            self.used_models -= ids
