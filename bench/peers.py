"""Runs another detector, in an environment of its own: series on standard input, their changes on standard output."""

import json
import sys

import numpy as np


def otava(values: list[float]) -> list[int]:
    """With its defaults."""
    from otava.analysis import compute_change_points

    return [int(change.index) for change in compute_change_points(values)[0]]


def ruptures(values: list[float]) -> list[int]:
    """PELT with its outlier-resistant L1 cost. It has no default penalty; this one grows with the log of the length."""
    from ruptures import Pelt

    points = np.array(values)
    noise = 1.05 * np.median(np.abs(np.diff(points)))
    return [
        int(at) for at in Pelt("l1", min_size=3, jump=1).fit_predict(points / noise, 2.5 * np.log(len(points)))[:-1]
    ]


if __name__ == "__main__":
    json.dump(list(map({"otava": otava, "ruptures": ruptures}[sys.argv[1]], json.load(sys.stdin))), sys.stdout)
