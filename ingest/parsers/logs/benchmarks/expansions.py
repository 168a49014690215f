"""The shell's variables, defaults, array items and arithmetic. What cannot be worked out keeps its `$`."""

import ast
import operator
import shlex
from collections.abc import Callable, Collection

from ingest.parsers.patterns import Match, Pattern

MAX_TEXT = 8000
MAX_DIGITS = 15
MAX_EXPRESSION = 100

_VARIABLE = Pattern(r'"\$\{(\w+)\[@\]\}"|\$\{(\w+)(?:\[[@*]\]|:?-([^{}]*))?\}|\$(\w+)')
_INDICES = Pattern(r'"\$\{!(\w+)\[@\]\}"|\$\{!(\w+)\[[@*]\]\}')
_ITEM = Pattern(r"\$\{(\w+)\[([\w +*/-]+)\]\}")
_ARITHMETIC = Pattern(r"\$\(\(((?:[\w +*/%-]|\([\w +*/%-]+\))+)\)\)")
_GIVEN_A_VALUE = Pattern(r'(\w+)(?:\[[^\]]*\]|[+:])?=(?:"?\$\{(\w+):?-)?')
_READ_INTO = Pattern(r"\b(?:read|mapfile|readarray) [^;<\n]*|\bfor \w+")
_SETS_ANYTHING = Pattern(r"(?m)(?:^|[;&|]|then|do)\s*(?:source|\.|eval) ")
_NAME = Pattern(r"[A-Za-z_]\w*")
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
}


class Variables:
    def __init__(self, script: str, exported: dict[str, str]) -> None:
        self.values = dict(exported)
        self._may_be_set = {*exported, *_given_a_value(script)}
        self._may_any_be_set = bool(_SETS_ANYTHING.search(script))

    def forget(self, text: str) -> None:
        """Each one that the text names."""
        for name in _NAME.findall(text):
            self.values.pop(name, None)

    def filled(self, text: str) -> str:
        if "$" in text:
            text = _VARIABLE.sub(self._value_of, text)[:MAX_TEXT]
            text = _ARITHMETIC.sub(lambda match: self._worked_out(match[1]) or match[0], text)
            text = _INDICES.sub(self._indices, text)[:MAX_TEXT]
            text = _ITEM.sub(self._item, text)
        return text[:MAX_TEXT]

    def _known(self, name: str) -> str:
        value = self.values.get(name, "")
        return "" if "***" in value else value

    def _value_of(self, variable: Match[str]) -> str:
        name = variable[1] or variable[2] or variable[4]
        is_unset = not (self._may_any_be_set or name in self._may_be_set or name.isdecimal())
        default = variable[3] if is_unset else ""
        return self._known(name) or default or variable[0]

    def _indices(self, array: Match[str]) -> str:
        items = words_in(self._known(array[1] or array[2])) or ()
        return " ".join(map(str, range(len(items)))) or array[0]

    def _item(self, item: Match[str]) -> str:
        items = words_in(self._known(item[1])) or []
        index = self._worked_out(item[2])
        return items[int(index)] if index and int(index) < len(items) else item[0]

    def _worked_out(self, expression: str) -> str:
        """Empty if it cannot be."""
        if len(expression) > MAX_EXPRESSION:
            return ""
        try:
            return str(self._number(ast.parse(expression.strip(), mode="eval").body))
        except (SyntaxError, ValueError, ZeroDivisionError):
            return ""

    def _number(self, node: ast.expr) -> int:
        """Only of whole numbers from zero up, on which Python and the shell agree."""
        text = ""
        if isinstance(node, ast.Constant):
            text = str(node.value)
        elif isinstance(node, ast.Name):
            text = self._known(node.id)
        elif isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            text = str(_OPERATORS[type(node.op)](self._number(node.left), self._number(node.right)))

        is_octal = text.startswith("0") and text != "0"
        if not text.isdecimal() or is_octal or len(text) > MAX_DIGITS:
            raise ValueError("no whole number")
        return int(text)


def _given_a_value(script: str) -> Collection[str]:
    """Other than their own default, as in `N=${N:-8}`."""
    assigned = {match[1] for match in _GIVEN_A_VALUE.finditer(script) if match[1] != match[2]}
    return assigned.union(*map(_NAME.findall, _READ_INTO.findall(script)))


def words_in(text: str) -> list[str] | None:
    """None if only the shell can tell them."""
    if any(sign in text for sign in "$`*?{"):
        return None
    try:
        return shlex.split(text)
    except ValueError:
        return None
