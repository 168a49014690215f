"""The capacity of pools of one-job runners."""

import random
from datetime import timedelta

import pytest

from bench.runners import infer_slots
from bench.simulated.pools import Pool, Shape
from ciwatch.demo.world import Step
from dashboards.queue import fleets
from dashboards.queue.capacity import CapacityKind, capacity_of
from dashboards.queue.machines import Demand
from dashboards.queue.models import Fleet
from dashboards.queue.slots import fleet as slots_fleet
from dashboards.queue.slots import groups, inference
from dashboards.queue.slots.occupancy import Occupancy
from tests.support.building import NOW, ago, report

HOUR = 3600
BEGINS = 1_800_000_000


def summary(demands, slots=None):
    pool = Occupancy(demands)
    limit = inference.given(pool, slots) if slots else inference.infer(pool)
    group = groups.Group(1, ["gpu"], [1], "", slots, NOW.date(), NOW.date(), 0)
    return slots_fleet.summarise(group, pool, limit)


def bursts(size, at_once, one_run=False, startup_s=20):
    """Each day, so many jobs of an hour come together."""
    demands = []
    for day in range(12):
        for place in range(size):
            wait = startup_s + place // at_once * (HOUR + startup_s)
            run_id = day if one_run else 100 * day + place
            demands.append(Demand(BEGINS + 24 * HOUR * day, "gpu", "pod", wait, HOUR, run_id=run_id))
    return demands


@pytest.fixture(autouse=True)
def _settings(home):
    """Pools are named by the settings."""


@pytest.mark.parametrize("shape", Shape)
def test_slots_are_right_or_not_given(shape):
    results = [infer_slots(seed, shape) for seed in range(8)]
    assert not any(result.is_wrong for result in results)
    assert all(result.error <= 0.2 for result in results if result.slots)

    if shape == Shape.FIXED:
        assert all(result.slots for result in results if result.was_full)
    if shape == Shape.ELASTIC:
        assert {result.kind for result in results} == {CapacityKind.ELASTIC}
    if shape == Shape.SHARED:
        assert {result.kind for result in results} == {CapacityKind.UNTOLD}


def test_the_order_of_the_jobs_decides_nothing():
    demands = Pool(1, Shape.OUTAGES).play()
    assert summary(demands) == summary(demands[::-1])


def test_a_slow_start_is_told_from_a_full_pool():
    full = summary(bursts(4, at_once=2, startup_s=600))
    assert (full.slots, full.startup_s, full.wait_for_slot_s) == (2, 600, (HOUR + 600) / 2)
    assert {each.slots: each.wait_mean_s for each in full.by_slots} == {1: 6900, 3: 1650, 4: 600}
    assert full.advice == "One more slot would cut the mean wait from 45 min to 28 min."

    slow = summary(bursts(8, at_once=8, startup_s=600))
    assert (slow.kind, slow.slots, slow.startup_s, slow.advice) == ("elastic", None, 600, "")
    assert slow.replay.one_more_runner == slow.replay.as_is


def test_a_pool_that_was_never_full_has_at_least_its_peak():
    fleet = summary(bursts(2, at_once=2))
    assert (fleet.kind, fleet.slots, fleet.size) == ("untold", None, "at least 2 slots")


def test_jobs_that_wait_only_behind_their_own_run_may_be_under_max_parallel():
    fleet = summary(bursts(6, at_once=2, one_run=True))
    assert (fleet.slots, fleet.slots_at_least, fleet.advice, fleet.replay.as_is.wait_mean_s) == (None, 2, "", None)
    assert summary(bursts(6, at_once=2, one_run=True), slots=2).advice.startswith("One more slot")


@pytest.mark.parametrize("slots", [1, 6])
def test_slots_that_the_jobs_contradict_get_no_advice(slots):
    fleet = summary(bursts(6, at_once=2), slots)
    assert (fleet.slots, fleet.replay_agrees, fleet.advice, fleet.utilisation) == (slots, False, "", None)


def test_a_large_pool_is_advised_the_fewest_slots_that_help():
    assert summary(bursts(40, at_once=20)).advice.startswith("5 more slots")


def delayed(shortest_s, longest_s):
    dice = random.Random(1)
    return [
        Demand(BEGINS + dice.uniform(0, 40 * HOUR), "gpu", "pod", dice.uniform(shortest_s, longest_s), HOUR, run_id=n)
        for n in range(100)
    ]


@pytest.mark.parametrize("slots", [None, 12])
@pytest.mark.parametrize("delays", [(1800, 10800), (3600, 3600), (10, 1400)])
def test_a_long_or_uneven_delay_is_no_start_up(delays, slots):
    fleet = summary(delayed(*delays), slots)
    assert (fleet.startup_s, fleet.slots, fleet.advice) == (None, slots, "")
    assert "approval, a concurrency group" in fleet.explanation
    assert "takes about" not in fleet.explanation
    assert "elastic" not in fleet.explanation


def test_slots_that_are_never_used_while_jobs_queue_are_pointed_out():
    fleet = summary(bursts(6, at_once=3), slots=8)
    assert "8 slots, yet never more than 3 jobs ran at once while others queued" in fleet.explanation
    assert fleet.startup_s == 20
    assert "as the settings say" in summary(bursts(3, at_once=3), slots=8).explanation


def test_an_untold_pool_has_a_next_step():
    for demands in (bursts(2, at_once=2), bursts(6, at_once=2, one_run=True), Pool(1, Shape.SHARED).play()):
        assert "set its slots in Settings" in summary(demands).explanation
    assert "set slots" not in summary(bursts(4, at_once=2)).explanation


def queue_up(project, labels, runner):
    """Seven times, three runs come together and one of them has to wait."""
    for day in range(1, 8):
        for place in range(3):
            options = {"labels": (labels[place % len(labels)],), "runner": f"{runner} {day}{place}"}
            at = ago(day, minutes=60 - place)
            project.push(at, Step("Work", 1800), wait_s=1700 if place == 2 else 10, **options)


def test_a_pools_slots_are_reported_and_the_settings_overrule_them(project, configure, client, monkeypatch):
    queue_up(project, ["arc"], "pod")
    project.sync()

    [fleet] = report("queue")["fleets"]
    assert (fleet["kind"], fleet["slots"], fleet["runners"], fleet["startup_s"]) == ("slots", 2, [], 10)
    assert fleet["replay"]["one_more_runner"]["wait_mean_s"] == 10
    assert (capacity_of("arc").slots, capacity_of("arc").replay_agrees, capacity_of("other")) == (2, True, None)
    for path in ("/", "/queue", "/queue/pool?pool=arc", "/queue/fleets", f"/queue/fleets/{fleet['id']}"):
        assert "One more slot would cut" in client.get(path).text

    with monkeypatch.context() as patch:
        patch.setattr(slots_fleet, "study", None)  # nothing has changed
        fleets.rebuild()

    configure("[[pools]]\nmatch = 'arc'\nslots = 5")
    project.sync(at=NOW + timedelta(minutes=2))
    [fleet] = report("queue")["fleets"]
    assert (fleet["slots"], fleet["replay_agrees"], fleet["advice"]) == (5, False, "")


def test_githubs_own_pools_share_one_limit_and_a_busy_one_is_studied_by_whole_days(project, monkeypatch):
    queue_up(project, ["ubuntu-latest", "windows-2022"], "GitHub Actions")
    project.sync()
    [fleet] = report("queue")["fleets"]
    assert (fleet["pools"], fleet["slots"], fleet["jobs"]) == (["ubuntu-latest", "windows-2022"], 2, 21)

    monkeypatch.setattr(groups, "WHOLE_DAYS_FROM", 10)
    fleets.rebuild()
    assert Fleet.objects.get().summary["jobs"] == 18
