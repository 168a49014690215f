"""Template tags about problems, available in every template."""

from typing import Any

from django import template
from django.db.models import Q

from dashboards.findings.models import Finding, Problem, State
from dashboards.kit import marks

MAX_LISTED = 50
FOLDED_AFTER = 3  # so that the page's own subject stays in sight

_LOOKS: dict[str, str] = {
    State.OPEN: "failed",
    State.ACKNOWLEDGED: "pending",
    State.QUARANTINED: "quarantined",
    State.RESOLVED: "recovered",
}

register = template.Library()


@register.simple_tag
def state_badge(state: str) -> str:
    return marks.badge(_LOOKS.get(state, "quiet"), state.capitalize())


@register.inclusion_tag("parts/problems.html", takes_context=True)
def problems_of(context: template.Context, path: str = "", **fields: Any) -> dict[str, object]:
    """The problems of the subject whose page is at `path`, or whose findings have these fields.

    One that is over is listed while it is silenced, so that no mute outlives its Undo.
    """
    its_findings = Q(**fields) if fields else Q(pk__in=[])
    led_from_here = Q(pk__in=[])  # its finding may since have gone to a newer problem
    if path:
        its_findings |= _leads_to("path", path)
        led_from_here = _leads_to("area_path", path)

    in_scope = Q(repository_id__in=context["scope"].ids)
    findings = Finding.objects.filter(in_scope, its_findings)
    problems = Problem.objects.filter(in_scope, joined=None)
    still_open = problems.filter(is_open=True, pk__in=findings.filter(is_open=True).values("problem_id"))
    silenced = problems.silenced().filter(led_from_here | Q(pk__in=findings.values("problem_id")))

    listed = list((still_open | silenced).order_by("-is_open", "-harm", "title", "id")[:MAX_LISTED])
    return {
        "first": listed[:FOLDED_AFTER],
        "rest": listed[FOLDED_AFTER:],
        "may_edit": context["may_edit"],
        "request": context["request"],
    }


def _leads_to(field: str, path: str) -> Q:
    """With or without further parameters, or a fragment."""
    starts = f"{field}__startswith"
    more_parameters = "&" if "?" in path else "?"
    return Q((field, path)) | Q((starts, path + more_parameters)) | Q((starts, f"{path}#"))
