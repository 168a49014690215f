"""What the demo notes beside its database, so that its next start can simulate the same world."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from enum import StrEnum
from pathlib import Path

import msgspec
from django.conf import settings

from ciwatch.demo.server import Write
from ciwatch.demo.world import World, sha_of

_changing = threading.Lock()


class Pulled(StrEnum):
    """How much of the history ciwatch has been told to pull. Each is asked for once, so a removal lasts."""

    NOTHING = "nothing"
    FIRST_WINDOW = "first window"
    ALL = "all"


class Move(msgspec.Struct):
    """A simulated service found its port taken."""

    old_port: int
    new_port: int


class Record(msgspec.Struct):
    end: datetime  # of the story's history: the time of the first start
    fingerprint: str
    pulled: Pulled = Pulled.NOTHING
    github_port: int = 0
    wandb_port: int = 0
    moves: list[Move] = []  # that the stored links have yet to follow
    writes: list[Write] = []

    def save(self) -> None:
        draft = path().with_suffix(".part")
        draft.write_bytes(msgspec.json.encode(self))
        draft.replace(path())  # whole or not at all

    @contextmanager
    def changing(self) -> Iterator[None]:
        with _changing:
            yield
            self.save()

    def add_write(self, write: Write) -> None:
        with self.changing():
            self.writes.append(write)


def path() -> Path:
    return Path(settings.CIWATCH_HOME) / "story.json"


def load() -> Record:
    return msgspec.json.decode(path().read_bytes(), type=Record)


def fingerprint_of(world: World) -> str:
    """Of a story as it was told, before any write. Another release may tell another."""
    facts: list[object] = []
    for repository in world.repositories:
        facts.append((repository.id, repository.full_name))
        facts += [commit.sha for commit in repository.commits]
        facts += [(run.id, run.workflow.id, run.sha) for run in repository.runs.values()]
        facts += [(job.id, job.name, job.conclusion, job.completed.timestamp()) for job in repository.jobs.values()]
    return sha_of(facts)
