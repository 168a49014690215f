"""The page of wasted runner time."""

from django.http import HttpRequest

from dashboards.kit.pages import Page, page
from dashboards.kit.scope import Scope
from dashboards.kit.tables import Table, paging
from dashboards.queue import charts, waste_tables
from dashboards.queue.report import PoolFilters
from dashboards.queue.waste_report import waste
from dashboards.queue.waste_shapes import LOST, hours

OFFENDERS_A_PAGE = 25


@page("queue")
def show_waste(request: HttpRequest, scope: Scope) -> Page:
    offender_columns = waste_tables.offender_columns(scope)
    kind_columns = waste_tables.kind_columns(scope)
    pool_columns = waste_tables.pool_columns(scope)

    asked = paging(request, offender_columns, size=OFFENDERS_A_PAGE)
    filters = PoolFilters.of(scope)
    found = waste(scope, asked, filters)
    empty = "None was found in what is known." if found.unknowns else "No time was lost in this window."

    context = {
        "report": found,
        "pool": filters.pool,
        "busy": hours(found.busy_s),
        "unpriced": hours(found.lost.unpriced_s),
        "gpus_assumed": hours(found.lost.gpus_assumed_s),
        "lost_jobs_url": waste_tables.jobs_link(scope, kind=LOST),
        "chart": charts.losses(found.kinds) if sum(bool(loss.runner_s) for loss in found.kinds) > 1 else None,
        "kinds": Table.of(request, "kinds", kind_columns, found.kinds),
        "unknowns": Table.of(request, "unknowns", waste_tables.unknown_columns(scope), found.unknowns),
        "pools": Table.of(request, "pools", pool_columns, found.unknown_pools),
        "table": Table(
            request, asked, offender_columns, found.offenders, found.total, empty, filters=filters, title="offenders"
        ),
    }
    return Page("queue/waste.html", "Waste", context)
