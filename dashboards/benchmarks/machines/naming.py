"""Which machine measured a point: a runner that lasts, or else the model of its processors."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

LASTING_SHARE = 1 / 2  # of the points, on runners that were seen again; with fewer, the runners are one-job pods


class Machine(NamedTuple):
    name: str  # empty if nothing is known
    is_lasting: bool = False  # one machine, and not any of some model


def machines_of(runners: Sequence[str], processors: Sequence[str]) -> list[Machine]:
    """For each point of a series."""
    uses = Counter(filter(None, runners))
    are_lasting = sum(count for count in uses.values() if count > 1) > LASTING_SHARE * uses.total()
    models = defaultdict(set)
    for runner, processor in zip(runners, processors, strict=True):
        if processor:
            models[runner].add(processor)

    machines = []
    for runner, processor in zip(runners, processors, strict=True):
        if not (runner and (uses[runner] > 1 or are_lasting)):
            machines.append(Machine(processor))
        elif processor and len(models[runner]) > 1:
            machines.append(Machine(_both(runner, processor), is_lasting=True))
        else:
            machines.append(Machine(runner, is_lasting=True))
    return machines


def possible_names(runner: str, processor: str) -> list[str]:
    """Those under which a series may know a machine, the most exact first."""
    both = _both(runner, processor) if runner and processor else ""
    return [name for name in (both, runner, processor) if name]


def _both(runner: str, processor: str) -> str:
    """For a name that is given to whichever machine comes up."""
    return f"{runner} ({processor})"
