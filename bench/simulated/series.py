"""Nightly benchmark series with known shifts, under the kinds of noise that shared machines make."""

import numpy as np
from numpy.random import Generator

NOISES = ("normal", "long-tailed", "two modes", "spikes", "slow-moving")


def _noise(dice: Generator, kind: str, nights: int) -> np.ndarray:
    """With a spread of about 1."""
    white = dice.standard_normal(nights)
    if kind == "long-tailed":
        return dice.gamma(4, 0.5, nights) - 2
    if kind == "two modes":  # a slower machine takes the job one night in five
        return 0.45 * white + 2.2 * (dice.random(nights) < 0.2)
    if kind == "spikes":
        return white + dice.uniform(10, 50, nights) * (dice.random(nights) < 0.025)
    if kind == "slow-moving":
        return np.convolve(dice.standard_normal(nights + 3), [0.83, 0.47, 0.27, 0.13], "valid")
    return white


def series(dice: Generator, number: int, nights: int, shifts: list[int], sizes: tuple[float, float]) -> list[float]:
    """The spread is 0.5% to 3%. Each shift is up or down by `sizes` spreads, and by 3% at least."""
    spread = dice.uniform(0.005, 0.03)
    levels = np.full(nights, dice.lognormal(0, 5))
    for at in shifts:
        direction = dice.choice((-1, 1))
        size = max(0.03, spread * dice.uniform(*sizes))
        levels[at:] *= 1 + direction * size

    noise = _noise(dice, NOISES[number % len(NOISES)], nights)
    values = levels * (1 + spread * noise)
    return values.tolist()
