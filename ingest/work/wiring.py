"""The shape of a pipeline's tables. `settings.PIPELINE` names the one in force, as ROOT_URLCONF names the routes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Generic, Self, TypeVar

from django.conf import settings
from django.utils.module_loading import import_string

from ingest.work.queue import enqueue_all
from ingest.work.types import K, Piece, Task, WorkKind


class Event:
    """A fact that is new or different. Whoever stores the fact emits the event, and need not know what follows."""


E = TypeVar("E", bound=Event)


@dataclass(frozen=True)
class Handler(Generic[K]):
    kind: WorkKind[K]
    function: Callable[[Task[K]], None]


@dataclass(frozen=True)
class Route(Generic[E, K]):
    """An event leads to work of a kind. `pieces` says which, and may find none."""

    event: type[E]
    kind: WorkKind[K]
    pieces: Callable[[E], Iterable[Piece[K]]]


@dataclass(frozen=True)
class Pipeline:
    handlers: Sequence[Handler[Any]] = ()
    routes: Sequence[Route[Any, Any]] = ()
    periodic: Sequence[Callable[[], None]] = ()  # called every few seconds, for what time alone makes due

    def __add__(self, other: Self) -> "Pipeline":
        return Pipeline(
            handlers=[*self.handlers, *other.handlers],
            routes=[*self.routes, *other.routes],
            periodic=[*self.periodic, *other.periodic],
        )

    @cached_property
    def handlers_by_kind(self) -> dict[str, Handler[Any]]:
        return {handler.kind.name: handler for handler in self.handlers}

    @cached_property
    def kinds(self) -> list[WorkKind[Any]]:
        return [handler.kind for handler in self.handlers]


def pipeline() -> Pipeline:
    return _imported(settings.PIPELINE)


@cache
def _imported(name: str) -> Pipeline:
    return import_string(name)


def emit(*events: Event) -> None:
    """Enqueue all that these lead to. Call it in the transaction that stores the facts."""
    routes = pipeline().routes
    work: list[tuple[WorkKind[Any], Piece[Any]]] = []
    for event in events:
        for route in routes:
            if route.event is type(event):
                work.extend((route.kind, piece) for piece in route.pieces(event))
    enqueue_all(work)
