"""A rule of ciwatch.toml that tells from a runner's name which machine it stands on."""

import unicodedata
from functools import lru_cache
from string import Formatter
from typing import Self

from pydantic import Field, field_validator, model_validator

from ingest.parsers.patterns import Pattern, PatternError
from ingest.parsers.settings import Settings

_EXAMPLE = r"'^(gpu-\d+)-runner-'"


@lru_cache(maxsize=1000)
def _compiled(pattern: str) -> Pattern[str]:
    return Pattern(f"(?i){pattern}")  # GitHub does not tell runners' names apart by case


class NodeRule(Settings):
    pattern: str = Field(max_length=1000)
    name: str = ""  # a template, with groups in braces; by default the pattern's one group

    @field_validator("name")
    @classmethod
    def _plain(cls, name: str) -> str:
        """One that is copied from a web page may bring other kinds of space."""
        if any(unicodedata.category(character) == "Cc" for character in name):
            raise ValueError("it holds a control character; type it again, in single quotes")
        return " ".join(name.split())

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        pattern = pattern.strip()
        if not pattern.isprintable():  # in double quotes, TOML makes a backspace of `\b`
            raise ValueError("it holds a control or invisible character; type it again, in single quotes")
        if not pattern:
            raise ValueError(f"give a regular expression, such as {_EXAMPLE}")
        try:
            _compiled(pattern)
        except PatternError as error:
            why = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
            raise ValueError(f"it is no RE2 regular expression ({why}); write one such as {_EXAMPLE}") from None
        return pattern

    @model_validator(mode="after")
    def _names_a_node(self) -> Self:
        compiled = _compiled(self.pattern)
        if self.name:
            _check_template(self.name, [*map(str, range(1, compiled.group_count + 1)), *compiled.group_names])
        elif not compiled.group_count:
            raise ValueError(f"put the node's name in round brackets, as in {_EXAMPLE}, or give a `name`")
        elif compiled.group_count > 1 and "node" not in compiled.group_names:
            raise ValueError('the pattern has several groups, so say which make the node\'s name, as in name = "{1}"')
        return self

    def node_of(self, runner: str) -> str:
        """Empty if the rule does not fit."""
        compiled = _compiled(self.pattern)
        match = compiled.search(runner)
        if not match:
            return ""
        if not self.name:
            return match["node" if compiled.group_count > 1 else 1] or ""

        groups = {str(number): text for number, text in enumerate(match.groups(""), 1)}
        groups |= {name: text or "" for name, text in match.groupdict().items()}
        parts = [(text, group) for text, group, _spec, _conversion in Formatter().parse(self.name)]
        found = [groups[group] for _text, group in parts if group]
        if found and not any(found):  # the words around them would make one node of all such runners
            return ""
        return "".join(text + groups.get(group or "", "") for text, group in parts)


def _check_template(name: str, groups: list[str]) -> None:
    if "$" in name or "\\" in name:  # as other tools refer to groups; it would make one node of all
        raise ValueError('in `name`, write a group in braces, as in "{1}"')
    try:
        fields = [(group, spec, how) for _text, group, spec, how in Formatter().parse(name) if group is not None]
    except ValueError:
        raise ValueError('`name` has a brace without its partner; write a group as in "{1}"') from None

    for group, spec, conversion in fields:
        if group not in groups or spec or conversion:
            offered = ", ".join("{" + each + "}" for each in groups)
            raise ValueError(f"`name` can use only the pattern's groups: {offered or 'it has none'}")
