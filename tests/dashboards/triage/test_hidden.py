"""What a flake, or a fault of the infrastructure, does not excuse."""

from ciwatch.demo.output import Case, pytest_step
from ciwatch.demo.world import Job, Step
from tests.support.building import NAME, report
from tests.support.changes import step, suite

ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
DNS = "fatal: unable to access 'https://github.com/acme/x/': Could not resolve host: github.com"
FULL = "cp: error writing '/cache/x': No space left on device"
SHUTDOWN = "##[error]The runner has received a shutdown signal."
HANDLING = ["", "During handling of the above exception, another exception occurred:", ""]
LINT = Step("Lint", 9, ["src/a.py:3:1: F821 Undefined name `x`", "Found 1 error."], "failure", "ruff check .")


def raised(error):
    return ["Traceback (most recent call last):", '  File "train.py", line 3, in <module>', error]


def failing(*lines, name="Work"):
    return Step(name, 9, list(lines), "failure", "./ci.sh")


def labels(story, runs):
    story.project.sync()
    found = [report("triage", "--repo", NAME, "--pr", run.pull.number)["failures"] for run in runs]
    return [" ".join(each["label"] + "?" * (not each["sure"]) for each in failures) for failures in found]


def test_every_failed_step_and_every_error_of_the_code_must_be_explained(story):
    bug = raised("TypeError: forward() got an unexpected keyword argument 'use_cache'")
    usual = raised("KeyError: 'optional_plugin'")
    offline = [*raised("OSError: Could not resolve host: pypi.org"), *HANDLING, *raised("RuntimeError: no model")]
    cases = [
        ("new infrastructure", [failing(DNS), LINT]),
        ("new infrastructure", [pytest_step([Case("tests/test_a.py::test_a", error=ECC)]), LINT]),
        *(("new infrastructure", [failing(*bug, line)]) for line in (ECC, DNS, FULL, SHUTDOWN)),
        ("new infrastructure", [failing(*bug, *HANDLING, *raised("OSError: [Errno 28] No space left on device"))]),
        ("new? infrastructure", [failing(DNS), failing("the manifest lists 11 shards", name="Verify")]),
        ("new? infrastructure", [failing(DNS, "accuracy 0.41 is below the threshold 0.80")]),
        ("infrastructure", [failing(*usual, ECC)]),
        ("infrastructure", [failing(*offline)]),
        ("infrastructure", [failing(ECC, "Aborted (core dumped)"), failing(DNS, name="Report")]),
        ("infrastructure", [failing(ECC), failing("Error: No files were found with the path: out", name="Upload")]),
    ]
    names = [f"job-{letter}" for letter in "abcdefghijklm"]
    story.main(20, *(step(*usual, name=name, conclusion="success") for name in names))
    runs = [
        story.pull(2, lambda at, name=name, steps=steps: Job(name, at, steps, runner=name))
        for name, (_label, steps) in zip(names, cases, strict=True)
    ]

    assert labels(story, runs) == [label for label, _steps in cases]


def test_what_a_change_usually_causes_is_the_machines_only_if_others_met_it(story):
    def read_only(path, runner):
        return step(f"OSError: [Errno 30] Read-only file system: '/data/{path}'", runner=runner)

    shm = step("RuntimeError: unable to write to file </torch_123_456>: No space left on device (28)", name="load")
    story.main(20, step(), step(name="load"))
    jobs = [shm, read_only("a.json", "one"), read_only("b.json", "two"), read_only("c.json", "two")]
    runs = [story.pull(9 - number, job) for number, job in enumerate(jobs)]
    story.pull(7.5, step())

    assert labels(story, runs) == ["new?", "new?", "infrastructure", "infrastructure"]


def test_a_flake_is_known_by_what_passed_when_run_again(story):
    def close(difference):
        return suite({"a": f"AssertionError: Tensor-likes are not close! Greatest difference: {difference}"})

    def cache(*lines):
        return step(*lines, name="cache", script="pytest")

    timed_out = "Error: sccache server startup timed out"
    for hours in (95, 85):
        story.main(hours + 2, suite(), cache())
        story.again(story.main(hours, close(0.0021), cache(timed_out)), suite(), cache())
    story.pull(20, close(11.73))
    story.main(15, suite(), cache())
    jobs = [close(0.0022), close(11.73), cache(timed_out)]
    runs = [story.pull(9 - number, job) for number, job in enumerate(jobs)]

    assert labels(story, runs) == ["flaky", "new?", "flaky"]
    reason = report("triage", "--repo", NAME, "--pr", runs[0].pull.number)["failures"][0]["reason"]
    assert "2 times elsewhere in a month, of which 2 passed when run again" in reason
