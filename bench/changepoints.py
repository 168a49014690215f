"""The change-point detector on simulated series, beside Apache Otava and ruptures; then its speed on 10,000 series."""

import json
import os
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from bench.simulated.series import series
from dashboards.benchmarks.detection import detect

PEERS = ("apache-otava==0.8.0", "ruptures==1.1.10")
NEAR = 2  # nights
FIRST_NIGHT, NIGHTS, SHIFT_AT = 12, 50, 35
Detector = Callable[[list[list[float]]], list[list[int]]]


def ours(many: list[list[float]]) -> list[list[int]]:
    return [[shift.index for shift in detect(values).shifts] for values in many]


def peer(python: Path, name: str, many: list[list[float]]) -> list[list[int]]:
    command = [python, "-W", "ignore", Path(__file__).with_name("peers.py"), name]
    return json.loads(
        subprocess.run(command, input=json.dumps(many), stdout=subprocess.PIPE, text=True, check=True).stdout
    )


def hindsight_f1(detector: Detector, dice: np.random.Generator) -> float:
    lengths = dice.integers(40, 150, 200).tolist()
    truths = [
        sorted(dice.choice(range(12, nights - 10, 9), n % 3, replace=False).tolist())
        for n, nights in enumerate(lengths)
    ]
    found = detector([series(dice, n, nights, truths[n], (2, 8)) for n, nights in enumerate(lengths)])
    right = sum(
        any(abs(at - each) <= NEAR for each in said) for said, truth in zip(found, truths, strict=True) for at in truth
    )
    return 2 * right / sum(map(len, found + truths))


def false_alerts(detector: Detector, dice: np.random.Generator) -> float:
    """For each 1,000 nights, on steady series that are judged again every night."""
    nights, steady = range(FIRST_NIGHT, NIGHTS + 1), [series(dice, n, NIGHTS, [], (0, 0)) for n in range(100)]
    found, alerts = detector([values[:night] for values in steady for night in nights]), 0
    for start in range(0, len(found), len(nights)):
        said = sorted({at for changes in found[start : start + len(nights)] for at in changes})
        alerts += sum(not index or at - said[index - 1] > NEAR for index, at in enumerate(said))
    return 1000 * alerts / len(found)


def nights_to_alert(detector: Detector, dice: np.random.Generator) -> float:
    waits, shifted = range(1, 13), [series(dice, n, NIGHTS, [SHIFT_AT], (6, 10)) for n in range(50)]
    found = iter(detector([values[: SHIFT_AT + wait] for values in shifted for wait in waits]))
    return median(
        min([wait for wait in waits if any(abs(at - SHIFT_AT) <= NEAR for at in next(found))], default=np.inf)
        for _ in shifted
    )


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--alone", action="store_true", help="do not install and run the peers")
    options, detectors, scores = parser.parse_args(), dict[str, Detector](ciwatch=ours), {}
    if not options.alone:
        python = Path(os.environ["CIWATCH_HOME"]) / "peers/bin/python"
        subprocess.run([sys.executable, "-m", "venv", python.parent.parent], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *PEERS], check=True)
        detectors |= {name: partial(peer, python, name) for name in ("otava", "ruptures")}
    for name, detector in detectors.items():
        scores[name] = [
            each(detector, np.random.default_rng(options.seed))
            for each in (hindsight_f1, false_alerts, nights_to_alert)
        ]
        print(
            "{}: F1 {:.3f}, {:.1f} false alerts in 1,000 nights, a large shift alerted on night {}".format(
                name, *scores[name]
            )
        )
    dice = np.random.default_rng(options.seed)
    many = [series(dice, n, 365, [100, 250][: n % 3], (2, 8)) for n in range(10_000)]
    started = time.process_time()
    ours(many)
    print(f"10,000 series of 365 points: {(seconds := time.process_time() - started):.0f} s on one core")
    f1, noise, delay = scores["ciwatch"]
    return f1 >= 0.95 and noise <= 1 and delay <= 3 and seconds < 60
