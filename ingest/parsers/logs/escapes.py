"""Removing colours from a whole block at once. A log can hold millions, which is too many to meet one at a time."""

import numpy as np
from numpy.typing import NDArray

MAX_PARAMETER_BYTES = 48  # two true colours and their styles
DENSE_BYTES_PER_SEQUENCE = 250  # cutting one out costs about what masking so many bytes does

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
    kept_starts = np.concatenate(([0], finals[is_whole] + 1))
    kept_ends = np.concatenate((starts[is_whole], [len(data)]))
    if len(starts) * DENSE_BYTES_PER_SEQUENCE > len(data):
        return octets[_mask_of(kept_starts, kept_ends)].tobytes()

    view = memoryview(data)
    return b"".join([view[start:end] for start, end in zip(kept_starts.tolist(), kept_ends.tolist(), strict=True)])


def _mask_of(starts: Indexes, ends: Indexes) -> NDArray[np.bool_]:
    """True within each range. The first begins at 0, and the mask ends with the last."""
    edges = np.column_stack((starts, ends)).ravel()
    is_inside = np.zeros(len(edges) - 1, np.bool_)
    is_inside[::2] = True
    return is_inside.repeat(np.diff(edges))


def _positions_of(opening: bytes, octets: Octets) -> Indexes:
    """Only those that at least one more byte follows."""
    positions = (octets[: -len(opening)] == opening[0]).nonzero()[0]
    for offset in range(1, len(opening)):
        positions = positions[octets[positions + offset] == opening[offset]]
    return positions


def _skip_parameters(octets: Octets, positions: Indexes) -> Indexes:
    for _ in range(MAX_PARAMETER_BYTES):
        is_parameter = _IS_PARAMETER.take(octets.take(positions, mode="clip"))
        if not np.count_nonzero(is_parameter):
            break
        positions += is_parameter
    return np.minimum(positions, len(octets) - 1)
