"""Simulated ranges of commits, in which one broke something."""

import random
from dataclasses import dataclass

from dashboards.bisection.search.belief import Question
from dashboards.bisection.search.noise import Failing, Levels, Noise, Reading, Verdict

FEWEST_COMMITS = 2
MOST_COMMITS = 100
HIGHEST_FLAKE_RATE = 0.2
PAST_RUNS = 60  # from which the flake rate is estimated
NOT_BUILDING = 0.05  # of commits, roughly, in stretches of one to three
LOST_RUNS = 0.02  # that a machine spoils

# As suspects. These shares are assumptions: the culprit leaves no clue in three breaks of ten.
CLUES = (12, 4, 1, 0.05)  # the weights of a strong clue, a weak one, none, and a commit to documents alone
CLUES_OF_CULPRIT = (0.5, 0.2, 0.29, 0.01)
CLUES_OF_OTHERS = (0.04, 0.1, 0.71, 0.15)


@dataclass(frozen=True)
class Kind:
    name: str
    has_suspects: bool = True
    is_hidden: bool = False  # the commit before the culprit does not build
    is_environment: bool = False
    miss: float = 0  # the chance that a broken commit passes
    step: float = 0  # of a benchmark, in standard deviations
    drift: float = 0  # by which both its levels may have moved since, likewise


class Break:
    def __init__(self, kind: Kind, seed: int) -> None:
        self.kind = kind
        self.dice = dice = random.Random(seed)
        self.commits = dice.randint(FEWEST_COMMITS, MOST_COMMITS)
        self.flake_rate = dice.uniform(0, HIGHEST_FLAKE_RATE)  # each flake has the break's own error
        self.onset = 0 if kind.is_environment else dice.randint(2 if kind.is_hidden else 1, self.commits)
        self.not_building = self._not_building()
        self.question = Question(self._weights(), self._known_noise())
        self.level = dice.uniform(-kind.drift, kind.drift) if kind.drift else 0

    def _not_building(self) -> set[int]:
        found: set[int] = set()
        for position in range(1, self.commits):
            if self.dice.random() < NOT_BUILDING / 2:
                found.update(range(position, position + self.dice.randint(1, 3)))
        found -= {self.onset - 1, self.onset, self.commits}
        return found | {self.onset - 1} if self.kind.is_hidden else found

    def _weights(self) -> list[float]:
        weights: list[float] = []
        for position in range(1, self.commits + 1):
            weights += self.dice.choices(CLUES, CLUES_OF_CULPRIT if position == self.onset else CLUES_OF_OTHERS)
        return weights if self.kind.has_suspects else [1.0] * self.commits

    def _known_noise(self) -> Noise:
        if self.kind.step:
            error = self.dice.gauss(0, 0.5)  # four runs gave the new level
            return Levels(good=0, bad=self.kind.step + error, spread=self.dice.uniform(0.8, 1.2))
        flakes = sum(self.dice.random() < self.flake_rate for _ in range(PAST_RUNS))
        return Failing(flake_rate=flakes / PAST_RUNS, failures_seen=self.dice.randint(1, 3))

    def run(self, position: int) -> Reading:
        if position in self.not_building or self.dice.random() < LOST_RUNS:
            return Reading(position, Verdict.SILENT)
        is_bad = position >= self.onset
        if isinstance(self.question.noise, Levels):
            return self.question.noise.read(position, self.dice.gauss(self.level + self.kind.step * is_bad, 1))
        fails = self.dice.random() < (1 - self.kind.miss if is_bad else self.flake_rate)
        return Reading(position, Verdict.BAD if fails else Verdict.GOOD)
