"""Removing colours from a whole block at once. A log can hold millions, which is too many to meet one at a time."""

import numpy as np
from numpy.typing import NDArray

MAX_PARAMETER_BYTES = 48  # two true colours and their styles

_ESCAPE = b"\x1b"
_SPELLED_ESCAPES = (b"^[[", b"\\033[")  # as `gh run view --log` and shell scripts leave them

Indexes = NDArray[np.int64]
Octets = NDArray[np.uint8]

_IS_PARAMETER = np.array([byte in b"0123456789;?" for byte in range(256)])
_IS_LETTER = np.array([bytes([byte]).isalpha() for byte in range(256)])
_IS_COLOUR_END = np.arange(256) == ord("m")


def without_escapes(data: bytes) -> bytes:
    if _ESCAPE in data:
        data = _without_sequences(data, _ESCAPE + b"[", _IS_LETTER).replace(_ESCAPE, b"")

    for spelling in _SPELLED_ESCAPES:
        # Only colours, since `^[[` also begins many regular expressions.
        if spelling[:1] in data:
            data = _without_sequences(data, spelling, _IS_COLOUR_END)

    return data


def _without_sequences(data: bytes, opening: bytes, is_final: NDArray[np.bool_]) -> bytes:
    octets = np.frombuffer(data, np.uint8)
    starts = _positions_of(opening, octets)
    if not len(starts):
        return data

    finals = _skip_parameters(octets, starts + len(opening))
    is_whole = is_final[octets[finals]]
    positions = starts[is_whole]
    finals = finals[is_whole]

    keep = np.ones(len(octets), np.bool_)
    while len(positions):
        keep[positions] = False
        is_unfinished = positions < finals
        positions = positions[is_unfinished] + 1
        finals = finals[is_unfinished]

    return octets[keep].tobytes()


def _positions_of(opening: bytes, octets: Octets) -> Indexes:
    """Only those that at least one more byte follows."""
    positions = np.flatnonzero(octets[: -len(opening)] == opening[0])
    for offset in range(1, len(opening)):
        positions = positions[octets[positions + offset] == opening[offset]]
    return positions


def _skip_parameters(octets: Octets, positions: Indexes) -> Indexes:
    last = len(octets) - 1
    for _ in range(MAX_PARAMETER_BYTES):
        can_advance = _IS_PARAMETER[octets[positions]] & (positions < last)
        if not can_advance.any():
            break
        positions[can_advance] += 1
    return positions
