"""When and where an error happened."""

from collections import Counter
from collections.abc import Sequence
from datetime import date

from pydantic import BaseModel, Field

from dashboards.failures.hits import Hit
from dashboards.kit.scope import Scope, link
from ingest.github.run_rows import NOT_THE_BRANCH


class Place(BaseModel):
    name: str
    jobs: int


class PullRequestPlace(BaseModel):
    repository: str
    number: int
    jobs: int

    @property
    def url(self) -> str:
        return link("pull", *self.repository.split("/"), self.number)


class Spread(BaseModel):
    """Each list begins with what was hit most."""

    text: str = Field(description="The latest error, as it was printed")
    jobs: int = Field(description="A test report whose job is not known counts as one")
    jobs_caused: int = Field(description="Those whose cause it was. In the others it only failed a test")
    first_seen: date = Field(description="Ever, and not only in the window")
    last_seen: date
    branches: list[Place]
    pull_requests: list[PullRequestPlace]
    machines: list[Place]


def one_for_each_job(hits: Sequence[Hit]) -> list[Hit]:
    """A job's cause is often a test's failure too, and then stands for both."""
    caused = {hit.job_id for hit in hits if hit.is_cause}
    runs_with_jobs = {hit.run_id for hit in hits if hit.job_id}
    seen = set()

    kept = []
    for hit in hits:
        if hit.is_cause:
            kept.append(hit)
        elif hit.job_id is None:
            # An artifact does not say which job wrote it, and most likely repeats one of its run's.
            if hit.run_id not in runs_with_jobs:
                kept.append(hit)
        elif hit.job_id not in caused and hit.job_id not in seen:
            kept.append(hit)
            seen.add(hit.job_id)
    return kept


def spread_of(newest_first: Sequence[Hit], first_seen: date, scope: Scope) -> Spread:
    """For hits of one signature."""
    jobs = one_for_each_job(newest_first)
    branches = Counter(_branch_of(hit) for hit in jobs if hit.branch)
    machines = Counter(hit.machine for hit in jobs if hit.machine)
    pull_requests = Counter((hit.repository_id, hit.pull_request) for hit in jobs if hit.pull_request)

    return Spread(
        text=jobs[0].text,
        jobs=len(jobs),
        jobs_caused=sum(hit.is_cause for hit in jobs),
        first_seen=first_seen,
        last_seen=newest_first[0].day,
        branches=_places(branches),
        pull_requests=[
            PullRequestPlace(repository=scope.name(repository_id), number=number, jobs=count)
            for (repository_id, number), count in pull_requests.most_common()
        ],
        machines=_places(machines),
    )


def _branch_of(hit: Hit) -> str:
    """Neither a fork's `main` nor a run that a comment started must pass for the repository's."""
    if hit.is_from_fork:
        return f"{hit.branch} (fork)"
    names_another_branch = hit.event != "pull_request" and str(hit.event).startswith(NOT_THE_BRANCH)
    return f"{hit.branch} ({hit.event})" if names_another_branch else str(hit.branch)


def _places(jobs_by_name: Counter[str]) -> list[Place]:
    return [Place(name=name, jobs=jobs) for name, jobs in jobs_by_name.most_common()]
