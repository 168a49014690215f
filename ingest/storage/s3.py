"""S3-compatible stores."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ingest.config import Store
from ingest.errors import Unavailable, UserError
from ingest.storage.http import CHUNK_BYTES, each_in_time, in_time
from ingest.variables import secret

_VIRTUAL_ONLY = (".aliyuncs.com", ".bcebos.com")
_NO_SUCH_OPERATION = (400, 501)  # as stores that know only the older listing answer


class StoredObject(NamedTuple):
    key: str
    etag: str
    written_at: datetime
    size: int


def connect(store: Store) -> Any:
    access_key = secret(store.access_key_env) if store.access_key_env else None
    secret_key = secret(store.secret_key_env) if store.secret_key_env else None
    return _client(store, access_key, secret_key, os.getpid())


@lru_cache(maxsize=32)
def _client(store: Store, access_key: str | None, secret_key: str | None, _process: int) -> Any:
    """One for each process, since a forked one must not share its parent's connections."""
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config

    addressing = store.addressing
    if addressing == "auto" and (urlsplit(store.endpoint or "").hostname or "").endswith(_VIRTUAL_ONLY):
        addressing = "virtual"
    config = Config(
        signature_version=UNSIGNED if store.anonymous else store.signature,
        s3={"addressing_style": addressing},
        request_checksum_calculation="when_required",  # other stores reject AWS's newer checksums
        response_checksum_validation="when_required",
        retries={"total_max_attempts": 1},
        connect_timeout=10,
        read_timeout=30,
    )
    session = boto3.session.Session(access_key, secret_key)
    return session.client("s3", store.region, endpoint_url=store.endpoint, config=config)


@contextmanager
def explaining_errors(store: Store) -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, ParamValidationError

    try:
        yield
    except ClientError as error:
        code = error.response["Error"].get("Code")
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        if code == "NoSuchKey":
            raise FileNotFoundError(store.bucket) from None
        problem = Unavailable if status >= 500 or status == 429 else UserError
        raise problem(f"The bucket {store.bucket} answered {code}; check its name, keys and permissions.") from None
    except (NoCredentialsError, ParamValidationError):
        cure = "check its name, and set access_key_env and secret_key_env, or anonymous = true"
        raise UserError(f"The bucket {store.bucket} cannot be asked; {cure}.") from None
    except BotoCoreError as error:
        reason = type(error).__name__
        raise Unavailable(f"The bucket {store.bucket} cannot be reached ({reason}); check its endpoint.") from None


def objects(store: Store, prefix: str) -> Iterator[StoredObject]:
    from botocore.exceptions import ClientError

    with explaining_errors(store):
        try:
            yield from _listed(store, prefix, "list_objects_v2")
        except ClientError as error:
            if error.response["ResponseMetadata"]["HTTPStatusCode"] not in _NO_SUCH_OPERATION:
                raise
            yield from _listed(store, prefix, "list_objects")


def _listed(store: Store, prefix: str, operation: str) -> Iterator[StoredObject]:
    for page in connect(store).get_paginator(operation).paginate(Bucket=store.bucket, Prefix=prefix):
        for entry in page.get("Contents", []):
            yield StoredObject(
                key=entry["Key"], etag=entry["ETag"], written_at=entry["LastModified"], size=entry["Size"]
            )


def read(store: Store, key: str) -> bytes:
    with explaining_errors(store):
        with in_time():
            body = connect(store).get_object(Bucket=store.bucket, Key=key)["Body"]
        return b"".join(each_in_time(body.iter_chunks(CHUNK_BYTES)))
