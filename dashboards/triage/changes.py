"""The runs of a pull request or a commit, and how their code stands to the default branch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from django.db.models import Q

from dashboards.triage.terms import Base, RunFacts
from ingest.models import Job, PullRequest, Repository, Run
from ingest.parsers.patterns import Pattern

MAX_RUNS = 200  # the newest
SHORT_SHA = 7  # digits, as a log may give the tested commit
COMMENT_EVENT = "issue_comment"  # such a run reports the default branch's commit, whatever it tests
TARGET_EVENT = "pull_request_target"
LARGEST_PULL_REQUEST = 2**31 - 1  # a larger number would overflow its column
SHA = Pattern(r"[0-9a-f]{7,64}")


@dataclass(frozen=True)
class Change:
    repository: Repository
    every: list[Run]  # newest first
    current: list[Run]  # of each workflow, for the newest commit or started by a comment
    number: int | None = None
    pull: PullRequest | None = None
    known_until: datetime | None = None  # to judge it as it stood then, with no hindsight

    @property
    def commits(self) -> list[str]:
        """Newest first."""
        return _commits_of(self.every)

    @property
    def head(self) -> str:
        """A push's runs may be listed before the pull request is again."""
        commits = self.commits
        if self.pull and self.pull.head_sha not in commits:
            return self.pull.head_sha
        return next(iter(commits), "")

    @property
    def title(self) -> str:
        if self.pull:
            return self.pull.title
        # A `push` run is titled by its commit.
        titled = sorted((run for run in self.every if run.own_title), key=lambda run: run.event == "push")
        return titled[0].title if titled else ""

    @property
    def judged(self) -> list[Run]:
        """A run that a comment started before the last push tested older code."""
        pushes = [run.created_at for run in self.current if run.event != COMMENT_EVENT]
        return [run for run in self.current if not pushes or run.created_at >= min(pushes)]

    def earlier_than(self, run: Run) -> list[Run]:
        """Of the same workflow on the same commit, as when a label starts it again. Newest first."""
        alike = [
            each
            for each in self.every
            if (each.workflow_id, each.event, each.sha) == (run.workflow_id, run.event, run.sha)
        ]
        return alike[alike.index(run) + 1 :] if run.event != COMMENT_EVENT else []

    def holds(self, run: RunFacts) -> bool:
        """A failure is no precedent for itself, nor for another on the same code."""
        if self.number and run.pull_request == self.number:
            return True
        if run.on_default:
            return any(own.on_default and own.sha == run.sha for own in self.current)
        return any(not own.on_default and (own.sha == run.sha or _is_same_branch(own, run)) for own in self.current)


def _is_same_branch(own: Run, run: RunFacts) -> bool:
    """A push names no pull request before one is opened. Forks' branches may share a name, but push nothing here."""
    return run.event == "push" and not run.pull_request and run.branch == own.branch


def of_pull_request(repository: Repository, number: int) -> Change:
    number = min(number, LARGEST_PULL_REQUEST)
    pull = repository.pullrequest_set.filter(number=number).first()
    named = _latest_runs(repository, Q(pull_request=number))
    pushed = _unnamed_pushes(repository, named, pull)
    runs = sorted([*named, *pushed], key=lambda run: (run.created_at, run.pk), reverse=True)
    newest_commit = _commits_of(runs)[:1]
    current = [run for run in runs if run.sha in newest_commit or run.event == COMMENT_EVENT]
    return Change(repository, runs, _newest_of_each_workflow(current), number, pull)


def _unnamed_pushes(repository: Repository, named: Sequence[Run], pull: PullRequest | None) -> list[Run]:
    """A `push` run is among a pull request's checks, but does not name it before it is opened, or once it is closed."""
    heads = {(run.head_repository_id, run.branch, run.sha) for run in named if run.event != COMMENT_EVENT}
    if pull:
        heads.add((pull.head_repository_id, pull.head_branch, pull.head_sha))
    commits = {sha for _owner_id, _branch, sha in heads}

    # The rest is filtered here, so that the database takes the index of commits.
    on_commits = Run.objects.filter(sha__in=commits, event="push").select_related("workflow", "repository")
    pushes = [run for run in on_commits if run.repository_id == repository.pk and not run.on_default]
    return [run for run in pushes if not run.pull_request and (run.head_repository_id, run.branch, run.sha) in heads]


def pull_request_of(run: Run) -> int | None:
    """The one among whose checks it is."""
    if run.pull_request or run.event != "push" or run.on_default:
        return run.pull_request
    columns = ("repository_id", "head_repository_id", "branch", "pull_request")
    on_commit = Run.objects.filter(sha=run.sha).values_list(*columns)
    own = [run.repository_id, run.head_repository_id, run.branch]
    return max((number for *head, number in on_commit if number and head == own), default=None)


def of_commit(repository: Repository, sha: str) -> Change:
    """`sha` may be abbreviated."""
    # "g" sorts after every hexadecimal digit. Unlike LIKE, a range uses the index.
    beyond = sha + "g"
    reported = Q(sha__gte=sha, sha__lt=beyond) & ~Q(event=COMMENT_EVENT)
    tested = Q(tested_sha__gte=sha, tested_sha__lt=beyond) | Q(tested_sha=sha[:SHORT_SHA])
    runs = _latest_runs(repository, reported | tested)

    number = next((run.pull_request for run in runs if run.pull_request), None)
    pull = repository.pullrequest_set.filter(number=number).first() if number else None
    return Change(repository, runs, _newest_of_each_workflow(runs), number, pull)


def of_run(run: Run, known_until: datetime | None = None) -> Change:
    """Its pull request or its commit, of which only this run is judged."""
    number = pull_request_of(run)
    whole = of_pull_request(run.repository, number) if number else of_commit(run.repository, run.sha)
    others = [each for each in whole.every if each != run and (not known_until or each.created_at <= known_until)]
    every = sorted([run, *others], key=lambda each: (each.created_at, each.pk), reverse=True)
    return replace(whole, every=every, current=[run], known_until=known_until)


def _latest_runs(repository: Repository, wanted: Q) -> list[Run]:
    runs = repository.run_set.filter(wanted).exclude(conclusion="skipped", event=COMMENT_EVENT)
    return list(runs.select_related("workflow", "repository").order_by("-created_at", "-id")[:MAX_RUNS])


def _commits_of(runs: Sequence[Run]) -> list[str]:
    # A `pull_request_target` run may report the commit of its base.
    of_code = [run for run in runs if run.event not in (COMMENT_EVENT, TARGET_EVENT)]
    return list(dict.fromkeys(run.sha for run in of_code or runs if run.event != COMMENT_EVENT))


def _newest_of_each_workflow(newest_first: Sequence[Run]) -> list[Run]:
    """And of each trigger, since a push tests the branch and a pull request tests its merge."""
    by_workflow = {(run.workflow_id, run.event): run for run in reversed(newest_first) if run.conclusion != "skipped"}
    return list(by_workflow.values())


def base_of(change: Change, job: Job, default_runs: Sequence[RunFacts]) -> Base:
    """`default_runs` are those around it, oldest first."""
    run = job.run
    if run.on_default:
        first = min(own.created_at for own in change.every if own.on_default)
        return Base(at=first, is_merged_with_default=True, branched_by=first, landed_at=first)

    # A re-run tests the same merge as the first attempt. The log names its base, unless it has another checkout.
    at_base = [other.created_at for other in default_runs if other.sha == job.notes.base_commit]
    is_head = bool(job.notes.commit) and run.sha.startswith(job.notes.commit)
    first_run_at = min(own.created_at for own in change.every)
    base_branch = run.base_branch or (change.pull.base_branch if change.pull else "")
    return Base(
        other_branch="" if base_branch == change.repository.default_branch else base_branch,
        at=min(max(at_base), run.created_at) if at_base else run.created_at,
        is_merged_with_default=bool(at_base) or (run.event in ("pull_request", "merge_group") and not is_head),
        branched_by=min(first_run_at, change.pull.created_at) if change.pull else first_run_at,
        landed_at=_landed_at(change, default_runs),
    )


def _landed_at(change: Change, default_runs: Sequence[RunFacts]) -> datetime | None:
    """A closed pull request may have been merged. So was one that a commit of the default branch names, or is."""
    commits = set(change.commits)
    marks = (f"(#{change.number})", f"Merge pull request #{change.number} ")
    times = [run.created_at for run in default_runs if run.sha in commits or any(mark in run.title for mark in marks)]
    if change.pull and change.pull.closed_at:
        times.append(change.pull.closed_at)
    return min(times, default=None)
