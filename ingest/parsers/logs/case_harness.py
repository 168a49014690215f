"""PaddleNLP's shell harness: training cases with retries, checked against baselines."""

import math
from dataclasses import dataclass
from functools import partial

from ingest.parsers.logs.kept import Kept
from ingest.parsers.logs.runners.lines import LineForm, forms_of, on
from ingest.parsers.logs.scan import Trigger
from ingest.parsers.logs.sessions import RunnerReader, Sessions
from ingest.parsers.patterns import Pattern
from ingest.parsers.signatures import make_error
from ingest.parsers.types import FAILING, Better, Category, Error, Marker, MarkerKind, Metric, Outcome
from ingest.parsers.units import number

_BETTER = {"loss": Better.LOWER, "ips": Better.HIGHER, "mem": Better.LOWER}
_NOT_MEASURED = -1
_PAIR = Pattern(r"(\w+)=(\S+)")
_SUCCESS = "test success!"
_VERDICTS = r"test success!|second time execute failed|verification failed!|\[failed-timeout\]|test failed!"

Check = dict[str, Metric]  # one comparison with the baselines, by metric


@dataclass
class Case:
    """The case that is running."""

    first_line: int = 0
    name: str = ""
    retries: int = 0
    first_error: Error | None = None
    failed_check: str = ""


class CaseHarnessReader(RunnerReader):
    """Its result markers name no case, and some cases print no banner: those take a name from their checks."""

    framework = "shell-cases"

    def __init__(self, sessions: Sessions, metrics: Kept[Metric]) -> None:
        super().__init__(sessions)
        self.metrics = metrics
        self.unmeasured: list[Metric] = []  # for the notice; they do not count towards the limit
        self.markers: list[Marker] = []
        self.suite_name = ""
        self.totalled = False
        self.case = Case()
        self.checks: list[Check] = []

    @property
    def triggers(self) -> list[Trigger]:
        return [(form.trigger, partial(self._read, form)) for form in _PATTERNS]

    def _read(self, form: LineForm, text: str) -> None:
        if self.sessions.quoting:
            return
        if match := _PATTERNS[form].search(text):
            form.method(self, *match.groups())

    @on(r"---- running case \d", r"---- running case \d+/\d+: (\S+)")
    def start_of_suite(self, name: str) -> None:
        self.open()
        self.suite_name = name
        self.totalled = False
        self.case.first_line = self.log.number

    @on(r" run begin ==", r"=+ (\S+) run begin =")
    def start_of_case(self, name: str) -> None:
        if name != self.case.name:
            self._keep_metrics()
        self.case.name = name
        self.start(name)

    @on(r"^result: (loss|ips|mem)", r"^result: (.*)")
    def measured(self, pairs: str) -> None:
        self.checks.append({})
        for pair in _PAIR.finditer(pairs):
            self._metric(pair[1], pair[2])

    @on(r"(loss|ips|mem)_base: ", r"\b(loss|ips|mem)_base: (\S+) +\w+_test: (\S+)")
    def compared(self, name: str, base: str, value: str) -> None:
        earlier = self.checks[-1].get(name) if self.checks else None
        already_compared = earlier is not None and earlier.baseline is not None
        if already_compared or not self.checks:
            self.checks.append({})

        metric = self._metric(name, value)
        baseline = _measurement(base)
        if metric and baseline is not None and math.isfinite(baseline):
            metric.baseline = baseline

    @on(r" diff check failed!", r"(\S+) (\w+ diff check failed!)")
    def check_failed(self, name: str, message: str) -> None:
        self.case.name = self.case.name or name
        self.case.failed_check = message

    @on(r"first time execute failed", r"first time execute failed")
    def retry(self) -> None:
        self.case.retries += 1
        self.case.first_error = self.error(self.case.name, self.clues.take_since(self.case.first_line))
        self.checks = []  # the second try's figures replace these

    @on(_VERDICTS, rf"^\s*({_VERDICTS})")
    def verdict(self, marker: str) -> None:
        if self.session:
            self._end_case(marker)

    @on(r" run successfully!", r"^\s*(\S+) run successfully!")
    def succeeded(self, name: str) -> None:
        if self.session:
            self.case.name = name
            self._end_case(_SUCCESS)

    @on(r"\((failed|exit 250)\)", r"^\s+(\S+)\((failed|exit 250)\)$")
    def listed_as_failed(self, name: str, how: str) -> None:
        known = self.tests.get(name)
        if not self.session or (known and known.outcome in FAILING):
            return

        test = self.record(name, Outcome.FAILED)
        test.error = make_error(Category.TEST, f"Test failed ({how})", where=name, line=self.log.number)
        test.error.bare_verdict = True

    @on(r"is blacklisted and will", r"Function '(.+?)' is blacklisted")
    def excluded(self, name: str) -> None:
        self.record(name, Outcome.SKIPPED)
        self.markers.append(Marker(MarkerKind.EXCLUDED, name, self.log.number))

    @on(r"total tests : ", r"total tests : +\d")
    def summary_of_suite(self) -> None:
        self.totalled = True
        self.running = None

    @on(r"all cases Success", r"---- (?:case_list|all cases) Success")
    def summary(self) -> None:
        self.running = None
        self._keep_metrics()
        self.close(True)

    def end_of_step(self, interrupted: bool) -> None:
        self._keep_metrics()
        if self.running:
            self.record(self.running[0], Outcome.FAILED).interrupted = interrupted
        self.close(self.totalled and not interrupted)

    def _end_case(self, marker: str) -> None:
        case = self.case
        printed = self.clues.take_since(case.first_line)
        self.running = None

        if case.name:
            passed = marker == _SUCCESS
            test = self.record(case.name, Outcome.PASSED if passed else Outcome.FAILED)
            test.retries = case.retries
            if passed:
                test.error = case.first_error
            elif case.failed_check:
                test.error = self.error(case.name, [], case.failed_check)
            else:
                test.error = self.error(case.name, printed, marker)
                test.error.bare_verdict = test.error.text == marker

        self._keep_metrics()
        self.case = Case(first_line=self.log.number)

    def _metric(self, name: str, text: str) -> Metric | None:
        value = number(text)
        if value is None or name not in _BETTER:
            return None

        metric = Metric("", name, value, better=_BETTER[name], line=self.log.number)
        if value == _NOT_MEASURED:  # it is kept only to be reported, and a later line may yet give the figure
            metric.unmeasured = "the harness printed -1"
            self.checks[-1][f"no {name}"] = metric
            return None
        self.checks[-1].pop(f"no {name}", None)
        return self.checks[-1].setdefault(name, metric)

    def _keep_metrics(self) -> None:
        checks = self.checks
        self.checks = []
        if self.suite_name and not self.case.name:  # nameless cases of one suite would share a series
            return

        for index, check in enumerate(checks, 1):
            for metric in check.values():
                metric.benchmark = self.case.name or "result"
                metric.parameters = {"check": str(index)} if index > 1 else {}
                if not metric.unmeasured:
                    self.metrics.add(metric)
                elif len(self.unmeasured) < self.metrics.most:
                    self.unmeasured.append(metric)


# The harness mixes its markers with what its cases print, so its patterns search the whole line.
_PATTERNS = {form: Pattern(form.body) for form in forms_of(CaseHarnessReader)}


def _measurement(text: str) -> float | None:
    value = number(text)
    return None if value == _NOT_MEASURED else value
