"""JUnit XML, in its dialects."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from ingest.parsers.documents import Element
from ingest.parsers.logs.rules import Rules
from ingest.parsers.logs.runners import go
from ingest.parsers.logs.runners.base import is_bare_comparison
from ingest.parsers.logs.sessions import MAX_SESSIONS, tally
from ingest.parsers.reports.allowance import Allowance
from ingest.parsers.reports.junit_dialects import Dialect, dialect_of
from ingest.parsers.reports.junit_tries import Case, with_tries_joined
from ingest.parsers.signatures import make_error
from ingest.parsers.types import FAILING, Error, Outcome, Reading, Session, Stamp, TestResult
from ingest.parsers.units import number

_FAILURE_TAGS = ("failure", "error")
_RETRY_TAGS = ("flakyFailure", "flakyError", "rerunFailure", "rerunError", "rerun")


class _Suite(NamedTuple):
    element: Element
    dialect: Dialect
    tests: list[TestResult]


def read(root: Element, rules: Rules) -> Reading | None:
    if root.tag not in ("testsuites", "testsuite"):
        return None

    allowance = Allowance(rules)
    cases_by_suite = defaultdict(list)
    for case in allowance.first(root.iter("testcase")):
        cases_by_suite[case.getparent()].append(case)
    if not cases_by_suite:
        cases_by_suite[next(root.iter("testsuite"), root)] = []

    suites = [_suite(element, cases, allowance) for element, cases in cases_by_suite.items()]
    # As in their logs, a run of pytest and a Go package are a session each. Other runners' suites are parts of one.
    are_apart = all(suite.dialect in (Dialect.PYTEST, Dialect.GO) for suite in suites) and len(suites) <= MAX_SESSIONS
    sessions = [_session([suite]) for suite in suites] if are_apart else [_session(suites)]

    reading = allowance.reading("junit", *sessions)
    reading.stamp = _stamp(root, suites)
    return reading


def _suite(element: Element, cases: list[Element], allowance: Allowance) -> _Suite:
    dialect = dialect_of(element, cases)
    read_cases = [Case(case, _test(case, dialect, allowance)) for case in cases]
    return _Suite(element, dialect, with_tries_joined(element, read_cases, dialect))


def _session(suites: Sequence[_Suite]) -> Session:
    first = suites[0]
    tests = [test for suite in suites for test in suite.tests]
    return Session(
        framework="pytest" if first.dialect == Dialect.PYTEST else "junit",
        complete=True,
        counts=tally(tests),
        tests=tests,
        seconds=_seconds(first.element),
    )


def _test(case: Element, dialect: Dialect, allowance: Allowance) -> TestResult:
    test_id = _id(case, dialect)
    outcome = _outcome(case)
    failures = [child for child in case if child.tag in _FAILURE_TAGS]
    retries = [child for child in case if child.tag in _RETRY_TAGS]

    error = None
    if failures or retries:
        failure = failures[0] if failures else retries[-1]
        error = _error(case, failure, test_id, dialect, allowance)
    elif outcome in FAILING:
        error = allowance.describe(_text(case).strip(), "", test_id)

    test = TestResult(test_id, outcome, retries=len(retries), seconds=_seconds(case), error=error)
    if case.get("classname") == f" {test_id}":  # jest-junit's, outside any `describe`
        test.former_id = f" {test_id}.{test_id}"
    if outcome == Outcome.XFAILED:
        allowance.excuse(test, case.find("skipped").get("message", ""))
    return test


def _error(case: Element, failure: Element, test_id: str, dialect: Dialect, allowance: Allowance) -> Error | None:
    trace = _text(failure)
    if dialect == Dialect.GO and (message := go.message_in(trace)):  # its own says only "Failed"
        # Its log gives the same signature, and names the package only after the error.
        name = case.get("name", test_id)
        error = allowance.describe(message, "", name)
        if error and not error.generic and is_bare_comparison(error.text):
            return make_error(error.category, error.text, where=name, vague=True)
        return error
    if (
        dialect == Dialect.PYTEST
    ):  # its log shows the captured output under the traceback, and both must give one signature
        stdout = case.findtext("system-out", "")
        stderr = case.findtext("system-err", "")
        trace = f"{trace}\n{stdout}{stderr}"
    return allowance.describe(failure.get("message", ""), trace, test_id)


def _outcome(case: Element) -> Outcome:
    status = case.get("status", "").lower()
    children = {child.tag: child for child in reversed(case)}
    if "failure" in children or status in ("fail", "failed"):
        return Outcome.FAILED
    if "error" in children:
        return Outcome.ERROR

    skipped = children.get("skipped")
    if skipped is not None:
        return _outcome_of_skip(skipped)
    if status in ("disabled", "notrun", "skipped"):
        return Outcome.SKIPPED
    return Outcome.PASSED


def _outcome_of_skip(skipped: Element) -> Outcome:
    if skipped.get("message", "").startswith("Unable to find"):  # CTest counts a missing program as a failure
        return Outcome.ERROR
    if skipped.get("type") == "pytest.xfail":
        return Outcome.XFAILED
    return Outcome.SKIPPED


def _id(case: Element, dialect: Dialect) -> str:
    name = case.get("name", "").strip() or "(unnamed)"
    owner = case.get("classname")
    if owner is None:
        owner = case.getparent().get("name", "")

    if dialect == Dialect.PYTEST:
        is_module = case.find("*[@message='collection failure']") is not None if len(case) else False
        return _node_id("" if is_module else owner, name)  # under --junit-prefix even a module has an owner
    if owner.strip() in ("", name):
        return name
    return f"{owner}.{name}"


def _node_id(owner: str, name: str) -> str:
    """pytest writes `tests/test_io.py::TestDisk` as `tests.test_io.TestDisk`."""
    if not owner:  # a module that could not be collected
        return name.replace(".", "/") + ".py"

    parts = owner.split(".")
    first_class = _index_of_first_class(parts)
    path = "/".join(parts[:first_class]) + ".py"
    return "::".join([path, *parts[first_class:], name])


def _index_of_first_class(parts: list[str]) -> int:
    """A part with a capital is a class, unless a test module comes after it: then it is a folder."""
    first_class = len(parts)
    for index in reversed(range(1, len(parts))):
        part = parts[index]
        if part.startswith("test_") or part.endswith("_test"):
            break
        if part[:1].isupper():
            first_class = index
    return first_class


def _text(element: Element) -> str:
    return "".join(element.itertext())


def _seconds(element: Element) -> float | None:
    """Some runners write it in the machine's locale: `1,234.5` or `1,5`."""
    text = element.get("time", "")
    if "." in text:
        return number(text.replace(",", ""))
    return number(text.replace(",", "."))


def _stamp(root: Element, suites: Sequence[_Suite]) -> Stamp:
    """A suite's time may be its end, and its duration a sum over workers. Those of a whole run are neither."""
    first = suites[0]
    element = root if root.get("timestamp") else first.element
    is_whole_run = element is root or first.dialect == Dialect.PYTEST
    stamp = Stamp(host=first.element.get("hostname", "").strip())
    try:
        time = datetime.fromisoformat(element.get("timestamp", "").strip())
    except ValueError:
        return stamp

    seconds = _seconds(element) if is_whole_run else None
    stamp.has_zone = time.tzinfo is not None
    stamp.at = time if stamp.has_zone else time.replace(tzinfo=UTC)
    stamp.seconds = seconds if seconds and seconds > 0 else 0
    return stamp
