"""Prometheus metrics. Those of jobs come from the database, so any API process gives the same."""

from collections.abc import Iterator, Mapping
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from sqlalchemy import Connection

from setpoint.models_core.lines.alarms import MISFIT, NO_GOOD_SETTING, SCATTER, SHIFT
from setpoint.services.errors import Outage
from setpoint.services.service import Service
from setpoint.services.settings import QUEUES
from setpoint.services.store import heartbeats, jobs, line_alarms, lines, schema
from setpoint.services.store.database import OUTAGE_CODES
from setpoint.services.store.resources import count_by_status


class Metrics:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._registry = registry = CollectorRegistry()
        requests = Counter("setpoint_requests", "Requests answered.", ["route", "status"], registry=registry)
        seconds = Histogram("setpoint_request_seconds", "Time to answer.", ["route"], registry=registry)
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)
        ProcessCollector(registry=registry)
        registry.register(self)

    def count(self, route: str, status: int, seconds: float) -> None:
        self._requests(route, status).inc()
        self._seconds(route).observe(seconds)

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        try:
            with self._service.database.reading() as connection:
                stored = list(_stored_metrics(connection))
        except Outage:
            stored = []
        yield from stored
        yield GaugeMetricFamily("setpoint_database_up", "1 if the database answers.", bool(stored))
        yield GaugeMetricFamily(
            "setpoint_broker_up", "1 if the broker answers.", not self._service.dispatcher.fault
        )
        database = self._service.database
        yield GaugeMetricFamily(
            "setpoint_database_writable",
            "1 if the database takes writes.",
            bool(stored) and not database.write_fault,
        )
        failed = CounterMetricFamily(
            "setpoint_failed_writes", "Writes that the database did not take.", labels=["cause"]
        )
        for cause in OUTAGE_CODES:
            failed.add_metric([cause], database.failed_writes[cause])
        yield failed


def _stored_metrics(connection: Connection) -> Iterator[Metric]:
    backlogs = {queue: jobs.backlog(connection, queue) for queue in QUEUES}
    for name, field, meaning in (
        ("jobs_queued", "queued", "Jobs that wait."),
        ("jobs_running", "running", "Jobs being computed."),
        ("oldest_queued_job_seconds", "oldest_seconds", "Age of the oldest job that waits."),
    ):
        yield _gauge(
            name, meaning, "queue", {queue: getattr(each, field) for queue, each in backlogs.items()}
        )
    workers = dict.fromkeys(map(str, QUEUES), 0) | heartbeats.live_workers(connection)
    yield _gauge("workers", "Workers heard of in the last 10 s.", "queue", workers)
    yield _gauge(
        "analyses", "Analyses in the database.", "status", count_by_status(connection, schema.analyses)
    )
    yield _gauge(
        "webhooks", "Webhooks in the database.", "status", count_by_status(connection, schema.webhooks)
    )
    yield from _line_metrics(connection)


def _line_metrics(connection: Connection) -> Iterator[Metric]:
    parts = CounterMetricFamily("setpoint_line_parts", "Parts stored.", labels=["line"])
    raised = CounterMetricFamily("setpoint_line_alarms", "Alarms announced.", labels=["line", "code"])
    standing = GaugeMetricFamily(
        "setpoint_line_alarm_standing", "1 while such an alarm stands.", labels=["line", "code"]
    )
    announced, last_parts = line_alarms.announced_counts(connection), {}
    for line in lines.summaries(connection):
        parts.add_metric([line.name], line.part_count)
        # A counter that first appears at 1 shows no increase.
        for code in (SHIFT, SCATTER, NO_GOOD_SETTING, MISFIT):
            raised.add_metric([line.name, code], announced.get((line.name, code), 0))
            standing.add_metric([line.name, code], code in line.standing)
        if line.last_part_at:
            last_parts[line.name] = line.last_part_at.timestamp()
    yield from (parts, raised, standing)
    yield _gauge("line_last_part_timestamp_seconds", "When a new part last came.", "line", last_parts)
    deliveries = count_by_status(connection, schema.line_webhooks)
    yield _gauge("line_webhooks", "Webhooks of alarms in the database.", "status", deliveries)


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"setpoint_{name}", meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge
