"""Weighing commits against each other and against the environment."""

import pytest

from dashboards.suspects.rules.clues import Clues
from dashboards.suspects.rules.commits import Range
from dashboards.suspects.rules.leads import Case
from dashboards.suspects.rules.narrowing import narrow
from dashboards.suspects.rules.ranking import rank
from dashboards.suspects.rules.search import MAX_DIFFS, search
from dashboards.suspects.rules.terms import Frame, Sighting, Symptom, Trial
from dashboards.suspects.rules.weighing import Scales
from dashboards.suspects.rules.workflow import Reach
from dashboards.verdicts.differences.types import Commit, OtherChange, PackageChange, RunDifferences
from ingest.parsers.diffs import History, Lineage, diff_in

TORCH = PackageChange(name="torch", before="2.7", after="2.8", in_traceback=True)
SYMPTOM = {
    "repository": "heron",
    "error": "KeyError: 'rope_scaling'",
    "frames": (Frame("/x/site-packages/torch/nn.py"), Frame("heron/wire.py"), Frame("heron/mid.py")),
    "tests": ("tests/test_mesh.py::test_a",),
    "workflow_path": ".github/workflows/ci.yml",
}
OWN_FRAMES = SYMPTOM["frames"][1:]


class Story:
    """Commit `cN` is by `devN`. Each is a path, or paths with their patches."""

    def __init__(self, *commits, titles=None, parents=None, total=None, dropped=0):
        self.patches = {f"c{n}": {each: ""} if isinstance(each, str) else each for n, each in enumerate(commits)}
        self.listed = [
            Commit(sha=sha, title=(titles or {}).get(sha, sha), author=f"dev{sha[1:]}") for sha in self.patches
        ]
        history = History([Lineage(sha, parents=each) for sha, each in (parents or {}).items()], dropped)
        self.range = Range("base", self.listed[-1].sha, self.listed, history)
        self.total = total or len(commits)
        self.requests = 0

    def diff(self, shas):
        self.requests += 1
        if self.requests > MAX_DIFFS:
            return None
        patches = {path: patch for sha in shas for path, patch in self.patches[sha].items()}
        return diff_in({"files": [{"filename": path, "patch": patch} for path, patch in patches.items()]})

    def of_commit(self, sha):
        return self.diff([sha])

    def of_span(self, base, head):
        return self.diff(self.range.included_in(head) - self.range.included_in(base))

    def ranked(
        self, trials=(), sightings=None, packages=(), other=(), is_flaky=False, packages_known=True, gap=None, **symptom
    ):
        self.requests = -1
        whole = self.diff(self.patches)
        clues = Clues(Symptom(**SYMPTOM | symptom), whole, packages, Reach())
        narrowing = narrow(self.range, trials, is_flaky)
        seen = search(self.range, whole, clues, narrowing.ruled_out, self)
        changes = RunDifferences(
            before_run_id=1,
            after_run_id=2,
            before_sha="base",
            after_sha=self.range.head,
            commit_count=self.total,
            packages=clues.packages,
            packages_known=packages_known,
            other=other,
        )
        case = Case(
            changes=changes,
            symptom=clues.symptom,
            commits=self.range,
            weighed=Scales(self.range, clues, seen, narrowing, sightings or {}).weigh(),
            narrowing=narrowing,
            is_in_library=clues.traceback.ends_in_library,
            gap=gap,
            brought={name: sha for sha, diff in seen.commits.items() for name in clues.packages_in(diff)},
        )
        return rank(case)


def order(ranking):
    return " ".join(suspect.sha for suspect in ranking.suspects)


def plain(count):
    return [f"heron/part{n}.py" for n in range(count)]


def test_each_kind_of_clue_in_its_place():
    ranking = Story(
        "README.md",
        "heron/cli.py",
        "requirements.txt",
        ".github/workflows/ci.yml",
        "tests/test_mesh.py",
        {"heron/plan.py": "-    rope_scaling = 1"},
        "heron/wire.py",
        "tests/test_other.py",
    ).ranked()
    assert [(each.sha, each.weight) for each in ranking.suspects] == [
        *[("c6", 26), ("c5", 16), ("c4", 12), ("c3", 5), ("c2", 4), ("c1", 1), ("c7", 0.4), ("c0", 0.05)]
    ]
    assert (ranking.suspicion, ranking.named_author) == ("There are clues, but no one cause stands out.", None)


@pytest.mark.parametrize("rival", ["heron/cli.py", "heron/mid.py"])
def test_touching_a_file_is_a_hint_and_names_nobody(rival):
    ranking = Story(rival, "heron/wire.py").ranked()
    assert (ranking.likeliest_sha, ranking.named_author) == ("c1", None)
    assert ranking.suspicion == "Look first at c1, “c1”. It touched heron/wire.py, which is in the traceback."
    assert "dev1" not in ranking.lead[1]


def test_with_no_clue_nothing_stands_out_and_no_request_is_made():
    story = Story(*plain(5))
    ranking = story.ranked(frames=OWN_FRAMES)
    assert (ranking.suspicion, ranking.stands_out, story.requests) == ("Nothing stands out.", False, 0)
    assert [(cause.name, cause.why) for cause in ranking.causes] == [("5 commits", "They have no clue.")]
    assert all("not looked at" in each.why for each in ranking.suspects)


def test_a_test_file_that_fits_only_in_part_is_doubted():
    [suspect] = Story("plugin/tests/test_mesh.py").ranked().suspects
    assert (suspect.weight, "may be" in suspect.why) == (5.4, True)


def test_documents_count_where_they_are_built():
    story = Story("docs/a.md", "heron/cli.py")
    assert (order(story.ranked()), order(story.ranked(place="CI / docs"))) == ("c1 c0", "c0 c1")
    assert Story("docs/a.md").ranked().named_author is None


def test_a_huge_commit_and_a_reverted_one_say_less():
    huge = dict.fromkeys([*plain(200), "heron/wire.py"], "")
    assert order(Story(huge, "heron/mid.py").ranked()) == "c1 c0"

    titles = {"c0": "Faster wire (#1)", "c2": 'Revert "Faster wire" (#2)'}
    files = ["heron/wire.py", "heron/cli.py", "heron/wire.py"]
    assert order(Story(*files, titles=titles).ranked()) == "c1 c0 c2"
    titles["c3"] = 'Revert "Revert "Faster wire"" (#3)'
    assert order(Story(*files, "heron/wire.py", titles=titles).ranked()).startswith("c0 c1")


def test_other_runs_narrow_the_range_unless_they_disagree():
    story = Story("heron/wire.py", *plain(4))
    trials = [Trial("c1", True), Trial("c2", False)]
    ranking = story.ranked(trials, frames=OWN_FRAMES)
    assert (order(ranking)[:2], ranking.named_author) == ("c2", "dev2")

    for unsteady in (story.ranked([*trials, Trial("c3", True)]), story.ranked(trials, is_flaky=True)):
        assert (order(unsteady)[:2], unsteady.named_author) == ("c0", None)
    assert order(story.ranked([Trial("c4", True, is_like_for_like=False)])) == order(story.ranked())

    again = story.ranked([Trial("base", False)])
    assert (again.causes[0].kind, again.likeliest_sha) == ("outside", None)
    assert again.environment_share > 0.95


def test_a_merge_stands_for_its_pull_request_but_names_nobody():
    parents = {"c0": ["base"], "c1": ["base"], "c2": ["c1"], "c3": ["c0", "c2"]}
    story = Story(*plain(4), parents=parents)
    ranking = story.ranked(sightings=dict.fromkeys(["c1", "c2", "c3"], Sighting(7, True)))
    assert (order(ranking), ranking.likeliest_sha, ranking.named_author) == ("c3 c1 c2 c0", "c3", None)
    assert order(story.ranked([Trial("c0", True)])) == "c1 c2 c3 c0"


def test_packages_and_machines_are_weighed_in_the_same_list():
    driver = OtherChange(name="driver", before="535", after="550")
    ranking = Story("heron/cli.py").ranked(packages=[TORCH], other=[driver])
    assert [cause.kind for cause in ranking.causes] == ["package", "machine", "commit"]
    assert ranking.suspicion == "Likeliest cause: torch 2.7 → 2.8. It is in the traceback."
    assert (ranking.named_author, ranking.environment_share) == (None, round(30 / 31, 3))

    bumped = Story("heron/cli.py", {"requirements.txt": "-torch==2.7\n+torch==2.8"}).ranked(packages=[TORCH])
    assert (bumped.likeliest_sha, bumped.named_author, bumped.environment_share < 0.05) == ("c1", None, True)

    itself = TORCH.model_copy(update={"name": "heron"})
    assert Story("heron/wire.py").ranked(packages=[itself], frames=OWN_FRAMES).environment_share == 0
    assert Story("heron/cli.py").ranked(is_outside=True).causes[0].kind == "outside"


@pytest.mark.parametrize("culprit", [0, 77, 249])
def test_a_long_range_is_halved_toward_its_clue(culprit):
    files = plain(250)
    files[culprit] = "heron/wire.py"
    story = Story(*files)
    ranking = story.ranked()
    assert (ranking.likeliest_sha, len(ranking.suspects)) == (f"c{culprit}", 250)
    assert story.requests <= 18


@pytest.mark.parametrize(("odd", "said"), [({"total": 400}, "only 2 of the 400"), ({"dropped": 1}, "forced push")])
def test_commits_that_are_not_listed_keep_anyone_from_being_named(odd, said):
    ranking = Story("heron/wire.py", "heron/cli.py", **odd).ranked()
    assert (ranking.likeliest_sha, ranking.named_author) == ("c0", None)
    assert said in ranking.caveats[0]
    assert ranking.causes[0].sha == "c0"
