"""The change-point detector beside Apache Otava and ruptures, on simulated series and on real ones; then its speed."""

import json
import os
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from bench.histories import Detector, real_score
from bench.simulated.series import PLAIN_NOISES, ROUGH_NOISES, Noise, series
from dashboards.benchmarks.detection import MIN_CHANGE, detect, without_small

PEERS = ("apache-otava==0.8.0", "ruptures==1.1.10")
NEAR = 2  # nights by which a reported change may miss the true one
FIRST_NIGHT = 12
NIGHTS = 50
SHIFT_AT = 35
LONGEST_WAIT = 12

# Sizes of a shift, in spreads of the noise.
ANY_SHIFT = (2, 8)
LARGE_SHIFT = (6, 10)
NO_SHIFT = (0, 0)

# The targets, under plain noise.
LEAST_F1 = 0.95
MOST_FALSE_ALERTS = 1
MOST_NIGHTS_TO_ALERT = 3
MOST_SECONDS = 60


class Score(NamedTuple):
    f1: float
    false_alerts: float
    nights_to_alert: float

    def __str__(self) -> str:
        return (
            f"F1 {self.f1:.3f}, {self.false_alerts:.1f} false alerts in 1,000 nights, "
            f"a large shift alerted on night {self.nights_to_alert}"
        )


def ours(many: list[list[float]]) -> list[list[int]]:
    found = []
    for values in many:
        found.append([shift.index for shift in detect(values).shifts])
    return found


def peer(python: Path, name: str, many: list[list[float]]) -> list[list[int]]:
    command = [python, "-W", "ignore", Path(__file__).with_name("peers.py"), name]
    done = subprocess.run(command, input=json.dumps(many), stdout=subprocess.PIPE, text=True, check=True)

    # A peer that reported shifts too small for ciwatch to mention would be charged for them alone.
    reports = zip(many, json.loads(done.stdout), strict=True)
    return [without_small(np.array(values), changes, MIN_CHANGE) for values, changes in reports]


def install_peers() -> dict[str, Detector]:
    environment = Path(os.environ["CIWATCH_HOME"]) / "peers"
    python = environment / "bin" / "python"
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    subprocess.run([python, "-m", "pip", "install", "-q", *PEERS], check=True)
    return {name: partial(peer, python, name) for name in ("otava", "ruptures")}


def _pick(noises: Sequence[Noise], dice: np.random.Generator) -> Noise:
    return noises[dice.integers(len(noises))]


def _is_found(truth: int, reported: list[int]) -> bool:
    return any(abs(truth - at) <= NEAR for at in reported)


def hindsight_f1(detector: Detector, noises: Sequence[Noise], dice: np.random.Generator) -> float:
    lengths = dice.integers(40, 150, 200).tolist()
    truths = []
    for number, nights in enumerate(lengths):
        places = range(12, nights - 10, 9)
        shifts = dice.choice(places, size=number % 3, replace=False)
        truths.append(sorted(shifts.tolist()))
    many = [
        series(dice, _pick(noises, dice), nights, truth, ANY_SHIFT)
        for nights, truth in zip(lengths, truths, strict=True)
    ]

    right = 0
    reported_or_true = 0
    for reported, truth in zip(detector(many), truths, strict=True):
        right += sum(_is_found(at, reported) for at in truth)
        reported_or_true += len(reported) + len(truth)
    return 2 * right / reported_or_true


def _night_by_night(detector: Detector, many: list[list[float]], nights: range) -> list[list[list[int]]]:
    """For each series, what is reported on each of these nights."""
    beginnings = []
    for values in many:
        beginnings += [values[:night] for night in nights]
    found = detector(beginnings)
    return [found[start : start + len(nights)] for start in range(0, len(found), len(nights))]


def false_alerts(detector: Detector, noises: Sequence[Noise], dice: np.random.Generator) -> float:
    """For each 1,000 nights, on steady series that are judged again every night."""
    nights = range(FIRST_NIGHT, NIGHTS + 1)
    steady = [series(dice, _pick(noises, dice), NIGHTS, [], NO_SHIFT) for _ in range(100)]

    alerts = 0
    for reports in _night_by_night(detector, steady, nights):
        previous = -np.inf
        for at in sorted(set().union(*reports)):
            if at - previous > NEAR:  # a change that only moves a little is not alerted on again
                alerts += 1
            previous = at
    return 1000 * alerts / (len(steady) * len(nights))


def nights_to_alert(detector: Detector, noises: Sequence[Noise], dice: np.random.Generator) -> float:
    nights = range(SHIFT_AT + 1, SHIFT_AT + LONGEST_WAIT + 1)
    shifted = [series(dice, _pick(noises, dice), NIGHTS, [SHIFT_AT], LARGE_SHIFT) for _ in range(50)]

    waits = []
    for reports in _night_by_night(detector, shifted, nights):
        alerted = [wait for wait, reported in enumerate(reports, 1) if _is_found(SHIFT_AT, reported)]
        waits.append(min(alerted, default=np.inf))
    return median(waits)


def score(detector: Detector, noises: Sequence[Noise], seed: int) -> Score:
    return Score(
        f1=hindsight_f1(detector, noises, np.random.default_rng(seed)),
        false_alerts=false_alerts(detector, noises, np.random.default_rng(seed)),
        nights_to_alert=nights_to_alert(detector, noises, np.random.default_rng(seed)),
    )


def seconds_for_a_year_of_many(seed: int) -> float:
    dice = np.random.default_rng(seed)
    many = []
    for number in range(10_000):
        shifts = [100, 250][: number % 3]
        many.append(series(dice, _pick(PLAIN_NOISES, dice), 365, shifts, ANY_SHIFT))

    started = time.process_time()
    ours(many)
    return time.process_time() - started


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--alone", action="store_true", help="do not install and run the peers")
    parser.add_argument("--histories", type=Path, help='real series too, as JSON lines of {"id", "values"}')
    options = parser.parse_args()

    detectors: dict[str, Detector] = {"ciwatch": ours}
    if not options.alone:
        detectors |= install_peers()

    scores = {}
    for name, detector in detectors.items():
        scores[name] = score(detector, PLAIN_NOISES, options.seed)
        print(f"{name}, plain noise: {scores[name]}")
        print(f"{name}, rough noise: {score(detector, ROUGH_NOISES, options.seed)}")
        if options.histories:
            histories = [json.loads(line)["values"] for line in options.histories.read_text().splitlines()]
            print(f"{name}, real histories: {real_score(detector, histories)}")

    seconds = seconds_for_a_year_of_many(options.seed)
    print(f"10,000 series of 365 points: {seconds:.0f} s on one core")

    own = scores["ciwatch"]
    return (
        own.f1 >= LEAST_F1
        and own.false_alerts <= MOST_FALSE_ALERTS
        and own.nights_to_alert <= MOST_NIGHTS_TO_ALERT
        and seconds < MOST_SECONDS
    )
