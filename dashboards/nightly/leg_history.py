"""From a schedule's nights to the history of each of its jobs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from pyroaring import FrozenBitMap

from dashboards.findings.diagnosis import is_symptom
from dashboards.nightly.earlier import earlier_red_jobs, earlier_red_nights
from dashboards.nightly.failed_tests import failed_tests, reaches
from dashboards.nightly.history import History, JudgedNight
from dashboards.nightly.legs import LATELY, FailedTest, Fault, Leg, Result, Way
from dashboards.nightly.memory import recall
from dashboards.nightly.renames import carry_over_renames
from dashboards.verdicts.gates import followed_by
from dashboards.verdicts.runs import has_specific_error
from dashboards.verdicts.types import DECISIVE, RED, Judgement, Verdict
from ingest.models import Job, LogState
from ingest.results.legs import Legs

LOG_NOT_HERE = (LogState.NONE, LogState.UNWANTED, LogState.OWED, LogState.STORED, LogState.EXPIRED, LogState.MISSING)

JobsByLeg = dict[str, list[Job]]


@dataclass
class LegHistory:
    nightly: Leg  # the whole nights, as if they were one job
    legs: dict[str, Leg]  # by name
    jobs: dict[int, Job]  # by id
    jobs_by_night: list[JobsByLeg]

    def jobs_of(self, leg: Leg, result: Result) -> list[Job]:
        by_leg = self.jobs_by_night[result.night]
        return next((by_leg[name] for name in reversed(leg.names) if name in by_leg), [])

    def former_name(self, leg: Leg, result: Result | None) -> str | None:
        """The one that it had on that night, unless it still has it."""
        if not result or leg.name in self.jobs_by_night[result.night]:
            return None
        return next((name for name in reversed(leg.former_names) if name in self.jobs_by_night[result.night]), None)

    def failing_tests(self, leg: Leg, result: Result) -> frozenset[str]:
        return frozenset(self._failed_tests(leg, result))

    def alone_passed_tests(self, old: Leg, new: Leg) -> bool:
        """Whether on its last night the one, and no other job, passed the tests that the other failed on its first."""
        test_ids = FrozenBitMap(test.id for test in self._failed_tests(new, new.results[0]).values())
        if not test_ids:
            return False

        by_leg = self.jobs_by_night[old.results[-1].night]
        by_name = dict(zip(by_leg, reaches(list(by_leg.values())), strict=True))
        passing = [name for name, reach in by_name.items() if reach.passed.intersect(test_ids)]
        return passing == [old.name] and test_ids.issubset(by_name[old.name].passed)

    def _failed_tests(self, leg: Leg, result: Result) -> dict[str, FailedTest]:
        by_job = failed_tests([job.pk for job in self.jobs_of(leg, result) if job.tests_failed])
        return {name: test for tests in by_job.values() for name, test in tests.items()}


def leg_history(history: History) -> LegHistory:
    names = Legs()
    jobs_by_night = []
    for night in history.nights:
        by_leg: JobsByLeg = defaultdict(list)
        for job in history.jobs_of(night):
            by_leg[names.name(history.workflow.pk, job.name)].append(job)
        jobs_by_night.append(dict(by_leg))

    whole = [Result(night=index, verdict=night.verdict) for index, night in enumerate(history.nights)]
    found = LegHistory(
        nightly=Leg(name="", results=[result for result in whole if result.verdict in DECISIVE]),
        legs={name: Leg(name=name, results=results) for name, results in _results(history, jobs_by_night)},
        jobs={job.pk: job for jobs in history.jobs.values() for job in jobs},
        jobs_by_night=jobs_by_night,
    )

    for leg in found.legs.values():
        leg.is_gone = _is_gone(leg, history.nights, jobs_by_night)
    carry_over_renames(list(found.legs.values()), found.failing_tests, found.alone_passed_tests)

    for leg in found.legs.values():
        leg.follows = _follows(leg, history, found)
        _fill_in_missing_logs(leg, found)
    _mark_allowed_failures(history, found)
    _add_failed_tests(found)
    _add_earlier_nights(history, found)
    recall(history, found.legs.values())
    return found


def _results(history: History, jobs_by_night: Sequence[JobsByLeg]) -> list[tuple[str, list[Result]]]:
    """A night that is still going counts for none of its jobs, since they may yet be run again."""
    results: dict[str, list[Result]] = defaultdict(list)
    for index, night in enumerate(history.nights):
        if night.verdict == Verdict.RUNNING:
            continue

        for name, judgement in night.judgement.legs.items():
            if judgement.verdict in DECISIVE:
                results[name].append(_result(index, judgement, jobs_by_night[index][name]))

        if night.verdict == Verdict.PASSED and not jobs_by_night[index]:
            for own in results.values():
                if own[-1].verdict in RED:
                    own.append(Result(night=index, verdict=Verdict.PASSED))
    return sorted(results.items())


def _result(night: int, judgement: Judgement, jobs: Sequence[Job]) -> Result:
    result = Result(night=night, verdict=judgement.verdict, job_id=judgement.job_id)
    if judgement.verdict not in RED:
        return result

    for job in jobs:
        if job.pk == judgement.job_id or (job.conclusion == "failure" and has_specific_error(job)):
            result.faults.append(_fault(job, judgement.verdict))
        if job.conclusion != "success":
            result.wasted_s += job.duration_s or 0
    # Of equally new faults the first speaks, so one that names an error goes before one that does not.
    result.faults.sort(key=lambda fault: not fault.way.signature_id)
    return result


def _fault(job: Job, verdict: Verdict) -> Fault:
    if verdict != Verdict.FAILED or not has_specific_error(job):
        return Fault(job.pk, Way(verdict))

    cause = job.failure
    signature = cause.signature
    way = Way(
        verdict,
        signature.pk,
        is_specific=not signature.generic,
        is_symptom=is_symptom(signature.category, signature.text),
    )
    return Fault(job.pk, way, cause.test_name)


def _fill_in_missing_logs(leg: Leg, found: LegHistory) -> None:
    """A night without its log is no sign of another error: it is taken to be like the one before, or else the next."""
    named = [fault for result in leg.streak for fault in result.faults if fault.way.signature_id]
    if not named:
        return

    known = named[0]
    for result in leg.streak:
        fault = result.faults[0]
        if fault.way.signature_id:
            known = fault
        elif fault.way.verdict == Verdict.FAILED and found.jobs[fault.job_id].log_state in LOG_NOT_HERE:
            result.faults = [known]


def _is_gone(leg: Leg, nights: Sequence[JudgedNight], jobs_by_night: Sequence[JobsByLeg]) -> bool:
    """It has stayed away for longer than it did lately. A job of a weekly cron is away on six nights of seven."""

    def absences(after: int, before: int) -> int:
        return sum(_is_left_out(leg.name, nights[index], jobs_by_night[index]) for index in range(after + 1, before))

    ran_on = [result.night for result in leg.results if result.job_id][-LATELY:]
    usual = max((absences(earlier, later) for earlier, later in pairwise(ran_on)), default=0)
    return absences(ran_on[-1], len(nights)) > usual


def _is_left_out(name: str, night: JudgedNight, jobs: JobsByLeg) -> bool:
    if not jobs or night.verdict not in DECISIVE:
        return False
    if night.verdict not in RED:
        return True

    # A job that another's failure kept from starting is listed as skipped, with its matrix not yet spelled out.
    return name not in jobs and not any(
        listed[0].conclusion in ("skipped", "cancelled") and _stands_for(other, name) for other, listed in jobs.items()
    )


def _stands_for(placeholder: str, name: str) -> bool:
    stem, expression, _ = placeholder.partition("${{")
    return name.startswith(stem if expression else (f"{stem} (", f"{stem} / "))


def _follows(leg: Leg, history: History, found: LegHistory) -> bool:
    if not leg.spells:
        return False
    last_red = leg.spells[-1][-1]
    return bool(followed_by(found.jobs[last_red.faults[0].job_id], history.jobs_of(history.nights[last_red.night])))


def _mark_allowed_failures(history: History, found: LegHistory) -> None:
    """A job that was red in a green run has `continue-on-error`, until a run is red for no other reason."""
    red_legs: dict[int, set[str]] = defaultdict(set)
    tolerated_on = {}
    for leg in found.legs.values():
        for spell in leg.spells:
            for result in spell:
                if history.nights[result.night].verdict not in RED:
                    tolerated_on[leg.name] = result.night
                elif not leg.follows:
                    red_legs[result.night].add(leg.name)

    for name, night in tolerated_on.items():
        has_failed_a_run = any(
            later > night and name in red and red <= tolerated_on.keys() for later, red in red_legs.items()
        )
        found.legs[name].is_allowed_to_fail = not has_failed_a_run


def _add_failed_tests(found: LegHistory) -> None:
    with_tests = []
    for leg in found.legs.values():
        for result in leg.streak:
            with_tests.append((result, [job.pk for job in found.jobs_of(leg, result) if job.tests_failed]))

    by_job = failed_tests([job_id for _, job_ids in with_tests for job_id in job_ids])
    for result, job_ids in with_tests:
        result.tests = {name: test for job_id in job_ids for name, test in by_job[job_id].items()}

    red = [leg for leg in found.legs.values() if not leg.is_gone and any(result.tests for result in leg.streak)]
    nights = [(result, found.jobs_of(leg, result)) for leg in red for result in leg.streak]
    for (result, _), reach in zip(nights, reaches([jobs for _, jobs in nights]), strict=True):
        result.reach = reach


def _add_earlier_nights(history: History, found: LegHistory) -> None:
    if not history.is_cut_short:
        return

    oldest = history.runs[0]
    if found.nightly.streak and not found.nightly.last_pass:
        found.nightly.earlier = earlier_red_nights(oldest)

    always_red = [leg for leg in found.legs.values() if leg.streak and not leg.last_pass and not leg.is_gone]
    job_names = {leg.names[0]: {job.name for job in found.jobs_of(leg, leg.streak[0])} for leg in always_red}
    by_first_name = earlier_red_jobs(oldest, job_names)
    for leg in always_red:
        leg.earlier = by_first_name[leg.names[0]]
