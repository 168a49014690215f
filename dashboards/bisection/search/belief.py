"""A probability for each place where the trouble may begin, and the run that would teach most.

A range of n commits has n + 2 onsets. At 0 even the last good commit is bad now, so the environment changed. From 1 to
n that commit did it. At n + 1 no commit is bad any more. A run at some position is bad if the onset is at or before it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dashboards.bisection.search import anchors
from dashboards.bisection.search.noise import Levels, Noise, Reading, Verdict

SURE = 0.93  # most searches end well above it, since one run moves the belief a long way
EVEN_SHARE = 0.1  # of the commits' probability is spread evenly, since the suspects' ranks may mislead
USUAL_ENVIRONMENT_SHARE = 0.15
GONE_SHARE = 0.03  # of troubles, which have ended by themselves
SILENCES_TO_GIVE_UP = 2  # on a commit. One may be a machine's fault
SPEAKS_AFTER_SILENCE = 0.3
SPEAKS_BESIDE_SILENCE = 0.7  # commits that do not build come in stretches

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Question:
    weights: Sequence[float]  # of the commits as suspects, oldest first, on any scale
    noise: Noise
    environment_share: float = USUAL_ENVIRONMENT_SHARE
    sure: float = SURE  # the probability at which it stops

    def prior(self) -> Floats:
        """Of each onset."""
        weights = np.array(self.weights, dtype=float)
        even = np.full(len(weights), 1 / len(weights))
        ranked = weights / weights.sum() if weights.sum() else even
        commits = EVEN_SHARE * even + (1 - EVEN_SHARE) * ranked

        environment = min(max(self.environment_share, 0.02), 0.7)
        gone = min(GONE_SHARE + self.noise.chance_of_no_break, 0.25)
        return np.array([environment, *(commits * (1 - environment - gone)), gone])


class Onsets(NamedTuple):
    """Neighbours that no run can tell apart, because the commits between them do not build. Mostly there is one."""

    first: int
    last: int
    probability: float


class Belief:
    """It follows from the readings alone, in any order, so nothing else need be stored."""

    def __init__(self, question: Question, readings: Sequence[Reading]) -> None:
        self._commits = len(question.weights)
        self.noise = question.noise
        self._has_moved = False
        if isinstance(question.noise, Levels):
            self._has_moved = anchors.has_moved(question.noise, readings)
            self.noise = levels = anchors.of_today(question.noise, readings, self._commits)
            readings = [each if each.value is None else levels.read(each.position, each.value) for each in readings]

        self._readings = readings
        self._sure = question.sure
        self._regimes = self.noise.regimes()
        self._silences = Counter(each.position for each in readings if each.verdict == Verdict.SILENT)
        self._spoke = {each.position for each in readings if each.verdict != Verdict.SILENT}

        joint = np.outer([regime.share for regime in self._regimes], question.prior())
        for reading in readings:
            if reading.verdict != Verdict.SILENT:
                for row, regime in zip(joint, self._regimes, strict=True):
                    likelihood = self.noise.likelihood(reading, regime)
                    row[: reading.position + 1] *= likelihood.if_bad
                    row[reading.position + 1 :] *= likelihood.if_good
                joint /= joint.sum()
        self._joint = joint / joint.sum()
        self.of_onsets: Floats = self._joint.sum(axis=0)

    @property
    def likeliest(self) -> Onsets:
        if self._has_moved and self._commits not in self._spoke:
            return Onsets(0, self._commits + 1, 1)  # one end alone says nothing

        groups = []
        first = 0
        for onset in range(self._commits + 2):
            if not self._is_given_up(onset):
                groups.append(Onsets(first, onset, float(self.of_onsets[first : onset + 1].sum())))
                first = onset + 1
        return max(groups, key=lambda group: group.probability)

    @property
    def answer(self) -> Onsets | None:
        """None while runs are still needed."""
        return self.likeliest if self.next_position is None else None

    @property
    def next_position(self) -> int | None:
        if not self._readings:
            return 0  # this tells a change of code from one of the environment
        if self._has_moved and self._commits not in self._spoke and not self._is_given_up(self._commits):
            return self._commits
        if self.likeliest.probability >= self._sure:
            return self._missing_proof()
        worth = self._information() * [self._chance_of_speaking(position) for position in range(self._commits + 1)]
        return int(worth.argmax())

    def _missing_proof(self) -> int | None:
        """However likely, no commit is named unless it was seen bad, and the one before it good."""
        seen = {(each.position, each.verdict) for each in self._readings}
        likeliest = self.likeliest
        if likeliest.last <= self._commits and (likeliest.last, Verdict.BAD) not in seen:
            return likeliest.last
        if likeliest.first > 0 and (likeliest.first - 1, Verdict.GOOD) not in seen:
            return likeliest.first - 1
        return None

    def _information(self) -> Floats:
        """For each position, what a run there would tell of the onset, in nats."""
        false_alarms = np.array([regime.false_alarm for regime in self._regimes])
        misses = np.array([regime.miss for regime in self._regimes])
        of_onsets = np.maximum(self.of_onsets, 1e-300)
        looks_bad_if_bad = (1 - misses) @ self._joint / of_onsets
        looks_bad_if_good = false_alarms @ self._joint / of_onsets

        def expected(if_bad: Floats, if_good: Floats) -> Floats:
            up_to = np.cumsum(of_onsets * if_bad)[:-1]
            beyond = np.cumsum((of_onsets * if_good)[::-1])[::-1][1:]
            return up_to + beyond

        looks_bad = expected(looks_bad_if_bad, looks_bad_if_good)
        return _entropy(looks_bad) - expected(_entropy(looks_bad_if_bad), _entropy(looks_bad_if_good))

    def _is_given_up(self, position: int) -> bool:
        """One that has spoken can speak again, though not for ever."""
        allowed = SILENCES_TO_GIVE_UP * (2 if position in self._spoke else 1)
        return self._silences[position] >= allowed

    def _chance_of_speaking(self, position: int) -> float:
        if self._is_given_up(position):
            return 0
        if position in self._spoke:
            return 1
        if position in self._silences:
            return SPEAKS_AFTER_SILENCE
        is_beside_silence = position - 1 in self._silences or position + 1 in self._silences
        return SPEAKS_BESIDE_SILENCE if is_beside_silence else 1


def _entropy(chance: Floats) -> Floats:
    chance = np.clip(chance, 1e-12, 1 - 1e-12)
    return -chance * np.log(chance) - (1 - chance) * np.log1p(-chance)
