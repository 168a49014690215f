"""Each runner is really run, on a suite with one pass and one failure."""

import os
import subprocess
import sys
from io import BytesIO
from pathlib import Path

import pytest

from ingest.parsers.files import read_file
from ingest.parsers.types import JobContext
from tests.support.programs import missing, require


@pytest.fixture
def outcomes(tmp_path):
    def outcomes(files, *commands, report=None):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        env = os.environ | {"GOCACHE": str(tmp_path / "cache"), "GOPROXY": "off", "GOFLAGS": "-vet=off"}
        for command in commands:
            output = subprocess.run(
                command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            ).stdout
        reading = read_file(
            BytesIO((tmp_path / report).read_bytes() if report else output), "file", JobContext("failure")
        )
        assert [session.complete for session in reading.sessions] == [True], output.decode()
        assert report or reading.cause.category == "test"
        return [test.outcome for test in sorted(reading.sessions[0].tests, key=lambda test: test.id.lower())]

    return outcomes


def test_unittest(outcomes):
    source = "import unittest\nclass T(unittest.TestCase):\n def test_a(self): pass\n"
    source += " def test_b(self): self.assertEqual(1, 2)\n"
    assert outcomes({"test_it.py": source}, [sys.executable, "-m", "unittest", "-v"]) == ["passed", "failed"]


@pytest.mark.parametrize("report", [None, "out.xml"])
def test_ctest(outcomes, report):
    lists = (
        "cmake_minimum_required(VERSION 3.20)\nproject(p NONE)\nenable_testing()\nadd_test(a true)\nadd_test(b false)\n"
    )
    commands = [require("cmake"), "."], [require("ctest"), "--output-junit", "out.xml"]
    assert outcomes({"CMakeLists.txt": lists}, *commands, report=report) == ["passed", "failed"]


@pytest.mark.slow
@pytest.mark.parametrize("report", [None, "out.xml"])
def test_googletest(outcomes, report):
    if not Path("/usr/include/gtest/gtest.h").exists():
        missing("GoogleTest")
    source = "#include <gtest/gtest.h>\nTEST(S, A) {}\nTEST(S, B) { EXPECT_EQ(1, 2); }\nTEST(S, DISABLED_C) {}\n"
    commands = (
        [require("g++"), "t.cc", "-lgtest", "-lgtest_main", "-pthread"],
        ["./a.out", "--gtest_output=xml:out.xml"],
    )
    assert outcomes({"t.cc": source}, *commands, report=report)[:2] == ["passed", "failed"]


@pytest.mark.slow
def test_go(outcomes):
    source = 'package p\nimport "testing"\nfunc TestA(t *testing.T) {}\nfunc TestB(t *testing.T) { t.Fatal("wrong") }\n'
    assert outcomes({"go.mod": "module p\n", "p_test.go": source}, [require("go"), "test", "-v"]) == [
        "passed",
        "failed",
    ]


@pytest.mark.slow
def test_cargo(outcomes):
    files = {
        "Cargo.toml": '[package]\nname = "p"\nversion = "0.1.0"\n',
        "src/lib.rs": "#[test] fn a() {}\n#[test] fn b() { assert_eq!(1, 2) }",
    }
    assert outcomes(files, [require("cargo"), "test", "--offline", "--lib"]) == ["passed", "failed"]
