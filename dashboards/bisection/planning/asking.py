"""What a command or an API call names, as something to bisect."""

from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field

from dashboards.bisection.planning import targets
from dashboards.bisection.planning.targets import Subject
from dashboards.findings.models import Problem
from dashboards.kit import words
from dashboards.kit.scope import Scope
from ingest.config import matches
from ingest.errors import UserError
from ingest.github import client
from ingest.models import Repository, Run, Series, Workflow
from ingest.parsers.patterns import Pattern

_FULL_SHA = Pattern(r"[0-9a-f]{40}")
_SHORT_SHA = Pattern(r"[0-9a-f]{7,39}")
_REF = Pattern(r"\w[\w./+-]*")


class Asked(BaseModel):
    model_config = ConfigDict(extra="forbid")

    problem: int | None = Field(default=None, ge=1, lt=2**31, description="Its id. Or else name what to bisect")
    repo: str = Field(default="", max_length=1000)
    workflow: str = Field(default="", max_length=1000, description="Its name, or its file's")
    job: str = Field(default="", max_length=1000)
    test: str = Field(default="", max_length=1000, description="Its id")
    benchmark: str = Field(default="", max_length=1000, description="A series' title, a pattern for it, or its id")
    good: str = Field(default="", max_length=200, description="A commit or a tag. A problem has its own")
    bad: str = Field(default="", max_length=200)


def subject_of(asked: Asked) -> Subject:
    if asked.problem:
        if asked.workflow or asked.job or asked.test or asked.benchmark:
            raise UserError("Name either a problem, or a job, a test or a benchmark.")
        problem = Problem.objects.select_related("repository").filter(pk=asked.problem).first()
        if not problem:
            raise UserError(f"There is no problem {asked.problem}; see `ciwatch report problems`.")
        return targets.of_problem(problem, _sha(problem.repository, asked.good), _sha(problem.repository, asked.bad))

    if not (asked.job or asked.test or asked.benchmark):
        raise UserError("Name a problem, or a job, a test or a benchmark with its good and its bad commit.")
    if not (asked.good and asked.bad):
        raise UserError("Give the last good commit and the first bad one, as `good` and `bad`.")
    repository = _repository(asked.repo)
    good, bad = _sha(repository, asked.good), _sha(repository, asked.bad)
    if asked.benchmark:
        subject = targets.of_series(_series(repository, asked.benchmark), good, bad)
    else:
        subject = targets.of_names(_workflow(repository, asked.workflow), asked.job, asked.test, good, bad)
    subject.problem = _problem_of(subject)
    return subject


def _repository(name: str) -> Repository:
    repositories = list(Scope.of({"repo": name}).repositories.values())
    if len(repositories) != 1:
        raise UserError("Say which repository it is in, as OWNER/REPO.")
    return repositories[0]


def _sha(repository: Repository, ref: str) -> str:
    ref = ref.strip()
    if not ref or _FULL_SHA.fullmatch(ref.lower()):
        return ref.lower()
    if _SHORT_SHA.fullmatch(ref):
        stored = set(repository.run_set.filter(sha__gte=ref, sha__lt=ref + "g").values_list("sha", flat=True))
        if len(stored) == 1:
            return stored.pop()

    unknown = UserError(f"{repository.full_name} has no commit {ref[:50]!r}; give a commit's hash, or a tag.")
    if not _REF.fullmatch(ref) or ".." in ref:
        raise unknown
    try:
        return client.get(f"{repository.api_path}/commits/{quote(ref)}").data["sha"]
    except client.Refused as refusal:
        raise unknown if refusal.is_gone or refusal.status == 422 else refusal from None


def _workflow(repository: Repository, name: str) -> Workflow:
    workflows = list(repository.workflow_set.order_by("name", "id"))
    wanted = name.strip().lower()
    named = [each for each in workflows if wanted in (each.name.lower(), each.path.rpartition("/")[2].lower())]
    if len(named) == 1:
        return named[0]
    if named:
        raise UserError(f"Several workflows are named so; give one of {words.listing(each.path for each in named)}.")
    names = words.listing((each.name for each in workflows), most=8)
    raise UserError(f"Name one of the workflows of {repository.full_name}: {names}.")


def _series(repository: Repository, name: str) -> Series:
    every = list(Series.objects.filter(repository=repository, continued_in=None).order_by("benchmark", "metric", "id"))
    exact = [each for each in every if name.lower() in (str(each).lower(), str(each.pk))]
    found = exact or [each for each in every if matches((f"*{name}*",), str(each))]
    if len(found) == 1:
        return found[0]
    if found:
        raise UserError(f"{len(found):,} series fit; name one, such as {words.listing(map(str, found))}.")
    raise UserError(f"No series of {repository.full_name} is named so; see `ciwatch report benchmarks`.")


def _problem_of(subject: Subject) -> Problem | None:
    """The open problem that is about the same thing, which then gets the result."""
    target = subject.target
    problems = Problem.objects.filter(repository_id=subject.workflow.repository_id, is_open=True)
    for problem in problems.filter(kind__in=targets.BISECTED_KINDS).by_harm():
        run_id = int(str((problem.diagnosis.changes or {}).get("after_run_id") or 0))
        is_same_range = targets.range_of(problem) == (subject.good_sha, subject.bad_sha)
        if is_same_range and Run.objects.filter(pk=run_id, workflow=subject.workflow).exists():
            try:
                own = targets.of_problem(problem).target
            except UserError:
                continue
            if (own.job, own.test, own.series_id) == (target.job, target.test, target.series_id):
                return problem
    return None
