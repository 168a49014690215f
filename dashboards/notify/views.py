from django.core import signing
from django.db.models import Count, Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.csrf import csrf_exempt

from dashboards.kit import marks
from dashboards.kit.pages import Page, page
from dashboards.kit.reports import Column
from dashboards.kit.scope import Scope, link
from dashboards.kit.tables import Table, paging
from dashboards.notify.channels import health
from dashboards.notify.digest import SALT, UNSUBSCRIBE, rendered
from dashboards.notify.digest_content import compose
from dashboards.notify.models import Alert, Digest, Unsubscribed

WHY = {
    "opened": "It began",
    "changed": "It fails in a new way",
    "reminder": "It is still open after two weeks",
    "resolved": "It ended",
    "summary": "It was open at the first sync",
    "digest": "Weekly digest",
}
ALERT_COLUMNS = (
    Column("title", "Alert", link=lambda row: row["path"], note=lambda row: row["repository"], sortable=False),
    Column("event", "Why", WHY.__getitem__),
    Column("channel", "Channel"),
    Column(
        "sent_at",
        "Delivery",
        html=lambda row: marks.badge("sent" if row["sent_at"] else "waiting"),
        note=lambda row: row["error"],
    ),
    Column("created_at", "When", numeric=True),
)


@page("status")
def alerts(request: HttpRequest, scope: Scope) -> Page:
    asked = paging(request, ALERT_COLUMNS)
    stored = Alert.objects.filter(Q(repository_id__in=scope.ids) | Q(repository=None), created_at__gte=scope.start)
    shown = asked.of_query(stored.order_by("-id"))
    table = Table(
        request,
        asked,
        ALERT_COLUMNS,
        [each.item | vars(each) for each in shown],
        stored.count(),
        "Nothing was sent in this window.",
    )
    return Page("notify/alerts.html", "Alerts", {"table": table, "channels": health()})


@page("status")
def digests(request: HttpRequest, _scope: Scope) -> Page:
    counted = Digest.objects.annotate(readers=Count("letters"), sent=Count("letters__sent_at")).order_by("-id")
    columns = (
        Column("subject", "Digest", link=lambda row: link("digest", row["id"])),
        Column("sent", "Mailed to", numeric=True, note=lambda row: f"of {row['readers']}"),
        Column("created_at", "Written", numeric=True),
    )
    rows = list(counted.values("id", "subject", "readers", "sent", "created_at")[:500])
    empty = "None yet. The first is written on the configured day, or now with `ciwatch digest`."
    return Page("notify/digests.html", "Weekly digests", {"table": Table.of(request, "rows", columns, rows, empty)})


@page("status")
def digest(_request: HttpRequest, _scope: Scope, digest_id: int) -> HttpResponse:
    if not (found := Digest.objects.filter(pk=min(digest_id, 2**62)).first()):
        raise Http404
    return HttpResponse(found.html.replace(UNSUBSCRIBE, link("digests")))


@page("status")
def preview(_request: HttpRequest, scope: Scope) -> HttpResponse:
    return HttpResponse(rendered(compose(scope), "html", unsubscribe=""))


@csrf_exempt  # the signed address is the proof, and mail clients post to it directly
def unsubscribe(request: HttpRequest, token: str) -> HttpResponse:
    try:
        address = signing.loads(token, salt=SALT)
    except signing.BadSignature:
        raise Http404 from None
    if request.method == "POST":  # never on GET, since mail scanners follow links
        if "resume" in request.POST:
            Unsubscribed.objects.filter(address=address).delete()
        else:
            Unsubscribed.objects.get_or_create(address=address)
    context = {
        "title": "Weekly digest",
        "address": address,
        "stopped": Unsubscribed.objects.filter(address=address).exists(),
    }
    return render(request, "notify/unsubscribe.html", context)
