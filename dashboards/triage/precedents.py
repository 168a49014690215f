"""Gathers each fault's record. The number of queries depends on the workflows that failed, and not on the failures."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache

from dashboards.flaky.models import TestState
from dashboards.flaky.rules.terms import State
from dashboards.queue.health import SuspectDays
from dashboards.triage.changes import Change, base_of
from dashboards.triage.nearby_runs import job_ended_by, runs_around
from dashboards.triage.rules.flakes import trials_show_flake
from dashboards.triage.rules.likeness import first_unseen, is_like
from dashboards.triage.sightings import Sighting, find_sightings
from dashboards.triage.terms import (
    Check,
    Fault,
    JobCheck,
    Record,
    RunFacts,
    TestCheck,
    Trial,
    is_same_test,
    last_of_each_run,
)
from dashboards.triage.trials_of_jobs import JobTrials
from dashboards.triage.trials_of_tests import TestTrials
from ingest import names
from ingest.models import Job
from ingest.parsers.types import Category, Complaint

MAX_SIGHTED_RUNS = 100  # beyond the nearest, that are read whole to see whether a re-run passed
MAX_KIN = 3  # for each fault: other checks whose history on the default branch is read


class Precedents:
    def __init__(self, change: Change, faults: Sequence[Fault]) -> None:
        self._change = change
        self._faults_by_signature = defaultdict(list)
        for fault in faults:
            self._faults_by_signature[fault.symptom.signature_id].append(fault)

        self._sightings: dict[int, list[Sighting]] = defaultdict(list)  # by signature, newest first
        for sighting in find_sightings(change.repository.pk, faults, change.known_until):
            if sighting.trial.symptom and not change.holds(sighting.trial.run):
                self._sightings[sighting.trial.symptom.signature_id].append(sighting)

        checks = {fault.trial.check for fault in faults}
        checks |= {_check_of_job(fault) for fault in faults}
        job_names = {fault.job for fault in faults}
        for fault in faults:
            for sighting in self._kin_on_default(fault):
                checks.add(sighting.trial.check)
                job_names.add(sighting.job)

        runs = self._runs(faults, checks)
        self._default_runs = sorted((run for run in runs.values() if run.on_default), key=lambda run: run.created_at)
        job_checks = {check for check in checks if isinstance(check, JobCheck)}
        self._jobs = JobTrials(job_checks, job_names, runs, change.known_until)
        test_checks = {check for check in checks if isinstance(check, TestCheck)}
        self._tests = TestTrials(test_checks, runs, change.known_until)
        self._states = TestState.objects.only("state", "flake_signatures").in_bulk(
            {check.test_id for check in test_checks}
        )
        self._suspects = SuspectDays()
        self._trials = cache(self._trials_of)

    def record(self, fault: Fault, job: Job) -> Record:
        check = fault.trial.check
        trials = self._trials(check, fault.step)
        if fault.is_nested and not any(trial.passed for trial in trials):
            trials = self._with_passes_of_job(fault, trials)
        outside = [trial for trial in trials if not self._change.holds(trial.run)]
        state = self._states.get(check.test_id) if isinstance(check, TestCheck) else None
        still_flakes = state is not None and state.state != State.RECOVERED
        alike = self._faults_by_signature[fault.symptom.signature_id]
        record = Record(
            fault=fault,
            base=base_of(self._change, job, self._default_runs),
            own=_bearing_on(fault, (trial for trial in trials if self._change.holds(trial.run))),
            others=_bearing_on(fault, outside),
            of_job=_bearing_on(fault, self.of_job_elsewhere(fault)),
            kin_on_default=self._kin(fault),
            sighted_in_kin=[sighting.trial for sighting in reversed(self._sightings_of_kin(fault))],
            siblings=[other for other in alike if other.trial.job_id != job.pk],
            has_baseline=self._has_baseline(check, outside),
            is_known_flake=bool(state and still_flakes and fault.symptom.signature_id in state.flake_signatures),
            is_flaky_otherwise=bool(state and state.state == State.FLAKY),
            on_suspect=self._suspects.cover(job.runner, job.created_at),
            has_pool_served=fault.category != Category.NO_RUNNER or _has_served(job, outside, self._change.known_until),
            unlike_on_default=_unlike_on_default(fault, outside),
        )
        if not self._change.known_until:
            return record
        # What is stored of tests and machines rests on all that came later.
        return replace(record, is_known_flake=trials_show_flake(record), is_flaky_otherwise=False, on_suspect=False)

    def unseen_later_error(self, fault: Fault, job: Job) -> Complaint | None:
        """One that followed the job's tests, and that the job has had for no other change."""
        if not fault.has_later_errors:
            return None
        seen = [trial.symptom for trial in self.of_job_elsewhere(fault) if trial.symptom]
        return first_unseen(job.failure.complaints, seen)

    def of_job_elsewhere(self, fault: Fault) -> list[Trial]:
        return [trial for trial in self._trials(_check_of_job(fault), "") if not self._change.holds(trial.run)]

    def _with_passes_of_job(self, fault: Fault, trials: Sequence[Trial]) -> list[Trial]:
        of_job = self._trials(_check_of_job(fault), "")
        passes = [trial._replace(check=fault.trial.check) for trial in of_job if trial.passed]
        return sorted([*(trial for trial in trials if trial.symptom), *passes], key=lambda trial: trial.at)

    def _has_baseline(self, check: Check, outside: Sequence[Trial]) -> bool:
        if any(trial.run.on_default for trial in outside):
            return True
        is_branch = not any(run.on_default for run in self._change.current)
        return is_branch and isinstance(check, TestCheck) and self._tests.has_run_on_default(check.variant_id)

    def _trials_of(self, check: Check, step: str) -> list[Trial]:
        return self._tests.of(check) if isinstance(check, TestCheck) else self._jobs.of(check, step)

    def _sightings_of_kin(self, fault: Fault) -> list[Sighting]:
        """In other checks. A job whose first failure was this very test is no other check."""
        sightings = self._sightings[fault.symptom.signature_id]
        own_jobs = {sighting.trial.job_id for sighting in sightings if sighting.trial.check == fault.trial.check}
        return [sighting for sighting in sightings if sighting.trial.job_id not in own_jobs]

    def _kin_on_default(self, fault: Fault) -> list[Sighting]:
        """One of each check: the same test in other variants, or else anything that failed in the very same words."""
        on_default = [sighting for sighting in self._sightings_of_kin(fault) if sighting.trial.run.on_default]
        found = [sighting for sighting in on_default if is_same_test(sighting.trial.check, fault.trial.check)]
        if not found and not fault.is_generic:
            found = [
                each for each in on_default if each.trial.symptom and each.trial.symptom.text == fault.symptom.text
            ]
        return list({sighting.trial.check: sighting for sighting in found}.values())[:MAX_KIN]

    def _kin(self, fault: Fault) -> list[Trial]:
        followed = [sighting.trial.check for sighting in self._kin_on_default(fault)]
        on_default = [trial for check in followed for trial in self._trials(check, "") if trial.run.on_default]
        return sorted(
            _bearing_on(fault, (trial for trial in on_default if not self._change.holds(trial.run))),
            key=lambda trial: trial.at,
        )

    def _runs(self, faults: Sequence[Fault], checks: set[Check]) -> dict[int, RunFacts]:
        moments = {fault.trial.run.workflow_id: fault.trial.run.created_at for fault in faults}
        runs = [RunFacts.of(run) for run in self._change.every]
        for workflow_id in {check.workflow_id for check in checks}:
            moment = moments.get(workflow_id) or max(moments.values())
            runs += runs_around(workflow_id, moment, self._change.known_until)

        sighted = [
            each.trial for sightings in self._sightings.values() for each in sightings if each.trial.check in checks
        ]
        sighted.sort(key=lambda trial: trial.at, reverse=True)
        runs += list(dict.fromkeys(trial.run for trial in sighted))[:MAX_SIGHTED_RUNS]
        return {run.id: run for run in runs}


def _check_of_job(fault: Fault) -> JobCheck:
    return JobCheck(fault.trial.run.workflow_id, names.identity(fault.job))


def _bearing_on(fault: Fault, trials: Iterable[Trial]) -> list[Trial]:
    """A failure with another error shows neither that this one was there nor that it was not."""
    return [trial for trial in trials if not trial.symptom or is_like(fault.symptom, trial.symptom)]


def _unlike_on_default(fault: Fault, outside: Sequence[Trial]) -> Trial | None:
    earlier = [
        trial for trial in outside if trial.run.on_default and trial.run.created_at <= fault.trial.run.created_at
    ]
    last = last_of_each_run(earlier)[-1] if earlier else None
    return last if last and last.symptom and not is_like(fault.symptom, last.symptom) else None


def _has_served(job: Job, outside: Sequence[Trial], known_until: datetime | None) -> bool:
    """False only where the job runs for others, so that it must be this change that asks for other machines."""
    if not any(trial.passed for trial in outside):
        return True
    return Job.objects.filter(job_ended_by(known_until), pool=job.pool).exclude(runner="").exists()
