"""Lists that a log can fill only so far."""

from typing import Generic, TypeVar

T = TypeVar("T")


class Kept(Generic[T]):
    """What does not fit is left out, and noted once among the log's problems."""

    def __init__(self, noun: str, most: int, problems: list[str]) -> None:
        self.items: list[T] = []
        self.most = most
        self.problems = problems
        self.problem = f"Only the first {most:,} {noun} were read; make the job print fewer."

    @property
    def has_overflowed(self) -> bool:
        return self.problem in self.problems

    def add(self, item: T) -> None:
        if len(self.items) < self.most:
            self.items.append(item)
        elif not self.has_overflowed:
            self.problems.append(self.problem)
