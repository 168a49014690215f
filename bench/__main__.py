"""Runs one benchmark, on a data folder of its own."""

import os
import sys
import tempfile
from importlib import import_module

from ciwatch.cli import OWN_VARIABLES, start_django

NAMES = (
    "parsing",
    "flaky",
    "triage",
    "runners",
    "splits",
    "bisection",
    "changepoints",
    "training",
    "machines",
    "pages",
    "throughput",
    "faults",
    "reports",
    "latency",
    "quota",
)


def main() -> bool:
    """Whether the benchmark met its targets."""
    if len(sys.argv) < 2 or sys.argv[1] not in NAMES:
        sys.exit(f"Usage: ./run bench {{{','.join(NAMES)}}} [--help]")
    name = sys.argv.pop(1)
    sys.argv[0] = f"./run bench {name}"

    for variable in list(os.environ):
        if variable.startswith(OWN_VARIABLES):
            del os.environ[variable]
    with tempfile.TemporaryDirectory(prefix="ciwatch-bench-") as home:
        os.environ.update(CIWATCH_HOME=home, GITHUB_TOKEN="simulated")
        start_django()
        return import_module(f"bench.{name}").main()


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
