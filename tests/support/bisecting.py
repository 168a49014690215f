"""A nightly that one of eight commits broke, on a simulated GitHub that really runs what is dispatched."""

import json
from datetime import timedelta

from django.utils import timezone

from ciwatch.demo.output import checkout_step
from ciwatch.demo.world import LONG_AGO, Job, Step
from dashboards.bisection import acts
from dashboards.bisection.models import Bisection
from dashboards.bisection.planning.targets import of_problem
from dashboards.findings.models import Problem
from dashboards.kinds import BISECT, DELIVER, REMOVE_LEFTOVER
from ingest.models import Run, Work
from ingest.work.worker import Worker
from tests.support.building import NAME, ago, midnight, suite

ERROR = "KeyError: 'rope_theta'"
FILE = """
on:
  schedule:
    - cron: '0 0 * * *'
  workflow_dispatch:
    inputs:
      commit:
jobs:
  test:
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ inputs.commit }}
"""
BY_INPUT = '[[bisect]]\ninput = "commit"\n'
POOLS = '[[pools]]\nmatch = "*gpu*"\ngpus = 6\n'


class Broken:
    def __init__(self, project, culprit=5, has_benchmark=False):
        self.project, self.remote, self.github, self.clock = project, project.remote, project.github, project.clock
        self.culprit = culprit
        self.has_benchmark = has_benchmark
        self.unbuildable = ()
        self.tested = lambda start: start.inputs.get("commit", start.sha)
        self.shas = [self.remote.commits[0].sha]
        for n in range(1, 9):
            at = ago(days=4 if has_benchmark else 1, minutes=60 - n)
            self.shas.append(self.remote.commit(at, f"Change {n} (#{n})", f"author-{n}"))
        project.nightly.versions = [(LONG_AGO, FILE)]
        project.nightly.play = lambda start: self.jobs(start.at, self.tested(start))
        for day in range(12 if has_benchmark else 3, -1, -1):
            at = midnight(day)
            self.remote.run(project.nightly, "schedule", at, self.jobs(at, self.remote.tip(at)))

    def jobs(self, at, sha):
        position = self.shas.index(sha)
        is_bad = position >= self.culprit
        tests = suite({"test_b": ERROR} if is_bad and not self.has_benchmark else None)
        if position in self.unbuildable:
            tests = Step("Build", 9, ["kernel.cu:3:1: error: expected a ';'"], "failure")
        test = Job("test", at, [checkout_step(NAME, sha), Step("Prepare", 581), tests])
        if self.has_benchmark:
            value = (12 if is_bad else 10) + at.day % 3 / 20
            test.files = {"results": {"r.json": json.dumps([{"name": "step", "unit": "ms", "value": value}]).encode()}}
        return [test, Job("soak", at, [Step("Soak", 1200)], runner="runner-2")]

    def plan(self):
        bisection = acts.ask(acts.unsaved(of_problem(Problem.objects.get(is_open=True)), "ann"))
        self.work()
        return Bisection.objects.get(pk=bisection.pk)

    def start(self, **budget):
        bisection = self.plan()
        acts.start(bisection.pk, acts.Budget(**budget), "ann")
        self.work()
        return bisection

    def work(self, minutes=0):
        self.clock.shift(timedelta(minutes=minutes))
        Worker([BISECT, DELIVER, REMOVE_LEFTOVER], rests=False).drain()

    def finish(self, bisection):
        for _ in range(80):
            if not Work.objects.filter(kind=BISECT.name).exists():
                return Bisection.objects.get(pk=bisection.pk)
            self.work(11)
        raise AssertionError(list(Work.objects.filter(kind=BISECT.name).values()))

    def manual_run(self):
        now = timezone.now()
        return self.remote.run(self.project.nightly, "workflow_dispatch", now, self.jobs(now, self.shas[-1]))

    def runs(self, event="workflow_dispatch"):
        return [run for run in self.remote.runs.values() if run.event == event]

    def stored_events(self):
        return set(Run.objects.values_list("event", flat=True))
