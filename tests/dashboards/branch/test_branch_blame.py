"""Histories in which it is easy to blame the wrong person, or to call a red branch green."""

from datetime import timedelta

import pytest

from dashboards.branch.blame import blame
from dashboards.branch.green_time import _seconds_by_light
from dashboards.branch.renames import other_name
from dashboards.branch.rows import position_at
from dashboards.branch.rules import judge
from dashboards.branch.terms import WHOLE_RUN, Carried
from dashboards.suspects.rules.ranking import Ranking
from dashboards.verdicts.outside import sounds_outside
from ingest.github.lookups import CommitRange, RangeCommit
from tests.dashboards.branch.test_branch_rules import History, cell, sheet
from tests.support.building import NOW

SOLE = CommitRange([RangeCommit("c", "", "ann")], total=1)


def history(*runs):
    """Each is a cell, or a list of them."""
    return History([sheet(n, run if isinstance(run, list) else [run]) for n, run in enumerate(runs)])


def blamed(found):
    [broken] = found.breaks
    return blame(broken, SOLE, Ranking(named_author="ann"))


@pytest.mark.parametrize(("error", "author"), [(7, None), (None, None), (8, "ann")])
def test_a_failed_rerun_of_a_pass_clears_the_code_unless_its_error_is_another(error, author):
    found = history(cell("a", "."), cell("a", "X", had_passed=True, signature_id=error), cell("a", "X", signature_id=7))
    assert (found.red, found.lights) == ([("a", "c1", "c2")], ["green", "green", "red"])
    assert blamed(found).author == author


def test_a_failed_rerun_is_listed_only_while_it_is_the_latest_result():
    runs = [cell("a", "."), cell("a", "X", had_passed=True)]
    assert history(*runs).red == [("a", "c1", "c1")]

    found = history(*runs, cell("a", "."))
    assert (found.red, set(found.lights)) == ([], {"green"})


def test_a_pass_that_skips_the_failed_step_neither_mends_nor_narrows():
    passed, failed, spared = cell("a", "."), cell("a", "X", failed_step=5), cell("a", ".", skipped_steps=(5,))
    found = history(passed, spared, failed, spared, failed)
    assert (found.red, found.states[3]) == ([("a", "c0", "c2")], "still_red")
    assert history(failed, cell("a", ".", skipped_steps=(6,))).red == []


def test_a_job_that_is_often_left_out_stays_red():
    found = History(".. ._ .. ._ .X ._ ._ ._")
    assert (found.red, found.lights[-1]) == ([("b", "c2", "c4")], "red")


def test_a_dropped_job_is_remembered_until_it_passes():
    carried, dropped = Carried(), []
    for n, word in enumerate([".X", "._", "._", ".."]):
        carried = judge(carried, NOW, [sheet(n, word)]).carried
        dropped.append([each.job for each in carried.dropped])
    assert dropped == [[], [], ["b"], []]


def test_a_changed_error_is_not_the_first_authors():
    found = blamed(history(cell("a", "."), *(cell("a", "X", signature_id=error) for error in (1, 1, 2, 2))))
    assert found.author is None
    assert found.sentence.en.endswith("it failed on c1 with another, and this one first came on c3.")


def test_an_outside_error_names_nobody():
    assert blamed(history(cell("a", "."), cell("a", "X", is_outside=True))).author is None
    assert sounds_outside("HTTPError: 401 Client Error: Unauthorized for url: https://huggingface.co")
    assert sounds_outside("Unable to download artifact(s): Artifact has expired")
    assert not sounds_outside("attn.cu:401:5: error: expected ';' before '}' token")


@pytest.mark.parametrize(
    ("old", "new", "red"),
    [("..", "X", [("b (3.11)", "c1", "c2")]), (".X", "X", [("b (3.11)", "c0", "c1")]), (".X", ".", [])],
)
def test_a_job_keeps_its_history_under_a_new_version(old, new, red):
    assert history(*(cell("b (3.10)", letter) for letter in old), cell("b (3.11)", new)).red == red


def test_a_job_that_was_there_or_lies_beyond_another_is_no_new_name():
    assert other_name("b (3.10)", ["b (3.10)", "b (3.11)"], ["b (3.11)"]) is None
    assert other_name("b (3.9)", ["b (3.9)", "b (3.12)"], ["b (3.12)", "b (3.13)"]) is None


def test_a_success_without_jobs_mends_them_all():
    assert history(cell("a", "X"), cell(WHOLE_RUN, ".")).red == []


def test_a_push_under_several_hashes_has_no_commit_on_which_everything_passed():
    def part(n):
        return sheet(n, ".", workflow=1 + n % 3)._replace(created_at=NOW + timedelta(hours=n // 3))

    found = History([part(n) for n in range(12)] + [sheet(12, ".", workflow=4, event="schedule")])
    assert (set(found.states[1:]), found.lights[-1]) == ({"partial"}, "green")


def test_an_old_state_is_unknown():
    seconds = _seconds_by_light([(position_at(NOW), "green")], NOW, NOW + timedelta(days=150))
    assert seconds == {"green": 14 * 86400}
