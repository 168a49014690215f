from django.db.models import Count
from django.http import HttpRequest

from dashboards.kit.pages import Page, page
from dashboards.kit.scope import Scope
from dashboards.notify.channels import health
from dashboards.status import report
from ingest import settings_file
from ingest.models import Quota, Work
from ingest.work.queue import pending

MAX_STUCK_WORK = 20


@page("status")
def status(_request: HttpRequest, scope: Scope) -> Page:
    jobs = report.recent_jobs(scope)
    context = {
        "repositories": report.repositories(scope),
        "quota": Quota.current(),
        "owed": sorted(pending().values_list("kind").annotate(Count("id")).order_by()),
        "stuck": Work.objects.exclude(error="").order_by("-tries")[:MAX_STUCK_WORK],
        "channels": health(),
        "config_problem": settings_file.problem(),
        "prefixes": report.unfetched_prefixes(jobs),
        "unread_files": report.unread_files(scope, jobs),
        "muted": report.muted(scope),
    }
    return Page("status/status.html", "Status", context)
