"""The Common Test Report Format."""

from ingest.parsers.documents import Json, has_keys
from ingest.parsers.logs.rules import Rules
from ingest.parsers.logs.sessions import tally
from ingest.parsers.reports.allowance import Allowance
from ingest.parsers.types import Outcome, Reading, Session, TestResult

_OUTCOMES = {"passed": Outcome.PASSED, "failed": Outcome.FAILED}


def read(document: Json, rules: Rules) -> Reading | None:
    if not has_keys(document, "results"):
        return None
    results = document["results"]
    if not has_keys(results, "tool", "tests"):
        return None

    allowance = Allowance(rules)
    tests = [_test(entry, allowance) for entry in allowance.first(results["tests"])]
    framework = str(results["tool"].get("name", "ctrf"))
    session = Session(framework, complete=True, counts=tally(tests), tests=tests)
    return allowance.reading("ctrf", session)


def _test(entry: Json, allowance: Allowance) -> TestResult:
    test_id = str(entry["name"])
    outcome = _OUTCOMES.get(entry["status"].lower(), Outcome.SKIPPED)
    retries = int(entry.get("retries") or entry.get("flaky") or 0)
    milliseconds = entry.get("duration", 0)

    error = None
    if outcome == Outcome.FAILED or retries:
        error = allowance.describe(entry.get("message", ""), entry.get("trace", ""), test_id)
    test = TestResult(test_id, outcome, retries=retries, seconds=milliseconds / 1000, error=error)

    if entry.get("rawStatus") == "xfailed":  # pytest's
        test.outcome = Outcome.XFAILED
        allowance.excuse(test, str(entry.get("message", "")))
    return test
