"""Trying everything that ciwatch depends on. Each check returns what it found, or raises the cure."""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from functools import partial
from io import BytesIO

from django.conf import settings
from django.db import connection
from django.utils import timezone

from ciwatch import database
from ciwatch.operations.repositories import missing_permissions
from dashboards.kit import words
from dashboards.notify import health
from dashboards.notify.channels import email
from dashboards.notify.config import Channel, channels, digest_recipients
from dashboards.reruns import policy
from dashboards.status import work
from dashboards.training.status import unmatched_entries
from ingest import config, mending, settings_file
from ingest.errors import UserError
from ingest.github import client, following
from ingest.github.description import refresh_repository
from ingest.models import FollowedName, Repository
from ingest.parsers.text import size_in_words
from ingest.storage import raw, s3
from ingest.variables import secret
from ingest.wandb import client as wandb
from ingest.wandb.config import WANDB, Wandb
from ingest.work.activity import activity

LOW_DISK_BYTES = 2**30
IDLE_AFTER = timedelta(minutes=10)  # many polls
REDIS_TIMEOUT_S = 5


class Caveat(UserError):
    """ciwatch works, with less."""


class State(StrEnum):
    OK = "ok"
    NOTE = "note"
    FAIL = "FAIL"


@dataclass
class Result:
    subject: str
    state: State
    text: str


def _configuration() -> str:
    settings_file.check()
    path = settings_file.path()
    return f"{path} is valid" if path.exists() else f"defaults, and what Settings holds; {path} is optional"


def _database() -> str:
    database.migrate()
    if connection.vendor == "postgresql" and not os.environ.get("CIWATCH_SECRET_KEY"):
        raise Caveat("PostgreSQL answers. On several hosts, give them all one CIWATCH_SECRET_KEY.")
    return f"{connection.display_name} answers and is migrated"


def _broker() -> str:
    if not settings.REDIS_URL:
        return "files in the data folder"
    import redis

    try:
        server = redis.Redis.from_url(
            settings.REDIS_URL, socket_timeout=REDIS_TIMEOUT_S, socket_connect_timeout=REDIS_TIMEOUT_S
        )
        server.ping()
    except (redis.RedisError, ValueError) as error:
        raise UserError(f"Redis does not answer ({type(error).__name__}); check REDIS_URL, and that it runs.") from None
    return "Redis answers"


def _raw_store() -> str:
    raw.put("doctor.zst", BytesIO(b"doctor"))
    raw.delete("doctor.zst")
    if store := config.RAW_STORE.get():
        return f"the bucket {store.bucket} can be written"
    free = shutil.disk_usage(settings.CIWATCH_HOME).free
    if free < LOW_DISK_BYTES:
        raise Caveat(f"Only {size_in_words(free)} are free; make room, or run `prune`.")
    return f"{size_in_words(free)} free in the data folder"


def _token() -> str:
    try:
        reply = following.patiently(lambda: client.get("/rate_limit"))
    except client.Refused:
        return "accepted; this server has no rate limit"
    core = reply.data["resources"]["core"]
    return f"accepted; {core['remaining']:,} of {core['limit']:,} requests are left"


def _repository(repository: Repository) -> str:
    caveats = missing_permissions(repository)
    last_poll = repository.listed_until or repository.added_at
    if not repository.paused and timezone.now() - last_poll > IDLE_AFTER:
        caveats.append("Nothing has polled it for ten minutes; start `up`, or `worker` and `beat`.")
    if caveats:
        raise Caveat(" ".join(caveats))

    state = "paused" if repository.paused else f"polled {words.ago(repository.listed_until)}"
    return f"every permission is there; {state}"


def _reruns(repository: Repository) -> str:
    following.patiently(partial(refresh_repository, repository))  # for what this very token may do
    if hindrance := policy.hindrance(repository):
        raise UserError(hindrance)
    return "on, and nothing is known against it; whether a fine-grained token may write shows only at the first one"


def _bucket(bucket: config.Bucket) -> str:
    fixed_prefix = bucket.keys[0].partition("{")[0]
    next(s3.objects(bucket, fixed_prefix), None)
    return "it can be listed"


def _wandb_project(settings: Wandb) -> str:
    try:
        newest = wandb.runs(settings.project, {}, size=1).runs
    except wandb.RateLimited as limit:
        raise Caveat(str(limit)) from None
    if not newest:
        raise Caveat("It can be read, but has no run; check that training logs to this project.")
    return f"it can be read; its newest run began {words.ago(newest[0].created_at)}"


def _mail() -> str:
    email.check_server()
    return "the mail server answers"


def _channel(channel: Channel, send_test: bool) -> str:
    if send_test:
        health.send_test(channel)
        return "it took a test message"

    found = _channel_settings(channel)
    state = health.health_of(channel)
    cure = "Once it is mended, run `doctor --send-test`."
    if state.error:
        raise UserError(f"Its last delivery failed ({state.description}). {state.error} {cure}")
    if state.problem:
        raise UserError(f"{state.problem} {cure}")
    return found


def _channel_settings(channel: Channel) -> str:
    if channel.type == "email":
        return _mail()
    secret(channel.url_variable)
    if channel.secret_env:
        secret(channel.secret_env)
    return "set up; try it with --send-test"


def _work() -> Iterator[Result]:
    """What Status says of the workers. It may be mended already, so only the checks above can fail."""
    if stalled := [each.stage for each in activity() if each.stalled]:
        text = f"Nothing was finished for five minutes in {', '.join(stalled)}; start `up`, or `worker` and `beat`."
        yield Result("work", State.NOTE, text)
    for trouble in (work.set_aside(), work.being_retried()):
        for piece in trouble.pieces:
            yield Result("work", State.NOTE, f"{piece.name}: {piece.error} {piece.tries_in_words}")
        if trouble.unlisted:
            yield Result("work", State.NOTE, f"and {trouble.unlisted:,} more")


def _try(subject: str, check: Callable[[], str]) -> Result:
    try:
        return Result(subject, State.OK, check())
    except Caveat as caveat:
        return Result(subject, State.NOTE, str(caveat))
    except UserError as error:
        return Result(subject, State.FAIL, str(error))


def examine(send_test: bool = False) -> Iterator[Result]:
    basics = [_try("configuration", _configuration), _try("database", _database)]
    yield from basics
    yield _try("broker", _broker)
    if any(result.state == State.FAIL for result in basics):  # the other checks need both
        return

    if problem := settings_file.stored_problem():
        yield Result("Settings", State.FAIL, problem)
    yield _try("raw logs", _raw_store)
    token = _try("GitHub token", _token)
    yield token
    if token.state == State.OK:
        for repository in Repository.objects.all():
            yield _try(repository.full_name, partial(_repository, repository))
            if policy.settings_for(repository).rerun:
                yield _try(f"re-runs in {repository.full_name}", partial(_reruns, repository))
    for followed in FollowedName.objects.exclude(problem="").order_by("name"):
        yield Result(followed.name, State.NOTE, followed.problem)
    for text in policy.unmatched_entries():
        yield Result("re-runs", State.NOTE, text)

    for bucket in config.BUCKETS.get():
        yield _try(f"bucket {bucket.bucket}", partial(_bucket, bucket))
    one_for_each_project = {entry.path: entry for entry in WANDB.get()}
    for entry in one_for_each_project.values():
        yield _try(f"W&B project {entry.project}", partial(_wandb_project, entry))
    for text in unmatched_entries():
        yield Result("W&B", State.NOTE, text)
    for name, channel in channels().items():
        yield _try(f"channel {name}", partial(_channel, channel, send_test))
    if digest_recipients():
        yield _try("digest", _mail)

    mending.try_again()  # the cure may lie outside ciwatch, as a permission does
    yield from _work()
