"""The few problems to show where there is no room for all: by harm, yet about different things."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from dashboards.problems.harm import MINOR

# What is left of a problem's harm once others like it are chosen.
SAME_KIND = (1, 0.85, 0.75, 0.35)  # by their number
SAME_WORKFLOW = 0.6  # for each
SAME_KIND_AND_WORKFLOW = 0.4  # likewise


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
    left = list(range(len(by_harm)))
    chosen: list[int] = []
    while left and len(chosen) < room:
        shown = [by_harm[index] for index in chosen]
        claims = {index: _claim(by_harm[index], shown) for index in left}
        best = max(left, key=claims.__getitem__)
        left.remove(best)
        chosen.append(best)
    return [by_harm[index] for index in sorted(chosen)]


def _claim(problem: Rankable, shown: Sequence[Rankable]) -> tuple[bool, float]:
    of_its_kind = sum(other.kind == problem.kind for other in shown)
    share = SAME_KIND[min(of_its_kind, len(SAME_KIND) - 1)]
    for other in shown:
        if other.repository_id == problem.repository_id and set(other.workflows) & set(problem.workflows):
            share *= SAME_KIND_AND_WORKFLOW if other.kind == problem.kind else SAME_WORKFLOW
    return problem.harm >= MINOR, problem.harm * share
