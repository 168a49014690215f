"""Failures that follow where the test runs, and so are not chance: on one machine, model of GPU or kind of run."""

from collections import defaultdict
from collections.abc import Callable, Sequence, Set
from math import factorial
from operator import attrgetter

from dashboards.flaky.rules.terms import Execution, ExecutionFailure, Reason
from dashboards.flaky.rules.timelines import Timeline, Timelines

RUNS_NEEDED = 3  # in which the error struck; a flake often strikes twice in one place
MAX_CHANCE = 0.1  # that a flake would keep to those machines, given their share of its executions
MAX_MACHINES = 4  # more are not a few bad ones

_SURROUNDINGS: dict[Reason, Callable[[Execution], str]] = {
    Reason.HARDWARE: attrgetter("gpu"),
    Reason.TRIGGER: attrgetter("trigger"),
}


def discount_confined(timelines: Timelines, failures: Sequence[ExecutionFailure]) -> None:
    by_signature = defaultdict(list)
    for failure in failures:
        by_signature[failure.signature].append(failure)

    for alike in by_signature.values():
        unexplained = [failure for failure in alike if not failure.reason]
        accused = {failure.execution.machine for failure in alike if failure.reason == Reason.MACHINE}
        if reason := _what_confines([failure.execution for failure in unexplained], timelines, accused):
            for failure in unexplained:
                failure.reason = reason


def _what_confines(failed: Sequence[Execution], timelines: Timelines, accused: Set[str]) -> Reason | None:
    """`failed` is oldest first. `accused` are the machines that have already taken the blame for this error."""
    runs = {execution.run for execution in failed}
    if len(runs) < RUNS_NEEDED:
        return None

    meanwhile: Timeline = []
    for variant in {execution.variant for execution in failed}:
        meanwhile += [each for each in timelines[variant] if failed[0].at <= each.execution.at <= failed[-1].at]
    passed = [observation.execution for observation in meanwhile if not observation.failed]

    for reason, value_of in _SURROUNDINGS.items():
        where_it_fails = set(map(value_of, failed))
        where_it_passes = set(map(value_of, passed))
        if where_it_passes and all(where_it_fails | where_it_passes) and not where_it_fails & where_it_passes:
            return reason

    # A test may well flake on one model only, so machines are compared with their like.
    models = {execution.gpu for execution in failed}
    comparable = [observation.execution for observation in meanwhile if observation.execution.gpu in models]
    # Their failures are missing from `failed`, so their passes would make them look sound.
    left_out = accused - {execution.machine for execution in failed}
    comparable = [execution for execution in comparable if execution.machine not in left_out]
    if _always_fails_on_one_machine(failed, comparable, passed) or _keeps_to_its_machines(failed, comparable):
        return Reason.MACHINE
    return None


def _always_fails_on_one_machine(
    failed: Sequence[Execution], comparable: Sequence[Execution], passed: Sequence[Execution]
) -> bool:
    """And passes on others. However much of the work that machine took, a flake would at times pass there too."""
    machines = {execution.machine for execution in failed}
    if len(machines) > 1 or "" in machines:
        return False

    where_it_passes = {execution.machine for execution in set(passed).intersection(comparable)}
    return bool(where_it_passes) and not machines & where_it_passes


def _keeps_to_its_machines(failed: Sequence[Execution], meanwhile: Sequence[Execution]) -> bool:
    machines = {execution.machine for execution in failed}
    if "" in machines or len(machines) > MAX_MACHINES:
        return False

    # The first failure on each machine could have been anywhere. Only the returns to them are a coincidence.
    returns = len({(execution.run, execution.machine) for execution in failed}) - len(machines)
    on_them = sum(execution.machine in machines for execution in meanwhile)
    share = (on_them - 1) / (len(meanwhile) - 1)  # without the failure that opens the period
    return factorial(len(machines)) * share**returns < MAX_CHANCE
