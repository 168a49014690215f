"""Which green runs skipped the real work. The same rule serves for a job, whose parts are steps.

Runs have one shape if they ran and skipped the same things. A shape is judged as a whole, so a run is never set apart
for being quick: it must have skipped something, and runs that skip the same must do far less than a full one.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from statistics import median
from typing import NamedTuple

from dashboards.workflows.packing import mark

MOST_WORK = 0.1  # of a full run's runner time
MOST_LENGTH = 0.5  # of a full run's longest job; a run that is longer does not flatter the median
MOST_SHALLOW_WORK = 0.5  # of a full run's runner time, for a run that leaves out its deepest tests
LEAST_FULL_WORK_S = 60
USUAL_SHARE = 0.2  # of the runs; a long job in no more than these is an extra, as one on Fridays is
ALIKE = 0.5  # of a full run's runner time, from which a run is about as large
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
    core_s: float | None = None  # runner time without gates and set-up, where names tell them
    depth: int = 0  # of its deepest job, by `names.depth_of`
    is_extra: bool = False  # its longest part is named for a release or the like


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
        core_s=median(map(_core_s, alike)),
        depth=max(shape.depth for shape in alike),
        is_extra=all(shape.is_extra for shape in alike),
    )


def _core_s(shape: Shape) -> float:
    return shape.work_s if shape.core_s is None else shape.core_s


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

    found = _among_green(green)
    # Where the real work always fails, only the failures show what it is.
    if not found - idle and (full := _full(failed)):
        as_large = sum(shape.runs for shape in failed if shape.work_s >= MOST_WORK * full.work_s)
        if as_large >= LEAST_FAILED_RUNS:
            found = _short_of(full, green, _is_usual(full, shapes))
    return found | idle


def _among_green(shapes: Sequence[Shape]) -> set[int]:
    """Where the largest runs only add an extra, the full run is among the others."""
    found: set[int] = set()
    while full := _full(shapes):
        is_usual = _is_usual(full, shapes)
        found |= _short_of(full, shapes, is_usual)
        if is_usual:
            break
        shapes = [shape for shape in shapes if shape.work_s < full.work_s]
    return found


def _full(shapes: Sequence[Shape]) -> Shape | None:
    """The shape in which the middle second of all the runner time was spent."""
    left = sum(shape.runs * shape.work_s for shape in shapes) / 2
    for shape in sorted(shapes, key=lambda shape: (shape.work_s, shape.id)):
        left -= shape.runs * shape.work_s
        if left <= 0:
            return shape if shape.work_s >= LEAST_FULL_WORK_S else None
    return None


def _is_usual(full: Shape, shapes: Sequence[Shape]) -> bool:
    """Runs that were only a gate say nothing of what the work usually is."""
    working = [shape for shape in shapes if not _is_only_gate(shape, full)]
    as_large = [shape for shape in working if shape.work_s >= ALIKE * full.work_s]
    return not full.is_extra and _runs(as_large) > USUAL_SHARE * _runs(working)


def _runs(shapes: Iterable[Shape]) -> int:
    return sum(shape.runs for shape in shapes)


def _short_of(full: Shape, shapes: Sequence[Shape], is_usual: bool) -> set[int]:
    tests = (_is_slight, _is_shallow) if is_usual else (_is_only_gate,)
    return {shape.id for shape in shapes if _skips_more(shape, full) and any(test(shape, full) for test in tests)}


def _is_slight(shape: Shape, full: Shape) -> bool:
    return shape.work_s < MOST_WORK * full.work_s and shape.longest_s < MOST_LENGTH * full.longest_s


def _is_shallow(shape: Shape, full: Shape) -> bool:
    is_smaller = shape.work_s < MOST_SHALLOW_WORK * full.work_s and shape.longest_s < full.longest_s
    return is_smaller and shape.depth < full.depth


def _is_only_gate(shape: Shape, full: Shape) -> bool:
    """Beside a release, even lint is the workflow's own work."""
    own_s = shape.work_s if full.is_extra else _core_s(shape)
    return own_s < LEAST_FULL_WORK_S and _is_slight(shape, full)


def _skips_more(shape: Shape, full: Shape) -> bool:
    if set(shape.skipped_jobs) - set(full.skipped_jobs):
        return True
    # A failed run has steps of its own, such as one that uploads its logs.
    return full.passed and bool(set(shape.skipped_steps) - set(full.skipped_steps))
