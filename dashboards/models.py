"""Django looks here for the models, which each area keeps for itself."""

from dashboards.benchmarks import models as benchmarks
from dashboards.bisection import models as bisection
from dashboards.branch import models as branch
from dashboards.failures import models as failures
from dashboards.findings import models as findings
from dashboards.flaky import models as flaky
from dashboards.nightly import models as nightly
from dashboards.notify import models as notify
from dashboards.queue import models as queue
from dashboards.reruns import models as reruns
from dashboards.roles import models as roles
from dashboards.suspects import models as suspects
from dashboards.training import models as training
from dashboards.turnaround import models as turnaround
from dashboards.workflows import models as workflows

__all__ = [
    "benchmarks",
    "bisection",
    "branch",
    "failures",
    "findings",
    "flaky",
    "nightly",
    "notify",
    "queue",
    "reruns",
    "roles",
    "suspects",
    "training",
    "turnaround",
    "workflows",
]
