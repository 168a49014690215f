from collections import Counter

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect

from dashboards.kit import words
from dashboards.kit.pages import Page, nothing_about, page
from dashboards.kit.reports import Paging
from dashboards.kit.scope import Scope
from dashboards.kit.tables import MAIN_TABLE, Subject, Table, paging
from dashboards.queue import charts, listed, now, report, tables, waiting
from dashboards.queue.machine_days import HISTORY, LONG_LIVED_JOBS
from dashboards.queue.models import Fleet
from dashboards.queue.pool_days import PoolDays, usage_of
from dashboards.queue.pools import Pools
from dashboards.queue.slots.groups import MIN_JOBS

MAX_LINES = 5  # pools in one chart; more cannot be told apart
ROWS_UNDER_CHARTS = 25
PRESENT = Subject(has_window=False)

_LONG_LIVED = f"{LONG_LIVED_JOBS} jobs in the last {HISTORY.days} days"
NO_FLEETS = f"No machine here has run {_LONG_LIVED}, and no pool of one-job runners has run {MIN_JOBS} lately."
NO_RUNNERS = f"No machine of this window can be judged: that takes {_LONG_LIVED}, whatever the window."


@page("queue")
def waits(request: HttpRequest, scope: Scope) -> Page:
    columns = tables.pool_columns(scope)
    asked = paging(request, columns, size=ROWS_UNDER_CHARTS)
    filters = report.PoolFilters.of(scope)
    found = report.queue(scope, Paging(search=asked.search), filters)
    rows = asked.of_list(found.pools)
    table = Table(request, asked, columns, rows, found.total, "No job was picked up in this window.", filters=filters)

    names = [row.pool for row in found.pools]
    worst = names[:MAX_LINES]
    pools = Pools(scope)
    days = PoolDays.of(scope, pools, filters.pool)
    fleets = found.fleets
    if table.chosen:
        days = days.of_pools(names)
        fleets = report.fleets_serving(fleets, [raw_name for name in names for raw_name in pools.raw_names(name)])

    # The list of jobs can show one pool or all that have GPUs, but not any few.
    gpu_pools = [row.pool for row in found.pools if row.gpu]
    only_pool = gpu_pools[0] if table.chosen and len(gpu_pools) == 1 else ""
    is_linked = bool(only_pool) or not table.chosen

    context = {
        "table": table,
        "fleet": report.leading_fleet(fleets),
        "past_figure": report.headline(scope) if scope.is_past else None,
        "by_day": charts.p90_of_pools(scope, days.of_pools(worst), worst),
        "heat_map": charts.heat_map(scope, days.on_gpus(), only_pool, is_linked),
    }
    return Page("queue/waits.html", "Queue", context)


@page("queue")
def pool(request: HttpRequest, scope: Scope) -> Page:
    filters = report.PoolFilters.of(scope)
    name = filters.pool
    found = report.queue(scope, filters=filters)
    if not (name and found.pools):
        if name not in Pools(scope.widest()).by_name:
            raise Http404
        return nothing_about(name, "No job waited for this pool")

    pools = Pools(scope)
    raw_names = pools.raw_names(name)
    days = PoolDays.of(scope, pools, name)
    its_fleet = report.fleet_serving(found.fleets, raw_names)

    context = {
        "pool": found.pools[0],
        "labels": [raw_name for raw_name in raw_names if raw_name != name],
        "raw_names": raw_names,
        "fleet": its_fleet,
        "answer": its_fleet.answer_for(name) if its_fleet else None,
        "by_day": charts.percentiles_of_pool(scope, days, name),
        "heat_map": charts.heat_map(scope, days, name),
        "concurrency": None if its_fleet and its_fleet.has_machines else charts.concurrency(days),
        "table": Table.of(request, MAIN_TABLE, tables.usage_columns(scope, name), usage_of(scope, raw_names)).about(
            Subject({"pool": name}), "workflows"
        ),
    }
    return Page("queue/pool.html", name, context)


@page("queue")
def live(request: HttpRequest, scope: Scope) -> Page:
    queue = now.queue_now(scope.repositories)
    jobs = now.live_jobs(queue.pools, scope.repositories)
    not_waiting = queue.not_waiting + waiting.phantoms(scope.ids)
    machines = listed.runners_in(scope)

    context = {
        "pools": queue.pools,
        "not_waiting": not_waiting.total(),
        "reasons": not_waiting.most_common(),
        "table": Table.of(request, MAIN_TABLE, tables.LIVE_COLUMNS, jobs, "Nothing is queued or running.").about(
            PRESENT, "jobs"
        ),
        "machines": Table.of(request, "machines", tables.LISTED_COLUMNS, machines).about(PRESENT),
        "machine_states": Counter(machine.state for machine in machines).items(),
    }
    return Page("queue/now.html", "Queue now", context, live=True)


@page("queue")
def fleets(request: HttpRequest, scope: Scope) -> Page:
    context = {
        "subtitle": "Pools that share machines or slots queue as one. Open a fleet to see what would shorten its wait.",
        "table": Table.of(request, MAIN_TABLE, tables.fleet_columns(scope), report.fleets_in(scope), NO_FLEETS),
    }
    return Page("queue/list.html", "Fleets", context)


@page("queue")
def fleet(request: HttpRequest, scope: Scope, fleet_id: int) -> Page:
    row = report.fleet_with_id(scope.widest(), fleet_id)
    stored = Fleet.objects.filter(pk=fleet_id).first() if row else None
    if not (row and stored):
        raise Http404

    subject = Subject({"fleet_id": fleet_id}, has_window=False)
    context = {
        "fleet": row,
        "pools": Table.of(request, "pools", tables.answer_columns(scope, row), row.by_pool).about(subject),
        "what_if": charts.what_if(row, row.present) if row.present else None,
        "timeline": charts.timeline(stored.machine_timelines),
        "table": Table.of(request, MAIN_TABLE, tables.machine_columns(scope), row.machines).about(subject, "machines"),
    }
    title = "Fleet" if row.has_machines else "Capacity"
    return Page("queue/fleet.html", f"{title} of {words.listing(row.names)}", context)


@page("queue")
def runners(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.RUNNER_COLUMNS)
    found = report.runners(scope, asked)
    pool_columns = tables.columns_of_pools_without_nodes(scope)

    context = {
        "pools": Table.of(request, "pools", pool_columns, found.pools_without_nodes),
        "table": Table(request, asked, tables.RUNNER_COLUMNS, found.runners, found.total, NO_RUNNERS),
    }
    return Page("queue/runners.html", "Runners", context)


@page("queue")
def runner(_request: HttpRequest, scope: Scope) -> Page | HttpResponse:
    name = report.RunnerFilters.of(scope).name
    if node := report.node_judged_for(scope, name):
        return redirect(scope.link("runner", name=node))

    row = report.runner_named(scope, name)
    if not row:
        if report.runner_named(scope.widest(), name):
            return nothing_about(name, "This machine ran no job")
        if report.has_ever_run(scope.widest(), name):
            return redirect(scope.link("jobs", runner=name))  # too few to be judged
        raise Http404

    context = {
        "runner": row,
        "jobs_url": scope.link("jobs", machine=name, state="picked-up"),
        "failed_url": scope.link("jobs", machine=name, state="failed-on-runner"),
        "fleet": report.fleet_of_runner(scope, name),
        "untested": report.untested_reasons(scope, name),
    }
    return Page("queue/runner.html", name, context)
