"""What knowing the machines, and a job's other timings, does to alerts. Every series is judged night by night.

Simulated fleets come first. Real histories may be given too: a `data.js` of github-action-benchmark, or JSON lines of
{"id": "PROJECT: NAME / UNIT", "values": […]}, where a project's series of one length are taken to share their runs.
"""

import json
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from dashboards.benchmarks.detection import MIN_CHANGE, detect
from dashboards.benchmarks.machines.judging import judge, witness_of
from dashboards.benchmarks.machines.kinship import family_of, sign_of, witnesses_among
from dashboards.benchmarks.machines.terms import UNTOLD, Doubt
from dashboards.benchmarks.machines.together import Peers, Witness
from dashboards.benchmarks.series import Point
from ingest.models import Series
from ingest.parsers.files import read_file
from ingest.parsers.units import conversion

START = datetime(2026, 1, 1, tzinfo=UTC)
FIRST_NIGHT = 10
HINDSIGHT = 20  # nights, after which an alert that no longer shows counts as withdrawn
NEAR = 3
STEP_AT = 30
WAITS = (3, 12)  # nights
NIGHTS = 50
NOISE = 0.01
GAP = 0.12  # between a fleet's machines
STEP = 0.07
NAMES = ("attention", "matmul", "softmax", "tokenize", "decode")
MOST_FALSE_ALERTS = 3  # in 1,000 nights, that do not say it may be the machine
LEAST_CAUGHT = 0.75  # at their very first point

Job = dict[Series, list[Point]]  # what one job measured
Detector = Callable[[Job, Series], dict[int, bool]]  # by each change's index, whether it names the machine as a doubt


def values_only(job: Job, series: Series) -> dict[int, bool]:
    return {shift.index: False for shift in detect([point.value for point in job[series]]).shifts}


def with_machines(job: Job, series: Series) -> dict[int, bool]:
    @cache
    def witnesses() -> list[Witness]:
        others = [other for other in witnesses_among(job) if family_of(other) != family_of(series)]
        return [witness_of(job[other], sign_of(other), MIN_CHANGE) for other in others]

    judged = judge(job[series], MIN_CHANGE, Peers(witnesses, sign_of(series)))
    pairs = zip(judged.detection.shifts, judged.circumstances, strict=True)
    return {
        shift.index: circumstance.doubt in (*UNTOLD, Doubt.ONE_MACHINE, Doubt.UNPLACED) for shift, circumstance in pairs
    }


DETECTORS = {"values only": values_only, "with machines": with_machines}


def points_of(values: Sequence[float], runners: Sequence[str] = ()) -> list[Point]:
    return [
        Point(START + timedelta(days=night), value, str(night), None, None, None, runners[night] if runners else "")
        for night, value in enumerate(values)
    ]


def between(job: Job, first: datetime, last: datetime) -> Job:
    return {series: [point for point in points if first <= point.at <= last] for series, points in job.items()}


def is_near(index: int, others: Iterable[int], reach: int = NEAR) -> bool:
    return any(abs(index - other) <= reach for other in others)


@dataclass
class Alerts:
    raised: int = 0
    doubted: int = 0  # they say that it may be the machine
    withdrawn: int = 0
    nights: int = 0

    def add(self, detector: Detector, job: Job, series: Series, hindsight: int) -> None:
        points = job[series]
        nights = range(FIRST_NIGHT, len(points))
        seen = {
            night: detector(between(job, datetime.min.replace(tzinfo=UTC), points[night].at), series)
            for night in nights
        }
        raised: list[int] = []
        for night in nights[: max(0, len(nights) - hindsight)]:
            self.nights += 1
            for index in seen[night]:
                if not is_near(index, raised):
                    raised.append(index)
                    self.doubted += seen[night][index]
                    self.withdrawn += not is_near(index, seen[night + hindsight])
        self.raised += len(raised)


def stepped(job: Job, moved: Sequence[Series], at: datetime, size: float) -> Job:
    def slower(series: Series, point: Point) -> Point:
        is_moved = series in moved and point.at >= at and point.value is not None
        return point._replace(value=point.value * (1 + size) ** sign_of(series)) if is_moved else point

    return {series: [slower(series, point) for point in points] for series, points in job.items()}


class Planted(NamedTuple):
    job: Job  # up to the longest wait after the step
    series: Series
    size: float


def caught(detector: Detector, trials: Sequence[Planted], in_all: bool, reach: int) -> list[float]:
    """For each wait, the share of the steps that are reported by then."""
    found = dict.fromkeys(WAITS, 0)
    for job, series, size in trials:
        points = job[series]
        with_step = stepped(job, list(job) if in_all else [series], points[STEP_AT].at, size)
        for wait in WAITS:
            so_far = between(with_step, points[0].at, points[STEP_AT + wait - 1].at)
            found[wait] += is_near(STEP_AT, detector(so_far, series), reach)
    return [count / len(trials) for count in found.values()]


def in_words(detector: Detector, trials: Sequence[Planted], reach: int) -> str:
    one, every = (
        " and ".join(f"{share:.0%}" for share in caught(detector, trials, in_all, reach)) for in_all in (False, True)
    )
    return f"steps caught by night {WAITS[0]} and {WAITS[1]}: {one} in one series, {every} in all"


# Simulated fleets


def turns(dice: np.random.Generator, machines: int, stays: float) -> list[int]:
    """Each night, the last machine goes on with the chance `stays`."""
    used = [0]
    while len(used) < NIGHTS:
        used.append(used[-1] if dice.random() < stays else int(dice.integers(machines)))
    return used


def fleet(dice: np.random.Generator, kind: str) -> Job:
    machines = {"three machines": 3, "twelve machines of two speeds": 12}.get(kind, 2)
    used = turns(dice, machines, stays=0 if kind == "one machine slows" else 0.6)
    if kind == "the mix changes":
        used = [int(dice.random() < (0.2 if night < NIGHTS / 2 else 0.9)) for night in range(NIGHTS)]
    used[:4] = [0, 1, machines - 1, 0]  # a machine that is first seen on a run of nights is rightly reported

    pace = np.array([GAP * (machine % 2 if machines > 3 else machine) for machine in used])
    if kind == "one machine slows":
        pace = np.array([GAP * (machine == 1 and night >= 20) for night, machine in enumerate(used)])
    runners = [] if kind == "unnamed machines" else [f"gpu-{machine}" for machine in used]
    return {
        Series(id=number, benchmark=name, metric="time", unit="s"): points_of(
            np.exp(pace + dice.normal(0, NOISE, NIGHTS)).tolist(), runners
        )
        for number, name in enumerate(NAMES)
    }


FLEETS = (
    "two machines",
    "three machines",
    "twelve machines of two speeds",
    "the mix changes",
    "one machine slows",
    "unnamed machines",
)


WITHOUT_TARGET = ("twelve machines of two speeds", "unnamed machines")  # few points, or none, tell their speeds


def simulate(seed: int, fleets: int) -> bool:
    is_met = True
    for kind in FLEETS:
        dice = np.random.default_rng(seed)
        jobs = [fleet(dice, kind) for _ in range(fleets)]
        trials = [Planted(job, next(iter(job)), STEP) for job in jobs]
        for name, detector in DETECTORS.items():
            alerts = Alerts()
            for job, series, _ in trials:
                alerts.add(detector, job, series, hindsight=0)
            false_alerts = 1000 * (alerts.raised - alerts.doubted) / alerts.nights
            doubted = 1000 * alerts.doubted / alerts.nights
            print(
                f"{kind}, {name}: {false_alerts:.1f} false alerts in 1,000 nights,",
                f"and {doubted:.1f} that say it may be the machine; {in_words(detector, trials, 0)}",
            )
        if kind not in WITHOUT_TARGET:
            is_met &= false_alerts <= MOST_FALSE_ALERTS and caught(with_machines, trials, False, 0)[-1] >= LEAST_CAUGHT
    return is_met


# Real histories


def jobs_in(path: Path) -> Iterator[tuple[str, Job]]:
    """Each with its project."""
    jobs: dict[tuple[str, object], Job] = defaultdict(dict)
    if path.suffix == ".jsonl":
        for number, line in enumerate(map(json.loads, path.read_text().splitlines())):
            project, _, title = line["id"].partition(": ")
            name, _, unit = title.rpartition(" / ")
            series = Series(id=number, benchmark=name, metric="value", unit=conversion("", unit).unit)
            jobs[project, len(line["values"])][series] = points_of(line["values"])
    else:
        with path.open("rb") as stream:
            metrics = read_file(stream, path.name).metrics
        named: dict[tuple[str, str], Series] = {}
        for metric in metrics:
            suite = str(metric.parameters)
            new = Series(id=len(named), benchmark=metric.benchmark, metric=metric.metric, unit=metric.unit)
            points = jobs[path.name, suite].setdefault(named.setdefault((suite, metric.benchmark), new), [])
            if not points or points[-1].at != metric.measured_at:
                points.append(Point(metric.measured_at, metric.value, metric.commit, None, None, None))
    return ((project, job) for (project, _), job in jobs.items())


def planted_in(job: Job) -> Iterator[Planted]:
    """A step of eight spreads, and at least 10%, in each stretch of each timing."""
    length = STEP_AT + WAITS[-1]
    for series, points in job.items():
        for start in range(0, len(points) - length + 1 if sign_of(series) else 0, length):
            values = [point.value for point in points[start : start + length]]
            spread = 1.05 * median(abs(b - a) for a, b in pairwise(values)) / median(values)
            yield Planted(between(job, points[start].at, points[start + length - 1].at), series, max(0.1, 8 * spread))


def replay(paths: Sequence[Path]) -> None:
    by_project = defaultdict(list)
    for path in paths:
        for project, job in jobs_in(path):
            by_project[project].append(job)

    for project, jobs in by_project.items():
        trials = [trial for job in jobs for trial in planted_in(job)]
        for name, detector in DETECTORS.items():
            alerts = Alerts()
            for job in jobs:
                for series in filter(sign_of, job):
                    alerts.add(detector, job, series, HINDSIGHT)
            steps = f"of {len(trials)} {in_words(detector, trials, NEAR)}" if trials else "too short for steps"
            print(
                f"{project}, {name}: {alerts.withdrawn} of {alerts.raised} alerts withdrawn",
                f"in {alerts.nights:,} nights; {steps}",
            )


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("histories", nargs="*", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--fleets", type=int, default=20, help="of each kind; 0 for the real histories alone")
    options = parser.parse_args()

    is_met = simulate(options.seed, options.fleets) if options.fleets else True
    replay(options.histories)
    return is_met
