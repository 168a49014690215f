from collections import defaultdict

from django.db.models import Count, Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.csrf import csrf_exempt

from dashboards.kit.pages import Page, page
from dashboards.kit.scope import Scope, link
from dashboards.kit.tables import MAIN_TABLE, Subject, Table, paging
from dashboards.notify import subscriptions
from dashboards.notify.config import channels
from dashboards.notify.digest import rendered
from dashboards.notify.digest_content import compose
from dashboards.notify.health import health
from dashboards.notify.models import Alert, Digest, Letter
from dashboards.notify.tables import ALERT_COLUMNS, DIGEST_COLUMNS, AlertRow, DigestRow

MAX_DIGESTS = 500  # years of them


@page("alerts")
def alerts(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, ALERT_COLUMNS)
    in_scope = Q(repository_id__in=scope.ids) | Q(repository=None)
    stored = Alert.objects.filter(in_scope, **scope.during("created_at"))
    channel_ids = channels().keys()
    rows = [AlertRow.of(alert, channel_ids) for alert in asked.of_query(stored.order_by("-id"))]

    table = Table(request, asked, ALERT_COLUMNS, rows, stored.count(), "Nothing was sent in this window.")
    return Page("notify/alerts.html", "Alerts", {"table": table, "channels": health()})


@page("alerts")
def digests(request: HttpRequest, _scope: Scope) -> Page:
    counted = Digest.objects.annotate(readers=Count("letters"), sent=Count("letters__sent_at"))
    newest_first = counted.order_by("-id").values("id", "subject", "readers", "sent", "created_at")
    unmailed = defaultdict(list)
    for letter in Letter.objects.filter(sent_at=None).order_by("address"):
        unmailed[letter.digest_id].append(letter.address)
    rows = [DigestRow(**fields, unmailed=unmailed[fields["id"]]) for fields in newest_first[:MAX_DIGESTS]]

    empty = "None yet. The first is written on the configured day, or now with `ciwatch digest`."
    table = Table.of(request, MAIN_TABLE, DIGEST_COLUMNS, rows, empty).about(Subject(has_window=False))
    return Page("notify/digests.html", "Weekly digests", {"table": table})


@page("alerts")
def digest(_request: HttpRequest, _scope: Scope, digest_id: int) -> HttpResponse:
    stored = get_object_or_404(Digest, pk=digest_id)
    return HttpResponse(stored.html.replace(subscriptions.UNSUBSCRIBE_PLACEHOLDER, link("digests")))


@page("alerts")
def preview(_request: HttpRequest, scope: Scope) -> HttpResponse:
    return HttpResponse(rendered(compose(scope), "html", unsubscribe=""))


@csrf_exempt  # the signed address is the proof, and mail clients post to it directly
def unsubscribe(request: HttpRequest, token: str) -> HttpResponse:
    address = subscriptions.address_in(token)
    if address is None:
        raise Http404

    if request.method == "POST":  # never on GET, since mail scanners follow links
        if "resume" in request.POST:
            subscriptions.resume(address)
        else:
            subscriptions.stop(address)

    context = {"title": "Weekly digest", "address": address, "stopped": subscriptions.is_stopped(address)}
    return render(request, "notify/unsubscribe.html", context)
