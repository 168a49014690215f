"""Test lines that a user's rules describe."""

from functools import partial

from ingest.parsers.logs.rules import Rules, TestRule
from ingest.parsers.logs.sessions import RunnerReader, Sessions
from ingest.parsers.types import FAILING


class ConfiguredReader(RunnerReader):
    """Test lines that a user's rules describe. They have no summary, so their session is never complete."""

    framework = "rules"

    def __init__(self, sessions: Sessions, rules: Rules) -> None:
        super().__init__(sessions)
        self.triggers = [(rule.pattern, partial(self._read, rule)) for rule in rules.test]

    def _read(self, rule: TestRule, text: str) -> None:
        if (match := rule.search(text)) and (test_id := match["id"]):
            retried = test_id in self.tests and self.tests[test_id].outcome in FAILING
            self.record(test_id, rule.outcome, message=text.strip()).retries += retried
