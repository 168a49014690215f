"""The Common Test Report Format."""

from typing import Any

from ingest.parsers.logs import describe
from ingest.parsers.logs.rules import Rules
from ingest.parsers.logs.sessions import tally
from ingest.parsers.types import Outcome, Reading, Session, TestResult

_OUTCOMES = {"passed": Outcome.PASSED, "failed": Outcome.FAILED}


def read(document: Any, rules: Rules) -> Reading | None:
    results = document.get("results") if isinstance(document, dict) else None
    if not (isinstance(results, dict) and {"tool", "tests"} <= results.keys()):
        return None
    tests = []
    for entry in results["tests"]:
        outcome = _OUTCOMES.get(entry["status"].lower(), Outcome.SKIPPED)
        retries = int(entry.get("retries") or entry.get("flaky") or 0)
        test = TestResult(str(entry["name"]), outcome, retries, entry.get("duration", 0) / 1000)
        if outcome == Outcome.FAILED or retries:
            test.error = describe(entry.get("message", ""), entry.get("trace", ""), test.id, rules)
        tests.append(test)
    return Reading("ctrf", sessions=[Session(str(results["tool"].get("name", "ctrf")), True, tally(tests), tests)])
