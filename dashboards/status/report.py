"""What the Status page says of repositories, settings, links and unread files."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from dashboards.kit.scope import Scope, link
from ingest.github.permissions import OPTIONAL
from ingest.models import Artifact, Job, Repository, SourceFile
from ingest.models.runs import JobNotes
from ingest.storage import links

RECENT_JOBS = 2000  # whose notes are searched for links and problems
MIN_JOBS_WITH_PREFIX = 3  # so that one log cannot talk its way on to the page
MAX_PREFIXES = 5
MAX_PROBLEMS = 10  # of each of logs, files and artifacts


class RepositoryStatus(NamedTuple):
    repository: Repository
    missing_permissions: list[str]  # what each one costs, in words


class RecentJob(NamedTuple):
    id: int
    notes: JobNotes
    on_default: bool


class LinkPrefix(NamedTuple):
    prefix: str
    jobs: int


class UnreadFile(NamedTuple):
    name: str
    url: str
    problems: list[str]


def repositories(scope: Scope) -> list[RepositoryStatus]:
    statuses = []
    for repository in scope.repositories.values():
        missing = [OPTIONAL[name] for name in sorted(repository.missing_permissions)]
        statuses.append(RepositoryStatus(repository, missing))
    return statuses


def recent_jobs(scope: Scope) -> list[RecentJob]:
    jobs = Job.objects.filter(repository_id__in=scope.ids).order_by("-id")
    rows = jobs.values_list("id", "notes", "run__on_default")[:RECENT_JOBS]
    return [RecentJob(*row) for row in rows]


def _unfetched_prefixes_of(job: RecentJob) -> set[str]:
    prefixes = set()
    for noted in job.notes.links:
        if links.is_allowed(noted.url):
            continue

        # A quote would break out of the TOML string that the page offers for pasting.
        prefix = links.suggested_prefix(noted.url)
        if prefix and '"' not in prefix:
            prefixes.add(prefix)
    return prefixes


def unfetched_prefixes(jobs: Sequence[RecentJob]) -> list[LinkPrefix]:
    """Where the default branch's logs often link to, and ciwatch may not go."""
    seen: Counter[str] = Counter()
    for job in jobs:
        if job.on_default:
            seen.update(_unfetched_prefixes_of(job))

    commonest = seen.most_common(MAX_PREFIXES)
    return [LinkPrefix(prefix, count) for prefix, count in commonest if count >= MIN_JOBS_WITH_PREFIX]


def unread_files(scope: Scope, jobs: Sequence[RecentJob]) -> list[UnreadFile]:
    unread = []

    jobs_with_problems = [job for job in jobs if job.notes.problems]
    for job in jobs_with_problems[:MAX_PROBLEMS]:
        unread.append(UnreadFile(f"Log of job {job.id}", link("job", job.id), job.notes.problems))

    files = SourceFile.objects.filter(repository_id__in=scope.ids).exclude(problems=[])
    for file in files.order_by("-written_at")[:MAX_PROBLEMS]:
        unread.append(UnreadFile(file.name, link("file", file.pk), file.problems))

    artifacts = Artifact.objects.filter(repository_id__in=scope.ids).exclude(problems=[])
    for artifact in artifacts.order_by("-id")[:MAX_PROBLEMS]:
        unread.append(UnreadFile(artifact.name, link("run", artifact.run_id), artifact.problems))

    return unread
