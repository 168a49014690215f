from dataclasses import replace

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from dashboards.config import QUARANTINE
from dashboards.flaky.models import Stay
from dashboards.flaky.quarantine import tables
from dashboards.flaky.quarantine.report import moves_of
from dashboards.kit.confirmations import confirm, way_back
from dashboards.kit.pages import Page, find, page
from dashboards.kit.scope import Scope, link
from dashboards.kit.tables import Subject, Table, paging
from dashboards.quarantine.moves import move
from dashboards.quarantine.report import quarantined
from ingest.models import Test

NOBODY_IS_IN = "No test is in quarantine. A test’s own page, or its problem’s, can put it in."
NO_MOVES = "No test entered or left in this window."


@page("flaky")
def list_quarantined(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.COLUMNS)
    found = quarantined(scope, asked)

    in_window = Q(entered_at__gte=scope.start) | Q(left_at__gte=scope.start)
    moved = Stay.objects.filter(in_window, repository_id__in=scope.ids).select_related("test")
    moves = [each for each in moves_of(list(moved), scope) if scope.start <= each.at < scope.end]

    policy = QUARANTINE.get()
    table = Table(request, asked, tables.COLUMNS, found.tests, found.total, NOBODY_IS_IN).about(
        Subject(has_window=False)
    )
    context = {
        "table": table,  # the first is the one that CSV gives
        "editors_table": replace(table, columns=tables.EDITORS_COLUMNS),
        "moves": Table.of(request, "moves", tables.MOVE_COLUMNS, moves, NO_MOVES),
        "policy": policy,
        "under_policy": [each.full_name for each in scope.repositories.values() if policy.covers(each.full_name)],
    }
    return Page("flaky/quarantine.html", "Quarantine", context)


@require_POST
@page("flaky")
def move_test(request: HttpRequest, scope: Scope, test_id: int) -> HttpResponse:
    test = find(scope, Test.objects.all(), pk=test_id)
    moved = move(test, request.POST.dict(), request.user.get_username())
    confirm(request, moved.sentence, moved.reversal)
    return redirect(way_back(request) or link("test", test.pk))
