"""pytest-json-report and pytest-reportlog."""

from ingest.parsers import quarantine
from ingest.parsers.documents import Json, has_keys
from ingest.parsers.logs.rules import Rules
from ingest.parsers.logs.sessions import tally
from ingest.parsers.reports.allowance import Allowance
from ingest.parsers.types import FAILING, Error, Excuse, Outcome, Reading, Session, TestResult

_PHASES = ("setup", "call", "teardown")


def read_json_report(document: Json, rules: Rules) -> Reading | None:
    if not has_keys(document, "exitcode", "summary", "created"):
        return None

    allowance = Allowance(rules)
    tests = []
    for collector in allowance.first(document.get("collectors", ())):
        if collector["outcome"] == "failed":
            error = allowance.describe("", collector.get("longrepr", ""), collector["nodeid"])
            tests.append(TestResult(collector["nodeid"], Outcome.ERROR, error=error))

    for entry in allowance.first(document.get("tests", ())):
        tests.append(_test(entry, allowance))

    session = Session("pytest", complete=True, counts=tally(tests), tests=tests, seconds=document.get("duration"))
    return allowance.reading("pytest-json-report", session)


def _test(entry: Json, allowance: Allowance) -> TestResult:
    test_id = entry["nodeid"]
    phases = [entry[phase] for phase in _PHASES if phase in entry]
    failures = [phase for phase in phases if phase["outcome"] == "failed"]
    seconds = sum(phase.get("duration", 0) for phase in phases)

    # The plugin keeps "rerun" as the outcome of a test whose last try passed, and does not count the tries.
    if entry["outcome"] == "rerun":
        retries = 1
        outcome = Outcome.FAILED if failures else Outcome.PASSED
    else:
        retries = 0
        outcome = Outcome(entry["outcome"])

    error = None
    if outcome in FAILING or retries:
        trace = failures[0].get("longrepr", "") if failures else ""
        error = allowance.describe("", trace, test_id)
    test = TestResult(test_id, outcome, retries=retries, seconds=seconds, error=error)

    if outcome == Outcome.XFAILED:  # the report leaves out the reason, so the plugin adds it to the traceback
        traces = (phase.get("longrepr", "") for phase in phases)
        if trace := next((trace for trace in traces if f"- {quarantine.REASON} -" in trace), ""):
            test.excuse = Excuse.QUARANTINE
            test.error = allowance.describe("", trace, test_id)
    return test


def read_reportlog(document: Json, rules: Rules) -> Reading | None:
    if not isinstance(document, list) or not document:
        return None
    if not has_keys(document[0], "$report_type"):
        return None

    allowance = Allowance(rules)
    by_id: dict[str, TestResult] = {}
    for report in filter(_is_about_a_test, document):
        test_id = report["nodeid"]
        if test_id not in by_id:
            if not allowance.has_room(len(by_id)):
                break
            by_id[test_id] = TestResult(test_id, Outcome.PASSED, seconds=0.0)
        _add_phase(by_id[test_id], report, allowance)

    tests = list(by_id.values())
    complete = any(report.get("$report_type") == "SessionFinish" for report in document)
    session = Session("pytest", complete=complete, counts=tally(tests), tests=tests)
    return allowance.reading("pytest-reportlog", session)


def _is_about_a_test(report: Json) -> bool:
    kind = report.get("$report_type")
    if kind == "CollectReport":
        return report.get("outcome") == "failed"
    return kind == "TestReport"


def _add_phase(test: TestResult, report: Json, allowance: Allowance) -> None:
    """There is a report for the setup, call and teardown of each try."""
    test.seconds = (test.seconds or 0) + report.get("duration", 0)
    outcome = report.get("outcome")

    if outcome == "rerun":
        test.retries += 1
        test.error = _error(report.get("longrepr"), test.id, allowance)
    elif outcome == "failed" and test.outcome not in FAILING:
        test.outcome = Outcome.FAILED if report.get("when") == "call" else Outcome.ERROR
        test.error = _error(report.get("longrepr"), test.id, allowance)
    elif outcome == "skipped" and "wasxfail" in report:
        test.outcome = Outcome.XFAILED
        test.excuse = quarantine.excuse_in(str(report["wasxfail"]))
        if test.failed_in_quarantine:
            test.error = test.error or _error(report.get("longrepr"), test.id, allowance)
    elif outcome == "skipped":
        test.outcome = Outcome.SKIPPED
    elif "wasxfail" in report:
        test.outcome = Outcome.XPASSED


def _error(longrepr: Json, test_id: str, allowance: Allowance) -> Error | None:
    if not isinstance(longrepr, dict):
        return allowance.describe("", str(longrepr or ""), test_id)

    lines = []
    traceback = longrepr.get("reprtraceback", {})
    for entry in traceback.get("reprentries", ()):
        lines.extend(entry["data"].get("lines", ()))

    crash = longrepr.get("reprcrash") or {}
    return allowance.describe(crash.get("message", ""), "\n".join(lines), test_id)
