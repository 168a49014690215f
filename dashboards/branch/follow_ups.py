"""When a repository's branches are judged. dashboards/pipeline.py ties each of these to its event."""

from collections.abc import Collection, Iterator

from dashboards.branch.analysis import PRUNED
from dashboards.branch.chained import CHAINED, may_have_started
from dashboards.branch.commits import tests_a_branch
from dashboards.branch.diagnosis import ASKER
from dashboards.branch.findings import red_on_pushes
from dashboards.branch.models import BranchBasis, BranchRun
from dashboards.events import FindingsChanged, TestsJudged
from ingest import events
from ingest.models import Repository
from ingest.work.keys import RepositoryKey
from ingest.work.types import Piece

Pieces = Iterator[Piece[RepositoryKey]]


def _piece(repository_id: int, parts: Collection[int | str] = ()) -> Piece[RepositoryKey]:
    return Piece(RepositoryKey(repository_id), repository_id, parts=parts)


def run_of_branch(event: events.RunStored | events.JobsStored | events.RunFinished | events.JobRead) -> Pieces:
    run = event.run
    run_ids = [run.pk] if tests_a_branch(run) or run.event == CHAINED else []
    if run.event != CHAINED and isinstance(event, events.RunStored | events.RunFinished):
        run_ids += may_have_started(run)
    if run_ids:
        yield _piece(run.repository_id, run_ids)


def repository_not_filled(event: events.Polled) -> Pieces:
    """An earlier release stored its runs."""
    if not BranchBasis.objects.filter(repository=event.repository, is_filled=True).exists():
        yield _piece(event.repository.pk)


def pruned_repository(event: events.HistoryChanged) -> Pieces:
    yield _piece(event.repository_id, [PRUNED])


def runs_with_errors(event: events.TextsRedacted) -> Pieces:
    runs = BranchRun.objects.filter(repository_id=event.repository_id, run__jobs__failure__isnull=False)
    yield _piece(event.repository_id, set(runs.values_list("run_id", flat=True)))


def repository_of_workflow(event: events.WorkflowChanged) -> Pieces:
    yield _piece(event.repository_id)


def repository_that_asked(event: events.QuestionAnswered) -> Pieces:
    if event.asker == ASKER:
        yield _piece(event.repository_id)


def repository_if_red(event: FindingsChanged | TestsJudged) -> Pieces:
    """A test or a nightly may now explain its break, or no longer."""
    if isinstance(event, TestsJudged):
        repository: Repository | None = event.repository
    else:
        repository = Repository.objects.filter(pk=event.repository_id).first()
    if repository and red_on_pushes(repository):
        yield _piece(repository.pk)
