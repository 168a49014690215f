"""Which jobs are red, and which may fail, as one run follows another."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from dashboards.branch.results import is_told_by_jobs, mends, with_leave
from dashboards.branch.terms import RED, WHOLE_RUN, Carried, Cell, JobState, Leave, RedJob, Sheet, Sizes, Trigger

ALWAYS_FROM = 3  # fewer show no habit
GONE_AFTER = 2  # runs without the job; one may merely have had a smaller matrix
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
        self.sizes = before.sizes

    def learn(self, sheet: Sheet) -> Sheet:
        """Returns the run, with the jobs that may fail marked."""
        for cell in sheet.cells:
            if cell.state == JobState.ALLOWED and cell.failures:
                self.allowed[sheet.workflow_id, cell.job] = Leave(sheet.workflow_id, cell.job, sheet.created_at)

        sheet = with_leave(sheet, self.allowed)
        for cell in sheet.cells:
            self._note(sheet, cell)
        if is_told_by_jobs(sheet):
            self.red.pop((sheet.workflow_id, WHOLE_RUN), None)
            self._note_absences(sheet)
        return sheet

    def _note(self, sheet: Sheet, cell: Cell) -> None:
        key = (sheet.workflow_id, cell.job)
        known = self.red.get(key)
        if cell.state in RED:
            self.allowed.pop(key, None)
            self.red[key] = self._failed(sheet, cell, known)
        elif known and (cell.state == JobState.ALLOWED or mends(cell, sheet.trigger, known.trigger, known.in_tests)):
            del self.red[key]

    def _failed(self, sheet: Sheet, cell: Cell, known: RedJob | None) -> RedJob:
        triggers = [sheet.trigger, known.trigger] if known else [sheet.trigger]
        return RedJob(
            workflow_id=sheet.workflow_id,
            job=cell.job,
            trigger=min(triggers, key=lambda trigger: trigger.rank),
            failed_at=sheet.created_at,
            is_certain=cell.state == JobState.FAILED or bool(known and known.is_certain),
            in_tests=cell.in_tests or bool(known and known.in_tests and cell.state != JobState.FAILED),
            ran_always=sheet.trigger == Trigger.PUSH and ran_always(sheet.workflow_id, self.sizes),
        )

    def _note_absences(self, sheet: Sheet) -> None:
        of_workflow = [each for each in self.red.values() if each.workflow_id == sheet.workflow_id]
        for each in of_workflow:
            if each.trigger == sheet.trigger and not any(_may_stand_for(cell, each.job) for cell in sheet.cells):
                self.red[each.workflow_id, each.job] = replace(each, absences=each.absences + 1)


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


def holds(red: RedJob, at: datetime, sizes: Sizes) -> bool:
    # GitHub does not say that a workflow's file is gone.
    has_left = red.ran_always and not any(red.workflow_id in dict(size) for size in sizes)
    return red.absences < GONE_AFTER and not has_left and at - red.failed_at < FORGOTTEN_AFTER[red.trigger]
