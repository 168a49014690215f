"""A repository with a known flake, in which runs fail while ciwatch watches."""

from datetime import timedelta

from django.utils import timezone

from ciwatch.demo.world import Job, Step
from dashboards.reruns.models import Decision
from tests.support.building import NAME, NOW
from tests.support.changes import Story, step, suite

FLAKE = {"a": "RuntimeError: the sampler lost its seed"}
ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
ONE_GPU = '[[pools]]\nmatch = "gpu,self-hosted"\ngpus = 1\n'
ON = ONE_GPU + f'[[write_back]]\nrepositories = "{NAME}"\nrerun = true\n'
MINUTE = timedelta(minutes=1)


def ecc(**options):
    return step(ECC, name="train", seconds=20, **options)


def train(seconds=3600, **options):
    return step(name="train", seconds=seconds, **options)


class Watched(Story):
    def __init__(self, project, configure):
        super().__init__(project)
        self.configure = configure
        self.main(50, suite(), train())
        self.again(self.main(40, suite(FLAKE), train()), suite())
        self.main(30, suite(), train())
        project.ci.play = lambda start: [Job(name, start.at, [Step("Work", 120)]) for name in start.only]

    def turn_on(self, more=""):
        self.configure(ON + more)
        self.project.sync()
        self.project.clock.shift(MINUTE)

    @property
    def now(self):
        """As Story counts."""
        return (NOW - timezone.now().replace(microsecond=0)) / timedelta(hours=1)

    def fail(self, *jobs, **options):
        return self.pull(self.now, *jobs, **options)

    def wait(self, minutes=5):
        self.project.clock.shift(minutes * MINUTE)
        self.project.sync()

    def posts(self, run=None):
        return len(self.project.asked(f"{run.id if run else ''}/rerun-failed-jobs"))

    @staticmethod
    def reasons(run):
        return list(Decision.objects.filter(run=run.id).order_by("attempt").values_list("reason", flat=True))
