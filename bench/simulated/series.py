"""Nightly benchmark series with known shifts, under the kinds of noise that shared machines make."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

# From dice and a number of nights to noise with a spread of about 1.
Noise = Callable[[Generator, int], np.ndarray]


def _normal(dice: Generator, nights: int) -> np.ndarray:
    return dice.standard_normal(nights)


def _long_tailed(dice: Generator, nights: int) -> np.ndarray:
    return dice.gamma(4, 0.5, nights) - 2


def _two_modes(dice: Generator, nights: int) -> np.ndarray:
    """A slower machine takes the job one night in five."""
    return 0.45 * dice.standard_normal(nights) + 2.2 * (dice.random(nights) < 0.2)


def _spikes(dice: Generator, nights: int) -> np.ndarray:
    return dice.standard_normal(nights) + dice.uniform(10, 50, nights) * (dice.random(nights) < 0.025)


def _slow_moving(dice: Generator, nights: int) -> np.ndarray:
    return np.convolve(dice.standard_normal(nights + 3), [0.83, 0.47, 0.27, 0.13], "valid")


def _on_machines(dice: Generator, nights: int, stickiness: float) -> np.ndarray:
    """The usual machine, a slower one and a faster one. With that chance, a night keeps the last one's machine."""
    offsets = np.array([0, dice.uniform(1.5, 2.5), -dice.uniform(1, 2.5)])
    machines = dice.choice(len(offsets), nights, p=[0.7, 0.2, 0.1])
    for night in range(1, nights):
        if dice.random() < stickiness:
            machines[night] = machines[night - 1]
    return 0.3 * dice.standard_normal(nights) + offsets[machines]


def _three_modes(dice: Generator, nights: int) -> np.ndarray:
    return _on_machines(dice, nights, stickiness=0)


def _modes_in_runs(dice: Generator, nights: int) -> np.ndarray:
    return _on_machines(dice, nights, stickiness=0.4)


def _changing_spread(dice: Generator, nights: int) -> np.ndarray:
    """Spells of 30 nights, calm and five times as rough in turns."""
    spells = (np.arange(nights) + dice.integers(60)) // 30
    return dice.standard_normal(nights) * np.where(spells % 2, 1.4, 0.28)


PLAIN_NOISES = (_normal, _long_tailed, _two_modes, _spikes, _slow_moving)
ROUGH_NOISES = (_three_modes, _modes_in_runs, _changing_spread)  # the kinds that real histories show


def series(dice: Generator, noise: Noise, nights: int, shifts: list[int], sizes: tuple[float, float]) -> list[float]:
    """The spread is 0.5% to 3%. Each shift is up or down by `sizes` spreads, and by 3% at least."""
    spread = dice.uniform(0.005, 0.03)
    levels = np.full(nights, dice.lognormal(0, 5))
    for at in shifts:
        direction = dice.choice((-1, 1))
        size = max(0.03, spread * dice.uniform(*sizes))
        levels[at:] *= 1 + direction * size

    values = levels * (1 + spread * noise(dice, nights))
    return values.tolist()
