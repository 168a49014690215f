"""How many runs a search will take, found by playing it."""

import random
from math import ceil
from statistics import mean
from typing import NamedTuple

from dashboards.bisection.search.belief import Belief, Question
from dashboards.bisection.search.noise import Levels, Noise, Reading, Regime, Verdict

PLAYS = 40
LONGEST_PLAY = 60  # runs


class Forecast(NamedTuple):
    """If every commit builds."""

    runs: float  # on average
    at_most: int  # in nine searches of ten


def forecast(question: Question) -> Forecast:
    dice = random.Random(0)
    cumulative = question.prior().cumsum()
    regimes = question.noise.regimes()

    lengths = []
    for play in range(PLAYS):
        onset = int(cumulative.searchsorted((play + 0.5) / PLAYS))  # evenly through the prior
        (regime,) = dice.choices(regimes, [each.share for each in regimes])
        readings: list[Reading] = []
        while len(readings) < LONGEST_PLAY and (position := Belief(question, readings).next_position) is not None:
            readings.append(_drawn(question.noise, regime, position, position >= onset, dice))
        lengths.append(len(readings))
    return Forecast(runs=mean(lengths), at_most=sorted(lengths)[ceil(0.9 * PLAYS) - 1])


def _drawn(noise: Noise, regime: Regime, position: int, is_bad: bool, dice: random.Random) -> Reading:
    if isinstance(noise, Levels):
        return noise.read(position, dice.gauss(noise.bad if is_bad else noise.good, regime.spread))
    fails = dice.random() < (1 - regime.miss if is_bad else regime.false_alarm)
    return Reading(position, Verdict.BAD if fails else Verdict.GOOD)
