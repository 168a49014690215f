"""JUnit XML, in its dialects."""

import re
from datetime import UTC, datetime
from typing import Any

from ingest.parsers.logs import describe
from ingest.parsers.logs.rules import Rules
from ingest.parsers.logs.sessions import tally
from ingest.parsers.signatures import make_error
from ingest.parsers.types import FAILING, Category, Outcome, Reading, Session, TestResult
from ingest.parsers.units import number

_RETRY_TAGS = ("flakyFailure", "flakyError", "rerunFailure", "rerunError", "rerun")


def read(root: Any, rules: Rules) -> Reading | None:
    if root.tag not in ("testsuites", "testsuite"):
        return None
    suite = next(root.iter("testsuite"), root)
    from_pytest = suite.get("name") == "pytest"
    tests: list[TestResult] = []
    seen: dict[str, TestResult] = {}
    for case in root.iter("testcase"):
        test = _test(case, from_pytest, rules)
        earlier = seen.get(test.id)
        if earlier and from_pytest:
            _merge_repeat(earlier, test)
        else:
            tests.append(seen.setdefault(test.id, test) if not earlier else test)
    session = Session("pytest" if from_pytest else "junit", True, tally(tests), tests)
    session.seconds, session.started_at = _seconds(suite), _time(suite.get("timestamp"))
    return Reading("junit", sessions=[session])


def _merge_repeat(earlier: TestResult, later: TestResult) -> None:
    """pytest repeats a case when its teardown fails too, and for each failed try, which it writes as a bare pass."""
    if earlier.outcome in FAILING and later.outcome == Outcome.ERROR:
        return
    earlier.retries += 1
    earlier.outcome, earlier.seconds = later.outcome, later.seconds
    earlier.error = later.error or earlier.error or make_error(Category.TEST, "Test failed", where=earlier.id)


def _test(case: Any, from_pytest: bool, rules: Rules) -> TestResult:
    test = TestResult(_id(case, from_pytest), _outcome(case), seconds=_seconds(case))
    tries = [child for child in case if child.tag in _RETRY_TAGS]
    test.retries = len(tries)
    failure = next((child for child in case if child.tag in ("failure", "error")), tries[-1] if tries else None)
    if failure is not None:
        output = "".join(case.findtext(tag) or "" for tag in ("system-out", "system-err"))
        trace = "".join(failure.itertext()) + ("\n" + output if from_pytest else "")
        test.error = describe(failure.get("message", ""), trace, test.id, rules)
    elif test.outcome in FAILING:
        test.error = describe("".join(case.itertext()).strip(), "", test.id, rules)
    return test


def _outcome(case: Any) -> Outcome:
    skipped, status = case.find("skipped"), case.get("status", "").lower()
    if case.find("failure") is not None or status in ("fail", "failed"):
        return Outcome.FAILED
    if case.find("error") is not None:
        return Outcome.ERROR
    if skipped is not None:
        if skipped.get("message", "").startswith("Unable to find"):  # CTest counts a missing program as a failure
            return Outcome.ERROR
        return Outcome.XFAILED if skipped.get("type") == "pytest.xfail" else Outcome.SKIPPED
    return Outcome.SKIPPED if status in ("disabled", "notrun", "skipped") else Outcome.PASSED


def _id(case: Any, from_pytest: bool) -> str:
    name, owner = case.get("name", "").strip() or "(unnamed)", case.get("classname")
    if owner is None:
        owner = case.getparent().get("name", "")
    if not from_pytest:
        return name if owner in ("", name) else f"{owner}.{name}"
    if not owner:  # a module that could not be collected
        return name.replace(".", "/") + ".py"
    parts = owner.split(".")
    classes = next((n for n, part in enumerate(parts) if n and part[:1].isupper() and _is_module(parts, n)), len(parts))
    return "::".join(["/".join(parts[:classes]) + ".py", *parts[classes:], name])


def _is_module(parts: list[str], index: int) -> bool:
    """Whether the part before this one is the module, rather than a folder with a capital in its name."""
    return not any(re.match(r"test_|.*_test$", part) for part in parts[index:])


def _seconds(element: Any) -> float | None:
    text = element.get("time", "")
    return number(text.replace(",", "") if "." in text else text.replace(",", "."))


def _time(text: str | None) -> datetime | None:
    try:
        time = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
