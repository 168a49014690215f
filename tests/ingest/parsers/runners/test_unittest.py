"""unittest is really run, since it comes with Python."""

import subprocess
import sys
from io import BytesIO

import pytest

from ingest.parsers.logs import read_log
from ingest.parsers.types import JobContext

SOURCE = """
import unittest

class Cart(unittest.TestCase):
    def test_starts_empty(self):
        print("no items", flush=True)

    def test_fits(self):
        for size in (1, 20, 30):
            with self.subTest(size=size):
                self.assertLess(size, 10)

class Warehouse(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        raise OSError("the warehouse is not configured")

    def test_has_stock(self):
        pass
"""


@pytest.mark.parametrize("flags", [[], ["-v"]])
def test_subtests_and_fixtures_take_no_passes_away(tmp_path, flags):
    (tmp_path / "test_shop.py").write_text(SOURCE)
    command = [sys.executable, "-m", "unittest", *flags]
    output = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout

    (session,) = read_log(BytesIO(output), JobContext("failure")).sessions
    errors = {test.id: test.error.text for test in session.tests if test.error}

    assert session.complete
    assert session.counts["passed"] == 1
    assert errors == {
        "test_shop.Cart.test_fits": "AssertionError: 30 not less than 10",
        "test_shop.Warehouse.setUpClass": "OSError: the warehouse is not configured",
    }
