"""What is a clue, what only looks like one, and what may have changed unseen."""

from datetime import timedelta

import pytest

from dashboards.findings.diagnosis import Diagnosis
from dashboards.suspects.inquiries import Suspected
from dashboards.suspects.rules.names import names_in
from dashboards.suspects.rules.terms import Frame
from dashboards.verdicts.differences.types import PackageChange, RunDifferences
from tests.dashboards.suspects.test_suspect_naming import DRIVER, RAISE, WIRE, hunk, ranked

LIBRARY = Frame("/v/site-packages/datasets/load.py", line=7)
INSIDE = {WIRE: hunk("-    a = 1\n+    a = 2")}
ELSEWHERE = {WIRE: hunk("-    a = 1\n+    a = 2", at=900, scope="def save():")}
NIGHT = {"packages_known": False, "gap": timedelta(days=1)}
PUSH = {"packages_known": False, "gap": timedelta(minutes=20)}


def weight_of(commit, **symptom):
    return ranked(commit, **symptom).suspects[0].weight


@pytest.mark.parametrize(
    ("commit", "setting", "author"),
    [
        (ELSEWHERE, {"frames": (LIBRARY, RAISE)}, None),
        (ELSEWHERE, {"frames": (LIBRARY, RAISE), **PUSH}, None),
        ("heron/cli.py", {"frames": (LIBRARY, RAISE), **PUSH}, None),
        (INSIDE, {"frames": (LIBRARY, RAISE)}, "dev0"),
        ("heron/cli.py", {"frames": (Frame("/v/site-packages/torch/testing/_comparison.py"), RAISE)}, "dev0"),
        (ELSEWHERE, NIGHT, None),
        ("heron/cli.py", NIGHT, None),
        (INSIDE, NIGHT, "dev0"),
        (ELSEWHERE, PUSH, "dev0"),
        ("heron/cli.py", PUSH, "dev0"),
    ],
)
def test_the_only_commit_needs_a_real_clue_where_the_outside_may_have_changed(commit, setting, author):
    ranking = ranked(commit, **setting)
    assert ranking.named_author == author
    assert not ("Likeliest cause" in ranking.suspicion and "elsewhere in the file" in str(ranking))


def test_an_error_inside_an_unchanged_library_lists_the_outside_without_blaming_it():
    ranking = ranked(ELSEWHERE, frames=(LIBRARY, RAISE))
    assert ([cause.kind for cause in ranking.causes], ranking.stands_out) == (["outside", "commit"], False)
    assert not ranked("heron/cli.py", frames=(LIBRARY, RAISE)).stands_out
    assert ranked("heron/cli.py", frames=(LIBRARY, RAISE), **PUSH).likeliest_sha == "c0"


def test_an_outer_frame_is_not_the_code_that_failed():
    why = ranked(INSIDE, frames=(Frame("heron/deep.py", line=3), RAISE)).suspects[0].why
    assert why.endswith("which is in the traceback. The change is in or beside a call that led to the error.")


@pytest.mark.parametrize("category", ["oom", "nccl", "timeout"])
@pytest.mark.parametrize("commit", [INSIDE, {WIRE: hunk("+    check_header(x)")}, "heron/cli.py"])
def test_nothing_stands_out_on_the_frames_of_a_machines_symptom(commit, category):
    ranking = ranked(commit, category=category)
    assert (ranking.causes[0].kind, ranking.stands_out) == ("outside", False)


@pytest.mark.parametrize(
    ("error", "names"),
    [
        ("ValueError: Unknown loss type: dapo", ["dapo"]),
        ("ValueError: expected a mode, got sparse.", ["sparse"]),
        ("AssertionError: org/Falcon-7B-v0.3 scored too low", ["Falcon"]),
        ("ValueError: broken", []),
        ("RuntimeError: CUDA error: misaligned address", []),
    ],
)
def test_a_value_is_a_name(error, names):
    assert [name.text for name in names_in(error)] == names


@pytest.mark.parametrize(
    ("commit", "symptom", "weight"),
    [
        ({"heron/plan.py": '+kind = "dapo"'}, {"error": "ValueError: Unknown kind: dapo"}, 4),
        ("heron/modeling_falcon.py", {"error": "AssertionError: org/Falcon-7B scored too low"}, 2.5),
        ("tests/configs/GLM-5.2-TP2.yaml", {"tests": ("tests/test_a.py::test_a[GLM-5.2-TP2]",)}, 12),
        ("tests/configs/GLM-5.2-TP4.yaml", {"tests": ("tests/test_a.py::test_a[GLM-5.2-TP2]",)}, 1),
        ({"heron/plan.py": "+use(flash_attn)"}, {"tests": ("t.py::a[flash_attn-2]",)}, 6),
        ({"heron/plan.py": "+use(flash_attn)"}, {"tests": ("t.py::a[flash_attn]", "t.py::a[eager]")}, 1),
        ("heron/zero/stage.py", {"tests": ("tests/zero/test_a.py::test_a",)}, 2.5),
        ({f"heron/zero/{part}a.py": "" for part in ("", "b/", "c/")}, {"tests": ("tests/zero/test_z.py::a",)}, 1),
        (ELSEWHERE, {"tests": ("tests/test_wire.py::a",), "frames": (LIBRARY, RAISE)}, 2.5),
        ("requirements/tpu.txt", {}, 1),
        ("requirements/docs.txt", {}, 1),
        ("requirements/docs.txt", {"place": "CI / docs"}, 4),
        ("docker/Dockerfile.rocm", {"machine": "nvidia-a100"}, 1),
        ("docker/Dockerfile.rocm", {"machine": "amd-mi300"}, 4),
        ("requirements/cuda.txt", {}, 4),
        ({"tests/conftest.py": hunk("+@pytest.fixture\n+def audio():\n+    return 1")}, {}, 1),
        ({"tests/conftest.py": hunk("+@pytest.fixture(autouse=True)\n+def audio():\n+    seed()")}, {}, 4),
        ({"tests/conftest.py": hunk("+    seed()")}, {}, 2.5),
    ],
)
def test_what_is_a_clue(commit, symptom, weight):
    assert weight_of(commit, **symptom) == weight


def test_deleting_the_missing_name_outweighs_touching_its_module():
    error = "AttributeError: module 'heron.envs' has no attribute 'USE_V1'"
    adds = {"heron/envs.py": hunk('+    "PADDING": lambda: 1,')}
    deletes = {"heron/envs.py": hunk('-    "USE_V1": lambda: 1,')}
    assert [(each.sha, each.weight) for each in ranked(adds, deletes, error=error).suspects] == [
        ("c1", 40),
        ("c0", 2.5),
    ]


def explained(ranking, **changes):
    differences = RunDifferences(before_run_id=1, after_run_id=2, before_sha="a", after_sha="b", **changes)
    diagnosis = Diagnosis()
    Suspected(differences, ranking).explain(diagnosis)
    return diagnosis


def test_the_next_step_follows_a_machine_that_stands_out():
    ranking = ranked("heron/cli.py", error="RuntimeError: CUBLAS_STATUS_NOT_SUPPORTED", other=[DRIVER])
    assert explained(ranking).next_step.en == "Run it again with driver 550, as before."


@pytest.mark.parametrize(("name", "pin"), [("heron", None), ("torch", "torch==1")])
def test_the_projects_own_package_is_neither_accused_nor_pinned(name, pin):
    packages = [PackageChange(name=name, before="1", after="2", in_traceback=True)]
    ranking = ranked(INSIDE, packages=packages)
    changes = explained(ranking, packages=packages, pin=f"{name}==1", commits=[{"sha": "c0"}]).changes
    assert (changes["pin"], "traceback" in changes["sentence"]) == (pin, bool(pin))
