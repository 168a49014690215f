"""RSpec."""

from ingest.parsers.logs.runners.base import LineReader
from ingest.parsers.logs.runners.lines import counts_in, on, until
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Outcome

_END_OF_MESSAGE = Pattern(r"^ +# \S+:\d|^  \d+\) |^\S|^ +Diff:")
_STARTS_OF_MESSAGE = ("Failure/Error:", "Got ")  # the second is of an example that gathers its failures


class RSpecReader(LineReader):
    framework = "rspec"

    def reset(self) -> None:
        self.in_failures = False  # pending examples are numbered in the same way

    @on(r"Failures:\r?$", r"Failures:$")
    def start_of_failures(self) -> None:
        self.in_failures = True

    @on(r"  \d+\) ", r"  \d+\) (.+)")
    def failure(self, title: str) -> None:
        if self.in_failures and self.next_text().lstrip().startswith(_STARTS_OF_MESSAGE):
            self.explain(self.record(title, Outcome.FAILED), list(until(_END_OF_MESSAGE, self.following())))

    @on(r"\d examples?, \d+ failure", r"(\d{1,9}) examples?, (\d{1,9}) failures?(.*)")
    def summary(self, examples: str, failed: str, rest: str) -> None:
        """parallel_tests repeats the totals of its processes, but not under the line that times them."""
        if not self.previous_text().startswith("Finished in "):
            return

        skipped = counts_in(rest).get("pending", 0)
        self.open()
        self.totals = {
            "passed": max(0, int(examples) - int(failed) - skipped),
            "failed": int(failed),
            "skipped": skipped,
        }
        self.finish()
