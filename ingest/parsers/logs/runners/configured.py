"""Test lines that a user's rules describe."""

from functools import partial

from ingest.parsers.logs.rules import Rules, TestRule
from ingest.parsers.logs.scan import Trigger
from ingest.parsers.logs.sessions import RunnerReader, Sessions
from ingest.parsers.types import FAILING


class ConfiguredReader(RunnerReader):
    """Such lines have no summary, so their session is never complete."""

    framework = "rules"

    def __init__(self, sessions: Sessions, rules: Rules) -> None:
        super().__init__(sessions)
        self.rules = rules

    @property
    def triggers(self) -> list[Trigger]:
        return [(rule.pattern, partial(self._read, rule)) for rule in self.rules.test]

    def _read(self, rule: TestRule, text: str) -> None:
        match = rule.search(text)
        if not match or not match["id"]:
            return

        earlier = self.tests.get(match["id"])
        retried = earlier is not None and earlier.outcome in FAILING
        test = self.record(match["id"], rule.outcome, message=text.strip())
        if retried:
            test.retries += 1
