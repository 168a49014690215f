from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.db.models import Sum
from django.http import Http404, HttpRequest

from dashboards.findings.publish import mute_of
from dashboards.kit import marks, words
from dashboards.kit.pages import Page, page
from dashboards.kit.reports import Column, Paging
from dashboards.kit.scope import Scope, link
from dashboards.kit.tables import Table, paging
from dashboards.queue import charts, now, report, tables
from dashboards.queue.models import Fleet, UsageDay
from dashboards.queue.pools import Pools, name_of
from dashboards.verdicts.runs import marker
from ingest.models import Job
from ingest.parsers.types import MarkerKind

MAX_LINES = 5


def _linked(columns: Sequence[Column], name: str, to: Any) -> list[Column]:
    return [replace(column, link=to) if column.name == name else column for column in columns]


@page("queue")
def waits(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.POOL_COLUMNS, size=25)
    filters = report.PoolFilters.of(scope)
    found, pools = report.queue(scope, asked, filters), Pools(scope)
    columns = _linked(tables.POOL_COLUMNS, "pool", lambda row: scope.link("pool", pool=row.pool))
    columns = _linked(columns, "jobs", lambda row: scope.link("jobs", pool=row.pool, sort="-wait_s"))
    columns = _linked(
        columns, "abandoned", lambda row: row.abandoned and scope.link("jobs", pool=row.pool, state="abandoned")
    )
    worst, gpu = [row.pool for row in found.pools[:MAX_LINES]], [name for name, p in pools.by_name.items() if p.gpu]
    days = report.pool_days(scope, pools, filters, "day", "waits", only=worst)
    lines = [(name, name, report.daily_percentile(days.get(name, ()), 90)) for name in worst]
    on_gpus = [
        row for rows in report.pool_days(scope, pools, filters, "day", "half_hours", only=gpu).values() for row in rows
    ]
    context = {
        "table": Table(request, asked, columns, found.pools, found.total, "No job was picked up in this window."),
        "fleet": next(iter(found.fleets), None),
        "by_day": charts.waits_by_day(scope, lines, "p90 wait"),
        "heat_map": charts.heat_map(scope, on_gpus),
    }
    return Page("queue/waits.html", "Queue", context)


@page("queue")
def pool(request: HttpRequest, scope: Scope) -> Page:
    filters = report.PoolFilters.of(scope)
    found, pools, name = report.queue(scope, filters=filters), Pools(scope), filters.pool
    if not name or not found.pools:
        raise Http404
    days = report.pool_days(scope, pools, filters, "day", "waits", "half_hours", "peak")[found.pools[0].pool]
    usage = UsageDay.objects.filter(**scope.days, pool__in=pools.raw_names(name)).values_list("workflow__name", "event")
    rows = [
        {"workflow": workflow, "event": event, "jobs": jobs, "wait_mean_s": wait_s / jobs, "busy_s": busy_s}
        for workflow, event, jobs, wait_s, busy_s in usage.annotate(Sum("jobs"), Sum("wait_s"), Sum("busy_s"))
    ]
    columns = (
        Column(
            "workflow",
            "Workflow",
            link=lambda r: scope.link("jobs", pool=name, workflow=r["workflow"], event=r["event"]),
        ),
        Column("event", "Event"),
        Column("jobs", "Jobs", numeric=True),
        Column("wait_mean_s", "Mean wait", words.duration, numeric=True, term="wait"),
        Column("busy_s", "Runner-hours", words.hours, numeric=True),
    )
    fleet = next((each for each in found.fleets if set(each.pools) & set(pools.raw_names(name))), None)
    lines = [(f"p{percent}", name, report.daily_percentile(days, percent)) for percent in (50, 90, 99)]
    context = {
        "pool": found.pools[0],
        "labels": [raw for raw in pools.raw_names(name) if raw != name],
        "fleet": fleet,
        "by_day": charts.waits_by_day(scope, lines, "Wait"),
        "heat_map": charts.heat_map(scope, days),
        "concurrency": None if fleet else charts.concurrency(days),
        "table": Table.of(request, "rows", columns, sorted(rows, key=lambda row: -row["busy_s"])),
    }
    return Page("queue/pool.html", name, context)


@page("queue")
def live(request: HttpRequest, scope: Scope) -> Page:
    pools = now.pools_now(scope.repositories)
    rows = [
        {
            "id": job.pk,
            "job": job.name,
            "workflow": job.run.workflow.name,
            "pool": each.pool,
            "state": "queued" if job.status == "queued" else "running",
            "seconds": max(0, (now.as_of(scope.visible[job.repository_id]) - since).total_seconds()),
            "runner": job.runner,
        }
        for each in pools
        for job in (*each.queued, *each.running)
        for since in [job.created_at if job.status == "queued" else job.started_at or job.created_at]
    ]
    columns = (
        Column("job", "Job", link=lambda row: link("job", row["id"]), note=lambda row: row["workflow"]),
        Column("pool", "Pool"),
        Column("state", "State", html=lambda row: marks.badge(row["state"])),
        Column("seconds", "For", words.duration, numeric=True),
        Column("runner", "Machine"),
    )
    table = Table.of(request, "rows", columns, rows, "Nothing is queued or running.")
    return Page(
        "queue/now.html", "Queue now", {"pools": pools, "table": table, "runners": now.listed_runners(scope)}, live=True
    )


@page("queue")
def fleets(request: HttpRequest, scope: Scope) -> Page:
    columns = (
        Column(
            "runners",
            "Machines",
            link=lambda row: scope.link("fleet", row.id),
            note=lambda row: row.advice,
            sortable=False,
            term="fleet",
        ),
        Column("jobs", "Jobs", numeric=True),
        Column("wait_mean_s", "Mean wait", words.duration, numeric=True),
        Column("unavailable_share", "Wait from unavailable machines", words.percent, numeric=True, term="unavailable"),
        Column("utilisation", "Utilisation", words.percent, numeric=True),
    )
    empty = "No machine ran three or more jobs here. A pool of one-job runners shows its concurrency on its own page."
    return Page(
        "queue/list.html",
        "Fleets",
        {
            "subtitle": "Pools that share machines queue as one. Open a fleet to see what would shorten its wait.",
            "table": Table.of(request, "rows", columns, report.fleets_in(scope), empty),
        },
    )


@page("queue")
def fleet(request: HttpRequest, scope: Scope, fleet_id: int) -> Page:
    row = next((each for each in report.fleets_in(scope) if each.id == fleet_id), None)
    stored = Fleet.objects.filter(pk=fleet_id).first() if row else None
    if not (row and stored):
        raise Http404
    columns = (
        Column("name", "Machine", link=lambda machine: scope.link("runner", name=machine.name)),
        Column("jobs", "Jobs", numeric=True),
        Column("utilisation", "Utilisation", words.percent, numeric=True),
        Column("unavailable_s", "Unavailable while work waited", words.hours, numeric=True, term="unavailable"),
    )
    context = {
        "fleet": row,
        "pools": sorted({name_of(raw) for raw in row.pools}),
        "busy_share": 1 - row.unavailable_share,
        "what_if": charts.what_if(row),
        "timeline": charts.timeline(stored.timeline),
        "table": Table.of(request, "rows", columns, row.machines),
    }
    return Page("queue/fleet.html", f"Fleet of {words.listing(row.runners)}", context)


@page("queue")
def waste(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.OFFENDER_COLUMNS, size=25)
    found = report.waste(scope, asked, report.PoolFilters.of(scope))
    states = {"hang": "timeout", "superseded": "cancelled", "setup": ""}
    columns = _linked(
        tables.OFFENDER_COLUMNS,
        "workflow",
        lambda row: scope.link(
            "jobs", repo=row.repository, workflow=row.workflow, state=states.get(row.kind, "failed")
        ),
    )
    context = {
        "report": found,
        "lost_s": sum(each.runner_s for each in found.kinds if each.kind != "setup"),
        "chart": charts.losses(found.kinds),
        "kinds": Table.of(request, "kinds", tables.LOSS_COLUMNS, found.kinds),
        "table": Table(request, asked, columns, found.offenders, found.total, "No time was lost in this window."),
    }
    return Page("queue/waste.html", "Waste", context)


@page("queue")
def runners(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.RUNNER_COLUMNS)
    found = report.runners(scope, asked)
    empty = "No machine ran three or more jobs in this window; one-job runners have no history to judge."
    table = Table(request, asked, tables.RUNNER_COLUMNS, found.runners, found.total, empty)
    return Page(
        "queue/list.html", "Runners", {"subtitle": "Each machine against its peers on the same jobs.", "table": table}
    )


@page("queue")
def runner(_request: HttpRequest, scope: Scope) -> Page:
    name = scope.get("name")
    row = next((each for each in report.runners(scope, Paging(search=name)).runners if each.name == name), None)
    if not row:
        raise Http404
    fleet = next((each for each in report.fleets_in(scope) if name in each.runners), None)
    key = f"runner:{name}"
    marked = Job.objects.filter(runner=name, repository_id__in=scope.ids, created_at__gte=scope.start, tests_run=0)
    idle = [
        text
        for job in marked.filter(conclusion="success").only("notes").order_by("-created_at")[:500]
        if (text := marker(job, MarkerKind.UNTESTED))
    ]
    context = {
        "runner": row,
        "fleet": fleet,
        "mute_key": key,
        "mute": mute_of(key),
        "untested": Counter(idle).most_common(3),
    }
    return Page("queue/runner.html", name, context)
