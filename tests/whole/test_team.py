import os
import subprocess
import sys

import pytest

from bench import faults
from ciwatch.home import ROOT

pytestmark = pytest.mark.slow


def test_the_database_tests_pass_on_postgresql_too(postgres):
    env = os.environ | {"CIWATCH_TEST_DATABASE_URL": postgres.new_database()}
    command = [sys.executable, "-m", "pytest", "-q", "-m", "django_db", "-p", "no:cacheprovider"]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-8000:]


def test_a_short_fault_run(tmp_path, postgres, redis):
    assert faults.run(tmp_path, postgres, redis, runs=30, rounds=1) == []
