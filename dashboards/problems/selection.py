"""The few problems to show where there is no room for all: by harm, yet about different things."""

from collections import Counter
from collections.abc import Sequence
from typing import Protocol, TypeVar

from dashboards.problems.harm import MINOR

# What is left of a problem's harm, for each that is chosen of its kind and workflow, and by how many of its kind.
SAME_WORKFLOW = 0.4
SAME_KIND = (1, 0.85, 0.75, 0.25)


class Rankable(Protocol):
    @property
    def harm(self) -> float: ...
    @property
    def kind(self) -> str: ...
    @property
    def repository_id(self) -> int: ...
    @property
    def workflows(self) -> list[str]: ...


Ranked = TypeVar("Ranked", bound=Rankable)


def most_pressing(by_harm: Sequence[Ranked], room: int) -> list[Ranked]:
    """In the order given. What is minor only fills the room that the rest leave."""
    kinds: Counter[str] = Counter()
    places: Counter[tuple[object, ...]] = Counter()

    def claim(index: int) -> tuple[bool, float]:
        problem = by_harm[index]
        share = SAME_KIND[min(kinds[problem.kind], len(SAME_KIND) - 1)] * SAME_WORKFLOW ** places[_place(problem)]
        return problem.harm >= MINOR, problem.harm * share

    left = list(range(len(by_harm)))
    chosen: list[int] = []
    while left and len(chosen) < room:
        best = max(left, key=claim)
        left.remove(best)
        chosen.append(best)
        kinds[by_harm[best].kind] += 1
        places[_place(by_harm[best])] += 1
    return [by_harm[index] for index in sorted(chosen)]


def _place(problem: Rankable) -> tuple[object, ...]:
    return problem.repository_id, problem.kind, *problem.workflows[:1]
