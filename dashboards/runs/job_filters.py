"""What narrows the list of jobs. Each condition comes with its words, so the list says just what it holds."""

from calendar import day_name
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import DateTimeField, ExpressionWrapper, F, Q, QuerySet
from django.db.models.functions import ExtractHour, ExtractIsoWeekDay
from django.db.models.lookups import Exact

from dashboards.config import TIME_ZONE, zone
from dashboards.kit import job_states, words
from dashboards.kit.pages import find
from dashboards.kit.reports import Filters
from dashboards.kit.scope import Scope, parse_since, start_of, whole_number
from dashboards.queue import half_hours
from dashboards.queue.pools import Pools
from dashboards.queue.runner_days import counted_for
from ingest.errors import UserError
from ingest.models import Failure, Job, Test
from ingest.parsers.types import Category

ERROR_LENGTH = 120


class Clause(NamedTuple):
    condition: Q
    text: str  # it follows "12 jobs"


_STATES = {
    "picked-up": Clause(job_states.PICKED_UP, "that a runner picked up"),
    "abandoned": Clause(job_states.ABANDONED, "that ended before any runner picked them up"),
    "failed": Clause(job_states.FAILED, "that failed"),
    "failed-on-runner": Clause(job_states.FAILED_ON_RUNNER, "that a runner picked up and that failed"),
    "timeout": Clause(Q(failure__signature__category=Category.TIMEOUT), "that ran out of time"),
    "cancelled": Clause(Q(conclusion="cancelled"), "that were cancelled"),
}
_BRANCHES = {
    "default": Clause(Q(run__on_default=True), "on the default branch"),
    "other": Clause(Q(run__on_default=False), "not on the default branch"),
}


class JobFilters(Filters):
    state: str = ""
    signature: str = ""
    category: str = ""
    test: str = ""  # the id of one that failed in them; like its page, it goes by no window or repository
    runner: str = ""
    machine: str = ""  # a node or a long-lived runner, with the jobs that its page counts
    node: str = ""  # an older name for that
    pool: str = ""
    gpu: str = ""  # any value keeps to the GPU pools
    workflow: str = ""
    event: str = ""
    branch: str = ""  # `default` or `other`
    day: str = ""  # a UTC day, in place of the window
    weekday: str = ""  # from 1 for Monday, in the configured time zone, as is the hour
    hour: str = ""

    @property
    def only_failures(self) -> bool:
        return self.state in ("failed", "timeout") or bool(self.signature or self.category)

    @property
    def is_of_figure(self) -> bool:
        """Each figure's link says what became of the jobs that it counts."""
        return self.state in _STATES or bool(self.test)


class Period(NamedTuple):
    start: datetime
    end: datetime


class Selection(NamedTuple):
    jobs: QuerySet[Job]  # newest first
    clauses: list[str]


def select(scope: Scope, filters: JobFilters) -> Selection:
    clauses = [
        *_of_outcome(scope, filters),
        *_of_place(scope, filters),
        *_of_run(filters),
        _of_history(scope, filters),
        *_of_time_of_week(filters),
    ]
    jobs = Job.objects.filter(*(clause.condition for clause in clauses), is_copy=False).exclude(conclusion="skipped")
    return Selection(jobs.order_by(f"-{_time_field(filters)}", "-id"), [clause.text for clause in clauses])


def period_of(scope: Scope, filters: JobFilters) -> Period:
    if filters.day:
        start = start_of(parse_since(filters.day))
        return Period(start, start + timedelta(days=1))
    return Period(scope.start, scope.end)


def _time_field(filters: JobFilters) -> str:
    """Failures are few and have the same time, so their own index finds them sooner."""
    return "failure__at" if filters.only_failures else "created_at"


def _of_history(scope: Scope, filters: JobFilters) -> Clause:
    if filters.test:
        test = find(scope, Test.objects.all(), pk=whole_number(filters.test, "The test"))
        return Clause(job_states.failed_test(test.pk), f"in which {test.name} failed, in all stored history")

    period = period_of(scope, filters)
    field = _time_field(filters)
    condition = Q(repository_id__in=scope.ids, **{f"{field}__gte": period.start, f"{field}__lt": period.end})
    if filters.day:
        return Clause(condition, f"created on {words.day(period.start.date())} (UTC)")

    last_day = words.day(scope.until - timedelta(days=1))
    if scope.is_all_time:
        return Clause(condition, f"created up to {last_day} (UTC)")
    return Clause(condition, f"created from {words.day(scope.since)} to {last_day} (UTC)")


def _of_outcome(scope: Scope, filters: JobFilters) -> Iterator[Clause]:
    if filters.state in _STATES:
        yield _STATES[filters.state]
    if filters.category:
        yield Clause(Q(failure__signature__category=filters.category), f"with a cause of the kind {filters.category}")
    if filters.signature:
        signature_id = whole_number(filters.signature, "The signature")
        # Repositories share signatures, and this reader may not see every one's errors.
        own = Failure.objects.filter(repository_id__in=scope.ids, signature_id=signature_id)
        texts = own.values_list("signature__text", flat=True)[:1]
        error = f"“{words.shortened(texts[0], ERROR_LENGTH)}”" if texts else "an error that no stored job has"
        yield Clause(Q(failure__signature_id=signature_id), f"caused by {error}")


def _of_place(scope: Scope, filters: JobFilters) -> Iterator[Clause]:
    if filters.runner:
        yield Clause(Q(runner=filters.runner), f"on {filters.runner}")
    if machine := filters.machine or filters.node:
        yield Clause(counted_for(machine), f"on {machine}")

    if filters.pool:
        yield Clause(Q(pool__in=Pools(scope).raw_names(filters.pool)), f"in the pool {filters.pool}")
    elif filters.gpu:
        raw_names = [raw_name for pool in Pools(scope).with_gpus() for raw_name in pool.raw_names]
        yield Clause(Q(pool__in=raw_names), "in GPU pools")


def _of_run(filters: JobFilters) -> Iterator[Clause]:
    if filters.workflow:
        yield Clause(Q(run__workflow__name=filters.workflow), f"of the workflow {filters.workflow}")
    if filters.event:
        yield Clause(Q(run__event=filters.event), f"started by {filters.event}")
    if filters.branch in _BRANCHES:
        yield _BRANCHES[filters.branch]


def _of_time_of_week(filters: JobFilters) -> Iterator[Clause]:
    lag = half_hours.lag_in(zone())
    time = ExpressionWrapper(F("created_at") - lag, DateTimeField()) if lag else F("created_at")

    if filters.weekday:
        weekday = _number_in(range(1, 8), filters.weekday, "weekday")
        yield Clause(Q(Exact(ExtractIsoWeekDay(time, tzinfo=zone()), weekday)), f"on {day_name[weekday - 1]}s")
    if filters.hour:
        hour = _number_in(range(24), filters.hour, "hour")
        text = f"in the hour from {hour:02}:{lag.seconds // 60:02} ({TIME_ZONE.get()})"
        yield Clause(Q(Exact(ExtractHour(time, tzinfo=zone()), hour)), text)


def _number_in(allowed: range, text: str, name: str) -> int:
    number = whole_number(text, name)
    if number not in allowed:
        raise UserError(f"{name} must be from {allowed[0]} to {allowed[-1]}, not {number}.")
    return number
