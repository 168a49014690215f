"""How commits stand, and since when a job is red. A history is a word for each commit, and a letter for each job."""

from datetime import timedelta

import pytest

from dashboards.branch import folding
from dashboards.branch.blame import blame
from dashboards.branch.rules import judge
from dashboards.branch.streaks import breaks_among, failures_needed
from dashboards.branch.terms import RED, Carried, Cell, JobState, Sheet
from dashboards.suspects.rules.ranking import Ranking
from ingest.github.lookups import CommitRange, RangeCommit
from tests.support.building import NOW

STATES = dict(
    zip(
        ".XIRFAUCS",
        ("passed", "failed", "infrastructure", "running", "follows", "allowed", "untested", "cancelled", "skipped"),
        strict=True,
    )
)


def cell(job, letter, **more):
    state = JobState(STATES[letter])
    return Cell(job, state, failures=int(state in (*RED, JobState.ALLOWED)), **more)


def sheet(commit, cells, workflow=1, event="push", hours_apart=1):
    """`_` is a job that the run does not have."""
    if isinstance(cells, str):
        cells = [cell("abcd"[n], letter, in_tests=letter == "X") for n, letter in enumerate(cells) if letter != "_"]
    is_finished = all(each.state != JobState.RUNNING for each in cells)
    at = NOW + timedelta(hours=commit * hours_apart)
    return Sheet(commit, workflow, f"c{commit}", commit, event, at, is_finished, cells)


class History:
    def __init__(self, sheets, **options):
        if isinstance(sheets, str):
            sheets = [sheet(n, word, **options) for n, word in enumerate(sheets.split())]
        self.states, self.lights, carried = [], [], Carried()
        for position in sorted({each.position for each in sheets}):
            own = [each for each in sheets if each.position == position]
            state, carried = judge(carried, own[0].created_at, own)
            self.states.append(state)
            self.lights.append(carried.light)
        self.breaks = breaks_among(carried.red, [each for each in reversed(sheets) if each.workflow_id == 1])
        self.red = [(each.cell.job, each.last_green and each.last_green.sha, each.first.sha) for each in self.breaks]


@pytest.mark.parametrize(
    ("history", "red"),
    [
        (".. .X .X", [("b", "c0", "c1")]),
        (".X .X", [("b", None, "c0")]),
        (".. .X ..", []),
        (".. .S .C .X", [("b", "c0", "c3")]),
        (".. .X .S .C .R .U", [("b", "c0", "c1")]),  # none of these mends it
        (".. .I .X .I", [("b", "c0", "c2")]),
        (".. XF XF", [("a", "c0", "c1")]),
        (".A .A", []),
        (".A XX", [("a", "c0", "c1")]),  # it may still fail
        (".. .A .X", [("b", "c0", "c1")]),  # but not if it alone fails the run
        (".._ .X_ ._.", [("b", "c0", "c1")]),
        (".._ .X_ ._. ._.", []),  # renamed
    ],
)
def test_what_is_red_and_since_when(history, red):
    assert History(history).red == red


@pytest.mark.parametrize(
    ("history", "state", "light"),
    [
        ("... ...", "passed", "green"),
        ("... ..A", "passed", "green"),
        ("... ..S", "passed", "green"),
        ("... ..R", "running", "unknown"),
        ("... ..C", "unsettled", "unknown"),
        ("... ..I", "unsettled", "unknown"),
        ("... .SS", "partial", "green"),
        ("... ..U", "partial", "green"),
        ("..U ..U", "passed", "green"),
        ("... ... ..C .SS", "partial", "unknown"),
        ("... SSS", "untested", "green"),
        ("..X ..S", "still_red", "red"),
        ("..X ..R", "running", "red"),
        ("... .XR", "failed", "red"),
    ],
)
def test_how_the_newest_commit_stands(history, state, light):
    found = History(history)
    assert (found.states[-1], found.lights[-1]) == (state, light)


def test_a_workflow_that_path_filters_spare_stays_red():
    found = History([sheet(0, "."), sheet(1, "X"), *(sheet(n, ".", workflow=2) for n in range(2, 20))])
    assert (found.red, set(found.lights[1:])) == ([("a", "c0", "c1")], {"red"})


def test_a_workflow_that_always_ran_is_missed_and_then_taken_for_removed():
    lint = [sheet(n, ".", workflow=2) for n in range(14)]
    missed = History([*lint[:5], *(sheet(n, ".") for n in range(4))])
    assert (missed.states[-1], missed.lights[-1]) == ("partial", "unknown")

    removed = History([*lint, *(sheet(n, letter) for n, letter in enumerate("....X"))])
    assert (removed.red, removed.states[-1]) == ([], "passed")


def test_a_job_that_is_skipped_for_good_is_forgotten():
    assert History(".. .X .S", hours_apart=31 * 24).red == []


@pytest.mark.parametrize("bare_name", ["test", "test (${{ matrix.gpu }})"])
def test_a_matrix_that_never_began_has_not_been_removed(bare_name):
    skipped = [sheet(n, [cell("lint", "."), cell(bare_name, "S")]) for n in (1, 2, 3)]
    assert History([sheet(0, [cell("test (a100)", "X")]), *skipped]).red == [("test (a100)", None, "c0")]


def test_a_push_does_not_mend_a_nightly_nor_does_that_turn_the_light():
    found = History([sheet(0, "."), sheet(0, "X", event="schedule"), sheet(1, ".")])
    assert (found.red, found.states, found.lights) == ([("a", None, "c0")], ["failed", "passed"], ["green", "green"])


def test_the_first_nightly_of_a_history_is_not_everything():
    assert History(". .", event="schedule", hours_apart=24).states == ["partial", "passed"]


def test_an_error_that_moves_between_shards_is_one_break():
    def shards(commit, word):
        return sheet(commit, [cell(f"test {n + 1}/2", letter, signature_id=7) for n, letter in enumerate(word)])

    assert History([shards(0, ".."), shards(1, "X."), shards(2, ".X")]).red == [("test 2/2", "c0", "c1")]


@pytest.mark.parametrize(
    ("earlier", "needed"), [("", 2), ("..XXX...", 2), ("X.X" + "." * 27, 3), ("X...X...X...", 4), ("X.XX.XXX", 6)]
)
def test_an_unsteady_job_needs_a_longer_streak(earlier, needed):
    assert failures_needed([letter == "X" for letter in earlier]) == needed


def test_only_the_author_of_a_sole_candidate_is_named():
    [found] = History(". X").breaks
    ann, bob = RangeCommit("c1", "", "ann"), RangeCommit("c2", "", "bob")
    ranked = Ranking(named_author="ann")

    assert blame(found, CommitRange([ann], total=1), ranked).author == "ann"
    assert blame(found, CommitRange([ann], total=1))[1:] == (1, None)
    assert blame(found, CommitRange([bob, ann], total=2), ranked)[1:] == (2, None)
    assert blame(found, None, ranked)[1:] == (None, None)
    assert blame(History(". I").breaks[0], CommitRange([ann], total=1), ranked).author is None


def test_hundreds_of_jobs_fold_and_each_can_be_reached():
    jobs = [(1, f"family {n % 10} / test ({n})") for n in range(300)]

    def columns(*asked):
        return folding.columns_of({1: "CI"}, jobs, [jobs[7]], folding.opened_by(asked, jobs, 1))

    assert [column.label for column in columns()] == ["CI", jobs[7][1]]
    families = [column.token for column in columns("1")[1:] if column.token]
    assert len(families) == 10
    assert columns("1", *families) == columns("all")
    assert len(columns("all")) == 311
