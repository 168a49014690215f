"""Jobs of one matrix that wait for each other rather than for a runner, as under `max-parallel`."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from dashboards.paths.names import matrix_of
from dashboards.paths.plays import Play, Task

LONG_WAIT_S = 120
HANDOVER_S = 90  # from the end of one to the start of the next


def taking_turns(plays: Sequence[Play]) -> set[str]:
    """The matrices in most of whose runs every job that waited long began as another of them ended."""
    runs: Counter[str] = Counter()
    with_turns: Counter[str] = Counter()
    for play in plays:
        for gate in play.gates:
            matrices = defaultdict(list)
            for task in gate.tasks:
                matrices[matrix_of(task.name)].append(task)
            runs.update(matrices.keys())
            with_turns.update(name for name, tasks in matrices.items() if _took_turns(tasks))
    return {name for name, count in with_turns.items() if count > runs[name] / 2}


def _took_turns(tasks: Sequence[Task]) -> bool:
    ends = [task.held_s + task.wait_s + task.run_s for task in tasks]
    late_starts = [task.held_s + task.wait_s for task in tasks if task.wait_s > LONG_WAIT_S]
    return bool(late_starts) and all(any(0 <= start - end <= HANDOVER_S for end in ends) for start in late_starts)
