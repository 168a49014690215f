"""Trying everything that ciwatch depends on. Each check returns what it found, or raises the cure."""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from io import BytesIO

from django.conf import settings
from django.db import connection
from django.utils import timezone

from ciwatch import database
from dashboards.kit import words
from dashboards.notify.channels import SENDERS, email
from dashboards.notify.config import Channel, channels, digest_recipients
from dashboards.notify.message import Item, Message
from dashboards.notify.wording import Occasion
from ingest import config, settings_file
from ingest.errors import UserError
from ingest.github import client, following
from ingest.github.permissions import OPTIONAL
from ingest.models import Repository
from ingest.parsers.text import size_in_words
from ingest.storage import raw, s3

LOW_DISK = 2**30
IDLE_AFTER = timedelta(minutes=10)


class Caveat(UserError):
    """ciwatch works, with less."""


@dataclass
class Result:
    subject: str
    state: str  # ok, note or FAIL
    text: str


def _configuration() -> str:
    settings_file.check()
    path = settings_file.path()
    return f"{path} is valid" if path.exists() else f"defaults; {path} is optional"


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
        redis.Redis.from_url(settings.REDIS_URL, socket_timeout=5, socket_connect_timeout=5).ping()
    except (redis.RedisError, ValueError) as error:
        raise UserError(f"Redis does not answer ({type(error).__name__}); check REDIS_URL, and that it runs.") from None
    return "Redis answers"


def _raw_store() -> str:
    raw.put("doctor.zst", BytesIO(b"doctor"))
    raw.delete("doctor.zst")
    if store := config.RAW_STORE.get():
        return f"the bucket {store.bucket} can be written"
    if (free := shutil.disk_usage(settings.CIWATCH_HOME).free) < LOW_DISK:
        raise Caveat(f"Only {size_in_words(free)} are free; make room, or run `prune`.")
    return f"{size_in_words(free)} free in the data folder"


def _token() -> str:
    try:
        core = following.patiently(lambda: client.get("/rate_limit")).data["resources"]["core"]
    except client.Refused:
        return "accepted; this server has no rate limit"
    return f"accepted; {core['remaining']:,} of {core['limit']:,} requests are left"


def _repository(repository: Repository) -> str:
    following.patiently(partial(following.check_readable, repository.full_name))
    job = repository.job_set.order_by("-id").values_list("id", flat=True).first()
    paths = {"contents": "contents/.github", "pulls": "pulls", "runners": "actions/runners"}
    missing = []
    for feature, path in (paths | ({"annotations": f"check-runs/{job}/annotations"} if job else {})).items():
        try:
            following.patiently(partial(client.get, f"{repository.api_path}/{path}", per_page=1))
        except client.Refused as refusal:
            missing += [OPTIONAL[feature]] if refusal.status == 403 or feature == "runners" else []
    if not repository.paused and timezone.now() - (repository.listed_until or repository.added_at) > IDLE_AFTER:
        missing.append("Nothing has polled it for ten minutes; start `up`, or `worker` and `beat`.")
    if missing:
        raise Caveat(" ".join(missing))
    state = "paused" if repository.paused else f"polled {words.ago(repository.listed_until)}"
    return f"every permission is there; {state}"


def _bucket(bucket: config.Bucket) -> str:
    next(s3.objects(bucket, bucket.keys[0].partition("{")[0]), None)
    return "it can be listed"


def _mail() -> str:
    try:
        with email.connection():
            return "the mail server answers"
    except OSError as error:
        raise email.explained(error) from None


def _channel(channel: Channel, send_test: bool) -> str:
    if send_test:
        SENDERS[channel.type](
            channel, Message([Item(Occasion.TEST, "ciwatch can reach this channel")], channel.language)
        )
        return "it took a test message"
    if channel.type == "email":
        return _mail()
    for variable in filter(None, (channel.url_variable, channel.secret_env)):
        config.secret(variable)
    return "set up; try it with --send-test"


def _try(subject: str, check: Callable[[], str]) -> Result:
    try:
        return Result(subject, "ok", check())
    except UserError as error:
        return Result(subject, "note" if isinstance(error, Caveat) else "FAIL", str(error))


def examine(send_test: bool = False) -> Iterator[Result]:
    basics = [_try("configuration", _configuration), _try("database", _database)]
    yield from basics
    yield _try("broker", _broker)
    if any(result.state == "FAIL" for result in basics):  # the other checks need both
        return
    yield _try("raw logs", _raw_store)
    yield (token := _try("GitHub token", _token))
    for repository in Repository.objects.all() if token.state == "ok" else ():
        yield _try(repository.full_name, partial(_repository, repository))
    for bucket in config.BUCKETS.get():
        yield _try(f"bucket {bucket.bucket}", partial(_bucket, bucket))
    for name, channel in channels().items():
        yield _try(f"channel {name}", partial(_channel, channel, send_test))
    if digest_recipients():
        yield _try("digest", _mail)
