"""The commit or pull request that a reference stands for, from what is stored. GitHub is not asked."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from django.db.models import Exists, F, Max, OuterRef, QuerySet, Subquery, TextField, Value
from django.db.models.functions import Coalesce, NullIf

from dashboards.benchmarks.comparison import of_commit, of_pull_request
from dashboards.benchmarks.models import Trend
from dashboards.benchmarks.ranges import is_same_commit, is_sha, short
from dashboards.benchmarks.references import SHORTEST_HASH, Reference
from dashboards.kit import words
from ingest.errors import UserError
from ingest.models import Measurement, Repository, Run

MAX_CANDIDATES = 10
RUNS_OF_BRANCH = 500  # the newest, among which results are looked for
HOW_TO_MEASURE = "Results come from a run's logs and artifacts, or from `ciwatch upload`."

Repositories = Mapping[int, Repository]


class Side(NamedTuple):
    repository: Repository
    sha: str
    at: datetime | None  # when it was last measured; None if it never was
    pull_request: int | None = None
    branch: str = ""
    remark: str = ""

    @property
    def name(self) -> str:
        if self.pull_request:
            return f"pull request #{self.pull_request}"
        return f"branch {self.branch}" if self.branch else f"commit {short(self.sha)}"

    @property
    def measurements(self) -> QuerySet[Measurement]:
        return of_pull_request([self.repository.pk], self.pull_request) if self.pull_request else of_commit(self.sha)


class Unresolved(UserError):
    """It is well formed, but stands for nothing with results, or for several things."""

    def __init__(self, message: str, candidates: Sequence[Side] = ()) -> None:
        super().__init__(message)
        self.candidates = candidates[:MAX_CANDIDATES]


def resolve(reference: Reference, repositories: Repositories, beside: Side | None = None) -> Side:
    """A branch is its newest commit with results, and with results in common with the side `beside`, if given."""
    found = (
        _pull_requests(reference.number, repositories)
        or _branches(reference.branch, repositories, beside)
        or _commits(reference.sha, repositories)
    )
    measured = [side for side in found if side.at]
    if not measured:
        raise Unresolved(_why_nothing(reference, found, repositories, beside))

    # A hash may be meant for a commit that has no results, but a branch or a number is no use without them.
    candidates = measured if found[0].branch else found
    if len(candidates) > 1:
        candidates.sort(key=lambda side: (not side.at, side.repository.full_name, side.sha))
        raise Unresolved(f"{_quoted(reference)} could be any of these; pick one.", candidates)
    return measured[0]


def _quoted(reference: Reference) -> str:
    return f"“{words.shortened(reference.text, 60)}”"


def _why_nothing(reference: Reference, found: Sequence[Side], repositories: Repositories, beside: Side | None) -> str:
    names = [repository.full_name for repository in repositories.values()]
    where = names[0] if len(names) == 1 else "any repository here"
    if found and found[0].remark:
        return found[0].remark
    if found:
        shared = f" in common with {beside.name}" if beside and found[0].branch else ""
        return f"The {found[0].name} is known, but has no benchmark results{shared}. {HOW_TO_MEASURE}"
    if reference.number is not None:
        return f"Pull request #{reference.number} has no benchmark results in {where}. {HOW_TO_MEASURE}"

    if len(reference.text) < SHORTEST_HASH:
        cure = f"Check its spelling; a hash needs {SHORTEST_HASH} digits or more."
    else:
        cure = "Check its spelling. If it has not run lately, pull more history with `ciwatch sync --since`."
    kinds = "commit or branch" if reference.sha else "branch"
    return f"No {kinds} {_quoted(reference)} is known in {where}. {cure}"


def _pull_requests(number: int | None, repositories: Repositories) -> list[Side]:
    if not number:
        return []

    commits = of_pull_request(list(repositories), number).values_list("series__repository_id", "sha")
    sides: dict[int, Side] = {}
    for repository_id, sha, at in commits.annotate(last=Max("at")).order_by("last", "sha"):
        remark = "A series with no result there is taken from an earlier push." * (repository_id in sides)
        sides[repository_id] = Side(repositories[repository_id], sha, at, pull_request=number, remark=remark)
    return list(sides.values())


def _commits(start: str, repositories: Repositories) -> list[Side]:
    """Those whose hash begins so. Repositories are sifted here, or SQLite would go through all their rows."""
    if not start:
        return []

    measured = of_commit(start).values_list("series__repository_id", "sha").annotate(last=Max("at")).order_by()
    ran = Run.objects.filter(sha__gte=start, sha__lt=start + "g").values_list("repository_id", "sha").distinct()
    known = [*measured, *((repository_id, sha, None) for repository_id, sha in ran)]

    sides: list[Side] = []
    for repository_id, sha, at in sorted(known, key=lambda row: (-len(row[1]), row[1])):
        if repository_id not in repositories:
            continue
        side = Side(repositories[repository_id], sha, at)
        longer = [each for each in sides if each.repository == side.repository and is_same_commit(each.sha, sha)]
        if not longer:
            sides.append(side)
        elif at and not longer[0].at:
            sides[sides.index(longer[0])] = longer[0]._replace(at=at)
    return sides


def _branches(name: str, repositories: Repositories, beside: Side | None) -> list[Side]:
    if not name:
        return []

    defaults = {key: each for key, each in repositories.items() if each.default_branch == name}
    others = {key: each for key, each in repositories.items() if key not in defaults}
    sides = [_default_branch(each, beside) for each in defaults.values()] + _other_branches(name, others, beside)
    if not sides and name.startswith("origin/"):
        return _branches(name.removeprefix("origin/"), repositories, beside)
    return sides


def _default_branch(repository: Repository, beside: Side | None) -> Side:
    """By its results, since an imported history has no runs."""
    trends = Trend.objects.filter(repository=repository)
    if beside:
        trends = trends.filter(series__in=beside.measurements.values("series_id"))

    newest = Measurement.objects.filter(series=OuterRef("pk"), at=OuterRef("last_at"), on_default=True)
    last = trends.filter(pk__in=trends.order_by("-last_at", "pk").values("pk")[:1])
    sha, at = last.values_list(Subquery(newest.order_by("-sha").values("sha")[:1]), "last_at").first() or ("", None)
    name = repository.default_branch
    if at and not is_sha(sha or ""):
        remark = f"The newest results on {name} name no commit. Give a commit, or upload them with `--commit`."
        return Side(repository, "", None, branch=name, remark=remark)
    return Side(repository, sha, at, branch=name)


def _other_branches(name: str, repositories: Repositories, beside: Side | None) -> list[Side]:
    """Forks may each have a branch of that name."""
    results = Measurement.objects.filter(sha=OuterRef("commit"))
    # Sums, so that SQLite finds them by their commit.
    results = results.alias(own=F("series__repository_id") + 0, of=F("series_id") + 0)
    results = results.filter(own=OuterRef("repository_id"))
    if beside:
        results = results.filter(of__in=beside.measurements.values("series_id"))

    named = Run.objects.filter(repository_id__in=list(repositories), branch=name)
    runs = Run.objects.filter(pk__in=named.order_by("-pk").values("pk")[:RUNS_OF_BRANCH])
    runs = runs.annotate(commit=Coalesce(NullIf("tested_sha", Value("")), "sha", output_field=TextField()))
    rows = runs.annotate(is_measured=Exists(results)).order_by("-created_at", "-pk")

    sides: dict[tuple[int, int], Side] = {}
    fields = ("repository_id", "head_repository_id", "commit", "created_at", "is_measured")
    for repository_id, fork_id, sha, at, is_measured in rows.values_list(*fields):
        key = repository_id, fork_id or repository_id
        newest = sides.setdefault(key, Side(repositories[repository_id], sha, None, branch=name))
        if is_measured and not newest.at:
            remark = f"Its newer commit {short(newest.sha)} has no results." * (sha != newest.sha)
            sides[key] = newest._replace(sha=sha, at=at, remark=remark)
    return list(sides.values())
