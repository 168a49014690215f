"""Telling shards from the legs of a matrix that only look like them, and filing a run's results accordingly.

Each run gives a sign, and a matrix is what its latest signs say, so the answer follows from the stored runs alone.
A new run costs the same in any history. Only when the answer changes are the matrix's other runs filed again.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

from django.db import transaction
from django.db.models import QuerySet

from ingest import names
from ingest.events import LegsChanged, SeriesChanged, SessionsChanged
from ingest.models import Job, Matrix, MatrixRun, Run, Session, TestFailure, Workflow
from ingest.models.base import content_id
from ingest.parsers.types import Outcome
from ingest.results.legs import Legs
from ingest.results.measurement_rows import refile_measurements, rename_series
from ingest.results.passes import load_sets
from ingest.results.session_rows import refile_sessions
from ingest.results.shard_signs import Ground, LegTests, Sign, sign_of
from ingest.work.keys import RunKey, StoredUntilKey
from ingest.work.types import Task
from ingest.work.wiring import emit

DECIDING_RUNS = 9  # enough to outvote a few odd ones


def sort_legs(task: Task[RunKey]) -> None:
    run = Run.objects.filter(pk=task.key.run_id).first()
    if not run:
        return

    job_names = dict(run.jobs.values_list("id", "name"))
    matrices = _matrices_among(job_names.values())
    tests = _tests_of_legs(run) if matrices else {}
    with transaction.atomic():
        for _pattern, identities in sorted(matrices.items()):  # so that workers never deadlock
            _note(run, min(identities), _sign_of_attempts(identities, tests))

        legs = Legs()
        if moved := refile_sessions(Session.objects.filter(run=run), legs):
            emit(SessionsChanged(run.repository_id, moved.variant_ids, since=moved.since))
        emit(SeriesChanged(run.repository_id, refile_measurements(run.workflow_id, job_names, legs)))


def sort_stored_legs(task: Task[StoredUntilKey]) -> None:
    """After an upgrade. It needs no log, so it also mends the jobs whose logs are gone."""
    repository = task.repository()
    with transaction.atomic():
        emit(SeriesChanged(repository.pk, rename_series(repository.pk)))
        if moved := refile_sessions(Session.objects.filter(repository=repository, job=None), Legs()):
            emit(SessionsChanged(repository.pk, moved.variant_ids, since=moved.since))

    for workflow in Workflow.objects.filter(repository=repository):
        job_names = Job.objects.filter(run__workflow=workflow).values_list("name", flat=True).distinct()
        if any(names.matrix_pattern(name) != name for name in job_names):
            with transaction.atomic():
                _file_again(repository.pk, workflow.pk, Run.objects.filter(workflow=workflow))


def _matrices_among(job_names: Iterable[str]) -> dict[str, set[str]]:
    """The identities of the legs, by pattern."""
    identities = defaultdict(set)
    for name in filter(names.is_numbered, job_names):
        identities[names.matrix_pattern(name)].add(names.identity(name))
    return identities


def _sign_of_attempts(identities: Collection[str], tests: dict[int, dict[str, LegTests]]) -> Sign:
    """Of the first attempt that shows most. Attempts are kept apart, since each may deal the tests anew."""
    signs = []
    for attempt in sorted(tests):
        signs.append(sign_of(identities, [leg for name, leg in tests[attempt].items() if name in identities]))
    return max([*signs, sign_of(identities, [])], key=lambda sign: sign.ground)


def _tests_of_legs(run: Run) -> dict[int, dict[str, LegTests]]:
    """By attempt and identity."""
    sessions = Session.objects.filter(run=run, job__isnull=False, complete=True, stopped_early=False)
    columns = ("id", "job__attempt", "job__name", "passed_id", "executed", "failed", "unnamed_passes", "counts")
    rows = [row for row in sessions.values_list(*columns, named=True) if row.executed > row.failed]
    passed_sets = load_sets(row.passed_id for row in rows)

    tests: dict[int, dict[str, LegTests]] = defaultdict(lambda: defaultdict(LegTests))
    leg_of_session = {}
    for row in rows:
        leg = tests[row.job__attempt][names.identity(row.job__name)]
        leg.passed |= passed_sets[row.passed_id]
        leg.selected += row.executed + row.counts.get("skipped", 0)
        leg.is_quiet |= row.unnamed_passes > 0
        leg_of_session[row.id] = leg

    failures = TestFailure.objects.filter(session__in=sessions, outcome=Outcome.FAILED.value)
    for session_id, test_id in failures.values_list("session_id", "test_id"):
        if session_id in leg_of_session:
            leg_of_session[session_id].failed.add(test_id)
    return tests


def _note(run: Run, leg_name: str, sign: Sign) -> None:
    pattern = names.matrix_pattern(leg_name)
    matrix, _created = Matrix.objects.select_for_update().get_or_create(
        id=content_id(run.workflow_id, pattern),
        defaults={"workflow_id": run.workflow_id, "pattern": pattern, "are_shards": names.looks_like_shard(leg_name)},
    )
    MatrixRun.objects.bulk_create(
        [MatrixRun(run=run, matrix=matrix, at=run.created_at, ground=sign.ground, are_shards=sign.are_shards)],
        update_conflicts=True,
        unique_fields=["run", "matrix"],
        update_fields=["ground", "are_shards"],
    )

    are_shards = _decide(matrix)
    if are_shards != matrix.are_shards:
        Matrix.objects.filter(pk=matrix.pk).update(are_shards=are_shards)
        _file_again(run.repository_id, run.workflow_id, Run.objects.filter(matrixrun__matrix=matrix))


def _decide(matrix: Matrix) -> bool:
    """Keeping shards apart only loses some evidence, while joining other legs makes some up. So a tie parts them."""
    for ground in (Ground.TESTS, Ground.LOOKS):
        signs = MatrixRun.objects.filter(matrix=matrix, ground=ground).order_by("-at", "-run_id")
        if votes := list(signs.values_list("are_shards", flat=True)[:DECIDING_RUNS]):
            return votes.count(True) > votes.count(False)
    return False


def _file_again(repository_id: int, workflow_id: int, runs: QuerySet[Run]) -> None:
    times = Job.objects.filter(run__in=runs).values_list("created_at", flat=True).distinct()
    days = {at.date() for at in times}
    emit(LegsChanged(repository_id, workflow_id, dict(runs.values_list("id", "created_at")), days))
