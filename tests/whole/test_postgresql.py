"""The longest test by far. It has a file of its own, which tests/support/ordering.py starts first."""

import os
import subprocess
import sys

import pytest

from ciwatch.home import ROOT
from tests.support.servers import Postgres

# No test here crashes the server, and none has the rows to repay compiling a query.
SETTINGS = ("--fsync=off", "--full_page_writes=off", "--synchronous_commit=off", "--jit=off")


@pytest.mark.slow
def test_the_database_tests_pass_on_postgresql_too():
    command = [sys.executable, "-m", "pytest", "-q", "-m", "django_db", "--fewer-cases", "-p", "no:cacheprovider"]
    # With two processes it also uses the time in which the tests beside it wait.
    command += ["--numprocesses=2", "--dist=loadfile", "--no-loadscope-reorder"]
    with Postgres(*SETTINGS) as postgres:
        env = os.environ | {"CIWATCH_TEST_DATABASE_URL": postgres.new_database()}
        done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-8000:]
