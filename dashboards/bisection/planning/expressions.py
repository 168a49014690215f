"""GitHub's expressions, as far as they can be told before a run. Anyone may have written them, so nothing raises."""

from collections.abc import Mapping, Sequence

from ingest.parsers.patterns import Match, Pattern

MAX_TOKENS = 400  # which also bounds the nesting

Value = str | bool | None  # None is unknown
Context = Mapping[str, Value]  # by names in lower case, as `github.ref`

_EMBEDDED = Pattern(r"(?s)\$\{\{(.*?)\}\}")
_TOKEN = Pattern(r"'(?:[^']|'')*'|\|\||&&|[=!<>]=|[\w.*-]+|\S")
_COMPARISONS = ("==", "!=", "<", ">", "<=", ">=")
_LITERALS: dict[str, Value] = {"true": True, "false": False, "null": ""}


class _Unreadable(Exception):
    pass


def value_of(expression: str, context: Context) -> Value:
    tokens = _TOKEN.findall(expression)
    if len(tokens) > MAX_TOKENS:
        return None
    reader = _Reader(tokens, context)
    try:
        value = reader.either()
    except (_Unreadable, RecursionError):
        return None
    return None if reader.tokens else value


def holds(condition: object, context: Context) -> bool | None:
    """Of an `if`, which holds where there is none."""
    if not isinstance(condition, str) or not condition.strip():
        return True
    text = condition.strip()
    if _EMBEDDED.search(text):
        if not (text.startswith("${{") and text.endswith("}}") and text.count("${{") == 1):
            return None
        text = text[3:-2]
    value = value_of(text, context)
    return None if value is None else bool(value)


def filled(text: object, context: Context) -> str:
    """An expression that cannot be told stays as it is."""

    def as_text(match: Match[str]) -> str:
        value = value_of(match[1], context)
        if value is None:
            return match[0]
        return str(value).lower() if isinstance(value, bool) else value

    return _EMBEDDED.sub(as_text, text) if isinstance(text, str) else ""


def is_told(text: str) -> bool:
    return "${{" not in text


class _Reader:
    def __init__(self, tokens: Sequence[str], context: Context) -> None:
        self.tokens = list(reversed(tokens))
        self.context = context

    def _took(self, *wanted: str) -> str:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in wanted else ""

    def either(self) -> Value:
        """Where only its truth can be told, that is what it gives."""
        value = self._both()
        while self._took("||"):
            other = self._both()
            if value is None:
                value = True if other is True else None
            elif not value:
                value = other
        return value

    def _both(self) -> Value:
        value = self._comparison()
        while self._took("&&"):
            other = self._comparison()
            if value is None:
                value = False if other in (False, "") else None
            elif value:
                value = other
        return value

    def _comparison(self) -> Value:
        value = self._term()
        while operator := self._took(*_COMPARISONS):
            are_equal = _are_equal(value, self._term())
            is_known = are_equal is not None and operator in ("==", "!=")
            value = are_equal == (operator == "==") if is_known else None
        return value

    def _term(self) -> Value:
        if self._took("!"):
            value = self._term()
            return None if value is None else not value
        if self._took("("):
            value = self.either()
            self._close()
            return value
        if not self.tokens:
            raise _Unreadable

        token = self.tokens.pop()
        if token.startswith("'"):
            return token[1:-1].replace("''", "'")
        if self._took("("):
            return _called(token.lower(), self._arguments())
        return self._named(token.lower())

    def _named(self, name: str) -> Value:
        """A context may hold `prefix.*`, for all that it does not name below that."""
        if name in _LITERALS:
            return _LITERALS[name]
        if name in self.context:
            return self.context[name]
        return next((value for key, value in self.context.items() if _covers(key, name)), None)

    def _arguments(self) -> list[Value]:
        if self._took(")"):
            return []
        arguments = [self.either()]
        while self._took(","):
            arguments.append(self.either())
        self._close()
        return arguments

    def _close(self) -> None:
        if not self._took(")"):
            raise _Unreadable


def _covers(key: str, name: str) -> bool:
    return key.endswith(".*") and f"{name}.".startswith(key.removesuffix("*"))


def _are_equal(one: Value, other: Value) -> bool | None:
    """Between types GitHub compares numbers, so `true == 'true'` is false. That is left unknown."""
    if isinstance(one, str) and isinstance(other, str):
        return one.lower() == other.lower()
    if isinstance(one, bool) and isinstance(other, bool):
        return one == other
    if "" in (one, other) and None not in (one, other):
        return not (one or other)
    return None


def _called(name: str, arguments: Sequence[Value]) -> Value:
    if name == "always":
        return True
    texts = [argument for argument in arguments if isinstance(argument, str)]
    if not texts or len(texts) < len(arguments):
        return None
    if name == "format":
        return _formatted(texts[0], texts[1:])
    if name == "fromjson":  # a list is only ever searched, and its text serves for that
        return texts[0] if texts[0].lstrip().startswith("[") else None
    if len(texts) != 2:
        return None

    whole, part = (text.lower() for text in texts)
    if name == "contains" and whole.lstrip().startswith("["):
        return f'"{part}"' in whole
    return {"contains": part in whole, "startswith": whole.startswith(part), "endswith": whole.endswith(part)}.get(name)


def _formatted(template: str, values: Sequence[str]) -> str | None:
    for number, value in enumerate(values):
        if len(template) * len(value) > MAX_TOKENS**2:  # nested, it could grow without bound
            return None
        template = template.replace(f"{{{number}}}", value)
    return template
