"""Which crons were in force at each run of a schedule, and which are now."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache

from dashboards.nightly.rhythm import inferred_crons
from dashboards.nightly.stored import CronSource
from dashboards.verdicts import workflow_file
from dashboards.verdicts.workflow_file import Cron
from ingest.github.lookups import file_question, file_texts
from ingest.models import Run, Workflow
from ingest.work import kinds
from ingest.work.keys import Asker, QuestionKey
from ingest.work.queue import is_on_its_way

NEWEST_FILE_FOR = timedelta(hours=5)  # less than the grace, so a night is called missed only by a fresh file


@dataclass(frozen=True)
class CronHistory:
    at_runs: list[Sequence[Cron]]  # in the order of the runs
    now: Sequence[Cron]
    source: CronSource
    awaited: bool = False  # GitHub is still being asked for the file


def cron_history(workflow: Workflow, runs: Sequence[Run]) -> CronHistory:
    sha_of_day = {run.created_at.date(): run.sha for run in runs}  # a frequent schedule's file is read once a day
    texts = _file_versions(workflow, list(sha_of_day.values()))
    if texts is None:
        return CronHistory(at_runs=[()] * len(runs), now=(), source=CronSource.UNKNOWN, awaited=True)

    at_runs = []
    for run in runs:
        sha = sha_of_day[run.created_at.date()]
        at_runs.append(_crons_in(texts.get(sha)))
    if not any(at_runs):
        return _from_rhythm(runs)

    # If the file could be read at the runs and cannot be now, it is gone.
    now = _crons_in(texts.get(workflow.repository.default_branch))
    return CronHistory(at_runs, now, CronSource.FILE if now else CronSource.REMOVED)


def open_question_of(run: Run) -> QuestionKey | None:
    """For the workflow's file at the run's commit, unless that is here already."""
    path = run.workflow.path
    if file_texts(run.repository_id, path, [run.sha], asker=None):
        return None
    return file_question(run.repository_id, path, run.sha, Asker(workflow_id=run.workflow_id))


def _file_versions(workflow: Workflow, shas: Sequence[str]) -> dict[str, str | None] | None:
    """The workflow's file at each commit and on the default branch. None while an answer is on its way.

    A version that GitHub keeps failing to give is left out.
    """
    repository = workflow.repository
    asker = Asker(workflow_id=workflow.pk)
    texts = file_texts(repository.pk, workflow.path, shas, asker)
    texts |= file_texts(repository.pk, workflow.path, [repository.default_branch], asker, NEWEST_FILE_FOR)

    unanswered = {*shas, repository.default_branch} - texts.keys()
    questions = [file_question(repository.pk, workflow.path, ref, asker) for ref in unanswered]
    return None if is_on_its_way(kinds.ASK_GITHUB, questions) else texts


@lru_cache(maxsize=256)  # most commits leave the file as it was
def _crons_in(text: str | None) -> Sequence[Cron]:
    """A file that is missing, or cannot be read, has none."""
    if text is None:
        return ()
    return workflow_file.crons(text) or ()


def _from_rhythm(runs: Sequence[Run]) -> CronHistory:
    crons = inferred_crons([run.created_at for run in runs])
    source = CronSource.INFERRED if crons else CronSource.UNKNOWN
    return CronHistory(at_runs=[crons] * len(runs), now=crons, source=source)
