from datetime import timedelta
from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciwatch.demo import downloads
from ciwatch.demo.output import checkout_step, install_step
from ciwatch.demo.world import Job, Step
from ingest.parsers.logs import read_log
from ingest.parsers.logs.rules import Rules
from ingest.parsers.signatures import make_error, mask
from ingest.parsers.types import Category, JobContext
from tests.support.building import NOW, suite

TORCHRUN = """\
[rank1]: Traceback (most recent call last):
[rank1]:   File "/work/train.py", line 9, in <module>
[rank1]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB
[rank0]: torch.distributed.DistBackendError: NCCL error in: ProcessGroupNCCL.cpp:1970, remote process exited
Traceback (most recent call last):
  File "/venv/bin/torchrun", line 8, in <module>
torch.distributed.elastic.multiprocessing.errors.ChildFailedError:"""


def read(*steps, annotations=(), rules=None):
    job = Job("test", NOW - timedelta(hours=1), list(steps))
    context = JobContext(job.conclusion, "acme/trainer", annotations=annotations)
    return read_log(BytesIO(downloads.log(job, "")), context, Rules(**rules or {}))


def failing(text, **options):
    return Step("Train", 9, text.split("\n"), "failure", **options)


@pytest.mark.parametrize(
    ("category", "text"),
    [
        ("oom", TORCHRUN),
        ("oom", "RuntimeError: HIP out of memory. Tried to allocate 20.00 MiB"),
        ("oom", "RuntimeError: NPU out of memory. Tried to allocate 1.00 GiB"),
        (
            "nccl",
            "[Rank 3] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=8) ran for 600011 milliseconds",
        ),
        ("gpu", "NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus."),
        ("gpu", "Failed to initialize NVML: Driver/library version mismatch"),
        ("network", "RuntimeError: The server socket has failed to listen (errno: 98 - Address already in use)"),
        ("network", "huggingface_hub.errors.HfHubHTTPError: 429 Client Error: Too Many Requests"),
        ("disk", "OSError: [Errno 28] No space left on device"),
        ("dependency", "ERROR: ResolutionImpossible: for help visit the guide"),
        ("build", "csrc/fused.cu(41): error: identifier is undefined"),
        ("lint", "src/model.py:3:1: F401 `os` imported but unused"),
        ("crash", "run.sh: line 4: 1234 Segmentation fault (core dumped) python train.py"),
        ("unknown", "something odd happened"),
    ],
)
def test_what_gpu_jobs_die_of(category, text):
    assert read(failing(text)).cause.category == category


def test_an_echoed_script_and_a_step_that_passed_are_no_cause():
    noisy = Step("Probe", 3, ["RuntimeError: CUDA out of memory."])
    reading = read(noisy, failing("ValueError: bad config", script='grep "No space left on device" log'))
    assert (reading.cause.category, reading.cause.text) == ("script", "ValueError: bad config")


@pytest.mark.parametrize(
    ("annotations", "category"),
    [
        ((), "cancelled"),
        (("The job running on runner gpu-7 has exceeded the maximum execution time of 90 minutes.",), "timeout"),
        (("The self-hosted runner: gpu-7 lost communication with the server.",), "runner-lost"),
    ],
)
def test_annotations_tell_how_a_job_was_stopped(annotations, category):
    step = Step("Test", 9, [*suite().lines[:5], "tests/test_x.py::test_b "], "cancelled")
    reading = read(step, annotations=annotations)
    assert reading.cause.category == category
    assert "gpu-7" not in reading.cause.signature
    assert [test.interrupted for test in reading.sessions[0].tests] == [False, True]


def test_exit_124_is_a_timeout():
    assert read(failing("still going", exit_code=124)).cause.category == "timeout"


def test_the_environment_takes_the_last_word():
    later = ["Successfully installed torch-2.6.0 Flash_Attn-2.7.0", " + numpy==2.1.0", "paddle commit: " + "c" * 40]
    later += ["Digest: sha256:" + "d" * 64, "Status: Downloaded newer image for nvcr/pytorch:24.10"]
    checkouts = checkout_step("acme/helper", "a" * 40), checkout_step("acme/trainer", "b" * 40)
    found = read(
        *checkouts, install_step({"torch": "2.5.1", "peft": "0.13"}, "NVIDIA A100", 2), Step("More", 5, later)
    ).environment
    assert found.packages == {"torch": "2.6.0", "peft": "0.13", "flash-attn": "2.7.0", "numpy": "2.1.0"}
    assert (found.gpu_model, found.gpu_count, found.driver, found.cuda) == ("NVIDIA A100", 2, "550.90.07", "12.4")
    assert (found.commit, found.extra_commits) == ("b" * 40, {"acme/helper": "a" * 40, "paddle": "c" * 40})
    assert (found.image, found.runner_version) == ("nvcr/pytorch:24.10", "2.330.0")


def test_a_users_rules_of_all_four_kinds():
    rules = {
        "cause": [{"pattern": "link (?:down|flapping)", "category": "network"}],
        "test": [{"pattern": r"^CASE (?P<id>\S+) ok", "outcome": "passed"}],
        "metric": [{"pattern": r"(?P<benchmark>\w+) speed (?P<value>[\d.]+)", "unit": "ms"}],
        "untested": [{"pattern": "nothing to do"}],
    }
    reading = read(failing("CASE warmup ok\ndecode speed 250\nnothing to do\nib0: link flapping"), rules=rules)
    assert reading.cause.category == "network"
    assert [test.id for test in reading.sessions[0].tests] == ["warmup"]
    assert [(m.benchmark, m.value, m.unit, m.better) for m in reading.metrics] == [("decode", 0.25, "s", "lower")]
    assert [marker.text for marker in reading.markers] == ["nothing to do"]


def test_a_pattern_that_would_backtrack_for_ever_finishes():
    rules = {"cause": [{"pattern": "(a+)+b$", "category": "build"}]}
    assert read(failing("a" * 5000 + "!\naab"), rules=rules).cause.text == "aab"


def test_the_shell_harness():
    lines = """ ---- running case 1/1: llm
=========== retried run begin ===========
 first time execute failed, try again!
result: loss=7.25 ips=-1 mem=4.1
loss_base: 7.2 loss_test: 7.25 loss_diff: 0.00%
 test success!
=========== intermittent run begin ===========
 first time execute failed, try again!
 second time execute failed, exit!
Function 'removed' is blacklisted and will be skipped.
\tintermittent(exit 250)
 ---- all cases Success"""
    reading = read(Step("Test", 9, [f"{line}\r" for line in lines.split("\n")]))
    results = [(test.id, test.outcome, test.retries) for test in reading.sessions[0].tests]
    assert results == [("retried", "passed", 1), ("intermittent", "failed", 1), ("removed", "skipped", 0)]
    assert [(m.benchmark, m.metric, m.baseline) for m in reading.metrics] == [
        ("retried", "loss", 7.2),
        ("retried", "mem", None),
    ]
    assert reading.cause is None


@given(
    st.integers(0, 10**12),
    st.integers(0, 2**48),
    st.lists(st.text("abc_", min_size=1, max_size=8), min_size=2, max_size=4),
)
def test_a_signature_ignores_numbers_addresses_and_paths(number, address, folders):
    path = "/" + "/".join(folders)
    assert (
        mask(f"OSError: rank {number} at {address:#x} cannot read {path}")
        == "OSError: rank N at <id> cannot read <path>"
    )


def test_a_generic_signature_includes_its_test():
    one, other = (make_error(Category.TEST, "AssertionError", where=name) for name in ("t.py::a[1]", "t.py::b"))
    assert (one.generic, one.signature, other.signature) == (
        True,
        "AssertionError in t.py::a",
        "AssertionError in t.py::b",
    )
