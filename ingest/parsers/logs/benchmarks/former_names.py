"""What an earlier release called the figures of a serving block. Stores may hold series of those names."""

from collections import Counter
from collections.abc import Mapping

from ingest.parsers.types import FormerName
from ingest.parsers.units import number

FORMER_BENCHMARK = "serving"

_SETTINGS = {
    "Backend": "backend",
    "Traffic request rate": "request_rate",
    "Request rate configured": "request_rate",
    "Max request concurrency": "max_concurrency",
    "Maximum request concurrency": "max_concurrency",
}
_UNLIMITED = ("inf", "not set")


class FormerNames:
    """Of one log, whose like blocks were numbered."""

    def __init__(self) -> None:
        self._blocks: Counter[frozenset[tuple[str, str]]] = Counter()

    def of_next_block(self, rows: Mapping[str, str]) -> dict[str, FormerName]:
        """Both by the rows' labels."""
        if rows.get("Successful requests") == "0":
            return {}

        settings = {}
        for label, text in rows.items():
            if label in _SETTINGS and text not in _UNLIMITED:
                value = number(text)
                settings[_SETTINGS[label]] = text if value is None else f"{value:g}"

        key = frozenset(settings.items())
        self._blocks[key] += 1
        if self._blocks[key] > 1:
            settings["block"] = str(self._blocks[key])
        return {label: FormerName(FORMER_BENCHMARK, label.lower().replace(" ", "_"), settings) for label in rows}
