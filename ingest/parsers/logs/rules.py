"""Rules are data: the built-in ones in rules.toml, and a user's in ciwatch.toml."""

import tomllib
from functools import cache, lru_cache
from importlib.resources import files
from typing import ClassVar, Self

import hyperscan
from pydantic import model_validator

from ingest.parsers.logs.prefilter import compile_patterns
from ingest.parsers.patterns import Match, Pattern, PatternError
from ingest.parsers.settings import Settings
from ingest.parsers.types import Better, Category, Outcome

MAX_PATTERN = 1000


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Pattern[str]:
    return Pattern(pattern)


class Rule(Settings):
    """RE2 matches in linear time, so no pattern can hang a worker."""

    pattern: str
    needs: ClassVar[tuple[str, ...]] = ()  # the groups that the pattern must name

    def search(self, text: str) -> Match[str] | None:
        return _compiled(self.pattern).search(text)

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if len(self.pattern) > MAX_PATTERN:
            raise ValueError(f"a pattern may be {MAX_PATTERN} characters long; split it into several rules")

        try:
            groups = _compiled(self.pattern).group_names
        except PatternError as error:
            reason = error.args[0].decode(errors="replace")
            raise ValueError(f"{reason}; patterns use RE2's syntax, with no look-around or back-references") from None

        if self.search(""):
            raise ValueError("the pattern matches an empty line; make it name some text")

        for name in self.needs:
            if name not in groups:
                raise ValueError(f"the pattern needs a group (?P<{name}>…)")

        return self


class CauseRule(Rule):
    category: Category


class TestRule(Rule):
    outcome: Outcome
    needs = ("id",)


class MetricRule(Rule):
    benchmark: str = "log"  # groups named benchmark, metric or unit overrule these three
    metric: str = "value"
    unit: str = ""
    better: Better | None = None
    needs = ("value",)


class Rules(Settings):
    cause: tuple[CauseRule, ...] = ()
    test: tuple[TestRule, ...] = ()
    metric: tuple[MetricRule, ...] = ()
    untested: tuple[Rule, ...] = ()

    def check_scannable(self) -> Self:
        for rule in (*self.cause, *self.test, *self.metric, *self.untested):
            try:
                compile_patterns((rule.pattern,))
            except hyperscan.error as error:
                raise ValueError(f"the pattern {rule.pattern!r} cannot be used ({error}); simplify it") from None
        return self


NO_RULES = Rules()


@cache
def built_in() -> Rules:
    text = files(__package__).joinpath("rules.toml").read_text(encoding="utf-8")
    return Rules(**tomllib.loads(text))
