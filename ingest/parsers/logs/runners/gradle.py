"""Gradle's test tasks. A build is one session, because tasks that run side by side mix their lines."""

from itertools import takewhile

from ingest.parsers.logs.runners.base import LineReader
from ingest.parsers.logs.runners.jvm import TRACE_LINES, jvm_message
from ingest.parsers.logs.runners.lines import counts_in, non_blank, on
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Outcome

_OUTCOMES = {"PASSED": Outcome.PASSED, "FAILED": Outcome.FAILED, "SKIPPED": Outcome.SKIPPED}
# A finer `displayGranularity` shows the task and a worker's number, which changes from run to run.
_WORKER = Pattern(r"^(?:Gradle Test (?:Run|Executor) \S+ > )+")


class GradleReader(LineReader):
    framework = "gradle"

    def reset(self) -> None:
        self.task = ""
        self.failed_in: dict[str, str] = {}  # the task, by test
        self.passed = 0  # by the totals, which only a task with failures prints
        self.failed = 0
        self.skipped = 0

    @on(r"> Task :[^ \n]*[tT]est", r"> Task (\S+)")
    def start_of_task(self, task: str) -> None:
        self.task = task

    @on(r" > [^\n]* (PASSED|FAILED|SKIPPED)$", r"([^\s>].*? > .+) (PASSED|FAILED|SKIPPED)$")
    def result(self, name: str, word: str) -> None:
        if " > Task :" in name:  # a task's own verdict, behind a prefix
            return
        if self.previous_text():  # Gradle leaves a blank line before each, unlike others who print the like
            return

        test_id = _WORKER.sub("", name).replace(" > ", ".", 1)
        retried = self.has_failed(test_id)
        if retried and self.failed_in[test_id] != self.task:  # one test in two variants, of which one has failed
            return

        test = self.record(test_id, _OUTCOMES[word])
        if retried:
            test.retries += 1
        if test.outcome == Outcome.FAILED:
            self.failed_in[test_id] = self.task
            self._explain(test_id)

    @on(r"\d tests? completed, \d", r"(\d{1,9}) tests? completed, (\d+ failed.*)")
    def end_of_failed_task(self, completed: str, verdicts: str) -> None:
        self.open()
        counts = counts_in(verdicts)
        self.failed += counts.get("failed", 0)
        self.skipped += counts.get("skipped", 0)
        self.passed += max(0, int(completed) - sum(counts.values()))

    @on(r"BUILD (SUCCESSFUL|FAILED)", r"BUILD (SUCCESSFUL|FAILED)")
    def end_of_build(self, verdict: str) -> None:
        if self.session:
            self._finish_build(failed=verdict == "FAILED")

    def end_of_step(self, interrupted: bool) -> None:
        if self.failed and not interrupted:
            self._finish_build(failed=True)
        super().end_of_step(interrupted)

    def _finish_build(self, failed: bool) -> None:
        self.open().stopped_early = failed  # the tasks after the failed one have not run
        named_failures = self.count_named(Outcome.FAILED)
        self.totals = {
            "passed": max(self.passed, self.count_named(Outcome.PASSED)),
            "failed": named_failures if self.failed_in else self.failed,  # Gradle counts each try
            "skipped": max(self.skipped, self.count_named(Outcome.SKIPPED)),
        }
        self.finish()

    def _explain(self, test_id: str) -> None:
        indented = takewhile(lambda line: line.indent or not line.text, self.following(TRACE_LINES))
        trace = non_blank(indented)
        if test := self.tests.get(test_id):
            self.explain(test, jvm_message(trace), trace)
