"""The jobs that a roll-up counts, kept beside its count so that a link opens exactly those."""

from collections.abc import Sequence

import numpy as np

_ID = np.dtype("<i8")  # the stored form


def pack(ids: Sequence[int]) -> bytes:
    return np.array(ids, _ID).tobytes()


def unpack(packed: bytes) -> list[int]:
    return np.frombuffer(packed, _ID).tolist()
