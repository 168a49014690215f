"""What the runs of one commit say of each job."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from dashboards.branch.terms import DECIDED, GREEN, RED, WHOLE_RUN, Cell, JobKey, JobState, RedJob, Sheet, Trigger


def merged(sheets: Sequence[Sheet]) -> dict[JobKey, Cell]:
    """One cell for each job of a commit: that of its latest run with a result."""
    cells: dict[JobKey, Cell] = {}
    triggers: dict[JobKey, Trigger] = {}
    for sheet in sheets:
        if _has_begun(sheet):
            cells.pop((sheet.workflow_id, WHOLE_RUN), None)
        for cell in sheet.cells:
            key = (sheet.workflow_id, cell.job)
            earlier = cells.get(key)
            if earlier is None or _takes_over(cell, sheet.trigger, earlier, triggers[key]):
                cells[key] = _after(earlier, cell)
                triggers[key] = sheet.trigger
            elif cell.state == JobState.RUNNING:
                cells[key] = replace(earlier, is_rerunning=True)
    return cells


def with_leave(sheet: Sheet, allowed: Collection[JobKey]) -> Sheet:
    """In a run that is not green, a job that may fail looks like any other, unless nothing else has failed."""
    failed = [cell for cell in sheet.cells if cell.state in RED]
    excused = {cell.job for cell in failed if (sheet.workflow_id, cell.job) in allowed}
    has_other_end = any(cell.state in (JobState.CANCELLED, JobState.UNKNOWN) for cell in sheet.cells)
    if not excused or (sheet.is_finished and len(excused) == len(failed) and not has_other_end):
        return sheet
    cells = [replace(cell, state=JobState.ALLOWED) if cell.job in excused else cell for cell in sheet.cells]
    return sheet._replace(cells=cells)


def as_at_first(sheet: Sheet) -> Sheet:
    """A re-run that fails says how things are now, and not how they were while its commit was the newest."""
    if not any(cell.had_passed for cell in sheet.cells):
        return sheet
    cells = [Cell(cell.job, JobState.PASSED) if cell.had_passed else cell for cell in sheet.cells]
    return sheet._replace(cells=cells)


def skips(cell: Cell, failure: Cell | RedJob) -> bool:
    return failure.failed_step in cell.skipped_steps


def as_untested(cell: Cell) -> Cell:
    return replace(cell, state=JobState.UNTESTED, note="It skipped the step that had failed.")


def mends(cell: Cell, trigger: Trigger, failed_in: Trigger, failure: Cell | RedJob) -> bool:
    """A push's pass says nothing of a nightly, which may test more."""
    if (failed_in == Trigger.SCHEDULE and trigger == Trigger.PUSH) or skips(cell, failure):
        return False
    return cell.state in GREEN or (cell.state == JobState.UNTESTED and not failure.in_tests)


def bare_pass(sheet: Sheet) -> Cell | None:
    """A run that succeeded with no job listed speaks for them all."""
    is_bare = len(sheet.cells) == 1 and sheet.cells[0].job == WHOLE_RUN
    return sheet.cells[0] if is_bare and sheet.cells[0].state == JobState.PASSED else None


def _takes_over(cell: Cell, trigger: Trigger, earlier: Cell, earlier_trigger: Trigger) -> bool:
    if earlier.state not in DECIDED:
        return cell.state != JobState.SKIPPED
    if earlier.state in RED and cell.state not in RED:
        return mends(cell, trigger, earlier_trigger, earlier)
    return cell.state in DECIDED


def _after(earlier: Cell | None, cell: Cell) -> Cell:
    if earlier and cell.state == JobState.PASSED and earlier.state == JobState.FAILED:
        return replace(cell, state=JobState.FLAKY, note=f"It passed in a later run, after a failure. {earlier.note}")
    if earlier and cell.state == JobState.PASSED and earlier.state == JobState.FLAKY:
        return earlier
    return cell


def _has_begun(sheet: Sheet) -> bool:
    return any(cell.state in DECIDED for cell in sheet.cells if cell.job != WHOLE_RUN)


def is_told_by_jobs(sheet: Sheet) -> bool:
    """Whether its jobs tell how it ended, so that the run as such is no longer what fails."""
    return sheet.is_finished and _has_begun(sheet) and all(cell.job != WHOLE_RUN for cell in sheet.cells)
