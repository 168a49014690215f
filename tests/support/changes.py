"""Short ways to tell a pull request's story, and to ask whose its failures are."""

from datetime import timedelta

from ciwatch.demo.output import Case, pytest_step
from ciwatch.demo.world import Job, Step, sha_of
from tests.support.building import NAME, ago, report

TESTS = [f"tests/test_x.py::test_{letter}" for letter in "abcd"]


def suite(errors=None, name="test", tests=TESTS, verbose=True, **options):
    """A job, still to be given its time. `errors` are by the tests' last letters."""
    cases = [Case(test, 2, (errors or {}).get(test[-1], "")) for test in tests]
    return lambda at: Job(
        name, at, [Step("Install", 9), pytest_step(cases, verbose=verbose, durations=False)], **options
    )


def step(*lines, name="build", script="./ci.sh", seconds=200, conclusion=None, **options):
    """It fails if it prints anything."""
    only = Step("Work", seconds, list(lines), conclusion or ("failure" if lines else "success"), script)
    return lambda at: Job(name, at, [only], **options)


def after(make, minutes=10):
    """For a job that needs the others."""
    return lambda at: make(at + timedelta(minutes=minutes))


class Story:
    """Times are hours ago."""

    def __init__(self, project):
        self.project, self.remote = project, project.remote

    def main(self, hours, *jobs, commit=True, workflow=None):
        at = ago(hours=hours)
        if commit:
            self.remote.commit(at, f"Change of {hours} hours ago")
        return self.remote.run(workflow or self.project.ci, "push", at, [make(at) for make in jobs])

    def pull(self, hours, *jobs, of=None, author=None, fork=False):
        """With `of`, a further push to that run's pull request."""
        at = ago(hours=hours)
        pull = of.pull if of else self.remote.pull(at, f"Proposal of {hours} hours ago", fork)
        pull.head, pull.author = sha_of(pull.number, hours), author or pull.author
        run = self.remote.run(self.project.ci, "pull_request", at, [make(at) for make in jobs], pull)
        run.sha = pull.head
        return run

    def again(self, run, *jobs):
        at = run.completed() + timedelta(minutes=10)
        self.remote.rerun(run, [make(at) for make in jobs])
        return run

    def triage(self, run):
        self.project.sync()
        return report("triage", "--repo", NAME, *(("--pr", run.pull.number) if run.pull else ("--commit", run.sha)))

    def labels(self, run):
        """A question mark follows one that is in doubt."""
        return [failure["label"] + "?" * (not failure["sure"]) for failure in self.triage(run)["failures"]]
