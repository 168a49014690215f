"""The parts of the settings that have a form: a list of entries, a table, or a single value.

Each knows where its part lies in a section, which is stored in the shape that ciwatch.toml gives it.
"""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic.fields import FieldInfo

from ciwatch.administration.reach import Reach
from ingest import settings_file, stored_settings
from ingest.parsers.settings import Settings
from ingest.settings_file import Section

Values = dict[str, Any]  # of one table; what is left out has its default
Sections = dict[str, Any]


@dataclass(frozen=True)
class Input:
    """A field of the section's model, as people see it. Its kind, default and limits are the model's."""

    name: str
    label: str
    help: str = ""
    example: str = ""
    is_folded: bool = False  # under "More"
    is_exact: bool = False  # a regular expression, in which even spaces count
    splits_at_commas: bool = False  # and at spaces; a pattern may hold both, and an address neither
    is_always_kept: bool = False  # even its default says something


def nothing_to_say(_values: Any) -> str:
    return ""


@dataclass(frozen=True, kw_only=True)
class Editor:
    slug: str
    title: str
    about: str
    section: Section[Any]
    inputs: Sequence[Input]

    def field(self, name: str) -> FieldInfo:
        raise NotImplementedError

    def validate(self, values: Values) -> Any:
        """Raises pydantic's ValidationError."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class _OfModel(Editor):
    model: type[Settings]

    def field(self, name: str) -> FieldInfo:
        return self.model.model_fields[name]

    def validate(self, values: Values) -> Any:
        return self.model.model_validate(values)


@dataclass(frozen=True, kw_only=True)
class EntryList(_OfModel):
    noun: str  # of one entry
    empty: str  # what holds while there is none
    key: str = ""  # of the list, if the section is a table
    is_ordered: bool = False  # the first that matches wins
    holds: Callable[[Values], bool] = bool  # where several editors share a list
    objection: Callable[[Any], str] = nothing_to_say  # to an entry that is valid, and surely not what was meant
    remark: Callable[[Any], str] = nothing_to_say  # on one that was saved
    reach: Reach | None = None

    def whole_list(self, sections: Mapping[str, Any]) -> list[Values]:
        stored = sections.get(self.section.name)
        if self.key:
            stored = (stored or {}).get(self.key)
        return list(stored or [])

    def with_new(self, entries: list[Values], entry: Values) -> list[Values]:
        """Where the first match wins, a new entry goes first, so that it is seen to apply."""
        return [entry, *entries] if self.is_ordered else [*entries, entry]

    def replace_list(self, sections: Sections, entries: list[Values]) -> None:
        name = self.section.name
        sections[name] = sections.get(name, {}) | {self.key: entries} if self.key else entries

    def in_browser(self) -> list[Values]:
        return list(filter(self.holds, self.whole_list(stored_settings.current().sections)))

    def in_file(self) -> list[Values]:
        section = self.section.in_file()
        entries = getattr(section, self.key) if self.key else section
        return list(filter(self.holds, map(_as_written, entries)))

    def warnings(self, entries: list[Values]) -> list[str]:
        """For each, why it does nothing, if that is so. A section that is not valid has a notice of its own."""
        if not self.reach or settings_file.stored_problem():
            return [""] * len(entries)
        remarks = self.reach.remarks(list(map(self.validate, entries)))
        return [remark.text if remark.is_warning else "" for remark in remarks]


@dataclass(frozen=True, kw_only=True)
class Table(_OfModel):
    warning: Callable[[Any], str] = nothing_to_say  # that has to be confirmed

    def in_browser(self) -> Values:
        return self.values_in(stored_settings.current().sections)

    def in_file(self) -> Values:
        return _as_written(self.section.in_file())

    def values_in(self, sections: Mapping[str, Any]) -> Values:
        names = {each.name for each in self.inputs}
        return {name: value for name, value in sections.get(self.section.name, {}).items() if name in names}

    def replace_values(self, sections: Sections, values: Values) -> None:
        """The lists within the table have editors of their own."""
        names = {each.name for each in self.inputs}
        others = {name: value for name, value in sections.get(self.section.name, {}).items() if name not in names}
        sections[self.section.name] = others | values


@dataclass(frozen=True, kw_only=True)
class SingleValue(Table):
    """A section that is one piece of text, shown as a table whose only field has the section's name."""

    model: type[Settings] = Settings

    def field(self, name: str) -> FieldInfo:
        return FieldInfo.from_annotated_attribute(str, self.section.default)

    def validate(self, values: Values) -> Any:
        return self.section.validate(values.get(self.section.name, self.section.default))

    def in_file(self) -> Values:
        return {self.section.name: self.section.in_file()} if self.section.is_in_file() else {}

    def values_in(self, sections: Mapping[str, Any]) -> Values:
        return {name: value for name, value in sections.items() if name == self.section.name}

    def replace_values(self, sections: Sections, values: Values) -> None:
        sections.pop(self.section.name, None)
        sections.update(values)


def id_of(values: Values) -> str:
    """By content, so that a form which has lain open can never change an entry other than the one that it shows."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def _as_written(settings: Settings) -> Values:
    return settings.model_dump(mode="json", exclude_unset=True)
