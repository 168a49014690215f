"""Advice is about the machines that belong now."""

import pytest

from ciwatch.demo.world import Step
from dashboards.queue.changes import last_change
from dashboards.queue.machine_answers import Answers
from dashboards.queue.machines import Demand, observe
from tests.support.building import ago, report

HOUR = 3600
DAY = 24 * HOUR


def history(before, after, changes_on=10, days=16):
    """Four jobs of an hour come together twice a day. Each letter is a machine."""
    demands = []
    for at in range(0, days * DAY, 12 * HOUR):
        names = before if at < changes_on * DAY else after
        for place in range(4):
            turn, number = divmod(place, len(names))
            demands.append(Demand(at, "gpu", names[number], turn * HOUR, HOUR))
    return demands


def answer(demands):
    return Answers(demands, observe(demands)).answer("gpu", demands)


def test_a_fleet_that_grew_is_not_told_to_grow():
    demands = history("a", "abcd")
    grown = answer(demands)
    assert (grown.advice, grown.present.wait_mean_s) == ("", 0)
    assert grown.wait_mean_s == grown.replay.as_is.wait_mean_s == 1.5 * HOUR * 10 / 16
    assert last_change(demands, observe(demands)).sentence == "The fleet has changed: b, c, d joined."


@pytest.mark.parametrize(("before", "after"), [("abcd", "a"), ("bc", "a")])
def test_a_fleet_that_shrank_is_advised_from_todays_wait(before, after):
    advice = answer(history(before, after)).advice
    assert advice.startswith("One more machine like a would cut the mean wait from 1 h 30 min to 30 min.")
    assert "since the fleet changed" in advice


def test_a_change_too_new_to_judge_leaves_no_advice():
    fresh = answer(history("a", "ab", changes_on=15))
    assert (fresh.since_change.waits, fresh.advice) == (None, "")


def test_a_steady_fleet_has_not_changed_nor_has_a_large_one_that_gained_a_machine():
    assert answer(history("ab", "ab")).since_change is None

    demands = [Demand(hour * HOUR, "gpu", f"m{hour % 20}", 0, 60) for hour in range(200)]
    assert answer([*demands, Demand(190 * HOUR, "gpu", "new", 0, 60)]).since_change is None


@pytest.mark.parametrize(("days_since", "told"), [(4, "12 jobs waited"), (1, "Too few jobs have run since")])
def test_the_pages_say_that_the_fleet_changed(project, client, days_since, told):
    for day in range(1, 7):
        for place in range(3):
            is_grown = day <= days_since
            runner = f"g{place}" if is_grown else "g0"
            wait_s = 0 if is_grown else 2940 * place
            project.push(ago(day, minutes=9 - place), Step("Work", 3000), labels=("big",), runner=runner, wait_s=wait_s)
    project.push(ago(0, hours=12), labels=("big",), runner="g1", wait_s=0)
    project.push(ago(0, hours=11), labels=("big",), runner="g1", wait_s=0)
    project.sync()

    [fleet] = report("queue")["fleets"]
    assert (fleet["advice"], fleet["replay_agrees"]) == ("", True)
    for path in ("/queue", "/queue/pool?pool=big", f"/queue/fleets/{fleet['id']}"):
        page = client.get(path).text
        assert "The fleet has changed: g1" in page
        assert told in page
        assert "would cut" not in page
    assert "The fleet has changed" in client.get("/queue/fleets").text
