"""Prometheus metrics. They are read from the database, so any web process gives the same ones."""

from collections.abc import Iterator, Mapping

from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from dashboards.kit.scope import Scope
from dashboards.notify.health import health
from dashboards.notify.models import Alert
from dashboards.queue.now import pools_now
from dashboards.queue.report import queue
from ingest.models import Quota, Work
from ingest.work.activity import activity
from ingest.work.queue import names_of, pending, unpaused
from ingest.work.wiring import pipeline

Gauges = Iterator[GaugeMetricFamily]


def metrics(_request: HttpRequest) -> HttpResponse:
    registry = CollectorRegistry()
    registry.register(Figures())
    return HttpResponse(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)


class Figures(Collector):
    def collect(self) -> Gauges:
        scope = Scope.of({"since": "2d"})  # yesterday and today
        yield from _syncing(scope)
        yield from _work()
        yield from _alerts()
        yield from _pools(scope)


def _gauge(name: str, meaning: str, label: str, samples: Mapping[str, float | None]) -> GaugeMetricFamily:
    """What is unknown is left out."""
    family = GaugeMetricFamily(f"ciwatch_{name}", meaning, labels=[label])
    for key, value in samples.items():
        if value is not None:
            family.add_metric([key], value)
    return family


def _syncing(scope: Scope) -> Gauges:
    lags = {}
    for repository in scope.repositories.values():
        if not repository.paused:
            answered_at = repository.listed_until or repository.added_at
            lags[repository.full_name] = (timezone.now() - answered_at).total_seconds()
    yield _gauge("sync_lag_seconds", "Since GitHub last answered a poll", "repository", lags)

    quota = Quota.current()
    yield _gauge("github_quota", "Requests", "part", {"limit": quota.limit, "remaining": quota.remaining})


def _work() -> Gauges:
    set_aside = unpaused().filter(set_aside=True)
    yield _gauge("work_owed", "Pieces of work not yet done", "kind", _by_kind(pending()))
    yield _gauge("work_set_aside", "Pieces of work that keep failing", "kind", _by_kind(set_aside))

    stalled = {}
    idle_seconds = {}
    for stage in activity():
        stalled[stage.stage.value] = stage.stalled
        if stage.finished_at:
            idle_seconds[stage.stage.value] = (timezone.now() - stage.finished_at).total_seconds()
    yield _gauge("work_idle_seconds", "Since a worker last finished a piece", "stage", idle_seconds)
    yield _gauge("work_stalled", "1 if there is work, and none was finished for five minutes", "stage", stalled)


def _by_kind(work: QuerySet[Work]) -> dict[str, int]:
    counts = dict(work.values_list("kind").annotate(Count("id")).order_by())
    return {name: counts.get(name, 0) for name in names_of(pipeline().kinds)}


def _alerts() -> Gauges:
    sent = Alert.objects.exclude(sent_at=None).values_list("channel").annotate(Count("id")).order_by()
    yield _gauge("alerts_sent", "Delivered and still stored", "channel", dict(sent))

    channels = health()
    waiting = {channel.name: channel.waiting for channel in channels}
    failing = {channel.name: bool(channel.error) for channel in channels}
    yield _gauge("alerts_waiting", "In the outbox", "channel", waiting)
    yield _gauge("channel_failing", "1 if its last try failed", "channel", failing)


def _pools(scope: Scope) -> Gauges:
    rows = queue(scope).pools
    yield _gauge("pool_wait_p50_seconds", "Yesterday and today", "pool", {row.pool: row.wait_p50_s for row in rows})
    yield _gauge("pool_wait_p90_seconds", "Yesterday and today", "pool", {row.pool: row.wait_p90_s for row in rows})

    live = pools_now(scope.repositories)
    queued = {pool.pool: len(pool.queued) for pool in live}
    longest = {pool.pool: pool.longest_s for pool in live}
    yield _gauge("pool_queued_jobs", "Waiting now", "pool", queued)
    yield _gauge("pool_longest_wait_seconds", "Of those waiting now", "pool", longest)
