"""PaddleNLP's shell harness: training cases with retries, checked against baselines."""

import math
import re

from ingest.parsers.logs.runners.base import LineReader
from ingest.parsers.logs.sessions import Sessions
from ingest.parsers.signatures import make_error
from ingest.parsers.types import FAILING, Better, Category, Error, Marker, MarkerKind, Metric, Outcome
from ingest.parsers.units import number

_BETTER = {"loss": Better.LOWER, "ips": Better.HIGHER, "mem": Better.LOWER}


class CaseHarnessReader(LineReader):
    """Its result markers name no case, and some cases print no banner: those take a name from their checks."""

    framework = "shell-cases"
    lines = {
        "suite": (r"---- running case \d", r"---- running case \d+/\d+: (\S+)"),
        "begin": (r" run begin ==", r"=+ (\S+) run begin ="),
        "measured": (r"^result: (loss|ips|mem)", r"^result: (.*)"),
        "compared": (r"(loss|ips|mem)_base: ", r"\b(loss|ips|mem)_base: (\S+) +\w+_test: (\S+)"),
        "check_failed": (r" diff check failed!", r"(\S+) (\w+ diff check failed!)"),
        "retry": (r"first time execute failed", r"first time execute failed"),
        "verdict": (
            r"test success!|second time execute failed|verification failed!|\[failed-timeout\]|test failed!",
            r"^\s*(test success!|second time execute failed|verification failed!|\[failed-timeout\]|test failed!)",
        ),
        "succeeded": (r" run successfully!", r"^\s*(\S+) run successfully!"),
        "listed": (r"\((failed|exit 250)\)", r"^\s+(\S+)\((failed|exit 250)\)$"),
        "excluded": (r"is blacklisted and will", r"Function '(.+?)' is blacklisted"),
        "summary": (r"all cases Success", r"---- (?:case_list|all cases) Success"),
        "suite_summary": (r"total tests : ", r"total tests : +(\d+)"),
    }

    def __init__(self, sessions: Sessions) -> None:
        super().__init__(sessions)
        self.metrics: list[Metric] = []
        self.markers: list[Marker] = []
        self.suite_name, self.case, self.since = "", "", 0
        self.retries, self.failed_check = 0, ""
        self.first_error: Error | None = None
        self.checks: list[dict[str, Metric]] = []
        self.totalled = False

    def suite(self, name: str) -> None:
        self.open()
        self.suite_name, self.since, self.totalled = name, self.log.number, False

    def begin(self, name: str) -> None:
        if name != self.case:
            self._keep_metrics()
        self.case = name
        self.start(name)

    def _metric(self, name: str, value: str) -> Metric | None:
        parsed = number(value)
        if parsed is None or parsed == -1 or name not in _BETTER:
            return None
        return self.checks[-1].setdefault(name, Metric("", name, parsed, better=_BETTER[name], line=self.log.number))

    def measured(self, pairs: str) -> None:
        self.checks.append({})
        for name, value in re.findall(r"(\w+)=(\S+)", pairs):
            self._metric(name, value)

    def compared(self, name: str, base: str, value: str) -> None:
        if not self.checks or (name in self.checks[-1] and self.checks[-1][name].baseline is not None):
            self.checks.append({})
        baseline = number(base)
        if (metric := self._metric(name, value)) and baseline not in (None, -1) and math.isfinite(baseline or 0):
            metric.baseline = baseline

    def check_failed(self, case: str, message: str) -> None:
        self.case, self.failed_check = self.case or case, message

    def retry(self) -> None:
        self.retries += 1
        self.first_error = self.error(self.case, self.clues.take_since(self.since))
        self.checks = []  # the second try's figures replace these

    def verdict(self, marker: str) -> None:
        if not self.session:
            return
        passed, printed = marker == "test success!", self.clues.take_since(self.since)
        self.running = None
        if self.case:
            test = self.record(self.case, Outcome.PASSED if passed else Outcome.FAILED)
            test.retries, test.error = self.retries, self.first_error
            if not passed:
                test.error = self.error(self.case, [] if self.failed_check else printed, self.failed_check or marker)
        self._keep_metrics()
        self.case, self.since, self.retries, self.failed_check, self.first_error = "", self.log.number, 0, "", None

    def succeeded(self, case: str) -> None:
        if self.session:
            self.case = case
            self.verdict("test success!")

    def listed(self, case: str, how: str) -> None:
        if self.session and (case not in self.tests or self.tests[case].outcome not in FAILING):
            test = self.record(case, Outcome.FAILED)
            test.error = make_error(Category.TEST, f"Test failed ({how})", where=case, line=self.log.number)

    def excluded(self, case: str) -> None:
        self.record(case, Outcome.SKIPPED)
        self.markers.append(Marker(MarkerKind.EXCLUDED, case, self.log.number))

    def suite_summary(self, _total: str) -> None:
        self.totalled, self.running = True, None

    def summary(self) -> None:
        self.running = None
        self.end_of_step(interrupted=False, finished=True)

    def end_of_step(self, interrupted: bool, finished: bool = False) -> None:
        self._keep_metrics()
        if self.running:
            self.record(self.running[0], Outcome.FAILED).interrupted = interrupted
        self.close((finished or self.totalled) and not interrupted)

    def _keep_metrics(self) -> None:
        for index, check in enumerate(self.checks, 1):
            for metric in check.values():
                metric.benchmark = self.case or self.suite_name or "result"
                metric.parameters = {"check": str(index)} if index > 1 else {}
                if self.case or not self.suite_name:  # nameless cases of one suite would share a series
                    self.metrics.append(metric)
        self.checks = []
