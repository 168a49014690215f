from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from dashboards.config import QUARANTINE
from dashboards.flaky.models import Departure, Stay
from dashboards.flaky.quarantine import stays, tables
from dashboards.flaky.quarantine.report import moves_of
from dashboards.kit import words
from dashboards.kit.confirmations import confirm
from dashboards.kit.pages import Page, find, page
from dashboards.kit.scope import Scope, link
from dashboards.kit.tables import Table, paging
from dashboards.problem_pages.acts import checked_remark, end_of
from dashboards.quarantine.report import quarantined
from ingest.errors import UserError
from ingest.models import Test

NOBODY_IS_IN = "No test is in quarantine. A test’s own page can put it in."
NO_MOVES = "No test entered or left in this window."


@page("flaky")
def list_quarantined(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, tables.COLUMNS)
    found = quarantined(scope, asked)

    in_window = Q(entered_at__gte=scope.start) | Q(left_at__gte=scope.start)
    moved = Stay.objects.filter(in_window, repository_id__in=scope.ids).select_related("test")
    moves = [move for move in moves_of(list(moved), scope) if move.at >= scope.start]

    policy = QUARANTINE.get()
    context = {
        "table": Table(request, asked, tables.COLUMNS, found.tests, found.total, NOBODY_IS_IN),
        "moves": Table.of(request, "moves", tables.MOVE_COLUMNS, moves, NO_MOVES),
        "policy": policy,
        "under_policy": [each.full_name for each in scope.repositories.values() if policy.covers(each.full_name)],
    }
    return Page("flaky/quarantine.html", "Quarantine", context)


@require_POST
@page("flaky")
def move_test(request: HttpRequest, scope: Scope, test_id: int) -> HttpResponse:
    test = find(scope, Test.objects.all(), pk=test_id)
    confirm(request, _move(request, test))
    return redirect(link("test", test.pk))


def _move(request: HttpRequest, test: Test) -> str:
    """Returns what was done, in a sentence."""
    form = request.POST
    author = request.user.get_username()
    test_ids = stays.with_further_tests(test, form.get("also", ""))
    others = f", with {words.count(len(test_ids) - 1, 'other parameter set')}" if len(test_ids) > 1 else ""

    match form.get("action"):
        case "quarantine":
            until = end_of(form.get("until", ""))
            remark = checked_remark(author, form.get("note", ""), form.get("link", ""))
            stays.put_in(test.repository_id, test_ids, until, remark)
            lasting = f"until {words.day(until)}" if until else "with no end date"
            return f"It is in quarantine {lasting}{others}."
        case "release":
            if stays.release(test.repository_id, test_ids, Departure.RELEASED, author):
                return f"It is released from quarantine{others}."
            return "It was not in quarantine."
    raise UserError("The action must be quarantine or release.")
