"""The grid of jobs by nights, on a schedule's page."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.http import HttpRequest

from dashboards.kit import marks, words
from dashboards.kit.reports import Filters
from dashboards.kit.scope import link
from dashboards.kit.tables import Table, paging
from dashboards.nightly.models import Schedule
from dashboards.nightly.report import NightlyJob
from dashboards.nightly.stored import JobState, LegNight, StoredNight
from dashboards.nightly.tables import JOB_COLUMNS, night_cell
from ingest.names import readable

_STATE_WORDS = {
    JobState.RED: "red",
    JobState.UNSTEADY: "comes and goes",
    JobState.UNTESTED: "not testing",
    JobState.NO_RESULT: "never finished",
    JobState.ALLOWED: "allowed to fail",
    JobState.FOLLOWS: "follows another job",
    JobState.PASSING: "passing",
    JobState.GONE: "no longer runs",
}


class _JobFilters(Filters):
    state: str = ""


@dataclass
class Row:
    job: NightlyJob
    cells: str

    @property
    def state(self) -> str:
        if self.job.state != JobState.RED:
            return _STATE_WORDS[self.job.state]
        if not self.job.last_pass and self.job.streak > 1:
            return f"always red, {self.job.streak:,} nights"
        return f"red for {words.count(self.job.streak, 'night')}"


class StateCount(NamedTuple):
    state: JobState
    words: str
    jobs: int


@dataclass
class Grid:
    table: Table  # pages the jobs, and gives their CSV
    rows: list[Row]
    nights: list[StoredNight]  # newest first: drawn from the right, so that a narrow screen cuts off the oldest
    whole: str  # the cells of the nights themselves
    counts: list[StateCount]
    state: str  # the only one shown, if the reader chose one


def grid_of(request: HttpRequest, schedule: Schedule, jobs: Sequence[NightlyJob]) -> Grid:
    asked = paging(request, JOB_COLUMNS, "legs")
    state = request.GET.get("state", "")
    chosen = [job for job in jobs if asked.finds(readable(job.job)) and state in ("", job.state)]
    table = Table(
        request, asked, JOB_COLUMNS, asked.of_list(chosen), len(chosen), name="legs", filters=_JobFilters(state=state)
    )

    width = max(map(len, schedule.legs.values()), default=0)
    nights = schedule.nights[::-1][:width]
    whole = [
        night_cell(night.due, night.verdict, night.reason, link("run", night.run_id) if night.run_id else "")
        for night in nights
    ]
    counts = Counter(job.state for job in jobs)
    return Grid(
        table=table,
        rows=[Row(job, _cells(nights, schedule.legs.get(job.job, []))) for job in table.rows],
        nights=nights,
        whole=marks.strip(whole),
        counts=[StateCount(each, _STATE_WORDS[each], counts[each]) for each in JobState if counts[each]],
        state=state,
    )


def _cells(nights: Sequence[StoredNight], oldest_first: Sequence[LegNight | None]) -> str:
    cells = []
    for night, own in zip(nights, reversed(oldest_first), strict=False):
        cells.append(night_cell(night.due, own.verdict, own.reason, link("job", own.job_id)) if own else marks.BLANK)
    return marks.strip(cells)
