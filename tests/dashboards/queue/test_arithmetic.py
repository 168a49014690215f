import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.runners import prediction_error
from bench.simulated import fleets
from dashboards.queue import percentiles, replay
from dashboards.queue.machines import Demand, Machine
from dashboards.queue.spans import minus, union
from dashboards.queue.suspects import suspects

SPANS = st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50)), max_size=8).map(union)


@given(st.lists(st.integers(0, 400_000), min_size=1), st.integers(0, 100))
def test_percentiles_of_added_days_are_right_to_two_percent(waits, percent):
    (found,) = percentiles.percentiles(
        percentiles.combine([percentiles.pack(waits[::2]), percentiles.pack(waits[1::2])]), percent
    )
    assert found == pytest.approx(np.percentile(waits, percent), rel=0.02, abs=0.06)


@given(SPANS, SPANS)
def test_taking_spans_away(spans, holes):
    def points(some):
        return {point for start, end in some for point in range(start, end)}

    assert points(minus(spans, holes)) == points(spans) - points(holes)


@pytest.mark.parametrize(("servers", "load"), [(1, 0.5), (3, 0.7), (6, 0.75)])
def test_the_replay_agrees_with_erlangs_formula(servers, load):
    dice = random.Random(1)
    offered = servers * load
    now = 0
    demands = []
    for _ in range(200_000):
        now += dice.expovariate(offered / 1000)
        demands.append(Demand(now, "gpu", "any", duration=dice.expovariate(1 / 1000)))
    waiting = offered**servers / math.factorial(servers) / (1 - load)
    chance = waiting / (waiting + sum(offered**n / math.factorial(n) for n in range(servers)))
    machines = [Machine(str(n), frozenset({"gpu"})) for n in range(servers)]
    assert replay.mean_wait(demands, machines) == pytest.approx(1000 * chance / (servers - offered), rel=0.1)


@pytest.mark.parametrize("seed", range(8))
def test_the_wait_with_one_more_runner_is_predicted_within_a_fifth(seed):
    assert abs(prediction_error(seed)) <= 0.2


@pytest.mark.parametrize("seed", range(4))
def test_only_a_bad_machine_is_suspect(seed):
    assert [each.runner for each in suspects(fleets.health(seed, with_bad_machine=True))] == ["m0"]
    assert suspects(fleets.health(seed, with_bad_machine=False)) == []
