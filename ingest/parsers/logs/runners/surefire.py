"""Maven's Surefire and Failsafe, which print alike. Each module is a session."""

from ingest.parsers.logs.runners.base import LineReader
from ingest.parsers.logs.runners.jvm import TRACE_LINES, jvm_message
from ingest.parsers.logs.runners.lines import Line, on, until
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Outcome, TestResult
from ingest.parsers.units import number

_OUTCOMES = {"FAILURE": Outcome.FAILED, "ERROR": Outcome.ERROR}
_END_OF_TRACE = Pattern(r"Time elapsed: |^Running [\w.$]+$|^Results ?:")
_FRAME = Pattern(r"^\s+at |^Caused by: ")
_METHOD_OF_CLASS = Pattern(r"^(.+)\(([\w.$]+)\)$")
_QUALIFIED = Pattern(r"^[\w$]+\.[\w$]")

_START_OF_RESULTS = Pattern(r"^Results ?:")
_HEADINGS = {
    "Failures:": Outcome.FAILED,
    "Failed tests:": Outcome.FAILED,
    "Errors:": Outcome.ERROR,
    "Tests in error:": Outcome.ERROR,
    "Flakes:": None,
    "Flaked tests:": None,
}
# `  CartTest>BaseTest.adds:14->check:30 » IllegalState the message`
_ENTRY = Pattern(r"^  (?P<class>[A-Z][\w$.]*)(?:>[\w$]+)?\.(?P<method>[\w$]+)(?::\d\S*)? (?:» )?(?P<message>.*)")


class SurefireReader(LineReader):
    framework = "surefire"

    def reset(self) -> None:
        self.failing_class = ""
        self.in_flakes = False
        self.rerun: TestResult | None = None

    @on(r" T E S T S$", r" T E S T S$")
    def start_of_module(self) -> None:
        self.open()

    @on(r"<<< FAILURE! --? in ", r"Tests run: .* <<< FAILURE! --? in (.+)")
    def start_of_failed_class(self, name: str) -> None:
        self.failing_class = name

    @on(
        r"<<< (FAILURE|ERROR)!$",
        r"(\S.*?)(?: --)? +Time elapsed: ([\d.,]+) s(?:ec)? +<<< (FAILURE|ERROR)!$",
    )
    def failure(self, name: str, seconds: str, word: str) -> None:
        if name.endswith(","):  # before 2.15, a class's totals end like this
            return

        test = self.record(self._test_id(name), _OUTCOMES[word], _seconds(seconds))
        trace = self._trace()
        self.explain(test, jvm_message(trace), trace)

    @on(r"Flake(s|d tests): *$", r"Flake(?:s|d tests):$")
    def start_of_flakes(self) -> None:
        self.in_flakes = True

    @on(r"  Run \d+: ", r"  Run (\d{1,9}): ")
    def run_of_test(self, run: str) -> None:
        """The results list each test that ran again, and under it every run."""
        if run == "1":
            self.rerun = self._listed_test(self.previous_text().strip())
        if self.rerun is None:
            return

        self.rerun.retries = max(0, int(run) - 1)
        if self.in_flakes:
            self.rerun.outcome = Outcome.PASSED

    @on(
        r"Skipped: \d+(, Flakes: \d+)?$",
        r"Tests run: (\d{1,9}), Failures: (\d{1,9}), Errors: (\d{1,9}), Skipped: (\d{1,9})(?:, Flakes: \d+)?$",
    )
    def summary(self, ran: str, failures: str, errors: str, skipped: str) -> None:
        self.open()
        if not self.tests and (int(failures) or int(errors)):
            self._read_results()

        counts = {"failed": int(failures), "error": int(errors), "skipped": int(skipped)}
        self.totals = counts | {"passed": max(0, int(ran) - sum(counts.values()))}
        self.finish()

    def _read_results(self) -> None:
        """Another reporter has replaced the traces. The closing list still names each failure, without its package."""
        results = list(until(_START_OF_RESULTS, self.preceding(TRACE_LINES)))
        outcome = None
        for line in reversed(results):
            if line.text in _HEADINGS:
                outcome = _HEADINGS[line.text]
            elif outcome and (entry := _ENTRY.search(line.text)):
                test = self.record(f"{entry['class']}.{entry['method']}", outcome)
                self.explain(test, [Line(line.number, entry["message"])])

    def _test_id(self, name: str) -> str:
        """3.x prints `shop.Cart.adds`. 2.x prints `adds(shop.Cart)` for JUnit 4, and only `adds` for JUnit 5."""
        if _QUALIFIED.search(name) or name == self.failing_class:
            return name

        match = _METHOD_OF_CLASS.search(name)
        if match and ("." in match[2] or self.failing_class in ("", match[2])):
            return f"{match[2]}.{match[1]}"
        return f"{self.failing_class}.{name}" if self.failing_class else name

    def _listed_test(self, name: str) -> TestResult | None:
        """2.x repeats a JUnit 4 test's class after its name."""
        return self.tests.get(name) or self.tests.get(name.rpartition("(")[0])

    def _trace(self) -> list[Line]:
        """A message may hold blank lines, but the first one after the frames ends the trace."""
        trace = []
        in_frames = False
        for line in until(_END_OF_TRACE, self.following(TRACE_LINES)):
            if in_frames and not line.text:
                break
            in_frames = in_frames or bool(_FRAME.search(line.text))
            trace.append(line)
        return trace


def _seconds(text: str) -> float | None:
    """Some versions write the number in the machine's locale."""
    text = text.replace(",", "") if "." in text else text.replace(",", ".")
    return number(text)
