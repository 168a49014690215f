"""What the simulated GitHub knows. Everything has its times, so the world can be seen as it stood at any moment."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from hashlib import sha1
from itertools import count
from typing import Any

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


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
    copy_of: "Job | None" = None
    id: int = 0

    @property
    def started(self) -> datetime:
        return self.copy_of.started if self.copy_of else self.created + timedelta(seconds=int(self.wait_s))

    @property
    def completed(self) -> datetime:
        return self.started + timedelta(
            seconds=sum(int(step.seconds) for step in self.steps if step.conclusion != "skipped")
        )

    @property
    def conclusion(self) -> str:
        ends = [step.conclusion for step in self.steps if step.conclusion in ("failure", "cancelled")]
        return "cancelled" if not self.runner else ends[0] if ends else "success" if self.steps else "skipped"


@dataclass
class Workflow:
    id: int
    name: str
    path: str
    versions: list[tuple[datetime, str]]  # the file's text from each time on
    state: str = "active"


@dataclass
class PullRequest:
    number: int
    title: str
    created: datetime
    head: str
    fork: bool = False
    branch: str = ""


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

    def attempt_at(self, now: datetime) -> int:
        return 1 + sum(min(job.created for job in jobs) <= now for jobs in self.attempts[1:])

    def completed(self, attempt: int = 0) -> datetime:
        return max((job.completed for job in self.attempts[attempt - 1]), default=self.created)


@dataclass
class Commit:
    sha: str
    at: datetime
    title: str
    author: str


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
    runners: list[dict[str, Any]] | None = None  # None where the token may not list them
    issues: list[dict[str, Any]] = field(default_factory=list)
    comments: list[dict[str, Any]] = field(default_factory=list)
    statuses: list[dict[str, Any]] = field(default_factory=list)

    def workflow(self, name: str, cron: str = "", job: str = "test", timeout_minutes: int = 360) -> Workflow:
        trigger = f"  schedule:\n    - cron: '{cron}'" if cron else "  pull_request:"
        text = f"on:\n{trigger}\njobs:\n  {job}:\n    timeout-minutes: {timeout_minutes}\n"
        number = next(self.world.ids)
        self.workflows.append(Workflow(number, name, f".github/workflows/workflow-{number}.yml", [(LONG_AGO, text)]))
        return self.workflows[-1]

    def commit(self, at: datetime, title: str, author: str = "simulated-user") -> str:
        self.commits.append(Commit(sha_of(self.id, at, title), at, title, author))
        self.commits.sort(key=lambda commit: commit.at)
        return sha_of(self.id, at, title)

    def tip(self, at: datetime) -> str:
        return next((commit.sha for commit in reversed(self.commits) if commit.at <= at), sha_of(self.id))

    def pull(self, at: datetime, title: str, fork: bool = False, branch: str = "") -> PullRequest:
        number = 101 + len(self.pulls)
        self.pulls.append(PullRequest(number, title, at, sha_of(self.id, number), fork, branch or f"change-{number}"))
        return self.pulls[-1]

    def comment(self, number: int, at: datetime, body: str) -> dict[str, Any]:
        self.comments.append({"id": next(self.world.ids), "number": number, "at": at, "body": body})
        return self.comments[-1]

    def run(
        self, workflow: Workflow, event: str, at: datetime, jobs: list[Job], pull: PullRequest | None = None
    ) -> Run:
        sha = pull.head if pull and event == "pull_request" else self.tip(at)
        run = Run(next(self.world.ids), workflow, len(self.runs) + 1, event, sha, at, [], pull)
        self.runs[run.id] = run
        self._add_attempt(run, jobs)
        return run

    def rerun(self, run: Run, jobs: list[Job]) -> None:
        """As GitHub does, this copies the jobs that are not run again into the new attempt."""
        others = [job for job in run.attempts[-1] if job.name not in {each.name for each in jobs}]
        copies = [replace(job, created=jobs[0].created, copy_of=job.copy_of or job, files={}) for job in others]
        self._add_attempt(run, [*jobs, *copies])

    def _add_attempt(self, run: Run, jobs: list[Job]) -> None:
        run.attempts.append(jobs)
        for job in jobs:
            job.id = next(self.world.ids)
            self.jobs[job.id] = job
            for name, content in job.files.items():
                artifact = Artifact(next(self.world.ids), name, run, job.completed, content)
                self.artifacts[artifact.id] = artifact


class World:
    def __init__(self) -> None:
        self.ids = count(1000)
        self.repositories: list[Repository] = []
        self.files: dict[str, bytes] = {}  # served to anyone under /files/, like a public bucket

    def repository(self, full_name: str, private: bool = False) -> Repository:
        self.repositories.append(Repository(self, next(self.ids), full_name, private))
        return self.repositories[-1]
