"""The jobs that a roll-up counts, kept beside its count so that a link opens exactly those."""

import json
from collections.abc import Sequence

import numpy as np
from django.db import connection
from django.db.models import Q
from django.db.models.expressions import RawSQL

_ID = np.dtype("<i8")  # the stored form


def pack(ids: Sequence[int]) -> bytes:
    return np.array(ids, _ID).tobytes()


def newest_first(packed: bytes) -> list[int]:
    return np.sort(np.frombuffer(packed, _ID))[::-1].tolist()


def among(ids: list[int]) -> Q:
    """With one parameter for all, since a statement can take only so many."""
    if connection.vendor == "postgresql":
        return Q(pk__in=RawSQL("SELECT unnest(%s::bigint[])", [ids]))
    return Q(pk__in=RawSQL("SELECT value FROM json_each(%s)", [json.dumps(ids)]))
