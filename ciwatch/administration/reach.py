"""Which stored things an entry applies to, so that a slip in a pattern, or an entry that is overruled, shows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from dashboards.kit import words


class Remark(NamedTuple):
    text: str
    is_warning: bool = False


def _always(_entry: Any, _thing: Any) -> bool:
    return True


@dataclass(frozen=True, kw_only=True)
class Reach:
    noun: str
    plural: str = ""
    things: Callable[[], Iterable[Any]]
    name_of: Callable[[Any], str] = str
    is_matched: Callable[[Any, Any], bool]  # by an entry
    is_in_force: Callable[[Any, Any], bool] = _always  # for a thing that it matches
    is_narrow: Callable[[Any], bool] = bool  # of an entry that names no such thing, nothing is said

    def remarks(self, entries: Sequence[Any]) -> list[Remark]:
        things = list(self.things()) if entries else []
        return [self._remark(entry, things) if self.is_narrow(entry) else Remark("") for entry in entries]

    def _remark(self, entry: Any, things: Sequence[Any]) -> Remark:
        matched = [thing for thing in things if self.is_matched(entry, thing)]
        if not matched:
            text = f"It matches no {self.noun} that is stored; check the spelling, unless that is still to come."
            return Remark(text, is_warning=True)

        names = sorted(set(map(self.name_of, matched)))
        text = f"It matches {words.count(len(names), self.noun, self.plural)}: {words.listing(names)}."
        overruled = sorted({self.name_of(thing) for thing in matched if not self.is_in_force(entry, thing)})
        if overruled == names:
            return Remark(f"{text} It is overruled, since ciwatch.toml or an entry above it wins.", is_warning=True)
        if overruled:
            return Remark(f"{text} For {words.listing(overruled)}, ciwatch.toml or an entry above it wins.")
        return Remark(text)
