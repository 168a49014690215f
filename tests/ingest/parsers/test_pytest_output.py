"""Real pytest, with its real plugins, prints these logs."""

import os
import subprocess
import sys
from io import BytesIO

import pytest

from ingest.parsers.files import read_file
from ingest.parsers.logs import read_log
from ingest.parsers.types import FAILING, JobContext

SUITE = """
import pathlib, pytest

def test_passes(): print("RuntimeError: only printed")
def test_fails():
    try: {}["inner"]
    except KeyError: raise ValueError("shapes differ")
@pytest.mark.parametrize("text", ["a b", "c::d", "e] - f"])
def test_ids(text): assert text != "c::d"
@pytest.mark.skip
def test_skipped(): pass
@pytest.mark.xfail
def test_expected(): assert False
@pytest.fixture
def broken(): raise OSError("No space left on device")
class TestGroup:
    def test_setup(self, broken): pass
"""
FLAKY = """
import pathlib
def test_second_time():
    mark = pathlib.Path("mark")
    if not mark.exists():
        mark.touch()
        raise ConnectionError("Address already in use")
def test_steady(): pass
"""
FAILED = {"test_it.py::test_fails", "test_it.py::test_ids[c::d]", "test_it.py::TestGroup::test_setup"}
COUNTS = {"passed": 3, "failed": 2, "error": 1, "skipped": 1, "xfailed": 1}
PLUGINS = {
    "-n": "xdist.plugin",
    "--forked": "pytest_forked",
    "--reruns": "pytest_rerunfailures",
    "--timeout": "pytest_timeout",
}
PLUGINS |= {"--report-log": "pytest_reportlog.plugin", "--json-report": "pytest_jsonreport.plugin"}


@pytest.fixture
def run(tmp_path):
    def run(source, options=""):
        (tmp_path / "test_it.py").write_text(source)
        plugins = [part for flag, module in PLUGINS.items() if f" {flag}" in f" {options}" for part in ("-p", module)]
        env = {"PATH": os.environ["PATH"], "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "CI": "true"}
        command = [sys.executable, "-m", "pytest", *plugins, *options.split()]
        return subprocess.run(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout

    return run


def read(output, conclusion="failure"):
    return read_log(BytesIO(output), JobContext(conclusion))


def by_id(reading):
    return {test.id: test for session in reading.sessions for test in session.tests}


def counts(session):
    return {name: number for name, number in session.counts.items() if number}


@pytest.mark.parametrize(
    "options", ["", "-q", "-v", "-vs", "-rA --durations=0", "-v --color=yes", "-v -n2", "-v --forked"]
)
def test_counts_and_failures_in_every_style(run, options):
    reading = read(run(SUITE, options))
    (session,) = reading.sessions
    assert session.complete
    assert counts(session) == COUNTS
    assert {name for name, test in by_id(reading).items() if test.outcome in FAILING} == FAILED
    assert by_id(reading)["test_it.py::TestGroup::test_setup"].error.category == "disk"


def test_order_ids_and_the_first_failure_through_a_terminal(run):
    output = run(SUITE, "-v --color=yes --durations=0 -vv")
    stamped = b"".join(b"\xef\xbb\xbf2026-01-02T03:04:05.1234567Z " + line + b"\r\n" for line in output.splitlines())
    reading = read(stamped)
    names = [name.partition("::")[2] for name in by_id(reading)]
    assert names[:5] == ["test_passes", "test_fails", "test_ids[a b]", "test_ids[c::d]", "test_ids[e] - f]"]
    assert (reading.cause.category, reading.cause.test_id) == ("test", "test_it.py::test_fails")
    assert reading.cause.text.encode() in stamped.split(b"\n")[reading.cause.line - 1]
    assert by_id(reading)["test_it.py::test_passes"].seconds is not None


def test_failures_without_a_summary_are_named_from_their_tracebacks(run):
    failed = {name for name, test in by_id(read(run(SUITE, "-rN"))).items() if test.outcome in FAILING}
    assert failed == FAILED


@pytest.mark.parametrize("options", ["-v --reruns 2", "-rR --reruns 2", "-v -n2 --reruns 2"])
def test_a_pass_on_retry(run, options):
    reading = read(run(FLAKY, options), "success")
    test = by_id(reading)["test_it.py::test_second_time"]
    assert (test.outcome, test.retries, reading.cause) == ("passed", 1, None)
    assert counts(reading.sessions[0]) == {"passed": 2, "rerun": 1}


@pytest.mark.parametrize("options", ["", "-v"])
def test_a_session_that_dies_names_the_running_test(run, options):
    source = "import os, signal\ndef test_one(): pass\ndef test_dies(): os.kill(os.getpid(), signal.SIGSEGV)\n"
    reading = read(run(source, options))
    assert not reading.sessions[0].complete
    assert by_id(reading)["test_it.py::test_dies"].outcome == "failed"
    assert reading.cause.category == "crash"


@pytest.mark.parametrize("method", ["signal", "thread"])
def test_a_timeout(run, method):
    reading = read(
        run("import time\ndef test_hangs(): time.sleep(60)\n", f"-v --timeout 0.3 --timeout-method {method}")
    )
    assert (reading.cause.category, reading.cause.test_id) == ("timeout", "test_it.py::test_hangs")


@pytest.mark.parametrize("options", ["-v -n1", "-q -rN -n1"])
def test_a_crashed_worker_fails_its_test_and_not_the_file(run, options):
    source = "import os\nclass TestIt:\n    def test_dies(self): os._exit(1)\ndef test_fails(): assert 0\n"
    failed = {name: test for name, test in by_id(read(run(source, options))).items() if test.outcome in FAILING}

    assert set(failed) == {"test_it.py::TestIt::test_dies", "test_it.py::test_fails"}
    assert failed["test_it.py::TestIt::test_dies"].error.category == "crash"


@pytest.mark.parametrize(("options", "expected"), [("", ["test_it.py", "test_other.py"]), ("-q", []), ("-s", [])])
def test_dots_give_every_file_that_ran_or_none(run, tmp_path, options, expected):
    (tmp_path / "test_other.py").write_text("def test_talks(): print('loading')\n")
    (session,) = read(run(SUITE, options)).sessions

    assert session.files == expected


def test_a_collection_error_is_a_missing_dependency(run):
    reading = read(run("import no_such_package\n"))
    assert by_id(reading)["test_it.py"].outcome == "error"
    assert reading.cause.category == "dependency"


def test_a_failed_subtest_fails_its_test(run):
    source = "def test_all(subtests):\n    for n in range(3):\n        with subtests.test(n=n): assert n != 1\n"
    assert by_id(read(run(source, "-v")))["test_it.py::test_all"].outcome == "failed"


def test_several_sessions_stay_apart(run):
    reading = read(run(SUITE, "-v -k passes") + run(SUITE, "-q -x"))
    assert [counts(session) for session in reading.sessions] == [{"passed": 1}, {"passed": 1, "failed": 1}]
    assert [session.stopped_early for session in reading.sessions] == [False, True]


def test_three_report_formats_agree_with_the_run(run, tmp_path):
    run(
        SUITE + FLAKY,
        "--reruns 1 --only-rerun Address --junitxml=a.xml --report-log=b.jsonl --json-report --json-report-file=c.json",
    )
    for name in ("a.xml", "b.jsonl", "c.json"):
        reading = read_file(BytesIO((tmp_path / name).read_bytes()), "renamed")
        tests = reading.sessions[0].tests
        assert (len(tests), sum(test.outcome in FAILING for test in tests), reading.problems) == (10, 3, []), name
        if name != "c.json":  # that plugin keeps only the last try
            assert [(test.outcome, test.retries) for test in tests if "second" in test.id] == [("passed", 1)], name


def test_passes_that_only_the_summary_names_point_at_their_lines(run):
    output = run(SUITE.replace("e] - f", "e"), "-rA")  # that id could be read as a message
    printed = output.decode().split("\n")
    passed = [test for test in by_id(read(output)).values() if test.outcome == "passed"]
    assert len(passed) == COUNTS["passed"]
    for test in passed:
        assert printed[test.line - 1] == f"PASSED {test.id}"
