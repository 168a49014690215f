"""The sentences that the page, the comment and the commit status share."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from dashboards.kit import words
from dashboards.training.movement import Movement, Shift
from dashboards.training.shapes import JudgedCurve, JudgedExperiment, Outcome
from ingest.models import TrainingRun
from ingest.models.training import TrainingState

MAX_NAMED_MOVES = 3
MOVED = (Outcome.WORSE, Outcome.CHANGED, Outcome.BETTER)

_ENDINGS: dict[str, str] = {
    TrainingState.CRASHED: "crashed",
    TrainingState.FAILED: "failed",
    TrainingState.KILLED: "got killed",
    TrainingState.PREEMPTED: "got preempted",
    TrainingState.SILENT: "stopped sending heartbeats",
    TrainingState.OVERDUE: "did not finish in time",
    TrainingState.MISSING: "cannot be found in W&B",
    TrainingState.UNREADABLE: "could not be read",
}


class Absent(NamedTuple):
    """Experiments that were submitted, and of which no run has appeared."""

    experiments: int = 0
    is_awaited: bool = False


def number(value: float | None) -> str:
    return words.quantity(value).replace("-", "−", 1) if value and value < 0 else words.quantity(value)


def is_training(run: TrainingRun) -> bool:
    return run.is_going and run.state != TrainingState.UNREAD and not run.ran_other_code


def ending(run: TrainingRun) -> str:
    """Why it is no result, and will be none."""
    if run.ran_other_code:
        return "started from another commit"
    return _ENDINGS.get(run.state, "")


def difference(moved: Movement) -> str:
    if moved.base is None or moved.value is None or moved.margin is None:
        return ""
    signed = f"{moved.value - moved.base:+.3g}".replace("-", "−", 1 if moved.value < moved.base else 0)
    return f"{signed} ± {moved.margin:.2g}"


def what_it_did(moved: Movement) -> str:
    """It follows the curve's name."""
    if moved.shift == Shift.NAN:
        return "ended in NaN"
    return f"{moved.shift} from {number(moved.base)} to {number(moved.value)}"


def answer(experiments: Sequence[JudgedExperiment], runs: Sequence[TrainingRun], absent: Absent) -> str:
    if not runs and absent.is_awaited:
        return "Submitted, no results yet: no run has appeared in W&B."
    if not runs:
        return "Results never arrived: no run appeared in W&B."

    sentences = [
        *_moves(experiments),
        _going(runs),
        _unread(runs),
        _absent(absent),
        _endings(runs),
        *_doubts(experiments),
        _steady(experiments),
    ]
    return " ".join(filter(None, sentences))


def _short_name(experiment: JudgedExperiment, experiments: Sequence[JudgedExperiment]) -> str:
    short = experiment.name.partition(" (")[0]
    is_alone = sum(each.name.partition(" (")[0] == short for each in experiments) == 1
    return short if is_alone else experiment.name


def _with_outcome(
    experiments: Sequence[JudgedExperiment], *outcomes: Outcome
) -> list[tuple[JudgedExperiment, JudgedCurve]]:
    found = [(each, curve) for each in experiments for curve in each.curves if curve.outcome in outcomes]
    return sorted(found, key=lambda pair: pair[1].outcome.rank)


def _moves(experiments: Sequence[JudgedExperiment]) -> list[str]:
    moves = _with_outcome(experiments, *MOVED)
    by_name = defaultdict(list)
    for experiment, curve in moves[:MAX_NAMED_MOVES]:
        by_name[_short_name(experiment, experiments)].append(f"{curve.key} {what_it_did(curve.movement)}")

    sentences = [f"In {name}, {', and '.join(told)}." for name, told in by_name.items()]
    if len(moves) > MAX_NAMED_MOVES:
        sentences.append(f"{words.count(len(moves) - MAX_NAMED_MOVES, 'more curve')} moved.")

    settings = dict.fromkeys(setting for experiment, _curve in moves for setting in experiment.other_settings)
    if settings:
        sentences.append(f"Its settings differ from the default branch's: {words.listing(settings)}.")
    return sentences


def _going(runs: Sequence[TrainingRun]) -> str:
    going = sum(map(is_training, runs))
    if not going:
        return ""
    return f"{going} of {words.count(len(runs), 'run')} {'has' if going == 1 else 'have'} yet to finish."


def _unread(runs: Sequence[TrainingRun]) -> str:
    unread = sum(run.state == TrainingState.UNREAD for run in runs)
    return f"{words.count(unread, 'run is', 'runs are')} still to be read from W&B." if unread else ""


def _absent(absent: Absent) -> str:
    if not absent.experiments:
        return ""
    if absent.is_awaited:
        return f"{words.count(absent.experiments, 'submitted experiment has', 'submitted experiments have')} not begun."
    return f"{words.count(absent.experiments, 'submitted experiment')} never appeared."


def _endings(runs: Sequence[TrainingRun]) -> str:
    counts = Counter(filter(None, map(ending, runs)))
    if not counts:
        return ""
    told = ", ".join(f"{words.count(count, 'run')} {how}" for how, count in sorted(counts.items()))
    return f"{told}, and {'is no result' if counts.total() == 1 else 'those are no results'}."


def _doubts(experiments: Sequence[JudgedExperiment]) -> list[str]:
    doubts = []
    for experiment in experiments:
        name = _short_name(experiment, experiments)
        unclear = [curve for curve in experiment.curves if curve.outcome == Outcome.UNCLEAR]
        reasons = {curve.movement.reason for curve in unclear}
        if not experiment.curves and experiment.seeds:
            doubts.append(f"Can't tell for {name}: {experiment.reason}.")
        elif len(unclear) == len(experiment.curves) > 1 and len(reasons) == 1:
            doubts.append(f"Can't tell for {name}: {reasons.pop()}.")
        else:
            doubts += [f"Can't tell for {curve.key} in {name}: {curve.movement.reason}." for curve in unclear]

    if len(doubts) > 2:
        return [doubts[0], f"Nor for {len(doubts) - 1} more."]
    return doubts


def _steady(experiments: Sequence[JudgedExperiment]) -> str:
    steady = [curve for _experiment, curve in _with_outcome(experiments, Outcome.STEADY)]
    if not steady:
        return ""
    if len(steady) < sum(len(each.curves) for each in experiments):
        return f"{words.count(len(steady), 'other curve')} did not move."
    keys = words.listing(dict.fromkeys(curve.key for curve in steady), most=4)
    return f"No curve moved beyond the spread of the seeds: {keys}."
