"""The sentences that the page, the comment and the commit status share."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dashboards.kit import words
from dashboards.training.movement import Movement, Shift
from dashboards.training.shapes import MOVED, JudgedCurve, JudgedExperiment, Outcome
from ingest.models import TrainingRun
from ingest.models.training import TrainingState

MAX_NAMED_MOVES = 3
MANY_TIMES = 2  # from here, a move is also told as a factor
MARK = "`"

Quote = Callable[[str], str]  # for whatever a run chose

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


class Facts(NamedTuple):
    experiments: Sequence[JudgedExperiment]
    runs: Sequence[TrainingRun]
    absent: Absent
    was_tried_again: bool  # without a result so far
    is_in_trouble: bool  # W&B could not be read


def marked(text: str) -> str:
    return MARK + text.replace(MARK, "ˋ") + MARK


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


def judged_steps(moved: Movement) -> str:
    return "" if moved.first_step is None else f"{moved.first_step:,.0f} to {moved.last_step:,.0f}"


def what_it_did(moved: Movement) -> str:
    """It follows the curve's name."""
    if moved.shift == Shift.NAN:
        return alarm(moved)
    told = f"{moved.shift} from {number(moved.base)} to {number(moved.value)}"
    factor = moved.value / moved.base if moved.value and moved.base and moved.base > 0 else 0
    return f"{told} ({number(round(factor, 1))} times as high)" if factor >= MANY_TIMES else told


def alarm(moved: Movement) -> str:
    """What some seeds did, whatever the verdict. It follows the curve's name."""
    if moved.nan_seeds:
        return f"ended in {'infinity' if moved.overflowed else 'NaN'}{_in_seeds(moved.nan_seeds, moved.seeds)}"
    strayed = moved.strayed
    if not strayed:
        return ""
    way = "fell" if strayed.value < strayed.base else "rose"
    did = "swung as far as" if strayed.swings else f"{way} as far as"
    first, last = f"{strayed.first_step:,.0f}", f"{strayed.last_step:,.0f}"
    steps = f"at step {first}" if first == last else f"between steps {first} and {last}"
    seeds = _in_seeds(strayed.seeds, moved.seeds)
    return f"{did} {number(strayed.value)}{seeds}, against {number(strayed.base)} on the default branch, {steps}"


def _in_seeds(some: int, seeds: int) -> str:
    return f" in {some} of {seeds} seeds" if some < seeds else ""


def answer(facts: Facts, quote: Quote = str) -> str:
    """The worst comes first, since a status shows only the start."""
    experiments, runs, absent = facts.experiments, facts.runs, facts.absent
    if not runs and absent.is_awaited and facts.is_in_trouble:
        return "Submitted, but W&B could not be read, so whether it has results is not known."
    if not runs and absent.is_awaited:
        return "Submitted, no results yet: no run has appeared in W&B."
    if not runs:
        return "Results never arrived: no run appeared in W&B."

    moves = _moves(experiments, quote, Outcome.WORSE, Outcome.CHANGED)
    alarms = _alarms(experiments, quote)
    is_stale = facts.is_in_trouble and (absent.is_awaited or any(run.is_going for run in runs))
    sentences = [
        *(moves + alarms if _with_outcome(experiments, Outcome.WORSE) else alarms + moves),
        _undirected(experiments),
        "W&B could not be read, so this may be out of date." if is_stale else "",
        _going(runs),
        _unread(runs),
        "" if is_stale else _absent(absent),
        _endings(runs),
        "It was trained again, and older runs stand in for those without a result." if facts.was_tried_again else "",
        *_moves(experiments, quote, Outcome.BETTER),
        _settings(experiments, quote),
        *_doubts(experiments, quote),
        _steady(experiments, quote),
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


def _moves(experiments: Sequence[JudgedExperiment], quote: Quote, *outcomes: Outcome) -> list[str]:
    moves = _with_outcome(experiments, *outcomes)
    moves.sort(
        key=lambda pair: (pair[1].outcome.rank, not pair[1].movement.is_large and not pair[1].movement.nan_seeds)
    )
    by_name = defaultdict(list)
    for experiment, curve in moves[:MAX_NAMED_MOVES]:
        by_name[_short_name(experiment, experiments)].append(f"{quote(curve.key)} {what_it_did(curve.movement)}")

    sentences = [f"In {quote(name)}, {', and '.join(told)}." for name, told in by_name.items()]
    if len(moves) > MAX_NAMED_MOVES:
        sentences.append(f"{words.count(len(moves) - MAX_NAMED_MOVES, 'more curve')} moved.")
    return sentences


def _alarms(experiments: Sequence[JudgedExperiment], quote: Quote) -> list[str]:
    sentences = []
    for experiment, curve in _with_outcome(experiments, Outcome.UNCLEAR, Outcome.TRAINING):
        if told := alarm(curve.movement):
            sentences.append(f"In {quote(_short_name(experiment, experiments))}, {quote(curve.key)} {told}.")
    return sentences[:MAX_NAMED_MOVES]


def _undirected(experiments: Sequence[JudgedExperiment]) -> str:
    is_large = any(curve.movement.is_large for _experiment, curve in _with_outcome(experiments, Outcome.CHANGED))
    if not is_large or _with_outcome(experiments, Outcome.WORSE):
        return ""
    return "Someone must judge so large a move: which way is better is not known."


def _settings(experiments: Sequence[JudgedExperiment], quote: Quote) -> str:
    moves = _with_outcome(experiments, *MOVED)
    settings = dict.fromkeys(quote(setting) for experiment, _curve in moves for setting in experiment.other_settings)
    return f"Its settings differ from the default branch's: {words.listing(settings)}." if settings else ""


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


def _doubts(experiments: Sequence[JudgedExperiment], quote: Quote) -> list[str]:
    doubts = []
    for experiment in experiments:
        name = quote(_short_name(experiment, experiments))
        unclear = [curve for curve in experiment.curves if curve.outcome == Outcome.UNCLEAR]
        reasons = {curve.movement.reason for curve in unclear}
        if not experiment.curves and experiment.seeds:
            doubts.append(f"Can't tell for {name}: {experiment.reason}.")
        elif len(unclear) == len(experiment.curves) > 1 and len(reasons) == 1:
            doubts.append(f"Can't tell for {name}: {reasons.pop()}.")
        else:
            doubts += [f"Can't tell for {quote(each.key)} in {name}: {each.movement.reason}." for each in unclear]

    if len(doubts) > 2:
        return [doubts[0], f"Nor for {len(doubts) - 1} more."]
    return doubts


def _steady(experiments: Sequence[JudgedExperiment], quote: Quote) -> str:
    steady = [curve for _experiment, curve in _with_outcome(experiments, Outcome.STEADY)]
    if not steady:
        return ""
    if len(steady) < sum(len(each.curves) for each in experiments):
        return f"{words.count(len(steady), 'other curve')} did not move."
    keys = words.listing(dict.fromkeys(quote(curve.key) for curve in steady), most=4)
    return f"Each curve ended level with the default branch's, and none strayed far on the way: {keys}."
