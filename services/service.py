"""The parts of a running service, and its chores."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Event

from setpoint.services.background import repeating
from setpoint.services.dispatch import SWEEP_SECONDS, Broker, Dispatcher
from setpoint.services.helpers import Helpers
from setpoint.services.intake import Intake
from setpoint.services.settings import Settings
from setpoint.services.store.database import Database
from setpoint.services.uploads import Uploads
from setpoint.services.webhooks import WebhookSender


class Service:
    def __init__(self, settings: Settings, database: Database, broker: Broker, helpers: Helpers) -> None:
        self.settings = settings
        self.database = database
        self.helpers = helpers
        self.dispatcher = Dispatcher(database, broker)
        self.uploads = Uploads(settings, database, helpers)
        self.intake = Intake(settings, database, self.dispatcher, helpers)
        self.stopping = Event()

    @contextmanager
    def doing_chores(self) -> Iterator[None]:
        with ExitStack() as chores:
            chores.enter_context(repeating(self.dispatcher.sweep, SWEEP_SECONDS))
            if secret := self.settings.webhook_secret:
                sender = WebhookSender(self.database, self.settings.webhook_hosts, secret.get_secret_value())
                chores.enter_context(repeating(sender.send_webhooks, 0.25))
            yield
