"""Since when a job has been red, and whether that could still be luck."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from dashboards.branch.renames import other_name
from dashboards.branch.results import bare_pass, is_told_by_jobs, mends, skips
from dashboards.branch.terms import GREEN, RED, WHOLE_RUN, Break, Cell, JobState, RedJob, Sheet, Spot
from ingest import names

HABIT_RUNS = 30  # before the last pass, which show how often the job fails anyway
LUCK = 0.01  # a streak that is less likely than this is a break
LEAST_FAILURES = 2
MOST_FAILURES = 6
RECENT_FAILURES = 30


@dataclass
class _Streak:
    """It is given a workflow's runs newest first."""

    red: RedJob
    failed: list[tuple[Sheet, Cell]] = field(default_factory=list)
    last_green: Spot | None = None
    earlier: list[bool] = field(default_factory=list)  # whether it failed, from the last pass back
    runs_before: int = 0
    has_later_run: bool = False
    former_names: list[str] = field(default_factory=list)
    beside: dict[str, Cell] = field(default_factory=dict)  # the last run that had it
    failed_again_on: str = ""

    @property
    def is_complete(self) -> bool:
        return self.runs_before >= HABIT_RUNS

    def add(self, sheet: Sheet, cells: dict[str, Cell]) -> None:
        cell = self._own(sheet, cells) or bare_pass(sheet)
        if self.red.job == WHOLE_RUN and is_told_by_jobs(sheet):
            cell = Cell(WHOLE_RUN, JobState.PASSED)
        if not self.failed and WHOLE_RUN in cells and cells[WHOLE_RUN].is_awaited:
            self.has_later_run = True

        if cell and cell.had_passed and cell.state in RED:
            cell = self._first_attempt(sheet, cell)

        if self.last_green:
            self.runs_before += 1
            if cell and cell.state in (*GREEN, JobState.FAILED):
                self.earlier.append(cell.state != JobState.PASSED)
        elif cell and (cell.state in RED or (self.failed and cell.state == JobState.ALLOWED and cell.failures)):
            self.failed.append((sheet, cell))
        elif cell and self.failed and mends(cell, sheet.trigger, self.red.trigger, self.red):
            if not skips(cell, self.failed[-1][1]):
                self._end(sheet, cell)

    def _own(self, sheet: Sheet, cells: dict[str, Cell]) -> Cell | None:
        job = self.former_names[-1] if self.former_names else self.red.job
        may_be_renamed = self.red.kin and not self.red.is_chosen and sheet.trigger == self.red.trigger
        if may_be_renamed and is_told_by_jobs(sheet) and (former := other_name(job, self.beside, cells)):
            self.former_names.append(former)
            job = former
        if job in cells:
            self.beside = cells
        return cells.get(job)

    def _first_attempt(self, sheet: Sheet, rerun: Cell) -> Cell:
        """A failed re-run is no part of a later break, but it may show that the code is not to blame."""
        if not self.failed and self.red.had_passed:
            self.failed.append((sheet, rerun))
        elif self.failed and not self.failed_again_on:
            errors = {rerun.signature_id, self.failed[-1][1].signature_id}
            # Before the last pass, only the very same error says anything.
            is_alike = not self.last_green if None in errors else len(errors) == 1
            self.failed_again_on = sheet.sha if is_alike else ""
        return Cell(rerun.job, JobState.PASSED, rerun.id)

    def _end(self, sheet: Sheet, passed: Cell) -> None:
        if sibling := _shard_with_error(sheet, self.red.job, self.failed[-1][1].signature_id):
            self.failed.append((sheet, sibling))
        else:
            self.last_green = _spot(sheet, passed)
            self.earlier.append(passed.state == JobState.FLAKY)

    def as_break(self) -> Break:
        # What the infrastructure lost says nothing of when the code broke.
        own = [(sheet, cell) for sheet, cell in self.failed if cell.state != JobState.INFRASTRUCTURE]
        telling = own or self.failed
        read = [(sheet, cell) for sheet, cell in telling if not cell.is_awaited]
        own_names = (self.red.job, *self.former_names)
        shown = next(cell for _sheet, cell in [*telling, *self.failed] if cell.job in own_names)
        return Break(
            workflow_id=self.red.workflow_id,
            trigger=self.red.trigger,
            cell=shown,
            is_certain=bool(own),
            first=_spot(*telling[-1]),
            latest=_spot(*self.failed[0]),
            last_green=self.last_green,
            failures=sum(cell.failures for _sheet, cell in read),
            failed_runs=len(telling),
            needed=failures_needed(self.earlier),
            is_steady=not is_habit(self.earlier),
            absences=self.red.absences,
            has_later_run=self.has_later_run,
            recent=[_spot(*each) for each in read[:RECENT_FAILURES]],
            is_outside=shown.is_outside or telling[-1][1].is_outside,
            is_chosen=self.red.is_chosen,
            failed_again_on=self.failed_again_on,
            error_since=_error_since(telling),
            former_names=self.former_names,
        )


def breaks_among(reds: Sequence[RedJob], newest_first: Iterable[Sheet]) -> list[Break]:
    """Of one workflow. No more of its runs are read than are needed."""
    streaks = [_Streak(red) for red in reds]
    for sheet in newest_first:
        unfinished = [streak for streak in streaks if not streak.is_complete]
        if not unfinished:
            break

        cells = {cell.job: cell for cell in sheet.cells}
        for streak in unfinished:
            streak.add(sheet, cells)
    return [streak.as_break() for streak in streaks if streak.failed]


def _error_since(newest_first: Sequence[tuple[Sheet, Cell]]) -> str:
    """The commit on which its latest error first came, unless it began with that."""
    known = [(sheet.sha, cell.signature_id) for sheet, cell in newest_first if cell.signature_id is not None]
    if not known or known[0][1] == known[-1][1]:
        return ""
    return next(sha for sha, signature_id in reversed(known) if signature_id == known[0][1])


def is_habit(earlier: Sequence[bool]) -> bool:
    """One earlier spell of failures may have been a break. Several are a habit."""
    return sum(has_failed for has_failed, _same in groupby(earlier)) > 1


def failures_needed(earlier: Sequence[bool]) -> int:
    if not is_habit(earlier):
        return LEAST_FAILURES

    rate = sum(earlier) / len(earlier)
    unlikely = (count for count in range(LEAST_FAILURES + 1, MOST_FAILURES) if rate**count <= LUCK)
    return next(unlikely, MOST_FAILURES)


def _shard_with_error(sheet: Sheet, job: str, signature_id: int | None) -> Cell | None:
    """A broken test moves from shard to shard as others are added."""
    if signature_id is None or not names.looks_like_shard(job):
        return None
    alike = (cell for cell in sheet.cells if cell.state == JobState.FAILED and cell.signature_id == signature_id)
    return next((cell for cell in alike if names.family(cell.job) == names.family(job)), None)


def _spot(sheet: Sheet, cell: Cell) -> Spot:
    return Spot(sheet.sha, sheet.position, sheet.run_id, cell.id, sheet.created_at)
