"""JUnit XML, in its dialects."""

from datetime import UTC, datetime

from ingest.parsers.documents import Element
from ingest.parsers.logs.rules import Rules
from ingest.parsers.logs.sessions import UNEXPLAINED, tally
from ingest.parsers.reports.allowance import Allowance
from ingest.parsers.signatures import make_error
from ingest.parsers.types import FAILING, Category, Error, Outcome, Reading, Session, TestResult
from ingest.parsers.units import number

_FAILURE_TAGS = ("failure", "error")
_RETRY_TAGS = ("flakyFailure", "flakyError", "rerunFailure", "rerunError", "rerun")


def read(root: Element, rules: Rules) -> Reading | None:
    if root.tag not in ("testsuites", "testsuite"):
        return None

    suite = next(root.iter("testsuite"), root)
    from_pytest = suite.get("name") == "pytest"

    allowance = Allowance(rules)
    tests = [_test(case, from_pytest, allowance) for case in allowance.first(root.iter("testcase"))]
    if from_pytest:
        tests = _without_repeats(tests)

    session = Session(
        framework="pytest" if from_pytest else "junit",
        complete=True,
        counts=tally(tests),
        tests=tests,
        seconds=_seconds(suite),
        started_at=_started_at(suite),
    )
    return allowance.reading("junit", session)


def _without_repeats(tests: list[TestResult]) -> list[TestResult]:
    """pytest repeats a case when its teardown fails too, and for each failed try, which it writes as a bare pass."""
    by_id: dict[str, TestResult] = {}
    for test in tests:
        earlier = by_id.get(test.id)
        if earlier is None:
            by_id[test.id] = test
            continue

        is_teardown = earlier.outcome in FAILING and test.outcome == Outcome.ERROR
        if not is_teardown:
            _add_retry(earlier, test)
    return list(by_id.values())


def _add_retry(test: TestResult, retry: TestResult) -> None:
    test.retries += 1
    test.outcome = retry.outcome
    test.seconds = retry.seconds
    test.error = retry.error or test.error or make_error(Category.TEST, UNEXPLAINED, where=test.id)


def _test(case: Element, from_pytest: bool, allowance: Allowance) -> TestResult:
    test_id = _id(case, from_pytest)
    outcome = _outcome(case)
    failures = [child for child in case if child.tag in _FAILURE_TAGS]
    retries = [child for child in case if child.tag in _RETRY_TAGS]

    error = None
    if failures or retries:
        failure = failures[0] if failures else retries[-1]
        error = _error(case, failure, test_id, from_pytest, allowance)
    elif outcome in FAILING:
        error = allowance.describe(_text(case).strip(), "", test_id)

    test = TestResult(test_id, outcome, retries=len(retries), seconds=_seconds(case), error=error)
    if outcome == Outcome.XFAILED:
        allowance.excuse(test, case.find("skipped").get("message", ""))
    return test


def _error(case: Element, failure: Element, test_id: str, from_pytest: bool, allowance: Allowance) -> Error | None:
    trace = _text(failure)
    if from_pytest:  # its log shows the captured output under the traceback, and both must give one signature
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


def _id(case: Element, from_pytest: bool) -> str:
    name = case.get("name", "").strip() or "(unnamed)"
    owner = case.get("classname")
    if owner is None:
        owner = case.getparent().get("name", "")

    if from_pytest:
        return _node_id(owner, name)
    if owner in ("", name):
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


def _started_at(suite: Element) -> datetime | None:
    try:
        time = datetime.fromisoformat(suite.get("timestamp", ""))
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
