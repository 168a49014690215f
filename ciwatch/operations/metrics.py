"""Prometheus metrics. They are read from the database, so any web process gives the same ones."""

from collections.abc import Iterable, Iterator

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from dashboards.kit.scope import Scope
from dashboards.notify.channels import health
from dashboards.notify.models import Alert
from dashboards.queue.now import pools_now
from dashboards.queue.report import queue
from ingest.models import Quota
from ingest.work import KINDS, pending


def _gauge(name: str, meaning: str, label: str, samples: Iterable[tuple[str, float | None]]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"ciwatch_{name}", meaning, labels=[label])
    for key, value in samples:
        if value is not None:
            family.add_metric([key], value)
    return family


class Figures(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        scope, now, quota, channels = Scope.of({"since": "1d"}), timezone.now(), Quota.current(), health()
        watched = [each for each in scope.repositories.values() if not each.paused]
        lags = [(each.full_name, (now - (each.listed_until or each.added_at)).total_seconds()) for each in watched]
        owed = dict.fromkeys(KINDS, 0) | dict(pending().values_list("kind").annotate(Count("id")).order_by())
        sent = Alert.objects.exclude(sent_at=None).values_list("channel").annotate(Count("id")).order_by()
        pools, live = queue(scope).pools, pools_now(scope.repositories)
        yield _gauge("sync_lag_seconds", "Since GitHub last answered a poll", "repository", lags)
        yield _gauge("work_owed", "Pieces of work not yet done", "kind", owed.items())
        yield _gauge("github_quota", "Requests", "part", [("limit", quota.limit), ("remaining", quota.remaining)])
        yield _gauge("alerts_sent", "Delivered and still stored", "channel", sent)
        yield _gauge("alerts_waiting", "In the outbox", "channel", [(c["name"], c["waiting"]) for c in channels])
        yield _gauge(
            "channel_failing", "1 if its last try failed", "channel", [(c["name"], bool(c["error"])) for c in channels]
        )
        yield _gauge("pool_wait_p50_seconds", "Yesterday and today", "pool", [(p.pool, p.wait_p50_s) for p in pools])
        yield _gauge("pool_wait_p90_seconds", "Yesterday and today", "pool", [(p.pool, p.wait_p90_s) for p in pools])
        yield _gauge("pool_queued_jobs", "Waiting now", "pool", [(p.pool, len(p.queued)) for p in live])
        yield _gauge("pool_longest_wait_seconds", "Of those waiting now", "pool", [(p.pool, p.longest_s) for p in live])


def metrics(_request: HttpRequest) -> HttpResponse:
    registry = CollectorRegistry()
    registry.register(Figures())
    return HttpResponse(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)
