"""Judging each commit of a pull request that was trained. A verdict follows from stored facts, never from the clock."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from django.db import transaction

from dashboards.events import TrainingJudged
from dashboards.training import judging, wording
from dashboards.training.baselines import baseline_for
from dashboards.training.models import TrainingVerdict
from dashboards.training.shapes import Judged, JudgedExperiment, ListedRun, Outcome, Plot
from dashboards.training.wording import Absent
from ingest.models import Launch, Repository, TrainingRun, WandbProject
from ingest.models.base import content_id
from ingest.models.training import TrainingState
from ingest.wandb import evidence
from ingest.wandb.config import Wandb, allowed_for
from ingest.wandb.contents import UNNAMED
from ingest.wandb.experiments import Experiment, experiments_of
from ingest.wandb.placing import CLOCK_SLACK, SHORT_SHA, is_same_commit
from ingest.work.keys import RepositoryKey
from ingest.work.types import Task
from ingest.work.wiring import emit

MAX_RUNS = 400  # of a pull request, the newest
MAX_COMMITS = 10
MAX_PLOTS = 12  # the most pressing
USUAL_CURVES = 2  # of an experiment that has not appeared
WHOLE_SHA = 40


@dataclass
class _Trained:
    """One commit."""

    runs: list[TrainingRun] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)  # that printed tags, and so promise runs

    @property
    def at(self) -> datetime:
        return max([*(run.at for run in self.runs if run.at), *(each.job.run.created_at for each in self.launches)])

    @property
    def active_at(self) -> datetime:
        signs = [run.heartbeat_at or run.created_at for run in self.runs]
        return max([*signs, *(launch.ended_at for launch in self.launches)])


@dataclass(frozen=True)
class _Followed:
    repository: Repository
    allowed: Mapping[str, Wandb]
    projects: Mapping[int, WandbProject]

    def waits_until(self, launch: Launch) -> datetime:
        return launch.ended_at + max(settings.wait for settings in self.allowed.values())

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


def _by_commit(followed: _Followed, number: int) -> list[tuple[str, _Trained]]:
    """By the short hash, newest first."""
    if not followed.allowed:
        return []
    by_commit: dict[str, _Trained] = defaultdict(_Trained)
    runs = TrainingRun.objects.filter(project__in=list(followed.projects), pull_request=number).defer("summary")
    commit_by_ci_run = {}
    for run in runs.order_by("-created_at", "name")[:MAX_RUNS]:
        by_commit[run.sha[:SHORT_SHA]].runs.append(run)
        commit_by_ci_run[run.ci_run_id] = run.sha

    launches = evidence.launches_of(followed.repository.pk)
    for launch in launches.filter(job__run__repository=followed.repository, job__run__pull_request=number):
        if launch.mentions.tag_sets:
            sha = evidence.tested_commit(launch) or commit_by_ci_run.get(launch.job.run_id, "")
            by_commit[sha[:SHORT_SHA]].launches.append(launch)
    return sorted(by_commit.items(), key=lambda item: (item[1].at, item[0]), reverse=True)[:MAX_COMMITS]


def _name_commit(verdict: TrainingVerdict, trained: _Trained, short_sha: str, before: TrainingVerdict | None) -> None:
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


def _verdict(followed: _Followed, trained: _Trained) -> TrainingVerdict:
    at = trained.at
    experiments = []
    for project_id in sorted(followed.projects):
        experiments += experiments_of(run for run in _current(trained) if run.project_id == project_id)
    runs = [run for experiment in experiments for run in experiment.runs]
    absent, waits_until = _absent(followed, trained)

    # One that ended before it sent its config is listed among the runs, and has nothing to judge.
    named = [each for each in experiments if any(run.is_result or run.curves for run in each.runs)]
    baselines = [baseline_for(experiment, at) for experiment in named]
    pairs = list(zip(named, baselines, strict=True))
    comparisons = sum(len(judging.keys_of(*pair)) for pair in pairs) + USUAL_CURVES * absent.experiments

    judged: list[JudgedExperiment] = []
    plots: list[tuple[Outcome, Plot]] = []
    for experiment, baseline in pairs:
        path = followed.projects[experiment.runs[0].project_id].path
        judged.append(judging.judge(experiment, baseline, path, comparisons))
        plots += [(curve.outcome, judging.plot(experiment, baseline, curve.key)) for curve in judged[-1].curves]
    judged.sort(key=lambda each: min((curve.outcome.rank for curve in each.curves), default=len(Outcome)))
    plots.sort(key=lambda pair: pair[0].rank)

    outcomes = _outcomes(judged, runs, absent)
    ci_run_ids = {run.ci_run_id for run in runs} | {launch.job.run_id for launch in trained.launches}
    said = Judged(
        outcome=min(outcomes, key=lambda outcome: outcome.rank),
        answer=wording.answer(judged, runs, absent),
        is_conclusive=outcomes <= {*wording.MOVED, Outcome.STEADY},
        experiments=judged,
        runs=[_listed(followed, experiment, run) for experiment in experiments for run in experiment.runs],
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


def _current(trained: _Trained) -> list[TrainingRun]:
    """A run that died without a config cannot be matched with its retry, so any later request replaces it."""
    at = trained.at
    return [run for run in trained.runs if run.at == at or run.is_result or run.experiment not in ("", UNNAMED)]


def _absent(followed: _Followed, trained: _Trained) -> tuple[Absent, datetime | None]:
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


def _listed(followed: _Followed, experiment: Experiment, run: TrainingRun) -> ListedRun:
    ending = wording.ending(run)
    note = f"No result: it {ending}. {run.problem}".strip() if ending else ""
    if run.ran_other_code:
        note = f"No result: its folder held {run.commit[:SHORT_SHA]} when it started."
    return ListedRun(
        project=followed.allowed[followed.projects[run.project_id].path].project,
        name=run.name,
        title=run.title or run.name,
        experiment=experiment.title,
        seed=run.seed,
        state=run.state,
        is_result=run.is_result,
        note=note,
        found_by=run.found_by,
    )
