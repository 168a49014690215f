"""Which green runs skipped the real work. The same rule serves for a job, whose parts are steps.

Runs have one shape if they ran and skipped the same things. A shape is judged as a whole, so a run is never set apart
for being quick: it must have skipped something, and runs that skip the same must do next to nothing.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from statistics import median
from typing import NamedTuple

from dashboards.workflows.packing import mark

MOST_WORK = 0.1  # of a full run's runner time
MOST_LENGTH = 0.5  # of a full run's longest job; a run that is longer does not flatter the median
LEAST_FULL_WORK_S = 60
LEAST_FAILED_RUNS = 3  # to show the real work, where no green run does
ERA_DAYS = 30  # workflows change, so a shape is compared with its own era and the one before


class Shape(NamedTuple):
    """Runs that ran and skipped the same things. Days store these as arrays in this order."""

    id: int
    passed: bool
    skipped_jobs: list[int]  # by their marks
    skipped_steps: list[int]
    work_s: float  # runner time; of several runs, the median
    longest_s: float
    runs: int = 1


def shape_of(
    ran: Iterable[str], skipped_jobs: Iterable[str], skipped_steps: Iterable[str], seconds: Sequence[int], passed: bool
) -> Shape:
    """Of one run. `seconds` are those of the jobs that ran."""
    jobs = sorted(map(mark, set(skipped_jobs)))
    steps = sorted(map(mark, set(skipped_steps)))
    shape_id = mark(sorted(set(ran)), jobs, steps, passed)
    return Shape(shape_id, passed, jobs, steps, work_s=sum(seconds), longest_s=max(seconds, default=0))


def merged(shapes: Iterable[Shape]) -> list[Shape]:
    by_id = defaultdict(list)
    for shape in shapes:
        by_id[shape.id].append(shape)
    return [_as_one(by_id[shape_id]) for shape_id in sorted(by_id)]


def _as_one(alike: Sequence[Shape]) -> Shape:
    return alike[0]._replace(
        work_s=median(shape.work_s for shape in alike),
        longest_s=median(shape.longest_s for shape in alike),
        runs=sum(shape.runs for shape in alike),
    )


def shortcuts_over_time(days: Mapping[date, Sequence[Shape]]) -> list[int]:
    """The ids of the shapes that skip the real work. The last era in which a shape was seen decides."""
    eras: dict[int, list[Shape]] = defaultdict(list)
    for day, shapes in days.items():
        eras[day.toordinal() // ERA_DAYS] += shapes

    found: set[int] = set()
    for era in sorted(eras):
        seen = {shape.id for shape in eras[era]}
        found -= seen
        found |= seen & shortcuts(merged([*eras.get(era - 1, ()), *eras[era]]))
    return sorted(found)


def shortcuts(shapes: Sequence[Shape]) -> set[int]:
    green = [shape for shape in shapes if shape.passed]
    failed = [shape for shape in shapes if not shape.passed]
    idle = {shape.id for shape in green if shape.skipped_jobs and not shape.work_s}

    found = _short_of(_full(green), green)
    # Where the real work always fails, only the failures show what it is.
    if not found - idle and (full := _full(failed)):
        as_large = sum(shape.runs for shape in failed if shape.work_s >= MOST_WORK * full.work_s)
        if as_large >= LEAST_FAILED_RUNS:
            found = _short_of(full, green)
    return found | idle


def _full(shapes: Sequence[Shape]) -> Shape | None:
    """The shape in which the middle second of all the runner time was spent."""
    left = sum(shape.runs * shape.work_s for shape in shapes) / 2
    for shape in sorted(shapes, key=lambda shape: (shape.work_s, shape.id)):
        left -= shape.runs * shape.work_s
        if left <= 0:
            return shape if shape.work_s >= LEAST_FULL_WORK_S else None
    return None


def _short_of(full: Shape | None, shapes: Sequence[Shape]) -> set[int]:
    if full is None:
        return set()
    return {shape.id for shape in shapes if _is_slight(shape, full) and _skips_more(shape, full)}


def _is_slight(shape: Shape, full: Shape) -> bool:
    return shape.work_s < MOST_WORK * full.work_s and shape.longest_s < MOST_LENGTH * full.longest_s


def _skips_more(shape: Shape, full: Shape) -> bool:
    if set(shape.skipped_jobs) - set(full.skipped_jobs):
        return True
    # A failed run has steps of its own, such as one that uploads its logs.
    return full.passed and bool(set(shape.skipped_steps) - set(full.skipped_steps))
