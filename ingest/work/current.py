"""The priority of the piece that this thread is working on. A command or a page has none."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_priority: ContextVar[int | None] = ContextVar("priority", default=None)


def current_priority() -> int | None:
    return _priority.get()


@contextmanager
def working_at(priority: int | None) -> Iterator[None]:
    earlier = _priority.set(priority)
    try:
        yield
    finally:
        _priority.reset(earlier)
