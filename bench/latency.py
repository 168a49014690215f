"""From one new job to all findings, on PostgreSQL, at 100,000 jobs and at two kinds of a million."""

import json
import os
import sys
from argparse import ArgumentParser
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import psycopg

from bench.simulated.arrivals import Timing
from bench.simulated.bulk_plan import Shape
from tests.support.processes import Installation
from tests.support.servers import Postgres

TURNS = 3  # the histories take turns, so that a busy moment does not slow just one
ROUNDS = 3  # in each turn

# The targets.
SLOWEST_S = 2
MOST_TIMES_AS_LONG = 2

SMALL = "small"


def shapes(scale: float) -> dict[str, Shape]:
    """One project, with the same workflows, tests, machines and series in each."""
    runs = round(100_000 * scale)
    points = round(900 * scale)
    return {
        SMALL: Shape(runs=runs // 10, days=90, areas=40, series=200, logged_points=points // 10),
        "busier": Shape(runs=runs, days=90, areas=40, series=200, logged_points=points),
        "longer": Shape(runs=runs, days=900, areas=40, series=200, logged_points=points),
    }


def _in_process_of(ciwatch: Installation, call: str) -> None:
    code = f"from bench.simulated import arrivals, bulk; arrivals.{call}"
    if ciwatch.start("shell", "-v", "0", "-c", code).wait():
        sys.exit(ciwatch.output.read_text())


def _installation(server: str, name: str, shape: Shape) -> Installation:
    """A database gets its name once it is whole, so one whose loading was cut short is never used again."""
    database = f"ciwatch_latency_{name}_{shape.runs}"
    home = Path(os.environ["CIWATCH_HOME"]) / name
    with psycopg.connect(f"{server}/postgres", autocommit=True) as sql:
        if not sql.execute("SELECT 1 FROM pg_database WHERE datname = %s", [database]).fetchone():
            print(f"Loading {10 * shape.runs:,} jobs over {shape.days} days.", flush=True)
            sql.execute(f"DROP DATABASE IF EXISTS {database}_loading")
            sql.execute(f"CREATE DATABASE {database}_loading")
            with Installation(home, DATABASE_URL=f"{server}/{database}_loading") as loading:
                _in_process_of(loading, f"prepare(bulk.{shape})")
            sql.execute(f"ALTER DATABASE {database}_loading RENAME TO {database}")
    return Installation(home, DATABASE_URL=f"{server}/{database}")


def measure(installations: dict[str, Installation], turns: int) -> dict[str, dict[str, list[Timing]]]:
    """By what arrived, and by the history."""
    timings: dict[str, dict[str, list[Timing]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(turns):
        for name, ciwatch in installations.items():
            _in_process_of(ciwatch, f"measure_into('timings.json', {ROUNDS})")
            for arrival, found in json.loads((ciwatch.home / "timings.json").read_text()).items():
                timings[arrival][name] += map(Timing._make, found)
    return timings


def _print_parts(by_history: dict[str, list[Timing]]) -> None:
    kinds = {kind for found in by_history.values() for timing in found for kind in timing.by_kind}
    for kind in sorted(kinds):
        seconds = [median(timing.by_kind.get(kind, 0) for timing in found) for found in by_history.values()]
        print(_line(f"  {kind}", seconds))


def _line(title: str, seconds: list[float]) -> str:
    return f"{title:32}" + "".join(f"{1000 * each:10.0f}" for each in seconds)


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="1 is a million jobs")
    parser.add_argument("--server", help="as in postgres://me@127.0.0.1:5432; its databases are kept, and used again")
    parser.add_argument("--turns", type=int, default=TURNS, help=f"each times every kind of job {ROUNDS} times")
    parser.add_argument("--parts", action="store_true", help="also show each kind of work")
    options = parser.parse_args()

    with ExitStack() as stack:
        server = (options.server or stack.enter_context(Postgres()).url("")).removesuffix("/")
        installations = {
            name: stack.enter_context(_installation(server, name, shape))
            for name, shape in shapes(options.scale).items()
        }
        timings = measure(installations, options.turns)

    all_hold = True
    print(f"{'Median to all findings, ms':32}" + "".join(f"{name:>10}" for name in installations))
    for arrival, by_history in timings.items():
        seconds = {name: median(timing.findings_s for timing in found) for name, found in by_history.items()}
        slowest = max(seconds.values())
        holds = slowest < SLOWEST_S and slowest <= MOST_TIMES_AS_LONG * seconds[SMALL]
        all_hold = all_hold and holds
        print(_line(arrival, list(seconds.values())), f"  x{slowest / seconds[SMALL]:.2f}", "" if holds else "  over")
        if options.parts:
            _print_parts(by_history)
    return all_hold
