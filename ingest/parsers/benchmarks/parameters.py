"""Settings that a table in long form packs into a few columns."""

import json
from collections.abc import Mapping

from ingest.parsers.patterns import Pattern

MAX_UNPACKED = 30  # settings from one cell
MAX_PACKED_CHARACTERS = 5000
JMH_PARAMETER = "param:_"  # how the key of `Param: size` begins

_NAME_OF_AXIS = Pattern(r"(x|param|parameter|axis|arg|variable)(_?\d?)_name")


def unpacked(parameters: Mapping[str, str]) -> dict[str, str]:
    """`x_name=BT, x_value=1024` is `BT=1024`, and each field of a JSON object is a setting of its own."""
    found = dict(parameters)
    for key in sorted(parameters):
        if key.startswith(JMH_PARAMETER) and key.removeprefix(JMH_PARAMETER) not in found:
            found[key.removeprefix(JMH_PARAMETER)] = found.pop(key)

    for key in sorted(parameters):
        if not key.endswith("_name") or not _NAME_OF_AXIS.fullmatch(key):
            continue
        value_key = key.removesuffix("name") + "value"
        if value_key in found and parameters[key] not in found:
            found[found.pop(key)] = found.pop(value_key)

    for key in sorted(found):
        fields = _fields(found[key])
        if fields is None:
            continue
        del found[key]
        for name, value in fields.items():
            is_taken = found.get(name, value) != value
            found[f"{key}.{name}" if is_taken else name] = value
    return found


def _fields(cell: str) -> dict[str, str] | None:
    if not cell.startswith("{") or len(cell) > MAX_PACKED_CHARACTERS:
        return None
    try:
        document = json.loads(cell)
    except (ValueError, RecursionError):
        return None
    if len(document) > MAX_UNPACKED:
        return None
    return {name: _as_text(value) for name, value in document.items() if value is not None}


def _as_text(value: object) -> str:
    if isinstance(value, dict):  # not as JSON, or it would be unpacked once more when stored series are restated
        return json.dumps(value, sort_keys=True, ensure_ascii=False).removeprefix("{").removesuffix("}")
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True, ensure_ascii=False)
