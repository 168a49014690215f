"""One comment on a pull request, edited in place, and a commit status for its benchmarks."""

from collections.abc import Sequence
from datetime import timedelta
from http import HTTPStatus
from typing import NamedTuple

from django.utils import timezone

from dashboards.benchmarks.comparison import Compared, against_default
from dashboards.kit import words
from dashboards.kit.scope import link
from dashboards.notify.config import write_backs_for
from dashboards.notify.message import absolute
from dashboards.notify.models import Written
from dashboards.notify.write_back import training
from dashboards.notify.write_back.markdown import body_from, quoted
from dashboards.notify.write_back.refusals import is_closed_to_writing, unless_closed_to_writing
from dashboards.training.models import TrainingVerdict
from dashboards.training.report import of_pull_request, without_summaries
from dashboards.triage import changes
from dashboards.triage.answer import Standing
from dashboards.triage.report import Cause, ErrorGroup, TriageReport, report_on
from ingest.github import client
from ingest.models import RED, Measurement, Repository, Run
from ingest.models.base import content_id
from ingest.wandb.experiments import PROJECT_PARAMETER
from ingest.work.keys import PullRequestKey
from ingest.work.types import Task

MAX_ROWS = 25  # in each table; the link has the rest
MAX_COMMENT_PAGES = 20  # each is a request
KEPT_TRUE_FOR = timedelta(days=7)  # after its last failure, a comment follows what other runs show
MAX_RED_RUNS = 100
WHOLE_SHA = 40
COMMENT_MARKER = "<!-- ciwatch:pull-request -->"


class _FailureRow(NamedTuple):
    label: str
    error: str
    where: str
    reason: str
    log_url: str


class _BenchmarkRow(NamedTuple):
    name: str
    percent: str
    verdict: str


def writes_on_pull_requests(repository: Repository) -> bool:
    return _wants_comments(repository) or _wants_status(repository)


def _wants_comments(repository: Repository) -> bool:
    return any(settings.pull_request_comments for settings in write_backs_for(repository))


def _wants_status(repository: Repository) -> bool:
    return any(settings.benchmark_status for settings in write_backs_for(repository))


def _comment_key(repository_id: int, number: int) -> str:
    return f"comment:{repository_id}#{number}"


def commented_and_red_in(workflow_id: int, repository_id: int) -> list[int]:
    """The pull requests with a comment on which that workflow has failed lately."""
    recent = Run.objects.filter(workflow_id=workflow_id, created_at__gte=timezone.now() - KEPT_TRUE_FOR)
    red = recent.filter(conclusion__in=RED).order_by("-created_at").values_list("pull_request", flat=True)
    numbers = {_comment_key(repository_id, number): number for number in red[:MAX_RED_RUNS] if number}
    return [numbers[key] for key in Written.objects.filter(key__in=numbers).values_list("key", flat=True)]


def _training_key(verdict: TrainingVerdict) -> str:
    return f"training:{verdict.repository_id}#{verdict.pull_request}@{verdict.sha}"


def has_training_to_tell(repository_id: int, number: int) -> bool:
    """It is news, or what was written must be kept true."""
    repository = Repository.objects.get(pk=repository_id)
    verdicts = of_pull_request(repository_id, number)
    keys = [_comment_key(repository_id, number), *map(_training_key, verdicts)]
    return any(training.is_news(repository, each) for each in verdicts) or Written.objects.filter(key__in=keys).exists()


def keep_comment(task: Task[PullRequestKey]) -> None:
    repository = task.repository()
    number = task.key.number
    url = absolute(link("pull", *repository.full_name.split("/"), number))
    compared = without_summaries(against_default(repository, pull_request=number))
    trained = of_pull_request(repository.pk, number)

    try:
        if compared and _wants_status(repository):
            key = f"status:{repository.pk}#{number}"
            _put_status(
                repository, key, _measured_sha(repository, number), _status(compared, url), "ciwatch/benchmarks"
            )
        if _wants_status(repository):
            _put_training_statuses(repository, trained)
    finally:  # a token may be allowed the one and not the other
        if _wants_comments(repository):
            _keep_comment(repository, number, compared, trained, url)


def _keep_comment(
    repository: Repository, number: int, compared: Sequence[Compared], verdicts: Sequence[TrainingVerdict], url: str
) -> None:
    change = changes.of_pull_request(repository, number)
    report = report_on(change)
    trained = training.section_of(verdicts, change.head)

    # A pull request with nothing to say gets no comment, but one that it has is kept true.
    key = _comment_key(repository.pk, number)
    if report.failures or compared or trained or Written.objects.filter(key=key).exists():
        _put_comment(repository, number, key, _body(report, compared, trained, url))


def _body(report: TriageReport, compared: Sequence[Compared], trained: training.Section | None, url: str) -> str:
    failures = [_failure_row(cause, error) for error in report.errors for cause in error.causes]
    names_no_workflow = report.failures or report.verdict == Standing.PASSED  # a stranger can choose such a name
    context = {
        "verdict": report.answer if names_no_workflow else quoted(report.answer),
        "failures": failures[:MAX_ROWS],
        "benchmarks": [_benchmark_row(series) for series in compared[:MAX_ROWS]],
        "training": trained,
        "regressed": len(_regressed(compared)),
        "more": len(failures) > MAX_ROWS or len(compared) > MAX_ROWS,
        "url": url,
    }
    return body_from("notify/comment.md", context)


def _failure_row(cause: Cause, error: ErrorGroup) -> _FailureRow:
    item = cause.first
    places = [f"{each.job}: {each.test}" if each.test else each.job for each in cause.items]
    return _FailureRow(
        label=item.label_text,
        error=quoted(item.error) if cause is error.causes[0] else "The same",
        where=quoted(words.listing(places)),
        reason=quoted(item.reason),
        log_url=absolute(item.log_url),
    )


def _benchmark_row(series: Compared) -> _BenchmarkRow:
    return _BenchmarkRow(name=quoted(series.title.text), percent=words.signed(series.percent), verdict=series.verdict)


def _put_comment(repository: Repository, number: int, key: str, body: str) -> None:
    record, _ = Written.objects.get_or_create(key=key, repository=repository)
    if record.content == content_id(body):
        return

    with unless_closed_to_writing(f"The comment on {repository.full_name}#{number}"):
        if not (record.number and _edit_comment(repository, record.number, body)):
            record.number = _find_or_add_comment(repository, number, body)

    record.content = content_id(body)
    record.save()


def _find_or_add_comment(repository: Repository, number: int, body: str) -> int | None:
    """None if the pull request itself is gone."""
    comments_path = f"{repository.api_path}/issues/{number}/comments"
    try:
        comment_id = _find_comment(comments_path)
    except client.Refused as refusal:
        if refusal.is_gone:
            return None
        raise

    if comment_id and _edit_comment(repository, comment_id, body):
        return comment_id
    return int(client.request("POST", comments_path, body={"body": body}).data["id"])


def _find_comment(comments_path: str) -> int | None:
    for comment in client.every(comments_path, max_pages=MAX_COMMENT_PAGES):
        if comment["body"].startswith(COMMENT_MARKER):
            return int(comment["id"])
    return None


def _edit_comment(repository: Repository, comment_id: int, body: str) -> bool:
    """False if someone has deleted it."""
    try:
        client.request("PATCH", f"{repository.api_path}/issues/comments/{comment_id}", body={"body": body})
    except client.Refused as refusal:
        if refusal.is_gone:
            return False
        raise
    return True


def _regressed(compared: Sequence[Compared]) -> list[Compared]:
    return [series for series in compared if series.verdict in ("regression", "nan")]


def _status(compared: Sequence[Compared], url: str) -> dict[str, str]:
    """In GitHub's terms. Its content id is stored, and depends on the order of these keys."""
    regressed = _regressed(compared)
    untold = [series for series in compared if series.verdict == "other machine"]
    missed = sum(series.verdict == "not measured" for series in compared)
    if regressed:
        state = "failure"
        description = f"{len(regressed)} of {len(compared)} series regressed"
    elif untold:
        state = "pending"  # GitHub has no neutral one
        description = (
            f"Cannot tell for {len(untold)} of {len(compared)} series: "
            "run them on a machine that measures the default branch"
        )
    elif missed == len(compared):
        state = "pending"
        description = f"Cannot tell: nothing was measured for {missed} series"
    else:
        state = "success"
        description = f"No regression in {len(compared) - missed} series"
        if missed:
            description += f"; {missed} not measured"
    return {"state": state, "description": description, "target_url": url}


def _put_training_statuses(repository: Repository, verdicts: Sequence[TrainingVerdict]) -> None:
    """Each on the commit that was trained, which need not be the newest."""
    for verdict in verdicts:
        key = _training_key(verdict)
        is_due = training.is_news(repository, verdict) or Written.objects.filter(key=key).exists()
        if verdict.is_own_commit and is_due:
            url = absolute(link("commit", *repository.full_name.split("/"), verdict.sha))
            _put_status(repository, key, verdict.sha, training.status_of(verdict, url), training.CONTEXT)


def _put_status(repository: Repository, key: str, sha: str, status: dict[str, str], context: str) -> None:
    if len(sha) < WHOLE_SHA:  # GitHub takes only a whole one
        return

    record, _ = Written.objects.get_or_create(key=key, repository=repository)
    if record.content == content_id(sha, status):
        return

    try:
        client.request("POST", f"{repository.api_path}/statuses/{sha}", body=status | {"context": context})
    except client.Refused as refusal:
        takes_no_status = refusal.status == HTTPStatus.UNPROCESSABLE_ENTITY  # the commit is gone, or has too many
        if not (takes_no_status or is_closed_to_writing(refusal)):
            raise
    record.content = content_id(sha, status)
    record.save()


def _measured_sha(repository: Repository, number: int) -> str:
    """The commit of the pull request's newest measurement. A log may abbreviate it, and the head completes that."""
    measurements = Measurement.stored.filter(series__repository=repository, pull_request=number, on_default=False)
    sha = measurements.exclude(series__parameters__has_key=PROJECT_PARAMETER).latest("at").sha

    pull_request = repository.pullrequest_set.filter(number=number).first()
    if sha and pull_request and pull_request.head_sha.startswith(sha):
        return pull_request.head_sha
    return sha
