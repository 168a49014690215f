"""A machine counts only while it belongs, and each pool of a fleet has its own answer."""

import math
import random
from datetime import timedelta

import pytest

from ciwatch.demo.world import Step
from dashboards.queue.advice import Trials
from dashboards.queue.capacity import capacity_of
from dashboards.queue.machine_fleet import standing_of
from dashboards.queue.machines import Demand, Machine, observe, unavailable_share
from dashboards.queue.membership import Silence, has_left
from dashboards.queue.replay import mean_wait, replay
from tests.support.building import ago, report

HOUR = 3600
DAY = 24 * HOUR


@pytest.mark.parametrize(
    ("days", "missed_jobs", "more", "left"),
    [
        (3, 500, {}, False),
        (5, 500, {}, True),
        (5, 2, {}, False),
        (15, 0, {}, True),
        (5, 500, {"is_listed": True}, False),
        (2, 0, {"is_listed": False}, True),
        (0.5, 20, {"served_for": timedelta(hours=1)}, True),
    ],
)
def test_who_has_left(days, missed_jobs, more, left):
    assert has_left(Silence(timedelta(days=days), missed_jobs, **more)) == left


def pairs(days_of_second, days=12):
    """Two jobs come together four times a day. Without the second machine, one of them waits for the other."""
    demands = []
    for at in range(0, days * DAY, 6 * HOUR):
        demands.append(Demand(at, "gpu", "first", 0, HOUR))
        if at // DAY in days_of_second:
            demands.append(Demand(at, "gpu", "second", 0, HOUR))
        else:
            demands.append(Demand(at, "gpu", "first", HOUR, HOUR))
    return demands


def test_a_machine_that_left_is_not_unavailable_and_no_replay_brings_it_back():
    demands = pairs(range(4))
    machines = observe(demands)
    assert [standing_of(machine, None) for machine in machines] == ["working", "left"]
    assert unavailable_share(demands, machines) == 0

    replays = Trials(demands, machines).replays_for({"gpu"})
    assert replays.as_is.wait_mean_s == replays.always_online.wait_mean_s == HOUR / 3
    assert (replays.one_more_runner.runner, replays.one_fewer_runner.runner) == ("first", "first")


@pytest.mark.parametrize(("days", "listed"), [(10, ()), (4, ("first", "second"))])
def test_a_machine_that_stopped_lately_or_is_still_listed_is_down(days, listed):
    demands = pairs(range(days))
    machines = observe(demands, listed)
    assert [standing_of(machine, None) for machine in machines] == ["working", "down"]
    assert unavailable_share(demands, machines) == 1


def test_an_added_machine_is_not_to_blame_for_the_queue_that_it_found():
    demands = [Demand(0, "gpu", "old", 0, 9 * HOUR), Demand(0, "gpu", "new", 5 * HOUR, HOUR)]
    assert unavailable_share(demands, observe(demands)) == 0


def test_a_pool_is_a_machine_short_while_its_last_one_is_replaced():
    demands = [Demand(at, "gpu", "old", 0, HOUR) for at in range(0, 2 * DAY, 6 * HOUR)]
    demands.append(Demand(2 * DAY, "gpu", "new", 5 * HOUR, HOUR))
    demands += [Demand(at, "gpu", "new", 0, HOUR) for at in range(3 * DAY, 9 * DAY, 6 * HOUR)]
    new, old = machines = observe(demands)
    assert old.left == new.joined == 2 * DAY
    assert unavailable_share(demands, machines) == 1


@pytest.mark.parametrize("seed", range(20))
def test_no_job_is_stranded_however_machines_come_and_go(seed):
    dice = random.Random(seed)
    demands = []
    for machine in range(dice.randint(2, 12)):
        pools = dice.sample("abc", dice.randint(1, 2))
        at = dice.uniform(0, 25 * DAY)
        for _ in range(dice.randint(3, 60)):
            wait = dice.expovariate(1 / HOUR)
            seconds = dice.uniform(60, HOUR)
            demands.append(Demand(at - wait, dice.choice(pools), f"m{machine}", wait, seconds))
            demands.append(Demand(at, dice.choice(pools), wait=dice.expovariate(1 / HOUR)))
            at += seconds + dice.expovariate(1 / HOUR)
    assert mean_wait(demands, observe(demands)) is not None


def test_a_replay_keeps_the_order_in_which_pools_were_served():
    demands = [Demand(0, "a", "m", 0, 100), Demand(1, "b", "m", 199, 100), Demand(2, "a", "m", 98, 100)]
    assert replay(demands, [Machine("m", frozenset("ab"))]) == {"a": [0, 98], "b": [199]}


def test_being_cancelled_early_puts_no_job_ahead():
    demands = [Demand(0, "a", "m", 0, 100), Demand(1, "a", "m", 199, 100), Demand(2, "a", wait=150)]
    assert replay(demands, [Machine("m", frozenset("a"))]) == {"a": [0, 99]}


def test_every_pool_is_offered_a_machine_that_takes_its_jobs():
    demands = [Demand(0, f"p{n}", f"m{n}", wait * (n + 1), n + 1) for n in range(7) for wait in range(3)]
    trials = Trials(demands, observe(demands))
    assert [trials.replays_for({f"p{n}"}).one_more_runner.runner for n in range(7)] == [f"m{n}" for n in range(7)]


def test_a_pools_page_names_its_own_machine_and_not_one_that_left(project, client):
    work = Step("Work", 3000)
    for day in range(1, 7):
        for place in range(3):
            project.push(ago(day, minutes=9 - place), work, labels=("big",), runner="wide", wait_s=2940 * place)
        for place in range(2):
            at = ago(day, hours=6, minutes=9 - place)
            project.push(at, work, labels=("rare",), runner="narrow", wait_s=2940 * place)
    project.push(ago(3, hours=9), labels=("big",), runner="narrow", wait_s=0)
    for day in (7, 8, 9):
        project.push(ago(day), labels=("big",), runner="gone", wait_s=0)
    project.sync()

    [fleet] = report("queue")["fleets"]
    assert (fleet["runners"], fleet["slots"]) == (["gone", "narrow", "wide"], 2)
    assert {answer["pool"]: answer["runners"] for answer in fleet["by_pool"]} == {
        "big": ["narrow", "wide"],
        "rare": ["narrow"],
    }
    page = client.get("/queue/pool", {"pool": "rare"}).text
    assert "One more machine like narrow would cut the mean wait from 24 min to 0 s" in page
    assert "2 machines" in client.get("/queue").text

    gone = capacity_of("big").machines[0]
    assert (gone.name, gone.pools, gone.outages) == ("gone", {"big"}, [])
    assert gone.joined < gone.left < math.inf
