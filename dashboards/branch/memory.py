"""Which jobs are red, and which may fail, as one run follows another."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from itertools import groupby

from msgspec.structs import replace

from dashboards.branch.renames import kin_of, other_name
from dashboards.branch.results import as_untested, bare_pass, is_told_by_jobs, mends, skips, with_leave
from dashboards.branch.terms import (
    GREEN,
    RED,
    WHOLE_RUN,
    Carried,
    Cell,
    Dropped,
    JobState,
    Leave,
    RedJob,
    Sheet,
    Sizes,
    Trigger,
)
from ingest.models.base import content_id

ALWAYS_FROM = 3  # fewer show no habit
GONE_AFTER = 2  # runs without the job; one may merely have had a smaller matrix
CHOSEN_GONE_AFTER = 100  # likewise, where jobs are often left out
ROSTERS = 8  # pushes, that show whether they are
MANY_ROSTERS = 4  # more than edits to the workflow explain
DROPPED_SHOWN = timedelta(days=7)
FORGOTTEN_AFTER = {
    Trigger.PUSH: timedelta(days=30),
    Trigger.SCHEDULE: timedelta(days=35),  # more than a month
    Trigger.OTHER: timedelta(days=3),  # nothing will run it again by itself
}
LEAVE_LASTS = timedelta(days=30)


class Memory:
    def __init__(self, before: Carried) -> None:
        self.red = {(each.workflow_id, each.job): each for each in before.red}
        self.allowed = {(each.workflow_id, each.job): each for each in before.allowed}
        self.dropped = {(each.workflow_id, each.job): each for each in before.dropped}
        self.rosters = dict(before.rosters)
        self.sizes = before.sizes

    def learn(self, sheet: Sheet) -> Sheet:
        """Returns the run, with the jobs that may fail marked, and those that skipped what had failed."""
        for cell in sheet.cells:
            if cell.state == JobState.ALLOWED and cell.failures:
                self.allowed[sheet.workflow_id, cell.job] = Leave(sheet.workflow_id, cell.job, sheet.created_at)

        sheet = with_leave(sheet, self.allowed)
        self._note_roster(sheet)
        self._follow_renames(sheet)
        sheet = sheet._replace(cells=[self._as_known(sheet, cell) for cell in sheet.cells])
        for cell in sheet.cells:
            self._note(sheet, cell)
        if passed := bare_pass(sheet):
            for each in self._red_in(sheet):
                self._note(sheet, replace(passed, job=each.job))
        if is_told_by_jobs(sheet):
            self.red.pop((sheet.workflow_id, WHOLE_RUN), None)
            self._note_absences(sheet)
        return sheet

    def forget(self, at: datetime, sizes: Sizes, retired: Collection[int]) -> None:
        """The red jobs that no longer run."""
        for key, red in list(self.red.items()):
            if red.workflow_id in retired or not _holds(red, at, sizes):
                del self.red[key]
                if red.is_certain and red.trigger != Trigger.OTHER and not red.had_passed:
                    self.dropped.setdefault(key, Dropped(*key, red.failed_at, at))
        self.dropped = {key: each for key, each in self.dropped.items() if at - each.dropped_at < DROPPED_SHOWN}

    def _red_in(self, sheet: Sheet) -> list[RedJob]:
        return [each for each in self.red.values() if each.workflow_id == sheet.workflow_id]

    def _note_roster(self, sheet: Sheet) -> None:
        states = {cell.state for cell in sheet.cells}
        was_cut_short = JobState.CANCELLED in states or (JobState.SKIPPED in states and states & RED)
        if sheet.trigger == Trigger.PUSH and is_told_by_jobs(sheet) and not was_cut_short:
            roster = content_id("\n".join(cell.job for cell in sheet.cells)) % 10**4
            self.rosters[sheet.workflow_id] = [*self.rosters.get(sheet.workflow_id, ()), roster][-ROSTERS:]

    def _follow_renames(self, sheet: Sheet) -> None:
        """Where jobs are chosen, one that comes in another's place is just another."""
        for each in self._red_in(sheet):
            if not each.kin or each.is_chosen or each.trigger != sheet.trigger or not is_told_by_jobs(sheet):
                continue
            jobs = {cell.job for cell in sheet.cells}
            if name := other_name(each.job, each.kin, jobs):
                del self.red[each.workflow_id, each.job]
                self.red[each.workflow_id, name] = replace(each, job=name, kin=kin_of(name, jobs), absences=0)

    def _as_known(self, sheet: Sheet, cell: Cell) -> Cell:
        known = self.red.get((sheet.workflow_id, cell.job))
        is_own = known and known.trigger == sheet.trigger and not known.had_passed
        return as_untested(cell) if known and is_own and skips(cell, known) else cell

    def _note(self, sheet: Sheet, cell: Cell) -> None:
        key = (sheet.workflow_id, cell.job)
        known = self.red.get(key)
        if cell.state in RED | GREEN:
            self.dropped.pop(key, None)
        if cell.state in RED:
            self.allowed.pop(key, None)
            if known and (known.had_passed or (cell.had_passed and _is_mended_first(sheet, cell, known))):
                known = None
            self.red[key] = self._failed(sheet, cell, known)
        elif known and (cell.state == JobState.ALLOWED or mends(cell, sheet.trigger, known.trigger, known)):
            del self.red[key]

    def _failed(self, sheet: Sheet, cell: Cell, known: RedJob | None) -> RedJob:
        triggers = [sheet.trigger, known.trigger] if known else [sheet.trigger]
        if known and cell.had_passed:
            return known
        is_chosen = sheet.trigger == Trigger.PUSH and _varies(self.rosters.get(sheet.workflow_id, []))
        return RedJob(
            workflow_id=sheet.workflow_id,
            job=cell.job,
            trigger=min(triggers, key=lambda trigger: trigger.rank),
            failed_at=sheet.created_at,
            is_certain=cell.state == JobState.FAILED or bool(known and known.is_certain),
            in_tests=cell.in_tests or bool(known and known.in_tests and cell.state != JobState.FAILED),
            ran_always=sheet.trigger == Trigger.PUSH and ran_always(sheet.workflow_id, self.sizes),
            failed_step=known.failed_step if known and cell.state != JobState.FAILED else cell.failed_step,
            had_passed=cell.had_passed,
            is_chosen=is_chosen or bool(known and known.is_chosen),
            kin=kin_of(cell.job, [each.job for each in sheet.cells]),
        )

    def _note_absences(self, sheet: Sheet) -> None:
        for each in self._red_in(sheet):
            if each.trigger == sheet.trigger and not any(_may_stand_for(cell, each.job) for cell in sheet.cells):
                self.red[each.workflow_id, each.job] = replace(each, absences=each.absences + 1)


def _is_mended_first(sheet: Sheet, cell: Cell, known: RedJob) -> bool:
    """By the attempt that passed, before the re-run failed."""
    return mends(Cell(cell.job, JobState.PASSED), sheet.trigger, known.trigger, known)


def _varies(rosters: Sequence[int]) -> bool:
    """An edit changes a workflow's jobs for good, and a choice brings the same ones back."""
    spells = [roster for roster, _same in groupby(rosters)]
    return len(spells) > len(set(spells)) or len(spells) >= MANY_ROSTERS


def _may_stand_for(cell: Cell, job: str) -> bool:
    """A matrix or a called workflow that never began is listed as one job, under its bare name."""
    if cell.job == job:
        return True
    if cell.state not in (JobState.SKIPPED, JobState.CANCELLED):
        return False
    stem, is_template, _rest = cell.job.partition("${{")
    is_expression = "matrix." in cell.job and not is_template
    return is_expression or job.startswith(stem if is_template else (f"{stem} (", f"{stem} / "))


def ran_always(workflow_id: int, sizes: Sizes) -> bool:
    return len(sizes) >= ALWAYS_FROM and all(workflow_id in dict(size) for size in sizes)


def _holds(red: RedJob, at: datetime, sizes: Sizes) -> bool:
    # GitHub does not say that a workflow's file is gone.
    has_left = red.ran_always and not any(red.workflow_id in dict(size) for size in sizes)
    is_gone = red.absences >= (CHOSEN_GONE_AFTER if red.is_chosen else GONE_AFTER)
    return not is_gone and not has_left and at - red.failed_at < FORGOTTEN_AFTER[red.trigger]
