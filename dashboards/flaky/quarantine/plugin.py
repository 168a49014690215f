"""A pytest plugin from ciwatch. The listed tests still run, but cannot fail the job.

ciwatch reads what this prints, to tell whether they still fail, and why.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

QUARANTINED: frozenset[str] = frozenset([])
REASON = "quarantined in ciwatch"


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    listed = {_dotted(test_id) for test_id in QUARANTINED}
    prefix = getattr(config.option, "junitprefix", None)
    for item in items:
        # ciwatch knows a test as a log or a JUnit report spells it.
        spellings = (item.nodeid, config.cwd_relative_nodeid(item.nodeid), f"{prefix}/{item.nodeid}")
        if listed.isdisjoint(map(_dotted, spellings)):
            continue
        # The nearest mark wins, and that should be the project's own, even if it is on a class or a module.
        for own in list(item.iter_markers("xfail")):
            item.add_marker(pytest.mark.xfail(*own.args, **own.kwargs))
        item.add_marker(pytest.mark.xfail(reason=REASON, strict=False))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    """Reports keep little of an expected failure: JUnit only its reason, and pytest-json-report its traceback."""
    report = (yield).get_result()
    if not (_is_quarantined(report) and call.excinfo):
        return

    crash = getattr(report.longrepr, "reprcrash", None)
    message = crash.message if crash else call.excinfo.typename
    first_line = message.partition("\n")[0]
    report.wasxfail = f"{REASON}: {first_line}"
    if hasattr(report.longrepr, "addsection"):
        report.longrepr.addsection(REASON, first_line)


def pytest_terminal_summary(terminalreporter: Any) -> None:
    terminal = terminalreporter
    reports = []
    for of_one_outcome in terminal.stats.values():
        reports += [report for report in of_one_outcome if _is_quarantined(report)]
    failures = [report for report in reports if report.skipped]

    if failures and terminal.config.option.tbstyle != "no":
        terminal.write_sep("=", "FAILURES IN CIWATCH QUARANTINE")
        for report in failures:
            _write_failure(terminal, report)

    # Even an empty list says something: that every other expected failure is the project's own.
    if reports or terminal.stats.get("xfailed"):
        terminal.write_sep("=", "tests in ciwatch quarantine")
        reasons = {report.nodeid: report.wasxfail for report in reversed(failures)}
        for test_id in dict.fromkeys(report.nodeid for report in reports):
            shown = terminal.config.cwd_relative_nodeid(test_id)
            terminal.write_line(f"XFAIL {shown} - {reasons[test_id]}" if test_id in reasons else f"XPASS {shown}")


def _dotted(test_id: str) -> str:
    name, bracket, parameters = test_id.partition("[")
    for separator in (".py::", "::", "/", "\\"):
        name = name.replace(separator, ".")
    return name + bracket + parameters


def _is_quarantined(report: object) -> bool:
    return getattr(report, "wasxfail", "").startswith(REASON)


def _write_failure(terminal: Any, report: pytest.TestReport) -> None:
    terminal.write_sep("_", terminal.config.cwd_relative_nodeid(report.nodeid))
    terminal.write_line(report.longreprtext)

    wanted = terminal.config.option.showcapture
    for title, output in report.sections:
        if wanted == "all" or (wanted != "no" and wanted in title):
            terminal.write_sep("-", title)
            terminal.write_line(output.rstrip("\n"))
