"""S3-compatible stores."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from ingest.config import Store, secret
from ingest.errors import Unavailable, UserError

_VIRTUAL_ONLY = (".aliyuncs.com", ".bcebos.com")


def connect(store: Store) -> Any:
    keys = tuple(secret(name) if name else None for name in (store.access_key_env, store.secret_key_env))
    return _client(store, keys, os.getpid())


@lru_cache(maxsize=32)
def _client(store: Store, keys: tuple[str | None, ...], _process: int) -> Any:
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
    return boto3.session.Session(*keys).client("s3", store.region, endpoint_url=store.endpoint, config=config)


@contextmanager
def explaining_errors(store: Store) -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, ParamValidationError

    try:
        yield
    except ClientError as error:
        code, status = error.response["Error"].get("Code"), error.response["ResponseMetadata"]["HTTPStatusCode"]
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


def objects(store: Store, prefix: str) -> Iterator[dict[str, Any]]:
    from botocore.exceptions import ClientError

    with explaining_errors(store):
        for operation in ("list_objects_v2", "list_objects"):
            try:
                for page in connect(store).get_paginator(operation).paginate(Bucket=store.bucket, Prefix=prefix):
                    yield from page.get("Contents", [])
                return
            except ClientError as error:
                if operation == "list_objects" or error.response["ResponseMetadata"]["HTTPStatusCode"] not in (
                    400,
                    501,
                ):
                    raise
