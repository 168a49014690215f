"""pytest-json-report and pytest-reportlog."""

from typing import Any

from ingest.parsers.logs import describe
from ingest.parsers.logs.rules import Rules
from ingest.parsers.logs.sessions import tally
from ingest.parsers.types import FAILING, Outcome, Reading, Session, TestResult

_PHASES = ("setup", "call", "teardown")


def read_json_report(document: Any, rules: Rules) -> Reading | None:
    if not (isinstance(document, dict) and {"exitcode", "summary", "created"} <= document.keys()):
        return None
    tests = [
        TestResult(each["nodeid"], Outcome.ERROR, error=describe("", each.get("longrepr", ""), each["nodeid"], rules))
        for each in document.get("collectors", ())
        if each["outcome"] == "failed"
    ]
    for entry in document.get("tests", ()):
        phases = [entry[phase] for phase in _PHASES if phase in entry]
        failed = next((phase for phase in phases if phase["outcome"] == "failed"), None)
        # The plugin keeps "rerun" as the outcome of a test whose last try passed, and does not count the tries.
        retried = entry["outcome"] == "rerun"
        outcome = (Outcome.FAILED if failed else Outcome.PASSED) if retried else Outcome(entry["outcome"])
        test = TestResult(entry["nodeid"], outcome, int(retried), sum(phase.get("duration", 0) for phase in phases))
        if outcome in FAILING or retried:
            test.error = describe("", (failed or {}).get("longrepr", ""), test.id, rules)
        tests.append(test)
    session = Session("pytest", True, tally(tests), tests, seconds=document.get("duration"))
    return Reading("pytest-json-report", sessions=[session])


def read_reportlog(document: Any, rules: Rules) -> Reading | None:
    if not (
        isinstance(document, list) and document and isinstance(document[0], dict) and "$report_type" in document[0]
    ):
        return None
    tests: dict[str, TestResult] = {}
    for report in document:
        kind, word = report.get("$report_type"), report.get("outcome")
        if kind != "TestReport" and (kind, word) != ("CollectReport", "failed"):
            continue
        test = tests.setdefault(report["nodeid"], TestResult(report["nodeid"], Outcome.PASSED, seconds=0.0))
        test.seconds = (test.seconds or 0) + report.get("duration", 0)
        if word == "rerun" or (word == "failed" and test.outcome not in FAILING):
            test.error = describe(*_failure(report.get("longrepr")), test.id, rules)
        if word == "rerun":
            test.retries += 1
        elif word == "failed" and test.outcome not in FAILING:
            test.outcome = Outcome.FAILED if report.get("when") == "call" else Outcome.ERROR
        elif word == "skipped":
            test.outcome = Outcome.XFAILED if "wasxfail" in report else Outcome.SKIPPED
        elif "wasxfail" in report:
            test.outcome = Outcome.XPASSED
    results = list(tests.values())
    complete = any(report.get("$report_type") == "SessionFinish" for report in document)
    return Reading("pytest-reportlog", sessions=[Session("pytest", complete, tally(results), results)])


def _failure(longrepr: Any) -> tuple[str, str]:
    if not isinstance(longrepr, dict):
        return "", str(longrepr or "")
    entries = longrepr.get("reprtraceback", {}).get("reprentries", ())
    lines = [line for entry in entries for line in entry["data"].get("lines", ())]
    return (longrepr.get("reprcrash") or {}).get("message", ""), "\n".join(lines)
