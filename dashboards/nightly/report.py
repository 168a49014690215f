"""How every scheduled workflow stands."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from datetime import datetime

from django.utils import timezone
from pydantic import BaseModel, Field

from dashboards.kit import words
from dashboards.kit.languages import NOTHING, Text
from dashboards.kit.reports import EVERY_ROW, Filters, Headline, Paging, Report
from dashboards.kit.scope import Scope
from dashboards.nightly.models import Schedule
from dashboards.nightly.stored import NOT_PASSED, PASSED, JobState, StoredNight
from dashboards.roles.lookup import Roles
from dashboards.roles.models import Role
from dashboards.verdicts.differences import RunDifferences
from dashboards.verdicts.types import DECISIVE, WORST_FIRST, Verdict


class NightlyFilters(Filters):
    workflow: str = Field(default="", description="A workflow's name")


UNFILTERED = NightlyFilters()


class Night(BaseModel):
    due: datetime
    run_id: int | None
    verdict: Verdict
    reason: str


class Sibling(BaseModel):
    workflow: str
    run_id: int


class NightlyJob(BaseModel):
    job: str = Field(description="Its name; the shards of a suite are one job")
    state: JobState
    streak: int
    pass_rate: float | None = Field(description="In the window, of the nights on which it passed, was red or untested")
    last_pass: datetime | None
    last_passed_as: str | None = Field(default=None, description="Its name on that night, if it has been renamed since")
    job_id: int | None = Field(description="Of the failure that shows why it is red")
    changes: RunDifferences | None = Field(description="From its own last pass to the first night of its streak")
    changes_with_error: RunDifferences | None = Field(
        description="From the night before its present error, if it was already red by then"
    )


class Nightly(BaseModel):
    workflow: str
    workflow_id: int
    repository: str
    role: Role
    role_reason: str
    verdict: Verdict = Field(description="Of the latest night that says anything")
    reason: str
    streak: int
    longest_streak: int
    pass_rate: float | None = Field(description="In the window, of the nights that passed, were red or untested")
    last_pass: datetime | None
    tests_last_ran: datetime | None
    days_since_tests: int | None
    time_to_recover_s: float | None = Field(description="The median over past streaks")
    cron: list[str]
    cron_source: str = Field(description="file, inferred, removed or unknown")
    note: str
    nights: list[Night] = Field(description="In the window, oldest first")
    changes: RunDifferences | None
    jobs: list[NightlyJob] = Field(default=[], description="The most pressing first")
    siblings: list[Sibling] = []
    fixed_in_run_id: int | None = None


class NightlyReport(Report):
    nightlies: list[Nightly]

    def remarks(self) -> list[str]:
        weighed = [(f"{each.repository}, {each.workflow}", each.changes) for each in self.nightlies if each.changes]
        return [f"{workflow}: {changes.suspicion}" for workflow, changes in weighed if changes.suspicion]


def nightly(scope: Scope, paging: Paging = EVERY_ROW, filters: NightlyFilters = UNFILTERED) -> NightlyReport:
    """Every scheduled workflow with a night in the window, worst first. Filter: workflow."""
    report = without_jobs(scope, paging, filters)
    rows = {row.workflow_id: row for row in report.nightlies}
    for schedule in Schedule.objects.only("nights", "job_table").in_bulk(rows).values():
        rows[schedule.pk].jobs = _jobs(schedule, scope)
    return report


def without_jobs(scope: Scope, paging: Paging = EVERY_ROW, filters: NightlyFilters = UNFILTERED) -> NightlyReport:
    return report_on(matching(scope, paging, filters), scope, paging)


def matching(scope: Scope, paging: Paging, filters: NightlyFilters) -> dict[int, Schedule]:
    stored = Schedule.objects.filter(repository_id__in=scope.ids)
    if filters.workflow:
        stored = stored.filter(workflow__name=filters.workflow)

    schedules = {}
    for schedule in stored.select_related("workflow").defer("legs", "streak_nights", "job_table"):
        if _within(schedule.nights, scope) and paging.finds(schedule.workflow.name):
            schedules[schedule.pk] = schedule
    return schedules


def nights_of(schedules: Mapping[int, Schedule], scope: Scope) -> list[StoredNight]:
    return [night for schedule in schedules.values() for night in _within(schedule.nights, scope)]


def report_on(schedules: Mapping[int, Schedule], scope: Scope, paging: Paging) -> NightlyReport:
    # Nights are most of the work, so only the rows that are shown get theirs.
    rows = [_row_without_nights(schedule, scope) for schedule in schedules.values()]
    rows.sort(key=_worst_first)
    shown = paging.of_list(rows)
    for row in shown:
        row.nights = _nights(schedules[row.workflow_id], scope)

    return NightlyReport(since=scope.since, total=len(rows), nightlies=shown)


def row_of(schedule: Schedule, scope: Scope) -> Nightly:
    row = _row_without_nights(schedule, scope)
    row.nights = _nights(schedule, scope)
    row.jobs = _jobs(schedule, scope)
    return row


def headline(week: Scope) -> Headline:
    """Of the schedules that test. One that runs often could hide the rest, so those with no pass are counted."""
    roles = Roles.within(week)
    schedules = Schedule.objects.filter(repository_id__in=week.ids).values_list("pk", "nights")
    testing = [nights for workflow_id, nights in schedules if roles.may_test(workflow_id)]
    nights = [night for nights_of_one in testing for night in nights_of_one]

    rates = [rate for each in testing if (rate := _pass_rate(_within(each, week))) is not None]
    never = rates.count(0)
    note = NOTHING
    if 0 < never < len(rates):
        note = Text(
            f"{never} of {len(rates)} test nightlies passed no night",
            f"{len(rates)} 个定时测试中有 {never} 个本周未通过",
        )

    return Headline(
        title=Text("Nights that really passed", "定时任务实际通过率"),
        value=_pass_rate(_within(nights, week)),
        before=_pass_rate(_within(nights, week.previous())) if week.previous().is_covered() else None,
        show=words.percent,
        meaning="nights-that-really-passed",
        url=week.link("nightly"),
        higher_is_better=True,
        note=note,
    )


def latest_telling(nights: Sequence[StoredNight]) -> StoredNight:
    """The latest night that says anything, or else the last."""
    for night in reversed(nights):
        if night.verdict not in (Verdict.RUNNING, Verdict.SUPERSEDED):
            return night
    return nights[-1]


def _row_without_nights(schedule: Schedule, scope: Scope) -> Nightly:
    summary = schedule.summary
    latest = latest_telling(schedule.nights)
    casting = Roles.within(scope).of(schedule.pk)
    siblings = [Sibling(workflow=sibling.workflow, run_id=sibling.run_id) for sibling in summary.siblings or ()]

    tests_last_ran = _time(summary.tests_last_ran)
    days_since_tests = (timezone.now() - tests_last_ran).days if tests_last_ran else None

    return Nightly(
        workflow=schedule.workflow.name,
        workflow_id=schedule.pk,
        repository=scope.name(schedule.repository_id),
        role=casting.role,
        role_reason=casting.reason,
        verdict=latest.verdict,
        reason=latest.reason,
        streak=summary.streak,
        longest_streak=summary.longest_streak,
        pass_rate=_pass_rate(_within(schedule.nights, scope)),
        last_pass=_time(summary.last_pass),
        tests_last_ran=tests_last_ran,
        days_since_tests=days_since_tests,
        time_to_recover_s=summary.time_to_recover_s,
        cron=summary.cron,
        cron_source=summary.cron_source.value,
        note=summary.note,
        nights=[],
        changes=summary.differences,
        siblings=siblings,
        fixed_in_run_id=summary.fixed_in_run_id or None,
    )


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def _nights(schedule: Schedule, scope: Scope) -> list[Night]:
    nights = []
    for night in _within(schedule.nights, scope):
        nights.append(Night(due=night.due, run_id=night.run_id, verdict=night.verdict, reason=night.reason))
    return nights


def _jobs(schedule: Schedule, scope: Scope) -> list[NightlyJob]:
    """One that has just broken comes before one that has long been red."""
    due_texts = [night.due_text for night in schedule.nights]
    window = slice(bisect_left(due_texts, scope.since.isoformat()), bisect_left(due_texts, scope.until.isoformat()))
    table = schedule.job_table

    jobs = []
    for stored in table.jobs:
        outcomes = stored.outcomes[window]
        results = outcomes.count(PASSED) + outcomes.count(NOT_PASSED)
        if stored.state == JobState.GONE and not results:
            continue
        job = NightlyJob(
            job=stored.name,
            state=stored.state,
            streak=stored.streak,
            pass_rate=outcomes.count(PASSED) / results if results else None,
            last_pass=_time(stored.last_pass),
            last_passed_as=stored.last_passed_as,
            job_id=stored.job_id,
            changes=table.comparison(stored.changes),
            changes_with_error=table.comparison(stored.changes_with_error),
        )
        jobs.append(job)

    states = list(JobState)
    return sorted(
        jobs, key=lambda job: (states.index(job.state), not job.streak, job.streak, job.pass_rate or 0, job.job)
    )


def _within(nights: Sequence[StoredNight], scope: Scope) -> list[StoredNight]:
    since = scope.since.isoformat()
    until = scope.until.isoformat()
    return [night for night in nights if since <= night.due_text < until]


def _pass_rate(nights: Sequence[StoredNight]) -> float | None:
    verdicts = [night.verdict for night in nights if night.verdict in DECISIVE]
    if not verdicts:
        return None
    return verdicts.count(Verdict.PASSED) / len(verdicts)


def _worst_first(row: Nightly) -> tuple[object, ...]:
    how_bad = (-row.streak, WORST_FIRST.index(row.verdict), row.pass_rate or 0)
    return row.role == Role.IGNORED, not row.role.may_test, *how_bad, row.repository, row.workflow
