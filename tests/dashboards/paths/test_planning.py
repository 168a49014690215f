from dataclasses import dataclass, field

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboards.paths.balance import balanced
from dashboards.paths.changes import Deal, Division, Sooner, Stopped, Traffic
from dashboards.paths.planning import median_s, plan, without_waiting_s
from dashboards.paths.plays import GreenRun, plays_of
from dashboards.paths.reshaping import since_last_reshaped
from dashboards.paths.simulation import Rival, simulate
from dashboards.paths.turns import taking_turns
from dashboards.queue.capacity import Capacity, CapacityKind, Member
from ingest.names import family
from tests.support.timed import minute, timed

DAY = 1440
EVEN = Division(fixed_s=600, is_fixed_known=True, tests={"one": 60, "other": 60})


@dataclass
class Known:
    divisions: dict
    checks: set = field(default_factory=set)

    def division_of(self, name):
        return self.divisions.get(name)

    def may_go_without(self, name, other):
        return other in self.checks


def plays(*runs):
    """A run a day. Each is its jobs by name: when it was created, for how long it ran, and its wait."""
    green = []
    for day, jobs in enumerate(runs):
        made = [
            timed(name, DAY * day + created, *times, pool=pool_of(name)) for name, (created, *times) in jobs.items()
        ]
        green.append(GreenRun(day, minute(DAY * day), made))
    return plays_of(green, family)


def pool_of(name):
    return "cpu" if name in ("lint", "build") else "gpu"


def slots(count):
    return [Capacity(CapacityKind.SLOTS, ["gpu"], count, startup_s=0, replay_agrees=True, start=0, end=0)]


def advised(jobs, known, limits=()):
    stages = plan(Traffic(plays(*[jobs] * 5)), limits, known).stages
    return [([change.names for change in stage.changes], stage.median_s / 60) for stage in stages]


@given(st.lists(st.lists(st.tuples(*[st.integers(0, 30)] * 3), min_size=1, max_size=7), min_size=1, max_size=4))
def test_with_nothing_changed_and_no_limit_a_replay_is_what_happened(drawn):
    played = plays(*({f"job {chr(97 + place)}": times for place, times in enumerate(run)} for run in drawn))
    assert [outcome.seconds for outcome in simulate(played, (), ())] == [play.measured_s for play in played]


def test_each_part_repeats_the_set_up_and_the_next_longest_job_then_decides():
    jobs = {"lint": (0, 5), "long": (5, 210), "other": (5, 150)}
    assert advised(jobs, Known({"long": EVEN})) == [([["long"]], 155)]
    assert advised(jobs, Known({"long": EVEN, "other": EVEN})) == [([["long"]], 155), ([["other"]], 115)]


def test_work_whose_tests_are_not_timed_is_not_taken_to_divide_exactly():
    assert advised({"long": (0, 110)}, Known({"long": Division(600, True)})) == [([["long"]], 65)]


def test_two_jobs_of_one_length_are_split_together():
    assert advised({"a": (0, 110), "b": (0, 109)}, Known({"a": EVEN, "b": EVEN})) == [([["a"], ["b"]], 60)]


def test_a_split_is_no_use_on_one_machine():
    jobs = {"long": (0, 110)}
    assert advised(jobs, Known({"long": EVEN}), slots(2)) == [([["long"]], 60)]

    found = plan(Traffic(plays(*[jobs] * 5)), slots(1), Known({"long": EVEN}))
    assert (found.stages, found.in_vain.median_s / 60) == ([], 120)


def test_the_other_half_waits_for_whatever_else_holds_the_pool():
    played = plays({"long": (0, 110)})
    rival = Rival(minute(-1).timestamp(), "gpu", 31 * 60)
    assert median_s(Deal({"long": EVEN}, 2).applied_to(Traffic(played, [rival])), slots(2)) == 90 * 60

    gave_up = rival._replace(gives_up_at=minute(10).timestamp())
    assert median_s(Deal({"long": EVEN}, 2).applied_to(Traffic(played, [gave_up])), slots(2)) == 70 * 60


def test_a_machine_takes_only_its_own_pools_while_it_is_there_and_up():
    down = [(minute(-5).timestamp(), minute(20).timestamp())]
    machines = [
        Member("other", frozenset({"npu"}), 0, None, []),
        Member("gone", frozenset({"gpu"}), 0, minute(-1).timestamp(), []),
        Member("down", frozenset({"gpu"}), 0, None, down),
    ]
    fleet = Capacity(CapacityKind.MACHINES, ["gpu", "npu"], 2, 0, True, 0, 0, machines)
    assert median_s(Traffic(plays({"long": (0, 100)})), [fleet]) == 120 * 60


def test_one_long_test_cannot_be_split():
    division = Division(600, True, tests={"long": 5700, "short": 300})
    assert advised({"job": (0, 110)}, Known({"job": division})) == []


def test_uneven_shards_are_evened_out_before_any_is_added():
    division = Division(600, True, tests={f"test {number}": 600 for number in range(12)})
    jobs = {"t (shard 1)": (0, 110), "t (shard 2)": (0, 30), "other": (0, 68)}
    (stage,) = plan(Traffic(plays(*[jobs] * 5)), (), Known({"t (*)": division})).stages
    assert (stage.changes[0].factor, stage.median_s / 60) == (1, 70)


def test_a_job_that_starts_sooner_still_waits_for_its_other_needs():
    jobs = {"build": (0, 10), "lint": (0, 30), "long": (30, 60)}
    assert advised(jobs, Known({}, checks={"lint"})) == [([["long"]], 70)]
    assert advised(jobs, Known({})) == []


def test_a_job_that_once_went_ahead_of_another_does_not_need_it():
    usual = {"build": (0, 10), "lint": (0, 30), "long": (30, 60)}
    traffic = Traffic(plays(usual, usual, usual | {"build": (0, 40)}))
    assert median_s(Sooner(["long"], "lint").applied_to(traffic), ()) == 60 * 60


def test_a_job_that_starts_sooner_also_runs_where_the_check_fails():
    stopped = [Stopped(frozenset({"lint"}), {"lint": 7.0}), Stopped(frozenset({"lint", "long"}), {"long": 9.0})]
    traffic = Traffic(plays({"lint": (0, 30), "long": (30, 60)}), stopped=stopped)
    assert Sooner(["long"], "lint").applied_to(traffic).rivals == [Rival(7.0, "gpu", 3600, "long")]


def test_a_matrix_takes_turns_if_its_late_jobs_start_as_others_end():
    assert taking_turns(plays({"t (a)": (0, 30), "t (b)": (0, 30, 30), "t (c)": (0, 30, 60)})) == {"t"}
    assert taking_turns(plays({"t (a)": (0, 30), "t (b)": (0, 30, 12)})) == set()


def test_without_waiting_only_running_is_left():
    assert without_waiting_s(plays({"lint": (0, 5, 10), "long": (15, 60, 100)})) == 65 * 60


@pytest.mark.parametrize(
    ("history", "kept"),
    [
        ("wwwwwwwwhhhh", 4),  # it was split
        ("wwwwwwwwwwwh", 12),  # one pull request tries a split
        ("wxwxxwxwwxwx", 12),  # it runs only for some changes
        ("xxxxxxwwwwww", 6),  # it is new
        ("nnnnnnnnwwww", 4),  # it no longer needs the lint
        ("wwwwwwqqqqqq", 6),  # it became quick
        ("wwwwwwwwwwqq", 12),
        ("nnnnnnnnnccc", 12),  # its pool is crowded
        ("wqwqqwwqwqwq", 12),
    ],
)
def test_runs_from_before_a_long_job_came_or_went_are_left_out(history, kept):
    shapes = {"w": {"t": (0, 100)}, "h": {"t (shard 1)": (0, 55), "t (shard 2)": (0, 55)}, "x": {}}
    shapes |= {"n": {"t": (20, 100)}, "c": {"t": (20, 100, 600)}, "q": {"t": (0, 40)}}
    assert len(since_last_reshaped(plays(*({"lint": (0, 20)} | shapes[each] for each in history)))) == kept


@given(st.lists(st.floats(0, 1000), max_size=40), st.integers(1, 8))
def test_every_test_is_dealt_once_and_no_part_is_longer_by_more_than_its_shortest_test(seconds, count):
    tests = {f"test {place}": each for place, each in enumerate(seconds)}
    parts = balanced(tests, count)
    assert sorted(test for part in parts for test in part.tests) == sorted(tests)
    least = min(part.seconds for part in parts)
    assert all(part.seconds - tests[part.tests[-1]] <= least + 1e-6 for part in parts if part.tests)
