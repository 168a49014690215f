"""A job that breaks on the default branch's pushes needs a person, whether or not a test is named."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from django.db import transaction

from dashboards.branch.diagnosis import diagnose, subject_of, suspects_of
from dashboards.branch.models import Branch, BranchBasis
from dashboards.branch.renames import other_name
from dashboards.branch.results import bare_pass, is_told_by_jobs, mends
from dashboards.branch.rows import Line
from dashboards.branch.terms import GREEN, WHOLE_RUN, Break, Cell, JobState, Sheet, Trigger
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import GOES_ON_IN, Finding, error_cause, is_by_error
from dashboards.findings.publish import publish
from dashboards.flaky.rules.terms import State
from dashboards.kit.scope import link
from dashboards.suspects.inquiries import Inquiries
from dashboards.triage.faults import got_no_runner
from dashboards.verdicts.runs import has_specific_error
from ingest import names
from ingest.models import Job, Repository, TestFailure, Workflow
from ingest.models.base import content_id
from ingest.parsers.types import FAILING, Category

# Tests are judged apart, and an outage often passes, so these get longer to be explained.
FAILURES_WITH_AN_EXCUSE = 3
MOST_TESTS = 200  # of one job, that are looked at
MOST_FRESH = 5  # breaks that are no problem yet, and get suspects
_NEVER_BY_CHANCE = (Category.BUILD, Category.LINT)


class _Broken(NamedTuple):
    found: Break
    job: Job | None  # its latest failure that has been read; None where the run as such failed

    @property
    def key(self) -> str:
        return _key(self.found.workflow_id, self.found.cell.job)


def red_on_pushes(repository: Repository) -> list[Break]:
    """A schedule has its own problems."""
    branch = Branch.objects.filter(repository=repository, name=repository.default_branch).first()
    return [each for each in branch.breaks if each.trigger == Trigger.PUSH] if branch else []


def is_old_news(kind: str, repository_id: int, evidence_at: datetime) -> bool:
    """A release that did not look for broken jobs has left some, and they are news once they fail again."""
    return kind == FindingKind.JOB and BranchBasis.objects.filter(pk=repository_id, began_at__gt=evidence_at).exists()


@transaction.atomic
def publish_findings(repository: Repository, red: Sequence[Break]) -> None:
    """Jobs of a workflow share one if they have one error, or if they name none and broke together."""
    group = f"jobs:{repository.pk}"
    breaks = [each for each in red if each.recent]
    open_findings = list(Finding.objects.filter(group=group, is_open=True))
    inquiries = Inquiries(repository.pk, group)
    if not (breaks or open_findings):
        inquiries.save()
        return

    held_by = {key: finding.key for finding in open_findings for key in _keys_in(finding)}
    held_by = _under_new_names(breaks, held_by) | held_by
    others = _Others(repository)
    jobs = Job.objects.select_related("run__workflow", "failure__signature")
    latest = jobs.in_bulk([each.recent[0].job_id for each in breaks if each.recent[0].job_id])

    together: dict[tuple[int, str, str], list[_Broken]] = defaultdict(list)
    fresh = []
    for each in breaks:
        broken = _Broken(each, latest.get(each.recent[0].job_id))
        cause = others.cause_of(broken, is_open=broken.key in held_by)
        if cause is not None:
            together[each.workflow_id, cause, "" if cause else each.first.sha].append(broken)
        elif broken.key not in others.heirs:
            fresh.append(each)

    found = [_finding(repository, alike, cause, held_by, inquiries) for (_pk, cause, _sha), alike in together.items()]
    _ask_about(fresh, inquiries)
    inquiries.save()
    publish(group, found, has_recovered=lambda finding: _has_passed(repository, finding))

    # A job that was found before its test was judged goes on as part of that test's problem.
    for key in others.heirs.keys() & held_by.keys():
        Finding.objects.filter(key=held_by[key], is_open=False).update(cause=GOES_ON_IN + others.heirs[key])


def _ask_about(fresh: Sequence[Break], inquiries: Inquiries) -> None:
    """A steady job's first failure alerts nobody, but whoever sees it on the branch's page wants its suspects."""
    steady = [each for each in fresh if each.is_steady and each.is_certain and each.last_green]
    steady.sort(key=lambda each: (each.first.position, each.workflow_id, each.cell.job))
    by_error = {(each.first.sha, each.cell.signature_id): each for each in steady}
    for each in list(by_error.values())[-MOST_FRESH:]:
        suspects_of(each, inquiries)


def _key(workflow_id: int, job: str) -> str:
    return f"job:{workflow_id}:{content_id(job)}"


def _keys_in(finding: Finding) -> list[str]:
    return [_key(each.workflow_id or 0, names.identity(each.job)) for each in finding.diagnosis.breaks]


def _under_new_names(breaks: Sequence[Break], held_by: dict[str, str]) -> dict[str, str]:
    former = {_key(each.workflow_id, name): each for each in breaks for name in each.former_names}
    return {_key(each.workflow_id, each.cell.job): held_by[key] for key, each in former.items() if key in held_by}


class _Others:
    """What other analyses have found."""

    def __init__(self, repository: Repository) -> None:
        kinds = (FindingKind.BROKEN, FindingKind.NIGHTLY)
        findings = Finding.objects.filter(repository=repository, is_open=True, kind__in=kinds, hold="")
        self.findings = list(findings.order_by("key"))
        self.heirs: dict[str, str] = {}  # by a job's key, that of the broken test that speaks for it

    def cause_of(self, broken: _Broken, is_open: bool) -> str | None:
        """None if it needs no finding, and empty if it is a cause of its own."""
        if not (is_open or _is_sure(broken)):
            return None

        job = broken.job
        if job and job.tests_failed:
            failures = TestFailure.objects.filter(session__job=job, outcome__in=FAILING).order_by("position")
            states = dict(failures.values_list("test_id", "test__judged__state")[:MOST_TESTS])
            if State.BROKEN in states.values():
                self._note_heir(broken, set(states))
                return None
            if states and set(states.values()) == {State.FLAKY} and not is_open:
                return None

        if job and job.cause and has_specific_error(job) and not job.cause.signature.generic:
            return error_cause(job.cause.signature_id)
        return self._of_nightly(broken.found)

    def _note_heir(self, broken: _Broken, test_ids: set[int]) -> None:
        of_tests = (each for each in self.findings if any(test.id in test_ids for test in each.diagnosis.tests))
        if heir := next(of_tests, None):
            self.heirs[broken.key] = heir.key

    def _of_nightly(self, found: Break) -> str:
        """The same job is red by night, and neither says why."""
        spellings = (found.cell.job, names.matrix_pattern(found.cell.job), WHOLE_RUN)
        for finding in self.findings:
            jobs = [each.job for each in finding.diagnosis.breaks if each.workflow_id == found.workflow_id]
            is_same = any(names.identity(job) in spellings for job in jobs)
            if finding.kind == FindingKind.NIGHTLY and is_same and not is_by_error(finding.cause):
                return finding.cause
        return ""


def _is_sure(broken: _Broken) -> bool:
    found, job = broken
    if found.has_later_run or found.absences or (job and got_no_runner(job)):  # a pool has its own problems
        return False
    if not found.is_certain or (job and job.tests_failed):
        return found.failures >= max(found.needed, FAILURES_WITH_AN_EXCUSE)

    # Until its run is over, it may prove to be allowed to fail.
    is_plain = bool(job and job.cause and job.cause.signature.category in _NEVER_BY_CHANCE and job.run.has_jobs)
    return found.failures >= found.needed or (is_plain and found.is_steady and found.last_green is not None)


def _finding(
    repository: Repository, alike: Sequence[_Broken], cause: str, held_by: dict[str, str], inquiries: Inquiries
) -> Finding:
    alike = sorted(alike, key=lambda each: (each.found.first.position, each.found.cell.job))
    holder = next((each for each in alike if held_by.get(each.key) == each.key), alike[0])
    breaks = [each.found for each in alike]
    workflow = Workflow.objects.get(pk=holder.found.workflow_id)

    finding = Finding(
        key=holder.key,
        cause=cause,
        kind=FindingKind.JOB,
        repository=repository,
        workflow=workflow.name,
        subject=subject_of(workflow, breaks).en,
        diagnosis=diagnose(repository, workflow, breaks, alike[0].job, inquiries),
        path=link("branch", repo=repository.full_name),
        weight=len(alike),
        began_at=min(each.first.at for each in breaks),
        evidence_at=max(_known_at(each) for each in alike),
    )
    finding.replaces = next((held_by[each.key] for each in alike if each.key in held_by), "")
    return finding


def _known_at(broken: _Broken) -> datetime:
    return (broken.job.completed_at if broken.job else None) or broken.found.recent[0].at


def _has_passed(repository: Repository, finding: Finding) -> bool:
    """Or else its jobs were removed, excused or switched off."""
    awaited = {names.identity(each.job) for each in finding.diagnosis.breaks}
    workflow_id = finding.diagnosis.breaks[0].workflow_id or 0
    later: list[Sheet] = []  # newest first
    for sheet in Line.of(repository).newest_sheets(workflow_id):
        if is_told_by_jobs(sheet):
            awaited.discard(WHOLE_RUN)
        for cell in sheet.cells:
            if cell.job in awaited and cell.failures:
                if not _is_mended(cell, sheet, later):
                    return False
                awaited.remove(cell.job)
            elif cell.job in awaited and cell.state == JobState.FLAKY:  # a re-run has taken the failure's place
                awaited.remove(cell.job)
        if not awaited:
            return True
        later.append(sheet)
    passed = {cell.job for sheet in later for cell in sheet.cells if cell.state in GREEN}
    return awaited <= passed


def _is_mended(failure: Cell, failed_in: Sheet, later: Sequence[Sheet]) -> bool:
    beside = [cell.job for cell in failed_in.cells]
    for sheet in later:
        cells = {cell.job: cell for cell in sheet.cells}
        cell = cells.get(other_name(failure.job, beside, cells) or failure.job) or bare_pass(sheet)
        if cell and mends(cell, sheet.trigger, Trigger.PUSH, failure):
            return True
    return False
