"""Runs one benchmark, on a data folder of its own."""

import os
import sys
import tempfile
from importlib import import_module

from ciwatch.cli import OWN_VARIABLES, start_django

NAMES = ("parsing", "flaky", "runners", "changepoints", "pages", "throughput", "faults")

if len(sys.argv) < 2 or sys.argv[1] not in NAMES:
    sys.exit(f"Usage: ./run bench {{{','.join(NAMES)}}} [--help]")
for variable in [name for name in os.environ if name.startswith(OWN_VARIABLES)]:
    del os.environ[variable]
with tempfile.TemporaryDirectory(prefix="ciwatch-bench-") as home:
    os.environ.update(CIWATCH_HOME=home, GITHUB_TOKEN="simulated")
    start_django()
    sys.argv[0] = f"./run bench {sys.argv[1]}"
    sys.exit(0 if import_module(f"bench.{sys.argv.pop(1)}").main() else 1)
