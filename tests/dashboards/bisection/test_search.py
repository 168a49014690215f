"""The pure search: what it tries, what it believes, and when it stops."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench import bisection as bench
from dashboards.bisection.search import anchors
from dashboards.bisection.search.belief import Belief, Question
from dashboards.bisection.search.forecast import forecast
from dashboards.bisection.search.noise import Failing, Levels, Reading, Verdict

STEADY = Failing(failures_seen=5)


def search(question, onset, silent=()):
    readings = []
    while (position := Belief(question, readings).next_position) is not None:
        verdict = Verdict.SILENT if position in silent else Verdict.BAD if position >= onset else Verdict.GOOD
        readings.append(Reading(position, verdict))
        assert len(readings) < 150
    return Belief(question, readings).answer, readings


@given(st.data())
def test_without_noise_it_finds_any_onset_whatever_the_suspects_say_and_whatever_does_not_build(data):
    weights = data.draw(st.lists(st.floats(0, 100), min_size=1, max_size=30))
    onset = data.draw(st.integers(0, len(weights) + 1))
    silent = data.draw(st.sets(st.integers(0, len(weights)), max_size=2))
    answer, readings = search(Question(weights, STEADY, sure=0.999), onset, silent)

    assert readings[0].position == 0
    assert answer.first <= onset <= answer.last
    assert set(range(answer.first, answer.last)) <= silent


def test_a_range_in_which_nothing_builds_ends_with_no_commit_singled_out():
    answer, readings = search(Question([1] * 4, STEADY), 2, silent=range(5))
    assert (answer.first, answer.last, len(readings)) == (0, 5, 10)


def test_a_good_suspect_saves_runs_but_is_still_seen_bad_after_a_good_parent():
    weights = [1000 if position == 13 else 1 for position in range(1, 41)]
    answer, readings = search(Question(weights, STEADY), 13)
    assert (answer.first, answer.last) == (13, 13)
    assert sorted(readings) == [Reading(0, Verdict.GOOD), Reading(12, Verdict.GOOD), Reading(13, Verdict.BAD)]
    assert len(search(Question([1] * 40, STEADY), 13)[1]) > 5


def test_a_flaky_job_must_fail_more_often_to_be_believed():
    def runs(flake_rate):
        return len(search(Question([1] * 8, Failing(flake_rate, failures_seen=5)), 0)[1])

    assert runs(0.3) > runs(0)


def test_a_break_that_has_passed_since_needs_several_passes_of_the_parent():
    _answer, readings = search(Question([1, 1], Failing(failures_seen=4, passes_seen=3)), 2)
    assert readings.count(Reading(1, Verdict.GOOD)) >= 3


@given(st.lists(st.tuples(st.integers(0, 6), st.sampled_from(Verdict)), max_size=40), st.randoms())
def test_the_order_of_runs_does_not_matter_and_a_silent_one_says_nothing(pairs, dice):
    question = Question([1, 5, 1, 0, 2, 1], Failing(0.1))
    readings = [Reading(*pair) for pair in pairs]
    speaking = [each for each in readings if each.verdict != Verdict.SILENT]
    dice.shuffle(speaking)
    assert Belief(question, readings).of_onsets == pytest.approx(Belief(question, speaking).of_onsets)


def test_a_value_far_from_both_levels_says_little():
    levels = Levels(good=100, bad=90, spread=1)
    question = Question([1, 1], levels)
    assert Belief(question, [levels.read(1, 90.5)]).of_onsets[:2].sum() > 0.99
    assert Belief(question, [levels.read(1, 1e12)]).of_onsets == pytest.approx(question.prior(), abs=0.01)


def test_the_forecast_grows_with_the_range_and_the_noise():
    short, long, flaky = (
        forecast(Question([1] * commits, Failing(rate, 3))) for commits, rate in ((4, 0), (64, 0), (64, 0.2))
    )
    assert 2 < short.runs < long.runs < flaky.runs <= flaky.at_most


def test_on_simulated_ranges_it_beats_both_peers():
    ours, plain, repeated = (bench.score(method, bench.KINDS[0], range(200)) for method in bench.METHODS.values())
    assert ours.right >= 0.97 > 0.85 > plain.right
    assert ours.runs < 0.55 * repeated.runs


def measure(value_at):
    levels = Levels(good=66, bad=55, spread=0.2)
    question = Question([1] * 8, levels)
    readings = []
    while (position := Belief(question, readings).next_position) is not None:
        value = value_at(position)
        readings.append(Reading(position, Verdict.SILENT) if value is None else levels.read(position, value))
        assert len(readings) < 20
    belief = Belief(question, readings)
    return belief, readings


@given(st.floats(0.3, 3), st.integers(1, 8))
def test_a_benchmark_is_judged_by_todays_levels_however_they_have_moved(factor, culprit):
    belief, _readings = measure(lambda position: factor * (55 if position >= culprit else 66))
    assert belief.answer[:2] == (culprit, culprit)


@pytest.mark.parametrize(("value", "onset"), [(55, 0), (40, 0), (59, 0), (66, 9), (63, 9), (80, 9)])
def test_a_benchmark_with_no_step_today_is_measured_at_both_ends(value, onset):
    belief, readings = measure(lambda _position: value)
    assert belief.answer[:2] == (onset, onset)
    assert {0, 8} <= {each.position for each in readings}


def test_a_level_that_has_moved_says_nothing_if_the_other_end_cannot_be_measured():
    belief, _readings = measure(lambda position: None if position == 8 else 55)
    assert belief.answer[:2] == (0, 9)


def test_of_two_steps_the_larger_is_found_with_its_share():
    belief, readings = measure(lambda position: 1.05 * (66 if position < 3 else 59 if position < 7 else 55))
    assert belief.answer[:2] == (3, 3)
    assert anchors.share_of_change(belief.noise, readings, 2, 3) == pytest.approx(7 / 11)
