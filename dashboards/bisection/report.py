"""Bisections as the pages, the API and the command give them."""

from collections.abc import Sequence

from django.db.models import Prefetch
from django.utils.html import format_html

from dashboards.bisection import caveats, results, wording
from dashboards.bisection.models import UNDER_WAY, Bisection, Phase, Trial
from dashboards.bisection.planning.recipes import recipe
from dashboards.bisection.shapes import BisectionDetail, BisectionRow, BisectionsReport, CautionRow, CommitRow, TrialRow
from dashboards.bisection.spending import Spent, gpu_hours
from dashboards.bisection.terms import Caution, Commit, short
from dashboards.kit import marks, words
from dashboards.kit.reports import DESCENDING, Column, Paging
from dashboards.kit.scope import Scope

MOST_LISTED = 200  # the newest


def _headline(row: BisectionRow) -> str:
    return format_html('<span class="sentence">{}</span>', row.headline or f"No result ({row.state})")


COLUMNS = (
    Column(
        "id",
        "Bisection",
        text=lambda row: f"{row.id}: {row.target}",
        link=lambda row: row.path,
        note=lambda row: f"{row.repository}, {row.workflow}",
        csv=("repository", "workflow", "problem_id", "target", "good_sha", "bad_sha", "culprits"),
    ),
    Column("headline", "Result", html=_headline, sortable=False),
    Column("state", "State", html=lambda row: marks.badge(row.look, row.state)),
    Column("runs", "Runs", numeric=True, text=lambda row: f"{row.runs} of {row.max_runs}"),
    Column("gpu_hours", "GPU-hours", gpu_hours, numeric=True),
    Column(
        "asked_at",
        "Asked",
        numeric=True,
        note=lambda row: row.started_by or row.asked_by or "",
        default_order=DESCENDING,
    ),
)


def bisections(scope: Scope, paging: Paging) -> BisectionsReport:
    """The bisections that were asked for in the window or are under way, newest first."""
    own = Bisection.objects.filter(repository_id__in=scope.ids)
    listed = own.filter(**scope.during("asked_at")) | own.filter(state__in=UNDER_WAY, asked_at__lt=scope.end)
    costs = Prefetch("trials", Trial.objects.only("bisection_id", "has_run", "run_id", "gpu_s", "ended_at"))
    newest = listed.select_related("workflow").prefetch_related(costs).order_by("-id")[:MOST_LISTED]
    rows = [row_of(bisection, scope) for bisection in newest]
    rows = [row for row in rows if paging.finds(row.target, row.workflow, row.headline or "", row.state)]
    return BisectionsReport(since=scope.since, total=len(rows), bisections=paging.of_list(rows))


def _hours(bisection: Bisection, gpu_s: float) -> float | None:
    """Nothing measured, in pools whose GPUs are not known, is not zero."""
    return gpu_s / words.HOUR_S if gpu_s or bisection.usage.gpu_s is not None else None


def row_of(bisection: Bisection, scope: Scope) -> BisectionRow:
    def person(name: str) -> str | None:
        return name if name and scope.sees_everything else None

    result = bisection.result if bisection.ended_at and bisection.result.headline else None
    spent = Spent.of(bisection)
    return BisectionRow(
        id=bisection.pk,
        path=bisection.path if bisection.pk else None,
        repository=scope.name(bisection.repository_id),
        workflow=bisection.workflow.name,
        problem_id=bisection.problem_id,
        kind=bisection.target.kind,
        target=bisection.target.name,
        good_sha=bisection.good_sha,
        bad_sha=bisection.bad_sha,
        state=bisection.state,
        waiting=bisection.waiting if bisection.waiting and scope.sees_everything else None,
        answer=result.answer if result else None,
        headline=result.headline.en if result else None,
        evidence=result.evidence.en if result else None,
        culprits=[bisection.sha_at(position) for position in result.positions] if result else [],
        probability=result.probability if result else None,
        runs=spent.runs,
        gpu_hours=_hours(bisection, spent.gpu_s) if spent.runs else 0,
        max_runs=bisection.max_runs,
        max_gpu_hours=bisection.max_gpu_hours,
        asked_by=person(bisection.asked_by),
        asked_at=bisection.asked_at,
        started_by=person(bisection.started_by),
        started_at=bisection.started_at,
        continued_by=person(bisection.continued_by),
        cancelled_by=person(bisection.cancelled_by),
        ended_at=bisection.ended_at,
    )


def detail_of(bisection: Bisection, scope: Scope) -> BisectionDetail:
    plan = bisection.plan
    trials = list(bisection.trials.all()) if bisection.pk else []
    chances = _chances(bisection, trials)
    has_range = bisection.good_sha != bisection.bad_sha and not plan.is_backwards
    gpu_s = bisection.usage.gpu_s
    return BisectionDetail(
        **dict(row_of(bisection, scope)),
        range=wording.of_range(bisection),
        what_is_bad=wording.what_is_bad(bisection),
        how=wording.how_it_dispatches(bisection) or None,
        cost=wording.expected_cost(bisection) or None,
        expected_runs=plan.expected_runs,
        expected_gpu_hours=plan.expected_runs * gpu_s / words.HOUR_S
        if plan.expected_runs and gpu_s is not None
        else None,
        wait_for_idle=bisection.waits_for_idle,
        can_continue=bisection.can_go_on,
        obstacles=_cautions(plan.obstacles),
        warnings=_cautions(plan.warnings),
        recipe=recipe(bisection.good_sha, bisection.bad_sha, bisection.target.test) if has_range else None,
        compare_url=f"{bisection.repository.html_url}/compare/{bisection.good_sha}...{bisection.bad_sha}",
        environment_probability=chances[0] if chances else None,
        gone_probability=chances[-1] if chances else None,
        commits=[
            _commit_row(commit, chance, trials) for commit, chance in zip(plan.commits, chances[1:], strict=False)
        ],
        trials=[_trial_row(bisection, trial) for trial in trials],
    )


def _chances(bisection: Bisection, trials: Sequence[Trial]) -> list[float]:
    """Of each onset. There are none if they would rest on runs that may not have tested their commits."""
    if not bisection.plan.commits:
        return []
    belief = results.belief_of(bisection, trials)
    return [] if caveats.doubt(bisection, trials, belief) else list(map(float, belief.of_onsets))


def _cautions(cautions: Sequence[Caution]) -> list[CautionRow]:
    """One snippet may cure several."""
    first_with = {caution.snippet: caution for caution in reversed(cautions)}
    return [
        CautionRow(text=each.text, snippet=each.snippet if each.snippet and first_with[each.snippet] is each else None)
        for each in cautions
    ]


def _commit_row(commit: Commit, probability: float, trials: Sequence[Trial]) -> CommitRow:
    verdicts = [trial.verdict for trial in trials if trial.sha == commit.sha and not trial.is_mishap]
    return CommitRow(
        sha=commit.sha,
        title=commit.title,
        author=commit.author,
        pull_request=commit.pull_request,
        merged=commit.merged,
        why=commit.why or None,
        probability=probability,
        good_runs=verdicts.count("good"),
        bad_runs=verdicts.count("bad"),
        silent_runs=verdicts.count("silent"),
    )


def _trial_row(bisection: Bisection, trial: Trial) -> TrialRow:
    return TrialRow(
        number=trial.number,
        sha=trial.sha,
        verdict=trial.verdict or None,
        why=trial.why or _progress(trial),
        value=trial.value,
        is_verified=trial.is_verified,
        gpu_hours=_hours(bisection, trial.gpu_s) if trial.run_id else None if trial.has_run else 0,
        run_id=trial.run_id,
        url=f"{bisection.repository.html_url}/actions/runs/{trial.run_id}" if trial.run_id else None,
        branch=trial.branch if trial.may_have_branch else None,
        created_at=trial.created_at,
    )


def _progress(trial: Trial) -> str:
    if trial.phase != Phase.FOLLOWED:
        return f"{short(trial.sha)} is being dispatched."
    if trial.cancelled_at:
        return "It is being cancelled."
    return "It is running." if any(job.started_at for job in trial.jobs) else "It waits for a runner."
