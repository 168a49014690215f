"""Playwright. Its reporters number the tests that failed at all, and then list which of them passed on a retry."""

from ingest.parsers.logs.runners.base import LineReader
from ingest.parsers.logs.runners.javascript import EXTENSION, javascript_id, javascript_message
from ingest.parsers.logs.runners.lines import on, until
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Outcome, TestResult

_TEST = rf"(?:\[[^\]]*\] › )?(\S+{EXTENSION}):\d+:\d+ › ([^─]*)"
_LISTED_TEST = Pattern(rf"^    {_TEST}")
_END_OF_FAILURE = Pattern(r"^  \d+[) ]|^ +(?:Retry|attachment) #\d|^ +(?:Call log|Error Context):|^\S")
_MAX_LISTED = 2000
_COUNT_NAMES = {"failed": "failed", "flaky": "passed", "passed": "passed", "skipped": "skipped"}


class PlaywrightReader(LineReader):
    framework = "playwright"

    def reset(self) -> None:
        self.lasting: set[str] = set()  # a test may fail in one browser, and be flaky in another

    @on(r"Running \d+ tests? using \d", r"Running \d+ tests? using \d+ workers?")
    def start_of_run(self) -> None:
        self.begin()
        self.open()

    @on(r":\d+:\d+ › .*(─|[^)]$)", rf"  \d+\) {_TEST}")
    def failure(self, file: str, title: str) -> None:
        test_id = javascript_id(file, title.strip())
        if test_id in self.tests:
            return

        printed = list(until(_END_OF_FAILURE, self.following()))
        self.explain(self.record(test_id, Outcome.FAILED), javascript_message(printed), printed)

    @on(
        r"  \d+ (failed|flaky|interrupted|skipped|passed \(.*\))\r?$",
        r"  (\d{1,9}) (failed|flaky|interrupted|skipped|passed)(?: \(.*\))?$",
    )
    def total(self, count: str, word: str) -> None:
        if not self.session:
            return

        self.totals = self.totals or {}
        if name := _COUNT_NAMES.get(word):
            self.totals[name] = self.totals.get(name, 0) + int(count)

        for line in self.following(min(int(count), _MAX_LISTED)):
            listed = _LISTED_TEST.search(line.text)
            if not listed:
                break
            self._settle(javascript_id(listed[1], listed[2].strip()), word)

        if word == "passed":
            self.finish()

    def _settle(self, test_id: str, word: str) -> None:
        test = self.tests.get(test_id) or self._without_step(test_id) or self.record(test_id, Outcome.FAILED)
        if word == "failed":
            self.lasting.add(test_id)
        elif test_id in self.lasting:
            return
        elif word == "flaky":
            test.outcome = Outcome.PASSED
            test.retries = 1
        else:
            test.interrupted = True

    def _without_step(self, test_id: str) -> TestResult | None:
        """A failure's heading also names the step that failed, which is no part of the test's name."""
        with_step = next((name for name in self.tests if name.startswith(f"{test_id} › ")), None)
        if not with_step:
            return None

        test = self.tests.pop(with_step)
        test.id = test_id
        self.tests[test_id] = test
        return test
