"""Where results come from: a job, a run's file whose job is unknown, or an upload."""

from dataclasses import dataclass, field
from datetime import datetime

from ingest.models import Job, Run, SourceFile
from ingest.parsers.patterns import Pattern
from ingest.parsers.redact import redact_text

# Files are often named after a random id, which would make each a variant of its own.
_RANDOM_ID = Pattern(r"[-_]?(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{6,})")


@dataclass(frozen=True)
class Origin:
    repository_id: int
    owner: int  # a job's id, or a file's with a minus
    at: datetime
    label: str  # the job's name, or what stands in for it
    run: Run | None
    sha: str
    pull_request: int | None
    on_default: bool
    hardware: str
    job: Job | None = None
    step_names: dict[int, str] = field(default_factory=dict)
    cpu: str = ""

    @classmethod
    def of_job(cls, job: Job, hardware: str, cpu: str = "") -> "Origin":
        run = job.run
        return cls(
            repository_id=job.repository_id,
            owner=job.pk,
            at=job.started_at or job.created_at,
            label=job.name,
            run=run,
            sha=run.tested_sha or run.sha,
            pull_request=run.pull_request,
            on_default=run.on_default,
            hardware=hardware,
            job=job,
            step_names=job.step_names,
            cpu=cpu,
        )

    @classmethod
    def of_file(cls, file: SourceFile) -> "Origin":
        run = file.run
        name = file.artifact.name if file.artifact else file.name
        return cls(
            repository_id=file.repository_id,
            owner=-file.pk,
            at=file.written_at,
            label=redact_text(_RANDOM_ID.sub("", name)),
            run=run,
            sha=(run.tested_sha or run.sha) if run else file.sha,
            pull_request=run.pull_request if run else file.pull_request,
            on_default=run.on_default if run else not file.pull_request,
            hardware=file.hardware,
        )

    @property
    def attempt(self) -> int:
        if self.job:
            return self.job.attempt
        return self.run.attempt if self.run else 1
