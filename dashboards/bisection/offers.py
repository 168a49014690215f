"""What a problem's page says of bisecting it. It asks GitHub nothing."""

from dataclasses import dataclass
from urllib.parse import quote

from django.db.models import Q

from dashboards.bisection.config import BisectSettings, settings_for
from dashboards.bisection.models import UNDER_WAY, Bisection
from dashboards.bisection.planning.plans import why_it_cannot_write
from dashboards.bisection.planning.recipes import recipe
from dashboards.bisection.planning.targets import BISECTED_KINDS, range_of
from dashboards.bisection.report import row_of
from dashboards.bisection.shapes import BisectionRow
from dashboards.findings.models import Problem
from dashboards.kit.scope import Scope
from ingest.models import Workflow

MOST_SHOWN = 5


@dataclass
class Offer:
    is_same_commit: bool
    why_not: str  # ciwatch cannot, whoever asks
    recipe: str
    compare_url: str
    workflow_url: str


def bisections_of(problem: Problem, scope: Scope) -> list[BisectionRow]:
    """Those that were started since its trouble last began, newest first."""
    if problem.kind not in BISECTED_KINDS:
        return []
    own = Bisection.objects.filter(Q(problem=problem) | Q(problem__joined=problem), started_at__gte=problem.began_at)
    newest = own.select_related("workflow").prefetch_related("trials").order_by("-id")[:MOST_SHOWN]
    return [row_of(bisection, scope) for bisection in newest]


def leading(problem: Problem, rows: list[BisectionRow]) -> BisectionRow | None:
    """The one that heads its page. Its problem may since have begun to fail in another way, over other commits."""
    ends = range_of(problem)
    changes = problem.diagnosis.changes or {}
    commits = changes.get("commits")
    shas = {commit["sha"] for commit in commits} if isinstance(commits, list) else set()
    current = [row for row in rows if not ends or row.bad_sha == ends[1] or shas & {row.bad_sha, *row.culprits}]
    going = [row for row in rows if row.state in UNDER_WAY]
    answered = [row for row in current if row.answer and row.answer != "undecided"]
    return next(iter(going or answered), None)


def offer_for(problem: Problem) -> Offer | None:
    ends = range_of(problem)
    if not ends or not problem.is_open:
        return None

    repository = problem.repository
    diagnosis = problem.diagnosis
    run_id = int(str((diagnosis.changes or {}).get("after_run_id") or 0))
    workflow = Workflow.objects.select_related("repository").filter(run=run_id).first()
    good, bad = ends
    file = workflow.path.rpartition("/")[2] if workflow else ""
    return Offer(
        is_same_commit=good == bad,
        why_not=why_it_cannot_write(repository, settings_for(workflow) if workflow else BisectSettings()),
        recipe=recipe(good, bad, diagnosis.tests[0].name if diagnosis.tests else ""),
        compare_url=f"{repository.html_url}/compare/{quote(good)}...{quote(bad)}",
        workflow_url=f"{repository.html_url}/actions/workflows/{quote(file)}" if file else "",
    )
