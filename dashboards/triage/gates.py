"""The label of a job that fails only because another did."""

from collections.abc import Sequence

from dashboards.kit import words
from dashboards.triage.labels import Assessment, Label
from dashboards.verdicts.gates import followed_by
from ingest.models import Job


def assess_follower(job: Job, jobs: Sequence[Job]) -> Assessment | None:
    """`jobs` are all those of its commit."""
    leaders = followed_by(job, jobs)
    if not leaders:
        return None

    failed = [other for other in leaders if other.conclusion != "cancelled"]
    named = words.listing(dict.fromkeys(other.name for other in failed or leaders))
    reason = f"It failed because {named} did not pass."
    return Assessment(Label.FOLLOWS, reason, rerun_helps=True, witness_id=(failed or leaders)[0].pk)
