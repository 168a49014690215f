from django.http import HttpRequest

from dashboards.kit.pages import Page, page
from dashboards.kit.scope import Scope
from dashboards.notify.health import health
from dashboards.reruns import policy
from dashboards.status import report, work
from dashboards.training import status as wandb
from ingest import settings_file
from ingest.models import FollowedName, Quota


@page("status")
def status(_request: HttpRequest, scope: Scope) -> Page:
    jobs = report.recent_jobs(scope)
    stages = work.stages()
    context = {
        "repositories": report.repositories(scope),
        "refusals": FollowedName.objects.exclude(problem="").order_by("name").values_list("problem", flat=True),
        "rerun_hindrances": [*policy.hindrances(scope), *policy.unmatched_entries()],
        "quota": Quota.current(),
        "stages": stages,
        "stalled": [status.stage for status in stages if status.stalled],
        "running": work.running(),
        "set_aside": work.set_aside(),
        "being_retried": work.being_retried(),
        "channels": health(),
        "config_problem": settings_file.problem(),
        "stored_problem": settings_file.stored_problem(),
        "uses_defaults": settings_file.uses_defaults(),
        "prefixes": report.unfetched_prefixes(jobs),
        "wandb_projects": wandb.projects(scope.repositories.values()),
        "wandb_unmatched": wandb.unmatched_entries(),
        "wandb_suggestions": wandb.suggestions(scope.repositories.values()),
        "unread_files": report.unread_files(scope, jobs),
    }
    return Page("status/status.html", "Status", context)
