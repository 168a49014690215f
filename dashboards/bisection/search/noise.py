"""What one run says of its commit, given how much runs vary."""

from dataclasses import dataclass
from enum import StrEnum
from statistics import NormalDist
from typing import NamedTuple

LEAST_FLAKE_RATE = 0.01  # whatever history shows
RARE_MISS = 0.003  # the chance that a broken commit passes all the same

# What history says may not hold. These two keep a wrong assumption from ending in a confident answer.
FITFUL_SHARE = 0.1  # of breaks, which show in only some runs
FITFUL_MISS = 0.5
FLAKIER_SHARE = 0.03  # of jobs, which flake more than is known
FLAKIER_RATE = 0.3

DEGREES_OF_FREEDOM = 5  # of a benchmark's noise, whose tails are heavy
NOISIER_SHARE = 0.1  # of benchmarks, which vary more than is known
NOISIER_BY = 2.5


class Verdict(StrEnum):
    GOOD = "good"
    BAD = "bad"
    SILENT = "silent"  # it failed in another way, or did not run what is asked about


class Reading(NamedTuple):
    position: int  # 0 is the last good commit, and the range's length is the first one that was seen bad
    verdict: Verdict
    value: float | None = None  # of a benchmark


class Likelihood(NamedTuple):
    if_good: float
    if_bad: float


class Regime(NamedTuple):
    """One way in which runs may vary."""

    share: float  # before any run
    false_alarm: float  # the chance that a good commit looks bad
    miss: float  # that a bad one looks good
    spread: float = 0  # of a benchmark


@dataclass(frozen=True)
class Failing:
    """A job or a test."""

    flake_rate: float = 0  # of failing in this same way on a good commit
    failures_seen: int = 1  # since the break
    passes_seen: int = 0  # since the break, on commits that have it

    @property
    def chance_of_no_break(self) -> float:
        return self.flake_rate**self.failures_seen

    def regimes(self) -> list[Regime]:
        rate = max(self.flake_rate, LEAST_FLAKE_RATE)
        assumed = [
            Regime(1 - FITFUL_SHARE - FLAKIER_SHARE, rate, RARE_MISS),
            Regime(FITFUL_SHARE, rate, FITFUL_MISS),
            Regime(FLAKIER_SHARE, max(rate, FLAKIER_RATE), RARE_MISS),
        ]
        return [regime._replace(share=regime.share * self._fit(regime)) for regime in assumed]

    def _fit(self, regime: Regime) -> float:
        """The first failure is why anyone asks, and so says nothing. A long history counts as one of 20 runs."""
        failures = max(self.failures_seen - 1, 0)
        scale = 20 / max(20, failures + self.passes_seen)
        return (1 - regime.miss) ** (failures * scale) * regime.miss ** (self.passes_seen * scale)

    def likelihood(self, reading: Reading, regime: Regime) -> Likelihood:
        if reading.verdict == Verdict.BAD:
            return Likelihood(if_good=regime.false_alarm, if_bad=1 - regime.miss)
        return Likelihood(if_good=1 - regime.false_alarm, if_bad=regime.miss)


@dataclass(frozen=True)
class Levels:
    """A benchmark, before and after its change."""

    good: float
    bad: float
    spread: float  # the standard deviation of one run

    chance_of_no_break = 0.0

    @property
    def _step(self) -> float:
        return abs(self.bad - self.good)

    @property
    def usual_spread(self) -> float:
        """Even a series that has never varied may."""
        return max(self.spread, self._step / 20)

    def regimes(self) -> list[Regime]:
        spread = self.usual_spread
        return [self._regime(1 - NOISIER_SHARE, spread), self._regime(NOISIER_SHARE, spread * NOISIER_BY)]

    def _regime(self, share: float, spread: float) -> Regime:
        error = max(NormalDist(sigma=spread).cdf(-self._step / 2), RARE_MISS)
        return Regime(share, false_alarm=error, miss=error, spread=spread)

    def read(self, position: int, value: float) -> Reading:
        is_bad = abs(value - self.bad) < abs(value - self.good)
        return Reading(position, Verdict.BAD if is_bad else Verdict.GOOD, value)

    def likelihood(self, reading: Reading, regime: Regime) -> Likelihood:
        """Student's t, under which a value far from both levels says little."""
        assert reading.value is not None  # `read` made it

        def density(level: float, value: float) -> float:
            distance = min(abs(value - level) / regime.spread, 1e6)
            return (1 + distance**2 / DEGREES_OF_FREEDOM) ** (-(DEGREES_OF_FREEDOM + 1) / 2) / regime.spread

        return Likelihood(if_good=density(self.good, reading.value), if_bad=density(self.bad, reading.value))


Noise = Failing | Levels
