"""The simulated GitHub and W&B, as the demo's last start left them.

Stored links hold their ports, so each takes its former port again. If that is in use, the links follow it to another.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import msgspec
from django.apps import apps
from django.conf import settings
from django.db import transaction
from django.db.models import CharField, JSONField, TextField, Value
from django.db.models.functions import Cast, Replace

from ciwatch.demo.loopback import url_at
from ciwatch.demo.record import Move, Record
from ciwatch.demo.server import SimulatedGitHub, Write
from ciwatch.demo.wandb_server import SimulatedWandb
from ciwatch.demo.world import World
from ingest.storage import raw


@contextmanager
def serving(world: World, record: Record) -> Iterator[None]:
    """Sets the variables that lead ciwatch to them."""
    with (
        SimulatedGitHub(world, port=record.github_port) as github,
        SimulatedWandb(world.training_runs, port=record.wandb_port) as wandb,
    ):
        _note_ports(record, github.port, wandb.port)
        _follow_moves(record)
        for write in record.writes:
            github.repeat(write)
        github.on_write = record.add_write

        os.environ.update(GITHUB_API_URL=github.url, WANDB_BASE_URL=wandb.url, WANDB_API_KEY=wandb.key)
        yield


def _note_ports(record: Record, github_port: int, wandb_port: int) -> None:
    with record.changing():
        for move in (Move(record.github_port, github_port), Move(record.wandb_port, wandb_port)):
            if move.old_port not in (0, move.new_port):
                record.moves.append(move)
        record.github_port = github_port
        record.wandb_port = wandb_port


def _follow_moves(record: Record) -> None:
    """A move is forgotten only once it is done, since doing it twice does no harm."""
    with record.changing():
        for move in record.moves:
            old = f"{url_at(move.old_port)}/"
            new = f"{url_at(move.new_port)}/"
            _replace_in_database(old, new)
            _replace_in_logs(old.encode(), new.encode())
            writes = msgspec.json.encode(record.writes).replace(old.encode(), new.encode())
            record.writes = msgspec.json.decode(writes, type=list[Write])
        record.moves = []


@transaction.atomic
def _replace_in_database(old: str, new: str) -> None:
    for model in apps.get_models():
        for field in model._meta.concrete_fields:
            if isinstance(field, CharField | TextField | JSONField):
                text = Cast(field.name, TextField())
                holding = model._base_manager.alias(as_text=text).filter(as_text__contains=old)
                holding.update(**{field.name: Cast(Replace(text, Value(old), Value(new)), field)})


def _replace_in_logs(old: bytes, new: bytes) -> None:
    """Or reading one again would bring its old links back."""
    folder = Path(settings.CIWATCH_HOME) / "raw"
    for path in list(folder.glob("*/logs/*.zst")):
        key = str(path.relative_to(folder))
        with raw.opened(key) as stream:
            log = stream.read()
        if old in log:
            raw.put(key, BytesIO(log.replace(old, new)))
