"""The mark beside Status in the navigation. Every page draws it, so it asks little beyond what the frame knows."""

from django import template

from dashboards.kit.freshness import Freshness
from dashboards.kit.scope import Scope
from dashboards.notify.health import is_any_failing
from dashboards.reruns import policy
from dashboards.training import status as wandb
from ingest import settings_file
from ingest.work.queue import unpaused

register = template.Library()


@register.simple_tag
def is_something_wrong(scope: Scope, fresh: Freshness) -> bool:
    """With ciwatch itself. What a job wrote, or a permission that it can do without, is no such thing."""
    if not scope.sees_everything:
        return False
    if fresh.errors or fresh.stale or fresh.stalled or settings_file.problem() or settings_file.stored_problem():
        return True
    if unpaused().filter(set_aside=True).exists() or is_any_failing():
        return True
    return bool(policy.hindrances(scope) or policy.unmatched_entries() or wandb.unmatched_entries())
