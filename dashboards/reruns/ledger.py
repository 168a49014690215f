"""What the policy has spent in the last day, as the limits count it."""

from django.db.models import Q
from django.utils import timezone

from dashboards.reruns.limits import DAY, Party, Spend
from dashboards.reruns.models import HOLDING, Asker, Decision, Outcome, Rerun, State


def spent_today(repository_id: int) -> list[Spend]:
    """A request that seems lost stays charged, and one that is still running does so beyond the day."""
    by_policy = Rerun.objects.filter(repository_id=repository_id, asker=Asker.POLICY, state__in=(*HOLDING, State.LOST))
    counted = by_policy.filter(Q(asked_at__gt=timezone.now() - DAY) | Q(is_followed=True))
    reruns = list(counted.select_related("run"))

    unmended = Decision.objects.filter(run__in={rerun.run_id for rerun in reruns}, outcome=Outcome.FAILED)
    faults = {(row.run_id, row.attempt): row.signature_id for row in unmended}
    return [
        Spend(
            at=rerun.asked_at,
            party=Party.of(rerun.run),
            gpu_s=rerun.charged_gpu_s,
            signature_id=faults.get((rerun.run_id, rerun.attempt)),
            is_assumed=rerun.is_assumed,
        )
        for rerun in reruns
    ]
