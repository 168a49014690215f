"""The raw bytes of every log and file, compressed, on disk or in a bucket. `reparse` works from these."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile, SpooledTemporaryFile
from typing import IO

import zstandard
from django.conf import settings

from ingest.config import RAW_STORE
from ingest.errors import Unavailable
from ingest.storage import s3
from ingest.storage.http import IN_MEMORY_BYTES


def _path(key: str) -> Path:
    return Path(settings.CIWATCH_HOME) / "raw" / key


def put(key: str, source: IO[bytes]) -> None:
    with SpooledTemporaryFile(IN_MEMORY_BYTES) as packed:
        zstandard.ZstdCompressor(level=3).copy_stream(source, packed)
        packed.seek(0)
        put_packed(key, packed)


def put_packed(key: str, packed: IO[bytes]) -> None:
    if store := RAW_STORE.get():
        with s3.explaining_errors(store):
            s3.connect(store).put_object(Bucket=store.bucket, Key=key, Body=packed)
        return
    path = _path(key)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=path.parent, suffix=".part", delete=False, buffering=0) as partial:
            try:
                shutil.copyfileobj(packed, partial)
                os.replace(partial.name, path)  # whole or not at all
            finally:
                Path(partial.name).unlink(missing_ok=True)
    except OSError as error:
        raise Unavailable(f"Raw logs cannot be written ({error.strerror}); free some space, or run `prune`.") from None


@contextmanager
def opened_packed(key: str) -> Iterator[IO[bytes]]:
    """Files written before a bucket was configured are still found on disk."""
    store = RAW_STORE.get()
    if not store or _path(key).exists():
        with _path(key).open("rb") as file:
            yield file
        return
    with (
        s3.explaining_errors(store),
        closing(s3.connect(store).get_object(Bucket=store.bucket, Key=key)["Body"]) as body,
    ):
        yield body


@contextmanager
def opened(key: str) -> Iterator[IO[bytes]]:
    with opened_packed(key) as packed, zstandard.ZstdDecompressor().stream_reader(packed, closefd=False) as stream:
        yield stream


def delete_folder(name: str) -> None:
    """Every key under it, whether or not a row knows of it."""
    with suppress(FileNotFoundError):
        shutil.rmtree(_path(name))
    if store := RAW_STORE.get():
        for stored in s3.objects(store, f"{name}/"):
            delete(stored.key)


def delete(key: str) -> None:
    _path(key).unlink(missing_ok=True)
    if store := RAW_STORE.get():
        with s3.explaining_errors(store):
            s3.connect(store).delete_object(Bucket=store.bucket, Key=key)
