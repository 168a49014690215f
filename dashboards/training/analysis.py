"""Judging each commit of a pull request that was trained. A verdict follows from stored facts, never from the clock."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from django.db import transaction

from dashboards.events import TrainingJudged
from dashboards.training import judging, wording
from dashboards.training.baselines import baseline_for
from dashboards.training.models import TrainingVerdict
from dashboards.training.shapes import MOVED, Judged, JudgedExperiment, ListedRun, Outcome, Plot
from dashboards.training.trained import Trained
from dashboards.training.wording import Absent
from ingest.models import Launch, Repository, TrainingRun, WandbProject
from ingest.models.base import content_id
from ingest.models.training import TrainingState
from ingest.wandb import evidence
from ingest.wandb.config import Wandb, allowed_for
from ingest.wandb.experiments import experiments_of
from ingest.wandb.placing import CLOCK_SLACK, SHORT_SHA, is_same_commit
from ingest.work.keys import RepositoryKey
from ingest.work.types import Task
from ingest.work.wiring import emit

MAX_RUNS = 400  # of a pull request, the newest
MAX_COMMITS = 10
MAX_PLOTS = 12  # the most pressing
MAX_LEFT_OUT = 20  # that are listed
USUAL_CURVES = 2  # of an experiment that has not appeared
WHOLE_SHA = 40


@dataclass(frozen=True)
class _Followed:
    repository: Repository
    allowed: Mapping[str, Wandb]
    projects: Mapping[int, WandbProject]

    def waits_until(self, launch: Launch) -> datetime:
        return launch.ended_at + max(settings.wait for settings in self.allowed.values())

    @property
    def is_in_trouble(self) -> bool:
        return any(project.error for project in self.projects.values())

    def has_looked_after(self, time: datetime) -> bool:
        looked = [project for project in self.projects.values() if project.listed_until and project.listed_until > time]
        return len(looked) == len(self.allowed)


def judge_training(task: Task[RepositoryKey]) -> None:
    repository = task.repository()
    allowed = allowed_for(repository)
    projects = WandbProject.objects.filter(repository=repository, path__in=list(allowed)).in_bulk()
    for number in task.ids():
        _judge_pull_request(_Followed(repository, allowed, projects), number)


def _judge_pull_request(followed: _Followed, number: int) -> None:
    repository = followed.repository
    stored = TrainingVerdict.objects.filter(repository=repository, pull_request=number)
    before = stored.defer("plots").in_bulk()

    verdicts = []
    for short_sha, trained in _by_commit(followed, number):
        verdict_id = content_id(repository.pk, number, short_sha)
        verdict = _verdict(followed, trained)
        verdict.id = verdict_id
        verdict.pull_request = number
        _name_commit(verdict, trained, short_sha, before.get(verdict_id))
        verdicts.append(verdict)

    with transaction.atomic():
        stored.delete()
        TrainingVerdict.objects.bulk_create(verdicts)
        if _told(verdicts) != _told(list(before.values())):
            emit(TrainingJudged(repository.pk, number))


def _told(verdicts: Sequence[TrainingVerdict]) -> dict[str, Judged]:
    return {verdict.sha: verdict.judged for verdict in verdicts}


def _by_commit(followed: _Followed, number: int) -> list[tuple[str, Trained]]:
    """By the short hash, newest first."""
    if not followed.allowed:
        return []
    by_commit: dict[str, Trained] = defaultdict(Trained)
    runs = TrainingRun.objects.filter(project__in=list(followed.projects), pull_request=number)
    commit_by_ci_run = {}
    for run in runs.order_by("-created_at", "name")[:MAX_RUNS]:
        by_commit[run.sha[:SHORT_SHA]].runs.append(run)
        commit_by_ci_run[run.ci_run_id] = run.sha

    launches = evidence.launches_of(followed.repository.pk)
    for launch in launches.filter(job__run__repository=followed.repository, job__run__pull_request=number):
        if launch.mentions.tag_sets:
            sha = evidence.tested_commit(launch) or commit_by_ci_run.get(launch.job.run_id, "")
            by_commit[sha[:SHORT_SHA]].launches.append(launch)
    for trained in by_commit.values():
        trained.prefer_named()
    return sorted(by_commit.items(), key=lambda item: (item[1].at, item[0]), reverse=True)[:MAX_COMMITS]


def _name_commit(verdict: TrainingVerdict, trained: Trained, short_sha: str, before: TrainingVerdict | None) -> None:
    """A tag abbreviates it, and a stranger's may name any commit, on which no status must then be put."""
    repository = verdict.repository
    heads = repository.pullrequest_set.filter(number=verdict.pull_request).values_list("head_sha", flat=True)
    candidates = [*heads, *(run.commit for run in trained.runs)]
    if before and before.is_own_commit:
        candidates.append(before.sha)

    known = evidence.known_commit(repository.pk, short_sha) if short_sha else None
    whole = [sha for sha in candidates if is_same_commit(sha, short_sha) and len(sha) >= WHOLE_SHA]
    verdict.sha = known.sha if known else next(iter(whole), short_sha)
    if known:
        is_head = known.sha in heads or bool(before and before.is_own_commit)
        verdict.is_own_commit = known.pull_request == verdict.pull_request or is_head
    else:
        verdict.is_own_commit = bool(whole)


def _verdict(followed: _Followed, trained: Trained) -> TrainingVerdict:
    at = trained.at
    experiments = []
    for project_id in sorted(followed.projects):
        experiments += experiments_of(run for run in trained.current() if run.project_id == project_id)
    runs = [run for experiment in experiments for run in experiment.runs]
    later_tries = trained.later_tries(runs)
    runs += later_tries
    absent, waits_until = _absent(followed, trained)

    # One that ended before it sent its config is listed among the runs, and has nothing to judge.
    named = [each for each in experiments if any(run.is_result or run.curves for run in each.runs)]
    baselines = [baseline_for(followed.repository.pk, experiment, at) for experiment in named]
    pairs = list(zip(named, baselines, strict=True))
    comparisons = sum(len(judging.keys_of(each, baseline.runs)) for each, baseline in pairs)
    comparisons += USUAL_CURVES * absent.experiments

    judged: list[JudgedExperiment] = []
    plots: list[tuple[Outcome, Plot]] = []
    for experiment, baseline in pairs:
        path = followed.projects[experiment.runs[0].project_id].path
        judged.append(judging.judge(experiment, baseline, path, comparisons))
        drawn = [curve for curve in judged[-1].curves if curve.key in judging.keys_of(experiment, baseline.runs)]
        plots += [(curve.outcome, judging.plot(experiment, baseline.runs, curve.key)) for curve in drawn]
    judged.sort(key=lambda each: min((curve.outcome.rank for curve in each.curves), default=len(Outcome)))
    plots.sort(key=lambda pair: pair[0].rank)

    outcomes = _outcomes(judged, runs, absent)
    ci_run_ids = {run.ci_run_id for run in runs} | {launch.job.run_id for launch in trained.launches}
    listed = [_listed(followed, experiment.title, run) for experiment in experiments for run in experiment.runs]
    listed += [_listed(followed, run.experiment, run) for run in later_tries]
    listed += [_left_out(followed, run) for run in trained.left_out[:MAX_LEFT_OUT]]
    facts = wording.Facts(judged, runs, absent, bool(later_tries), followed.is_in_trouble)
    said = Judged(
        outcome=min(outcomes, key=lambda outcome: outcome.rank),
        answer=wording.answer(facts),
        marked_answer=wording.answer(facts, wording.marked),
        is_conclusive=outcomes <= {*MOVED, Outcome.STEADY},
        experiments=judged,
        runs=listed,
        ci_run_ids=sorted(filter(None, ci_run_ids)),
        waits_until=waits_until,
    )
    return TrainingVerdict(
        repository=followed.repository,
        at=at,
        active_at=trained.active_at,
        outcome=said.outcome,
        judged=said,
        plots=[plot for _outcome, plot in plots[:MAX_PLOTS]],
    )


def _absent(followed: _Followed, trained: Trained) -> tuple[Absent, datetime | None]:
    """By the last request. Also until when they are awaited."""
    if not trained.launches:
        return Absent(), None
    launch = trained.launches[-1]
    since = [run for run in trained.runs if run.created_at >= launch.started_at - CLOCK_SLACK]

    # Until a run is read, it may be of any experiment.
    unread = sum(run.is_going and not run.experiment for run in since)
    appeared = len(experiments_of(run for run in since if run.experiment)) + unread
    missing = launch.mentions.experiments - appeared if since else max(1, launch.mentions.experiments)
    if missing <= 0:
        return Absent(), None

    deadline = followed.waits_until(launch)
    is_awaited = not followed.has_looked_after(deadline)
    return Absent(missing, is_awaited), deadline if is_awaited else None


def _outcomes(judged: Sequence[JudgedExperiment], runs: Sequence[TrainingRun], absent: Absent) -> set[Outcome]:
    outcomes = {curve.outcome for experiment in judged for curve in experiment.curves}
    if any(not experiment.curves for experiment in judged):
        outcomes.add(Outcome.UNCLEAR)
    if any(map(wording.is_training, runs)):
        outcomes.add(Outcome.TRAINING)
    if any(run.state == TrainingState.UNREAD for run in runs):
        outcomes.add(Outcome.WAITING)
    if absent.is_awaited:
        outcomes.add(Outcome.TRAINING if runs else Outcome.WAITING)
    if any(map(wording.ending, runs)) or (absent.experiments and not absent.is_awaited):
        outcomes.add(Outcome.INCOMPLETE)
    return outcomes or {Outcome.INCOMPLETE}


def _left_out(followed: _Followed, run: TrainingRun) -> ListedRun:
    note = "No job names it, and a job trains this commit."
    return replace(_listed(followed, run.experiment, run), is_result=False, note=note, is_left_out=True)


def _listed(followed: _Followed, experiment: str, run: TrainingRun) -> ListedRun:
    ending = wording.ending(run)
    note = f"No result: it {ending}. {run.problem}".strip() if ending else ""
    if run.ran_other_code:
        note = f"No result: its folder held {run.commit[:SHORT_SHA]} when it started."
    return ListedRun(
        project=followed.allowed[followed.projects[run.project_id].path].project,
        name=run.name,
        title=run.title or run.name,
        experiment=experiment,
        seed=run.seed,
        state=run.state,
        is_result=run.is_result,
        note=note,
        found_by=run.found_by,
    )
