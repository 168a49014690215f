"""An entry, and a change to one, in words."""

from typing import Any, NamedTuple

from ciwatch.administration.editors import Editor, Values
from dashboards.kit import words

MAX_TITLE = 120


class Fact(NamedTuple):
    label: str
    text: str


def in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, list | tuple):
        return "; ".join(map(in_words, value)) or "none"
    return str(value)


def title_of(editor: Editor, values: Values) -> str:
    """Its first input that is set."""
    facts = facts_of(editor, values)
    return words.shortened(facts[0].text, MAX_TITLE) if facts else "with the defaults"


def facts_of(editor: Editor, values: Values) -> list[Fact]:
    return [Fact(each.label, in_words(values[each.name])) for each in editor.inputs if each.name in values]


def described(editor: Editor, values: Values) -> list[str]:
    return [f"{fact.label}: {fact.text}" for fact in facts_of(editor, values)]


def differences(editor: Editor, before: Values, after: Values) -> list[str]:
    lines = []
    for each in editor.inputs:
        if before.get(each.name) != after.get(each.name):
            was = _or_default(editor, each.name, before)
            becomes = _or_default(editor, each.name, after)
            lines.append(f"{each.label}: {was} → {becomes}")
    return lines


def _or_default(editor: Editor, name: str, values: Values) -> str:
    value = values.get(name, editor.field(name).default)
    return "not set" if value in (None, "", ()) else in_words(value)
