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
    noise = 1.05 * np.median(np.abs(np.diff(points)))  # the standard deviation, if the noise is normal
    penalty = 2.5 * np.log(len(points))
    segment_ends = Pelt("l1", min_size=3, jump=1).fit_predict(points / noise, penalty)
    return [int(end) for end in segment_ends[:-1]]


DETECTORS = {"otava": otava, "ruptures": ruptures}

if __name__ == "__main__":
    detector = DETECTORS[sys.argv[1]]
    changes = [detector(values) for values in json.load(sys.stdin)]
    json.dump(changes, sys.stdout)
