"""The form of one pool, as its own page offers it."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.http import QueryDict

from ciwatch.administration.catalogue.figures import POOLS
from ciwatch.administration.editors import Values, id_of
from ciwatch.administration.forms import SettingsForm
from dashboards.config import Pool
from dashboards.queue.pools import is_matched


@dataclass(frozen=True)
class PoolEntry:
    """The entry through which a pool is edited."""

    raw_name: str
    values: Values
    id: str | None  # None if it is still to be made
    is_in_file: bool = False

    def form(self, data: QueryDict | None = None, auto_id: str = "") -> SettingsForm:
        return SettingsForm(POOLS, data, self.values, hidden={"match": self.values["match"]}, auto_id=auto_id)


def entry_of(raw_name: str) -> PoolEntry:
    for values in POOLS.in_file():
        if is_matched(Pool(match=values["match"]), raw_name):
            return PoolEntry(raw_name, values, None, is_in_file=True)

    for values in POOLS.in_browser():
        if is_matched(Pool(match=values["match"]), raw_name):
            if values.get("name") or values["match"] == [raw_name]:
                return PoolEntry(raw_name, values, id_of(values))
            # It covers other pools too, which must stay as they are.
            return PoolEntry(raw_name, values | {"match": [raw_name]}, None)
    return PoolEntry(raw_name, {"match": [raw_name]}, None)


def entries_of(raw_names: Sequence[str]) -> list[PoolEntry]:
    """A merged pool may have several."""
    by_content: dict[str, PoolEntry] = {}
    for entry in map(entry_of, sorted(raw_names)):
        by_content.setdefault(id_of(entry.values), entry)
    return list(by_content.values())
