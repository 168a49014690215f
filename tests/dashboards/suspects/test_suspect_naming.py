"""Who is named, and the near misses for which nobody may be."""

import pytest

from dashboards.suspects.rules.frames import frames_in_error
from dashboards.suspects.rules.terms import Frame, Sighting, Trial
from dashboards.verdicts.differences.types import OtherChange, PackageChange
from ingest.parsers.diffs import diff_in
from tests.dashboards.suspects.test_suspect_rules import Story, order, plain

WIRE = "heron/wire.py"
RAISE = Frame(WIRE, line=101, function="read")
DRIVER = OtherChange(name="driver", before="550", after="535")
NO_NAME = "ImportError: cannot import name 'read_all' from 'heron.plan'"
NO_ATTRIBUTE = "AttributeError: 'Plan' object has no attribute 'read_all'"


def hunk(lines, at=100, scope="def read():"):
    return f"@@ -{at},3 +{at},3 @@ {scope}\n     pass\n{lines}"


def ranked(*commits, error="ValueError: bad", **more):
    return Story(*commits).ranked(error=error, **{"frames": (RAISE, *frames_in_error(error))} | more)


def release(name, before="1.26.4", after="2.0.0"):
    return PackageChange(name=name, before=before, after=after)


@pytest.mark.parametrize(
    ("path", "patch", "is_cosmetic"),
    [
        ("a.py", "-# teh\n+# the\n+", True),
        ("a.py", "-x = 1  # teh\n+x = 1  # the", True),
        ("a.py", ' def f():\n     """\n-    Teh\n+    The\n     """', True),
        ("a.py", "-    Retrun a view\n+    Return a view", True),
        ("a.py", '+    """One."""', True),
        ("a.cu", "-// teh\n+/* the\n+ end */", True),
        ("ci.yml", "+  # why", True),
        ("a.py", '     Ends here.\n     """\n-    x = 1\n+    x = 2', False),
        ("a.py", ' PROMPT = """\n-Be very brief\n+Be very long', False),
        ("a.py", '-x = "a #1"\n+x = "a #2"', False),
        ("a.py", "-x = 1\n+    x = 1", False),
        ("a.py", "-x = 1\n+# x = 1", False),
        ("a.py", "-x = 1  # type: ignore\n+x = 1", False),
        ("a.py", "-if a is not b:\n+if a is b:", False),
        ("a.cu", "-#include <a>\n-*p = 1;", False),
        ("vocab.txt", "+# a\n+", False),
        ("a.py", "", False),
    ],
)
def test_comments_are_told_from_code(path, patch, is_cosmetic):
    [file] = diff_in({"files": [{"filename": path, "patch": patch}]}).files
    assert file.is_cosmetic == is_cosmetic


@pytest.mark.parametrize(
    ("patch", "weight"),
    [
        (hunk("-    a = 1\n+    a = 2"), 26),
        (hunk("-    a = 1\n+    a = 2", at=20), 26),
        (hunk("-    a = 1\n+    a = 2", at=80, scope="class Wire:"), 15.6),
        (hunk("-    a = 1\n+    a = 2", at=900, scope="def save():"), 6.5),
        (hunk("+def other():\n+    a = 2", at=900), 6.5),
        (hunk("-    # teh\n+    # the"), 0.1),
    ],
)
def test_a_patch_weighs_by_its_place_and_names_nobody(patch, weight):
    ranking = ranked("heron/cli.py", {WIRE: patch})
    assert ({each.sha: each.weight for each in ranking.suspects}["c1"], ranking.named_author) == (weight, None)


def test_a_linter_reads_comments():
    assert order(ranked("heron/cli.py", {WIRE: hunk("+    # teh")}, category="lint")) == "c1 c0"


@pytest.mark.parametrize(
    ("error", "patches", "author"),
    [
        (NO_NAME, {"heron/plan.py": hunk("-def read_all():\n+def read_each():")}, "dev1"),
        (NO_NAME, {"heron/plan.py": hunk("-from heron.io import read, read_all\n+from heron.io import read")}, "dev1"),
        (NO_NAME, {"heron/plan.py": hunk("-def read_all():\n+def read_all(x):")}, None),
        (NO_NAME, {"heron/plan.py": hunk("-    x = read_all()")}, None),
        (NO_NAME, {"heron/other.py": hunk("-def read_all():")}, None),
        (NO_ATTRIBUTE, {"heron/plan.py": hunk("-        self.read_all = 1", scope="class Plan:")}, "dev1"),
        (NO_ATTRIBUTE, {"heron/plan.py": hunk("-        read_all = 1", scope="class Plan:")}, None),
        (NO_ATTRIBUTE, {"heron/plan.py": hunk("-        self.read_all = 1", scope="class Other:")}, None),
        (NO_ATTRIBUTE.replace("Plan", "NoneType"), {"heron/plan.py": hunk("-def read_all():")}, None),
        ("NameError: name 'math' is not defined", {WIRE: hunk("-import math", at=1, scope="")}, "dev1"),
        ("ValueError: bad", {WIRE: hunk("+    check_header(x)")}, "dev1"),
        ("ValueError: bad", {WIRE: hunk("+    check_header(x)", at=102)}, None),
        ("ValueError: bad", {WIRE: hunk("+    check_header(x)"), "heron/old.py": "-  check_header(x)"}, None),
        ("RuntimeError: CUDA error: misaligned address", {WIRE: hunk("+    check_header(x)")}, None),
    ],
)
def test_a_patch_names_its_author_only_if_it_shows_the_fault(error, patches, author):
    assert ranked("heron/cli.py", patches, error=error).named_author == author
    assert ranked(WIRE, patches, error=error).named_author is None or error == NO_NAME
    assert ranked("heron/cli.py", patches, error=error, packages=[release("torch")]).named_author is None


@pytest.mark.parametrize(
    "doubt",
    [
        {"packages": [release("six")]},
        {"packages": [release("torch", "2.5.0", "2.5.1").model_copy(update={"routine": True})]},
        {"other": [DRIVER]},
        {"other": [OtherChange(name="image digest", before="a", after="b")]},
        {"is_outside": True},
        {"category": "oom"},
        {"error": ""},
        {"is_flaky": True},
        {"trials": [Trial("c0", True, is_manual=True)]},
    ],
)
def test_the_only_commit_and_its_pull_request_prove_nothing_if_anything_else_may_explain_it(doubt):
    own_pull = {"c0": Sighting(7, True)}
    assert (ranked(WIRE).named_author, ranked(*plain(3), sightings=own_pull).named_author) == ("dev0", "dev0")
    assert ranked(WIRE, **doubt).named_author is None
    assert ranked(*plain(3), sightings=own_pull, **doubt).named_author is None


@pytest.mark.parametrize("seen", [Sighting(7, False), Sighting(7, True, was_alone=False), Sighting(7, True, False)])
def test_a_pull_request_that_may_have_caught_it_names_nobody(seen):
    assert ranked(*plain(3), sightings={"c1": seen}).named_author is None


def test_manual_runs_reorder_and_are_shown():
    trials = [Trial("c0", True, is_manual=True), Trial("c1", False, is_manual=True)]
    ranking = ranked("tests/test_mesh.py", *plain(9), trials=trials)
    assert (ranking.likeliest_sha, ranking.named_author) == ("c1", None)
    assert ranked(WIRE, trials=trials[:1]).caveats == [
        "Commit c0 may be innocent. A manual run passed on c0, which includes it."
    ]


@pytest.mark.parametrize(
    ("error", "changed"),
    [
        ("ValueError: numpy.dtype size changed", {"packages": [release("numpy")]}),
        ("AttributeError: `np.float_` is gone", {"packages": [release("numpy", "2.0.0", "2.0.1")]}),
        ("OSError: PIL.Image cannot open it", {"packages": [release("pillow")]}),
        ("RuntimeError: cuDNN failed", {"packages": [release("nvidia-cudnn-cu12")]}),
        ("TypeError: f() got an unexpected keyword argument 'tokenizer'", {"packages": [release("transformers")]}),
        ("ValueError", {"packages": [release("pyyaml")], "frames": (Frame("/v/site-packages/yaml/a.py"), RAISE)}),
        ("RuntimeError: CUDA error: the provided PTX was compiled with an unsupported toolchain", {"other": [DRIVER]}),
        ("RuntimeError: CUBLAS_STATUS_NOT_SUPPORTED", {"other": [DRIVER]}),
    ],
)
def test_a_release_or_a_driver_outweighs_an_edit_elsewhere_in_the_file(error, changed):
    edit = {WIRE: hunk("-    a = 1\n+    a = 2", at=900, scope="def save():")}
    ranking = ranked(edit, {"examples/chat.py": "-f(tokenizer=t)"}, error=error, **changed)
    assert (ranking.causes[0].kind in ("package", "machine"), ranking.stands_out) == (True, True)


@pytest.mark.parametrize(
    ("error", "patches"),
    [
        ("SyntaxError: when converting ../heron/docs/en/llama.md to MDX", "docs/en/llama.md"),
        ('File "/workspace/train.py", line 5', "train.py"),
        ("pytest: error: unrecognized arguments: --forked", {".github/workflows/ci.yml": "+run: pytest --forked"}),
    ],
)
def test_plain_clues_lead(error, patches):
    ranking = ranked("heron/cli.py", "docs/requirements.txt", patches, error=error, frames=frames_in_error(error))
    assert ranking.likeliest_sha == "c2"


def test_the_one_commit_of_code_leads_without_a_name():
    ranking = ranked("README.md", "heron/cli.py", "docs/a.md")
    assert (ranking.suspicion, ranking.named_author) == (
        "Look first at c1, “c1”. The other commits are unlikely.",
        None,
    )


def test_a_path_cannot_reverse_a_sentence():
    ranking = ranked({"heron/\u202e\x1b.py": "+rope_scaling = 1"}, "heron/cli.py", error="KeyError: 'rope_scaling'")
    said = [ranking.suspicion, *ranking.lead, ranking.suspects[0].why, ranking.causes[0].why]
    assert all("rope_scaling" in text and text.isprintable() for text in said)


@pytest.mark.parametrize(
    ("repository", "package", "first", "opening"),
    [
        ("heron", release("torch", "2.8.0", "2.9.0"), "torch", "Look first at torch"),
        ("heron", release("torch", "2.8.0", "2.8.1"), "torch", "Look first at torch"),
        ("heron", release("nvidia-cudnn-cu12", "9.1.0", "9.2.0"), "nvidia", "Look first at nvidia"),
        ("torch", release("torch", "2.8.0+cu126", "2.9.0+cu126"), "torch", "Nothing stands out"),
        ("torch", release("torch", "2.9.0a0+git1a2b", "2.9.0a0+git3c4d"), "c0", "Likeliest cause: c0"),
    ],
)
def test_a_library_that_moves_with_a_benchmark_comes_before_the_only_commit(repository, package, first, opening):
    symptom = {"error": "", "frames": (), "tests": (), "benchmark": "matmul", "repository": repository}
    ranking = Story("src/core.py").ranked(packages=[package], **symptom)
    assert ranking.causes[0].name.startswith(first)
    assert ranking.suspicion.startswith(opening)
    assert bool(ranking.named_author) == (first == "c0")
