"""Finding the files of a failure, and telling them from their namesakes."""

import pytest

from dashboards.suspects.rules import files
from dashboards.suspects.rules.frames import frames_around, frames_in_error
from dashboards.suspects.rules.names import names_in
from dashboards.suspects.rules.paths import Fit, best_fits, printed
from dashboards.suspects.rules.workflow import Reach

SITE = "/opt/venv/lib/python3.11/site-packages"


def fits(line, *paths):
    found = {}
    for frame in frames_in_error(line):
        found |= best_fits(printed(frame), paths, "heron")
    return found


@pytest.mark.parametrize(
    ("line", "path"),
    [
        ("heron/wire.py:88: in read", "heron/wire.py"),
        ('  File "/home/runner/work/heron/heron/heron/wire.py", line 88, in read', "heron/wire.py"),
        ('[rank3]:   File "/__w/heron/heron/heron/utils.py", line 8, in f', "heron/utils.py"),
        ("[rank0]:heron/wire.py:88: in read", "heron/wire.py"),
        (f'(Worker pid=7) ERROR 03-02 [core.py:58]   File "{SITE}/heron/wire.py", line 8', "src/heron/wire.py"),
        (f"../../..{SITE}/heron/wire.py:88: in read", "python/heron/wire.py"),
        (f"{SITE}/heron_core/__init__.py:1: in <module>", "libs/core/heron_core/__init__.py"),
        (".venv/lib/python3.12/site-packages/heron/wire.py:88: KeyError", "heron/wire.py"),
        (r'  File "D:\a\heron\heron\heron\wire.py", line 88', "heron/wire.py"),
        (r"C:\hostedtoolcache\windows\Python\3.11\x64\Lib\site-packages\heron\wire.py:8: in f", "src/heron/wire.py"),
        (r"heron\wire.py:88: in read", "heron/wire.py"),
        (r'  File "C:\Users\Jo Doe\heron\heron\wire.py", line 88', "heron/wire.py"),
        ('  File "./tests/../heron/wire.py", line 88', "heron/wire.py"),
        ("../heron/wire.py:88: in read", "heron/wire.py"),
        ('  File "/workspace/heron/wire.py", line 88', "heron/wire.py"),
        ('  File "/opt/ml/heron/wire.py", line 88', "heron/wire.py"),
        ("build/lib.linux-x86_64-cpython-311/heron/wire.py:88: in read", "src/heron/wire.py"),
        ("/__w/heron/heron/csrc/gemm.cu(41): error: identifier is undefined", "csrc/gemm.cu"),
        ("../../csrc/attn/flash.cpp:7:3: error: no member", "csrc/attn/flash.cpp"),
        ("/work/tests/mesh_test.cc:31: Failure", "tests/mesh_test.cc"),
        (r"D:\a\heron\heron\src\mesh.cpp(12,5): error C2065", "src/mesh.cpp"),
        ("\t/home/runner/work/heron/heron/pkg/wire/read.go:12 +0x1d", "pkg/wire/read.go"),
        ("thread 'a' panicked at src/wire.rs:10:5:", "src/wire.rs"),
        ("\tat app//com.acme.wire.Reader$1.read(Reader.java:12)", "core/src/main/java/com/acme/wire/Reader.java"),
        ("    at read (/home/runner/work/heron/heron/web/wire.ts:3:9)", "web/wire.ts"),
        ("ModuleNotFoundError: No module named 'heron.wire'", "src/heron/wire.py"),
        ("ImportError: cannot import name 'read' from 'heron.wire' (unknown location)", "heron/wire/__init__.py"),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'recipes/7b.yaml'", "recipes/7b.yaml"),
        ("/__w/heron/heron/base/build.gradle.kts has unused dependencies.", "base/build.gradle.kts"),
        ("./ci/launch.sh: line 12: nvcc: command not found", "ci/launch.sh"),
    ],
)
def test_a_file_is_found_however_it_is_printed(line, path):
    assert fits(line, path, "other/wire.py", "other/utils.py").get(path, Fit.NONE) >= Fit.SURE


@pytest.mark.parametrize(
    ("line", "path"),
    [
        (f"{SITE}/torch/utils/data.py:3: in f", "utils/data.py"),
        (f"{SITE}/torch/utils/data.py:3: in f", "heron/utils/data.py"),
        (f"{SITE}/torch/optim/adam.py:3: in f", "heron/torch/optim/adam.py"),
        (f"{SITE}/six.py:3: in f", "heron/_vendor/six.py"),
        ('  File "/usr/lib/python3.11/json/decoder.py", line 3', "json/decoder.py"),
        ('  File "/vllm-workspace/vllm/vllm/worker/gpu_worker.py", line 3', "heron/worker/gpu_worker.py"),
        ('  File "/opt/other/tests/conftest.py", line 3', "tests/conftest.py"),
        ('  File "/opt/megatron/core/parallel_state.py", line 3', "core/parallel_state.py"),
        ("heron/plan/__init__.py:3: in f", "heron/wire/__init__.py"),
        ("heron/utils.py:3: in f", "utils.py"),
        ("heron/plan.py:3: in f", "plan.py"),
        ("heron/io/sets.py:3: in f", "io/sets.py"),
        ("TypeError: no [6421][wire.py:1161,run]", "heron/wire.py"),
        ("utils.py:3: in f", "heron/utils.py"),
        ("examples/heron/wire.py:3: in f", "heron/wire.py"),
        ("/__w/heron/heron/heron/wire.py:3: in f", "legacy/heron/wire.py"),
        ("/__w/heron/heron/node_modules/x/lib/wire.js:3:1", "lib/wire.js"),
        ("/root/go/pkg/mod/github.com/a/b@v1/wire/read.go:3", "wire/read.go"),
        ("\tat org.other.Reader.read(Reader.java:12)", "src/main/java/com/acme/Reader.java"),
        ("see https://github.com/acme/heron/blob/main/heron/wire.py", "heron/wire.py"),
        ("ERROR 03-02 [wire.py:73] no device", "heron/wire.py"),
        ("No module named 'triton'", "heron/ops/triton.py"),
    ],
)
def test_a_namesake_is_not_taken_for_it(line, path):
    assert not fits(line, path)


def test_a_short_path_is_only_likely_and_yields_to_an_exact_one():
    assert fits("    wire_test.go:31: got 2", "pkg/wire/wire_test.go") == {"pkg/wire/wire_test.go": Fit.LIKELY}
    assert fits("heron/wire.py:3: in f", "heron/wire.py", "legacy/heron/wire.py") == {"heron/wire.py": Fit.EXACT}


@pytest.mark.parametrize(
    ("output", "nearest_first"),
    [
        (
            "x/before.py:1: KeyError|____ test_a ____|tests/t.py:3: |_ _ _ _|a/mid.py:4: in f|_ _ _ _|    def g():"
            "|>E   KeyError||a/last.py:9: KeyError|____ test_b ____|b/next.py:1: in f",
            "a/last.py a/mid.py tests/t.py",
        ),
        (
            'a/w.py:1: UserWarning: old|Traceback (most recent call last):|  File "a/out.py", line 1|    f()'
            '|  File "a/in.py", line 2|    g()|>KeyError',
            "a/in.py a/out.py",
        ),
        (">expect(a).toBe(b)||  1|  2|  3|  4|  5|  6|    at f (web/a.test.ts:3:1)", "web/a.test.ts"),
        (">java.lang.Error|\tat a.In.f(In.java:1)|\tat a.Out.g(Out.java:2)", "a/In.java a/Out.java"),
        ("a/old.cc:1:1: warning: unused|In file included from a/top.cc:2:|>a/bad.h:3:1: error: no", "a/bad.h a/top.cc"),
    ],
)
def test_frames_come_nearest_the_raise_first_and_only_from_this_failure(output, nearest_first):
    lines = output.split("|")
    at = next(n for n, line in enumerate(lines) if line.startswith(">"))
    lines[at] = lines[at][1:]
    assert [frame.path for frame in frames_around(lines, at)] == nearest_first.split()


@pytest.mark.parametrize(
    ("error", "names"),
    [
        ("AttributeError: 'NoneType' object has no attribute 'rope_scaling'", ["rope_scaling"]),
        ("KeyError: 'chunk'", ["chunk"]),
        ("error: unrecognized arguments: --max-len", ["max-len"]),
        ("ImportError: cannot import name 'KVCache' from 'heron.utils' (/x/some_dir/utils.py)", ["KVCache"]),
        ("ValueError: the 'model' has no 'name'", []),
        ("RuntimeError: CUDA out of memory", []),
    ],
)
def test_only_distinctive_names_are_looked_for(error, names):
    assert [name.text for name in names_in(error)] == names


def test_documents():
    documents = "README.md docs/a.rst docs/img/a.png docs/conf.py LICENSE heron/NOTES.md"
    others = "requirements.txt docs/requirements.txt CMakeLists.txt tests/data/a.md heron/docs.py docs/gen.py vocab.txt"
    assert all(map(files.is_document, documents.split()))
    assert not any(map(files.is_document, others.split()))
    assert [files.builds_documents(name) for name in ("CI / build-docs", "docker build")] == [True, False]


def test_what_a_workflow_runs():
    reach = Reach()
    text = """
        on: {push: {paths: [heron/trigger.py]}}
        jobs:
          a: {uses: ./.github/workflows/_test.yml}
          b: {uses: other/project/.github/workflows/far.yml@main}
          c:
            steps:
              - uses: ./.github/actions/setup
              - run: bash $GITHUB_WORKSPACE/ci/run.sh && python -m tools.report
    """
    reach.read(text, "heron")
    used = ".github/workflows/_test.yml .github/actions/setup/action.yml ci/run.sh tools/report.py"
    assert all(map(reach.runs, used.split()))
    assert not any(map(reach.runs, ["heron/trigger.py", ".github/workflows/far.yml", "run.sh"]))
