"""How some jobs ended in some runs."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from dashboards.queue.nodes import machine_of
from dashboards.triage.faults import failed_steps, hanging_tests
from dashboards.triage.nearby_runs import job_ended_by, named_like
from dashboards.triage.overruns import hang_symptom, has_overrun
from dashboards.triage.terms import JobCheck, Result, RunFacts, Symptom, Trial
from ingest import names
from ingest.models import Failure, Job
from ingest.models.base import batches
from ingest.parsers.types import Category


class _JobRow(NamedTuple):
    id: int
    run_id: int
    attempt: int
    name: str
    conclusion: str
    runner: str
    started_at: datetime | None
    created_at: datetime
    duration_s: int | None


class JobTrials:
    def __init__(
        self,
        checks: Collection[JobCheck],
        job_names: Collection[str],
        runs: Mapping[int, RunFacts],
        known_until: datetime | None = None,
    ) -> None:
        """`job_names` are those under which the checks have been seen."""
        self._runs = runs
        self._by_check: dict[JobCheck, list[Trial]] = defaultdict(list)
        self._symptoms: dict[int, Symptom] = {}  # by job
        self._passed_steps: dict[int | None, set[str]] = {}  # of the jobs that failed

        workflow_ids = {check.workflow_id for check in checks}
        namesakes = Job.objects.filter(named_like(job_names), job_ended_by(known_until), is_copy=False)
        rows: list[_JobRow] = []
        for batch in batches([run.id for run in runs.values() if run.workflow_id in workflow_ids]):
            rows += map(_JobRow._make, namesakes.filter(run_id__in=batch).values_list(*_JobRow._fields))
        rows = [row for row in rows if self._check_of(row) in checks]

        for batch in batches([row.id for row in rows if row.conclusion != "success"]):
            self._read_causes(batch)
        self._find_hangs(rows)
        for row in rows:
            if row.conclusion == "success" or row.id in self._symptoms:
                self._by_check[self._check_of(row)].append(self._trial(row))

    def of(self, check: JobCheck, step: str) -> list[Trial]:
        """Oldest first. A job that got past `step`, and failed later, has passed as far as that step goes."""
        trials = []
        for trial in sorted(self._by_check[check], key=lambda trial: (trial.at, trial.attempt)):
            got_past = step in self._passed_steps.get(trial.job_id, ())
            trials.append(trial._replace(result=Result.PASSED, symptom=None) if got_past else trial)
        return trials

    def _check_of(self, row: _JobRow) -> JobCheck:
        return JobCheck(self._runs[row.run_id].workflow_id, names.identity(row.name))

    def _trial(self, row: _JobRow) -> Trial:
        symptom = self._symptoms.get(row.id)
        return Trial(
            check=self._check_of(row),
            run=self._runs[row.run_id],
            attempt=row.attempt,
            at=row.started_at or row.created_at,
            job_id=row.id,
            runner=machine_of(row.runner),
            result=Result.FAILED if symptom else Result.PASSED,
            symptom=symptom,
        )

    def _find_hangs(self, rows: Sequence[_JobRow]) -> None:
        passes_s = defaultdict(list)
        for row in rows:
            if row.conclusion == "success":
                passes_s[self._check_of(row)].append(row.duration_s or 0)

        cancelled = [row for row in rows if row.conclusion == "cancelled" and row.id not in self._symptoms]
        for batch in batches(
            [row.id for row in cancelled if has_overrun(row.duration_s, passes_s[self._check_of(row)])]
        ):
            stuck_in = hanging_tests(batch)
            for job_id, steps in Job.objects.filter(pk__in=batch).values_list("id", "steps"):
                self._symptoms[job_id] = hang_symptom(steps, stuck_in[job_id])

    def _read_causes(self, job_ids: Sequence[int]) -> None:
        causes = Failure.objects.filter(pk__in=job_ids).exclude(signature__category=Category.CANCELLED)
        fields = ("job_id", "signature_id", "signature__category", "text", "complaints", "job__steps")
        rows = list(causes.values_list(*fields, named=True))
        stuck_in = hanging_tests([row.job_id for row in rows if row.signature__category == Category.TIMEOUT])

        for row in rows:
            failed = failed_steps(row.job__steps)
            passed = {step.name for step in row.job__steps if step.conclusion == "success"}
            self._symptoms[row.job_id] = Symptom(
                row.signature_id, row.text, row.complaints, failed, stuck_in[row.job_id]
            )
            self._passed_steps[row.job_id] = passed - failed
