"""Grouping the rows of numpy's record arrays, for tables that are too long for a loop."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.void]
Numbers = NDArray[np.int64]


def groups_of(*columns: NDArray[Any]) -> Numbers:
    """Numbers the rows from 0, with one number for those that agree in every column. The columns hold small numbers."""
    keys = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        keys = keys * (column.max(initial=0) + 1) + column
    return np.unique(keys, return_inverse=True)[1]


def sums(groups: Numbers, values: NDArray[Any]) -> Numbers:
    return np.bincount(groups, weights=values).astype(np.int64)


def summed(rows: Rows, groups: Numbers, columns: Sequence[str]) -> Rows:
    """A row for each group. Its other columns are those of any one of its rows."""
    members = np.zeros(groups.max(initial=-1) + 1, np.int64)
    members[groups] = np.arange(len(rows))

    totals = rows.take(members)
    for column in columns:
        totals[column] = sums(groups, rows[column])
    return totals
