"""JUnit reports as the real tools write them, alone and beside their logs."""

from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboards.flaky.quarantine.output import plugin_for
from ingest.parsers.files import read_file
from ingest.parsers.logs import read_log
from ingest.parsers.types import FAILING
from ingest.results.merging import SourcedSession, merged
from tests.support.quarantine import run_pytest
from tests.support.runners import RUNS, execute

SUITE = """
import pathlib
class TestDisk:
    def test_read(self): pass
def test_second_time():
    mark = pathlib.Path("mark")
    if not mark.exists():
        mark.touch()
        raise ConnectionError("the stream closed early")
"""
GRADLE = 'name="shop.CartTest" tests="2" skipped="0" failures="1" errors="0" timestamp="" hostname="a" time="1"'


def read(data):
    return read_file(BytesIO(data), "report.xml")


def results(tests):
    return sorted((test.id, test.outcome, test.retries) for test in tests)


def pytest_report(folder, options, source=SUITE):
    run_pytest(folder, source, plugin_for([]), f"--junitxml=r.xml {options}")
    return (folder / "r.xml").read_bytes()


def run(name, folder):
    """The log's sessions, and the reports' as they are handed to merging."""
    log = read_log(BytesIO(execute(RUNS[name], folder)))
    reports = []
    for number, path in enumerate(sorted((folder / "project").glob(RUNS[name].reports))):
        reports += [SourcedSession(each, number, path.parent) for each in read(path.read_bytes()).sessions]
    return log.sessions, reports


def all_tests(sourced):
    return [test for each in sourced for test in each.session.tests]


@pytest.mark.parametrize("root", [b'<testsuites name="pytest tests">', b"<testsuites>"], ids=["today", "older"])
def test_pytest_is_known_under_any_suite_name(tmp_path, root):
    report = pytest_report(tmp_path, "-o junit_suite_name=gpu -p pytest_rerunfailures --reruns=2")
    assert results(read(report.replace(b'<testsuites name="pytest tests">', root)).tests) == [
        ("test_it.py::TestDisk::test_read", "passed", 0),
        ("test_it.py::test_second_time", "passed", 1),
    ]


def test_a_test_that_pytest_runs_twice_was_not_retried(tmp_path):
    report = pytest_report(tmp_path, "--keep-duplicates test_it.py test_it.py")
    assert results(read(report).tests) == [
        ("test_it.py::TestDisk::test_read", "passed", 0),
        ("test_it.py::test_second_time", "failed", 0),
    ]


def test_a_module_that_cannot_be_collected_keeps_its_name_under_a_prefix(tmp_path):
    report = pytest_report(tmp_path, "--junit-prefix=gpu", source="import not_there")
    assert results(read(report).tests) == [("test_it.py", "error", 0)]


def test_runs_of_pytest_that_were_joined_in_one_file_stay_sessions():
    suite = b'<testsuite name="pytest"><testcase classname="test_it" name="test_a"/></testsuite>'
    reading = read(b"<testsuites>" + suite * 2 + b"</testsuites>")
    assert [results(session.tests) for session in reading.sessions] == [[("test_it.py::test_a", "passed", 0)]] * 2


@pytest.mark.parametrize(
    ("suite", "case", "is_retry"),
    [
        ('name="pool"', 'classname="pool" name="TestDrain"', True),
        (GRADLE, 'classname="shop.CartTest" name="addsTax()"', True),
        (GRADLE, 'classname="shop.CartTest" name="adds the tax"', True),
        (GRADLE, 'classname="shop.CartTest" name="[1] true"', False),
        ('name="shop.CartTest"', 'classname="shop.CartTest" name="addsTax"', False),
        ('name="cart"', 'classname="cart" name="adds tax"', False),
        ('name="cart"', 'classname="cart.spec.ts" name="works"', False),
    ],
)
def test_a_failure_and_then_a_pass_of_one_name(suite, case, is_retry):
    xml = f'<testsuite {suite}><testcase {case}><failure message="no"/></testcase><testcase {case}/></testsuite>'
    found = [result[1:] for result in results(read(xml.encode()).tests)]
    assert found == ([("passed", 1)] if is_retry else [("failed", 0), ("passed", 0)])


@settings(max_examples=100, derandomize=True)
@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=4), min_size=1, max_size=3))
def test_only_failures_that_end_in_a_pass_within_one_suite_make_a_flake(suites):
    cases = {
        True: '<testcase classname="p" name="T"/>',
        False: '<testcase classname="p" name="T"><failure/></testcase>',
    }
    xml = "".join(f"<testsuite>{''.join(cases[passed] for passed in suite)}</testsuite>" for suite in suites)
    tests = read(f"<testsuites>{xml}</testsuites>".encode()).tests

    flakes = [suite for suite in suites if len(suite) > 1 and suite[-1] and not any(suite[:-1])]
    assert [test.retries for test in tests if test.outcome == "passed" and test.retries] == [
        len(suite) - 1 for suite in flakes
    ]
    assert sum(1 + test.retries for test in tests) == sum(map(len, suites))


@pytest.mark.slow
def test_gotestsums_tries_are_one_test_with_the_logs_error(tmp_path):
    logged, reports = run("gotestsum-reruns", tmp_path)
    assert results(all_tests(reports)) == [
        ("shop/pool.TestClose", "failed", 2),
        ("shop/pool.TestDrain", "passed", 2),
        ("shop/pool.TestDrain/busy", "passed", 2),
        ("shop/pool.TestDrain/idle", "passed", 0),
        ("shop/pool.TestFill", "passed", 0),
    ]
    (in_log,) = [test for test in logged[0].tests if test.id.endswith("busy")]
    (in_report,) = [test for test in all_tests(reports) if test.id.endswith("busy")]
    assert in_report.error.signature == in_log.error.signature

    sizes = [len(session.tests) for session in logged]
    assert [len(each.session.tests) for each in merged(logged, reports)] == sizes


@pytest.mark.slow
def test_under_gos_count_one_failure_fails_the_test(tmp_path):
    _logged, reports = run("gotestsum-count", tmp_path)
    assert [result[1:] for result in results(all_tests(reports))] == [("failed", 0)] * 3 + [("passed", 0)] * 2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["jest-namesakes", "vitest-namesakes", "mocha-namesakes"])
def test_namesakes_make_no_flake(name, tmp_path):
    _logged, reports = run(name, tmp_path)
    assert sorted(result[1:] for result in results(all_tests(reports))) == [("failed", 0)] * 2 + [("passed", 0)] * 2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["jest-junit", "vitest", "gotestsum", "gradle", "surefire", "nextest"])
def test_a_failure_in_both_the_log_and_the_report_is_one(name, tmp_path):
    logged, reports = run(name, tmp_path)
    failed = sorted(test.id for session in logged for test in session.tests if test.outcome in FAILING)
    assert failed
    assert sorted(test.id for test in all_tests(merged(logged, reports)) if test.outcome in FAILING) == failed
