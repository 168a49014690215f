"""A test's outcomes in one variant, oldest first."""

from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter

from dashboards.flaky.rules.terms import Execution, ExecutionFailure


class Observation:
    """What the test did in one execution. One that passed on a retry has a failure, and yet has not `failed`."""

    __slots__ = ("execution", "failed", "failure")

    def __init__(self, execution: Execution, failure: ExecutionFailure | None = None) -> None:
        self.execution = execution
        self.failure = failure
        self.failed = failure is not None and not failure.passed_on_retry


Timeline = list[Observation]
Timelines = dict[int, Timeline]  # by variant
Streak = list[ExecutionFailure]  # with no pass between them


def timelines_of(passes: Iterable[Execution], failures: list[ExecutionFailure]) -> Timelines:
    """Only the variants that have one of the failures."""
    variants = {failure.execution.variant for failure in failures}
    observations = [Observation(execution) for execution in passes if execution.variant in variants]
    observations += [Observation(failure.execution, failure) for failure in failures]
    observations.sort(key=attrgetter("execution.order"))

    timelines: Timelines = defaultdict(list)
    for observation in observations:
        timelines[observation.execution.variant].append(observation)
    return dict(timelines)


def without_discounted(timeline: Timeline) -> Timeline:
    """The passes, and the failures that have no reason yet."""
    return [observation for observation in timeline if not (observation.failure and observation.failure.reason)]


def on_default_branch(timeline: Timeline) -> Timeline:
    return [observation for observation in timeline if observation.execution.on_default]


def times_passed(timeline: Timeline) -> list[float]:
    return [observation.execution.at for observation in timeline if not observation.failed]


def ends_with(timeline: Timeline, failure: ExecutionFailure) -> bool:
    return bool(timeline) and timeline[-1].failure is failure


def streaks_in(timeline: Timeline) -> list[Streak]:
    streaks = []
    current: Streak = []
    for observation in timeline:
        if observation.failed and observation.failure:
            current.append(observation.failure)
        elif current:
            streaks.append(current)
            current = []

    if current:
        streaks.append(current)
    return streaks
