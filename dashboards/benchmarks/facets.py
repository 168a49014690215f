"""A series' parameters as a reader would list them, and which of them tell it from its siblings."""

import json
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from ingest.parsers.patterns import Pattern

HARDWARE = "hardware"
DIGITS = 12  # a longer fraction is a float's rounding, as in 0.30000000000000004

# Python's spelling of a dictionary, or JSON that was cut off when it was stored.
_LOOSE_PAIR = Pattern(r"""["']([^"']+)["']\s*:\s*("[^"]*"?|'[^']*'?|\[[^\]]*\]?|\([^)]*\)?|[^,{}]+)""")
_LONG_FRACTION = Pattern(r"-?\d+\.\d{13,}(?:[eE][-+]?\d+)?")
_PIECE = Pattern(r"\d+(?:\.\d+)?|\D+")


class Facet(NamedTuple):
    value: str
    is_nested: bool = False  # it came out of another parameter's JSON


Facets = dict[str, Facet]


def facets_of(parameters: Mapping[str, str], hardware: str = "") -> Facets:
    """In the order of the series' name. JSON is unfolded, and `x_name=BT, x_value=2048` is `BT=2048`."""
    plain = _with_pairs_joined(dict(sorted(parameters.items())))
    facets = {}
    for name, value in plain.items():
        nested = _unfolded(value) if value.startswith("{") else None
        if nested is None:
            facets[name] = Facet(_tidy(value))
            continue
        for inner, inner_value in nested:
            is_taken = inner in plain or inner in facets or inner == HARDWARE
            facets[f"{name}.{inner}" if is_taken else inner] = Facet(_tidy(inner_value), is_nested=True)

    if hardware:
        facets["machine" if HARDWARE in facets else HARDWARE] = Facet(hardware)
    return facets


def _with_pairs_joined(parameters: dict[str, str]) -> dict[str, str]:
    joined = dict(parameters)
    for key, name in parameters.items():
        value_key = key.removesuffix("name") + "value"
        if key.endswith("_name") and value_key in joined and name and name not in joined:
            del joined[key]
            joined = {name if each == value_key else each: value for each, value in joined.items()}
    return joined


@lru_cache(maxsize=1024)  # siblings share theirs
def _unfolded(text: str) -> tuple[tuple[str, str], ...] | None:
    try:
        return tuple(_leaves(json.loads(text), prefix=""))
    except ValueError:
        pairs = [(pair[1], pair[2].strip().strip("\"'")) for pair in _LOOSE_PAIR.finditer(text)]
        return tuple(pair for pair in pairs if pair[1]) or None


def _leaves(document: Mapping[str, object], prefix: str) -> Iterator[tuple[str, str]]:
    for name, value in document.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        elif isinstance(value, str):
            yield _encodable(prefix + name), _encodable(value)
        else:
            yield _encodable(prefix + name), json.dumps(value).replace('"', "")


def _encodable(text: str) -> str:
    """JSON's escapes can spell half of a surrogate pair."""
    return text.encode(errors="replace").decode()


def _tidy(value: str) -> str:
    if len(value) > DIGITS and _LONG_FRACTION.fullmatch(value):
        return f"{float(value):.{DIGITS}g}"
    return value


def value_in(facets: Facets, name: str) -> str | None:
    return facets[name].value if name in facets else None


def varying(family: Sequence[Facets]) -> list[str]:
    """The names whose value is not the same in all."""
    names = dict.fromkeys(name for facets in family for name in facets)
    return [name for name in names if len({value_in(facets, name) for facets in family}) > 1]


def telling(family: Sequence[Facets]) -> list[str]:
    """Enough of the varying names to tell all apart. Of two that go together, the plainer and shorter stays."""
    names = varying(family)
    columns = {name: [value_in(facets, name) for facets in family] for name in names}
    nested = {name for facets in family for name, facet in facets.items() if facet.is_nested}

    def distinct(among: Collection[str]) -> int:
        return len(set(zip(*(columns[name] for name in among), strict=True)))

    def clumsiness(name: str) -> tuple[bool, int, str]:
        return name in nested, len(name) + max(len(value or "") for value in columns[name]), name

    in_all = distinct(names)
    for name in sorted(names, key=clumsiness, reverse=True):
        others = [other for other in names if other != name]
        if distinct(others) == in_all:
            names = others
    return names


def number_in(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return None if math.isnan(number) else number


def natural_order(text: str) -> list[tuple[float, str]]:
    """Numbers by their size, also within words: 512 before 1024 before inf, and qwen_7b before qwen_14b."""
    if (number := number_in(text)) is not None:
        return [(number, "")]
    pieces = _PIECE.findall(text.lower())
    return [(float(piece), "") if piece[0] in "0123456789" else (math.inf, piece) for piece in pieces]
