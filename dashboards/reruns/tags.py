"""Template tags that put re-runs on the pages of runs, pull requests and commits."""

from collections import defaultdict
from collections.abc import Sequence

from django import template

from dashboards.reruns.advice import advice_on, gpu_hours, requests_for
from dashboards.reruns.costs import Meter
from dashboards.reruns.models import CANCELLED_IT, Decision
from dashboards.reruns.tables import runs_link
from dashboards.triage.answer import rerun_helps
from dashboards.triage.items import Item
from ingest.models import Run

MAX_OFFERS = 5  # each takes a few queries

register = template.Library()
register.filter(gpu_hours)
register.simple_tag(runs_link, name="rerun_link")


def _passed_on(context: template.Context) -> dict[str, object]:
    return {name: context[name] for name in ("may_edit", "request", "scope")}


@register.inclusion_tag("reruns/panel.html", takes_context=True)
def rerun_panel(context: template.Context, run: Run, attempt: int) -> dict[str, object]:
    return _passed_on(context) | {
        "advice": advice_on(run) if attempt == run.attempt else None,
        "requests": requests_for(run, with_names=context["scope"].sees_everything),
        "decision": Decision.objects.filter(run=run, attempt=attempt, is_live=True).first(),
    }


@register.simple_tag
def why_ciwatch_stopped(run: Run, attempt: int) -> str:
    """Empty unless that attempt is a re-run which ciwatch cancelled."""
    stopped = run.reruns.filter(attempt=attempt - 1, remark__startswith=CANCELLED_IT)
    return (attempt > 1 and stopped.values_list("remark", flat=True).first()) or ""


@register.inclusion_tag("reruns/offers.html", takes_context=True)
def rerun_offers(context: template.Context, items: Sequence[Item]) -> dict[str, object]:
    """For the runs whose failures triage expects a re-run to mend."""
    by_run = defaultdict(list)
    for item in items:
        by_run[item.run_id].append(item)
    helped = [run_id for run_id, own in by_run.items() if rerun_helps(own)][:MAX_OFFERS]
    runs = list(Run.objects.filter(pk__in=helped).select_related("repository", "workflow").order_by("id"))
    if not runs:
        return {}

    meter = Meter(runs[0].repository)
    offers = [advice_on(run, meter, by_run[run.pk]) for run in runs]
    return _passed_on(context) | {"offers": [offer for offer in offers if offer and offer.helps]}
