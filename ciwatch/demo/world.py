"""What the simulated GitHub knows. Everything has its times, so the world can be seen as it stood at any moment."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from hashlib import sha1
from itertools import count
from typing import Any, NamedTuple

from ciwatch.demo.training import SimulatedRun

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
FOR_EVER = timedelta(days=3650)
FIRST_PULL_NUMBER = 101
AUTHORS = 17  # who open pull requests in turn

Json = dict[str, Any]


def sha_of(*parts: object) -> str:
    return sha1(repr(parts).encode(), usedforsecurity=False).hexdigest()


@dataclass
class Step:
    name: str
    seconds: float = 1
    lines: list[str] = field(default_factory=list)
    conclusion: str = "success"
    script: str = ""  # echoed before its output, as the runner does
    exit_code: int = 1

    @property
    def duration(self) -> timedelta:
        if self.conclusion == "skipped":
            return timedelta()
        return timedelta(seconds=int(self.seconds))


class TimedStep(NamedTuple):
    step: Step
    start: datetime
    end: datetime


@dataclass
class Job:
    name: str
    created: datetime
    steps: list[Step]
    runner: str = "runner-1"  # none if it is cancelled while it waits
    labels: tuple[str, ...] = ("self-hosted", "gpu")
    group: str = "Default"
    wait_s: float = 5
    annotations: list[str] = field(default_factory=list)
    log: bytes | int | None = None  # in place of the steps' lines: the bytes, or an HTTP status
    files: dict[str, dict[str, bytes] | bytes] = field(default_factory=dict)  # its artifacts: zips, or raw files
    lists_steps: bool = True  # GitHub forgets those of old jobs
    in_archive: bool = True  # the archive of a run's logs lacks one now and then
    lag: timedelta = timedelta()  # by which the listing of jobs is behind; for a twin that stays queued, FOR_EVER
    is_check_run: bool = False  # a reporter made it, and GitHub lists it among the jobs
    copy_of: "Job | None" = None
    id: int = 0

    @property
    def started(self) -> datetime:
        if self.copy_of:
            return self.copy_of.started
        return self.created + timedelta(seconds=int(self.wait_s))

    @property
    def completed(self) -> datetime:
        return self.started + sum((step.duration for step in self.steps), timedelta())

    @property
    def conclusion(self) -> str:
        if not self.runner:
            return "cancelled"
        for step in self.steps:
            if step.conclusion in ("failure", "cancelled"):
                return step.conclusion
        return "success" if self.steps else "skipped"

    def cancel(self, at: datetime) -> None:
        if self.completed <= at:
            return
        if self.started > at:
            self.created = min(self.created, at)
            self.wait_s = (at - self.created).total_seconds()
            self.runner = ""
            self.steps = []
            return
        *done, going = [timed for timed in self.timed_steps() if timed.start <= at]
        stopped = replace(going.step, seconds=(at - going.start).total_seconds(), lines=[], conclusion="cancelled")
        self.steps = [*(timed.step for timed in done), stopped]

    def timed_steps(self) -> list[TimedStep]:
        if not self.runner:
            return []
        timed = []
        start = self.started
        for step in self.steps:
            end = start + step.duration
            timed.append(TimedStep(step, start, end))
            start = end
        return timed


@dataclass(frozen=True)
class Start:
    """A run, or an attempt, that somebody asks for through the API."""

    sha: str  # of its ref, whatever its inputs say
    at: datetime
    event: str
    attempt: int = 1
    inputs: Json = field(default_factory=dict)
    only: frozenset[str] | None = None  # the jobs that a re-run repeats
    pull: "PullRequest | None" = None


@dataclass
class Workflow:
    id: int
    name: str
    path: str
    versions: list[tuple[datetime, str]]  # the file's text from each time on
    state: str = "active"
    play: Callable[[Start], list[Job]] | None = None  # without it, the jobs go as they last did


@dataclass
class PullRequest:
    number: int
    title: str
    created: datetime
    head: str
    fork: bool = False
    branch: str = ""
    author: str = ""
    base: str = "main"
    closed: datetime | None = None
    commits: list["Commit"] = field(default_factory=list)  # as a rebase puts them on the branch


@dataclass
class Run:
    id: int
    workflow: Workflow
    number: int
    event: str
    sha: str
    created: datetime
    attempts: list[list[Job]]
    pull: PullRequest | None = None
    branch: str = "main"
    title: str = ""  # from the workflow's `run-name`
    inputs: Json = field(default_factory=dict)

    def attempt_at(self, now: datetime) -> int:
        attempt = 1
        for jobs in self.attempts[1:]:
            if min(job.created for job in jobs) <= now:
                attempt += 1
        return attempt

    def real_jobs(self, attempt: int = 0) -> list[Job]:
        """Those that the run waits for. Of the last attempt, unless one is given."""
        return [job for job in self.attempts[attempt - 1] if not job.is_check_run]

    def completed(self, attempt: int = 0) -> datetime:
        return max((job.completed for job in self.real_jobs(attempt)), default=self.created)


@dataclass
class Commit:
    sha: str
    at: datetime
    title: str
    author: str
    files: dict[str, str] = field(default_factory=dict)  # the patch of each
    parents: list[str] = field(default_factory=list)  # if it has others than the commit before it


@dataclass
class Artifact:
    id: int
    name: str
    run: Run
    created: datetime
    content: dict[str, bytes] | bytes


@dataclass
class Repository:
    world: "World"
    id: int
    full_name: str
    private: bool = False
    former_names: list[str] = field(default_factory=list)
    workflows: list[Workflow] = field(default_factory=list)
    runs: dict[int, Run] = field(default_factory=dict)
    jobs: dict[int, Job] = field(default_factory=dict)
    artifacts: dict[int, Artifact] = field(default_factory=dict)
    commits: list[Commit] = field(default_factory=list)
    pulls: list[PullRequest] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)  # on the default branch, beside the workflows
    runners: list[Json] | None = None  # None where the token may not list them
    refused: set[str] = field(default_factory=set)  # the token gets a 403 for a path that holds one of these
    may_write: set[str] = field(default_factory=lambda: {"actions", "contents"})  # the token's permissions
    viewer_may_push: bool = True  # the role of the token's owner, which the token itself may not match
    refs: dict[str, str] = field(default_factory=dict)  # besides the default branch, by their full names
    issues: list[Json] = field(default_factory=list)  # one whose state is "deleted" answers 410
    comments: list[Json] = field(default_factory=list)
    statuses: list[Json] = field(default_factory=list)

    def workflow(self, name: str, cron: str = "", job: str = "test", timeout_minutes: int = 360) -> Workflow:
        trigger = f"  schedule:\n    - cron: '{cron}'" if cron else "  pull_request:"
        text = f"on:\n{trigger}\njobs:\n  {job}:\n    timeout-minutes: {timeout_minutes}\n"
        workflow_id = next(self.world.ids)
        path = f".github/workflows/workflow-{workflow_id}.yml"
        workflow = Workflow(workflow_id, name, path, versions=[(LONG_AGO, text)])
        self.workflows.append(workflow)
        return workflow

    def set_codeowners(self, *lines: str, test_files: Iterable[str] = ()) -> None:
        self.files[".github/CODEOWNERS"] = "\n".join(lines).encode()
        self.files |= dict.fromkeys(test_files, b"")

    def workflow_text(self, workflow: Workflow, ref: str, now: datetime) -> str:
        """At a commit, or else as it is now."""
        at = next((commit.at for commit in self.commits if commit.sha == ref), now)
        return [text for since, text in workflow.versions if since <= at][-1]

    def commit(
        self, at: datetime, title: str, author: str = "simulated-user", files: dict[str, str] | None = None
    ) -> str:
        sha = sha_of(self.id, at, title)
        self.commits.append(Commit(sha, at, title, author, files or {}))
        self.commits.sort(key=lambda commit: commit.at)
        return sha

    def parents_of(self, commit: Commit) -> list[str]:
        place = self.commits.index(commit)
        return commit.parents or [before.sha for before in self.commits[max(place - 1, 0) : place]]

    def between(self, base: str, head: str) -> list[Commit]:
        """Those that `head` has and `base` lacks, oldest first."""
        reached = self._reached_from(head) - self._reached_from(base)
        return [commit for commit in self.commits if commit.sha in reached]

    def _reached_from(self, sha: str) -> set[str]:
        last = {commit.sha: place for place, commit in enumerate(self.commits)}[sha]
        reached = {sha}
        for place in range(last, 0, -1):
            if (commit := self.commits[place]).sha in reached:
                reached.update(commit.parents or [self.commits[place - 1].sha])
        return reached

    def tip(self, at: datetime) -> str:
        for commit in reversed(self.commits):
            if commit.at <= at:
                return commit.sha
        return sha_of(self.id)

    def pull(self, at: datetime, title: str, fork: bool = False, branch: str = "") -> PullRequest:
        number = FIRST_PULL_NUMBER + len(self.pulls)
        head = sha_of(self.id, number)
        pull = PullRequest(
            number, title, at, head, fork, branch or f"change-{number}", f"simulated-author-{number % AUTHORS}"
        )
        self.pulls.append(pull)
        return pull

    def comment(self, number: int, at: datetime, body: str) -> Json:
        comment = {"id": next(self.world.ids), "number": number, "at": at, "body": body}
        self.comments.append(comment)
        return comment

    def run(
        self, workflow: Workflow, event: str, at: datetime, jobs: list[Job], pull: PullRequest | None = None
    ) -> Run:
        sha = pull.head if pull and event == "pull_request" else self.tip(at)
        run = Run(
            id=next(self.world.ids),
            workflow=workflow,
            number=len(self.runs) + 1,
            event=event,
            sha=sha,
            created=at,
            attempts=[],
            pull=pull,
        )
        self.runs[run.id] = run
        self._add_attempt(run, jobs)
        return run

    def rerun(self, run: Run, jobs: list[Job]) -> None:
        """As GitHub does, this copies the jobs that are not run again into the new attempt."""
        run_again = {job.name for job in jobs}
        copies = []
        for job in run.attempts[-1]:
            if job.name not in run_again:
                original = job.copy_of or job
                copies.append(replace(job, created=jobs[0].created, copy_of=original, files={}))
        self._add_attempt(run, [*jobs, *copies])

    def _add_attempt(self, run: Run, jobs: list[Job]) -> None:
        run.attempts.append(jobs)
        for job in jobs:
            job.id = next(self.world.ids)
            self.jobs[job.id] = job
            for name, content in job.files.items():
                artifact = Artifact(next(self.world.ids), name, run, job.completed, content)
                self.artifacts[artifact.id] = artifact


@dataclass
class Owner:
    is_organisation: bool = True
    refusal: str = ""  # what the organisation answers when its repositories are listed, as under single sign-on
    runners: list[Json] | None = None  # None where the token may not list them


class World:
    def __init__(self) -> None:
        self.ids = count(1000)
        self.repositories: list[Repository] = []
        self.owners: dict[str, Owner] = defaultdict(Owner)  # by their names, in lower case
        self.viewer = "simulated-user"  # whose token it is
        self.files: dict[str, bytes] = {}  # served to anyone under /files/, like a public bucket
        self.training_runs: list[SimulatedRun] = []  # in the simulated Weights & Biases

    def repository(self, full_name: str, private: bool = False) -> Repository:
        repository = Repository(self, next(self.ids), full_name, private)
        self.repositories.append(repository)
        return repository
