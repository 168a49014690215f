"""A machine is a node, where a rule of ciwatch.toml puts a runner on one, and otherwise the runner itself."""

from collections.abc import Sequence
from datetime import date

from django.db.models import Q

from dashboards.config import NODES
from dashboards.kit.rollups import ONE_DAY, DayJob
from dashboards.kit.scope import start_of
from dashboards.node_rules import NodeRule
from dashboards.queue.models import NodeJob
from ingest import names
from ingest.models import Job
from ingest.models.base import batches


def node_of(runner: str, rules: Sequence[NodeRule]) -> str:
    """By the first rule that fits, or else empty. GitHub's own runners are on no node."""
    if not (rules and runner) or names.is_hosted("", runner):
        return ""
    return next(filter(None, (rule.node_of(runner) for rule in rules)), "")


def machine_of(runner: str | None) -> str:
    return node_of(runner or "", NODES.get()) or runner or ""


def nodes_of(jobs: Sequence[DayJob]) -> dict[str, str]:
    """By runner, for those that are on one. A runner with a node's own name is on that node."""
    rules = NODES.get()
    runners = {job.runner for job in jobs}
    nodes = {runner: node for runner in runners if (node := node_of(runner, rules))}
    return {name: name for name in runners.intersection(nodes.values())} | nodes


def ran_on(machine: str, job: str = "") -> Q:
    """The condition on a job that this machine ran. `job` leads to it from another model, as `job__` does."""
    as_runner = Q(**{f"{job}runner": machine})
    if not NodeJob.objects.filter(node=machine).exists():
        return as_runner

    on_node = Q(**{f"{job}on_node__node": machine})
    has_namesake = Job.objects.filter(runner=machine, on_node=None).exists()
    return on_node | as_runner if has_namesake else on_node


def place_jobs(repository_id: int, day: date, jobs: Sequence[DayJob], nodes: dict[str, str]) -> None:
    """Only what has changed is written, since each new job has its whole day rolled up again."""
    start = start_of(day)
    of_day = NodeJob.objects.filter(repository_id=repository_id, at__gte=start, at__lt=start + ONE_DAY)
    stored = dict(of_day.values_list("job_id", "node"))
    wanted = {job.id: nodes[job.runner] for job in jobs if job.runner in nodes}

    for batch in batches([job_id for job_id, node in stored.items() if wanted.get(job_id) != node]):
        NodeJob.objects.filter(pk__in=batch).delete()
    NodeJob.objects.bulk_create(
        NodeJob(job_id=job.id, repository_id=repository_id, node=wanted[job.id], at=job.created_at)
        for job in jobs
        if job.id in wanted and stored.get(job.id) != wanted[job.id]
    )
