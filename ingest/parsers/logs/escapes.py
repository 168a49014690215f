"""Removing colours from a whole block at once. A log can hold millions, which is too many to meet one at a time."""

import numpy as np
from numpy.typing import NDArray

MAX_PARAMETER_BYTES = 48  # two true colours and their styles
DENSE_BYTES_PER_SEQUENCE = 250  # cutting one out costs about what masking so many bytes does
SPARSE_BYTES_PER_FIND = 4000  # numpy looks at so many in the time of a few calls of `find`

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
    starts = _positions_of(opening, data)
    if not len(starts):
        return data

    finals = _skip_parameters(octets, starts + len(opening))
    is_whole = is_final[octets[finals]]
    kept_starts = np.concatenate(([0], finals[is_whole] + 1))
    kept_ends = np.concatenate((starts[is_whole], [len(data)]))
    if len(starts) * DENSE_BYTES_PER_SEQUENCE > len(data):
        return octets[_mask_of(kept_starts, kept_ends)].tobytes()

    return b"".join([data[start:end] for start, end in zip(kept_starts.tolist(), kept_ends.tolist(), strict=True)])


def _mask_of(starts: Indexes, ends: Indexes) -> NDArray[np.bool_]:
    """True within each range. The first begins at 0, and the mask ends with the last."""
    edges = np.column_stack((starts, ends)).ravel()
    is_inside = np.zeros(len(edges) - 1, np.bool_)
    is_inside[::2] = True
    return is_inside.repeat(np.diff(edges))


def _positions_of(opening: bytes, data: bytes) -> Indexes:
    """Only those that at least one more byte follows."""
    octets = np.frombuffer(data, np.uint8)
    positions = _positions_of_byte(opening[0], data, max(len(data) - len(opening), 0))
    for offset in range(1, len(opening)):
        positions = positions[octets[positions + offset] == opening[offset]]
    return positions


def _positions_of_byte(byte: int, data: bytes, end: int) -> Indexes:
    """A few are found soonest one by one, and many by looking at every byte."""
    positions: list[int] = []
    position = -1
    for _ in range(end // SPARSE_BYTES_PER_FIND):
        position = data.find(byte, position + 1, end)
        if position < 0:
            return np.array(positions, np.int64)
        positions.append(position)
    return (np.frombuffer(data, np.uint8, end) == byte).nonzero()[0]


def _skip_parameters(octets: Octets, positions: Indexes) -> Indexes:
    for _ in range(MAX_PARAMETER_BYTES):
        is_parameter = _IS_PARAMETER.take(octets.take(positions, mode="clip"))
        if not np.count_nonzero(is_parameter):
            break
        positions += is_parameter
    return np.minimum(positions, len(octets) - 1)
