"""The settings and secrets that were entered in the browser.

A page asks for settings thousands of times, so each process keeps a copy. It calls `refresh` as it starts, and before
each request and each piece of work. A process that never opens the database, as that of `inspect`, has none.
"""

from base64 import urlsafe_b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from django.db import connection, transaction
from django.utils.crypto import salted_hmac

from ingest.models import StoredSettings

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

_REVISION = "SELECT revision FROM ingest_storedsettings"  # the ORM would take ten times as long


@dataclass(frozen=True, eq=False)
class Snapshot:
    revision: str = ""
    sections: Mapping[str, Any] = field(default_factory=dict)
    secrets: Mapping[str, str | None] = field(default_factory=dict, repr=False)  # None if another key encrypted it


_current = Snapshot()


def current() -> Snapshot:
    return _current


def refresh() -> None:
    global _current
    with connection.cursor() as cursor:
        cursor.execute(_REVISION)
        (revision,) = cursor.fetchone() or ("",)
    if revision == _current.revision:
        return

    row = StoredSettings.objects.first() or StoredSettings()
    secrets = {name: _decrypted(text) for name, text in row.secrets.items()}
    _current = Snapshot(row.revision, row.sections, secrets)


@contextmanager
def changing() -> Iterator[StoredSettings]:
    """The row, locked in a transaction. An exception leaves it as it was."""
    with transaction.atomic():
        row, _ = StoredSettings.objects.select_for_update().get_or_create(pk=StoredSettings.ONLY)
        yield row
        row.revision = uuid4().hex
        row.save()
    refresh()


def encrypted(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode()


def _decrypted(text: str) -> str | None:
    from cryptography.fernet import InvalidToken

    try:
        return _cipher().decrypt(text).decode()
    except InvalidToken:
        return None


def _cipher() -> "Fernet":
    from cryptography.fernet import Fernet  # most commands never need it

    key = salted_hmac("ciwatch.stored-secrets", "", algorithm="sha256").digest()
    return Fernet(urlsafe_b64encode(key))
