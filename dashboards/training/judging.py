"""One experiment against its baseline: a verdict and a plot for each curve."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dashboards.benchmarks.series import better_of, settings_of
from dashboards.training.baselines import Baseline
from dashboards.training.movement import Movement, Shift, movement, unrest
from dashboards.training.shapes import MOVED, Band, JudgedCurve, JudgedExperiment, Outcome, Plot
from dashboards.training.straying import GRID_POINTS, on_grid, straying
from ingest.models import Series, TrainingRun
from ingest.models.training import Curve
from ingest.parsers.types import Better
from ingest.wandb.contents import MAX_CURVES
from ingest.wandb.experiments import Experiment, differing, metric_of
from ingest.wandb.placing import SHORT_SHA

MAX_DRAWN_SEEDS = 6
MAX_OTHER_SETTINGS = 10


def keys_of(experiment: Experiment, baseline: Sequence[TrainingRun]) -> list[str]:
    """The baseline's too, since a curve that is no longer logged has not held steady."""
    keys = {key for run in (*experiment.runs, *baseline) for key in run.curves}
    return sorted(keys)[: 2 * MAX_CURVES]


def judge(experiment: Experiment, against: Baseline, path: str, comparisons: int) -> JudgedExperiment:
    baseline = against.runs
    keys = keys_of(experiment, baseline)
    reason = _hindrance(experiment, baseline, keys)
    if reason:
        outcome = Outcome.TRAINING if experiment.is_going else Outcome.UNCLEAR
        curves = [JudgedCurve(key, outcome, _unjudged(_curves(experiment.results, key), reason)) for key in keys]
    else:
        curves = [_judged_curve(experiment, against, path, key, comparisons) for key in keys]
        curves += _nan_summaries(experiment, baseline, keys)

    return JudgedExperiment(
        name=experiment.title,
        seeds=len(experiment.results),
        baseline_seeds=len(baseline),
        baseline_commits=list(dict.fromkeys(run.sha for run in baseline if run.sha)),
        baseline_at=baseline[0].at if baseline else None,
        other_settings=_other_settings(experiment.runs[0], baseline[0]) if baseline else [],
        curves=curves,
        reason=reason,
        descends_from_baseline=against.is_ancestor,
    )


def _unjudged(own: Sequence[Curve], reason: str) -> Movement:
    diverged = [curve for curve in own if curve.ends_in_nan]
    overflowed = bool(diverged) and all(curve.overflowed for curve in diverged)
    return Movement(Shift.UNCLEAR, reason, seeds=len(own), nan_seeds=len(diverged), overflowed=overflowed)


def _nan_summaries(experiment: Experiment, baseline: Sequence[TrainingRun], keys: Sequence[str]) -> list[JudgedCurve]:
    """Final values that have no curve here, unless they are NaN on the default branch too."""
    usual = {key for run in baseline for key, value in run.summary.items() if value is None}
    counts = Counter(key for run in experiment.results for key, value in run.summary.items() if value is None)
    found = [key for key in sorted(counts.keys() - usual) if key not in keys and key.rpartition(".")[0] not in keys]

    judged = []
    for key in found[:MAX_CURVES]:
        reason = "it is not among the curves that are judged"
        moved = Movement(Shift.UNCLEAR, reason, seeds=len(experiment.results), nan_seeds=counts[key])
        judged.append(JudgedCurve(key, Outcome.UNCLEAR, moved))
    return judged


def _hindrance(experiment: Experiment, baseline: Sequence[TrainingRun], keys: Sequence[str]) -> str:
    if experiment.is_going:
        return "not all of its runs have finished"
    if not experiment.results:
        return "none of its runs gave a result"
    if not keys:
        return "it logs none of the curves that the settings choose"
    if not any(run.curves for run in experiment.results):
        return "its runs finished without logging a value of any curve"
    if not baseline:
        return "the default branch has no earlier finished run of this experiment"
    return ""


def _other_settings(own: TrainingRun, base: TrainingRun) -> list[str]:
    keys = differing([own.settings, base.settings])[:MAX_OTHER_SETTINGS]
    return [f"{key.rpartition('.')[2]} {base.settings[key]} → {own.settings[key]}" for key in keys]


def _curves(runs: Sequence[TrainingRun], key: str) -> list[Curve]:
    return [run.curves[key] for run in runs if key in run.curves]


def _judged_curve(experiment: Experiment, against: Baseline, path: str, key: str, comparisons: int) -> JudgedCurve:
    # [[benchmarks]] speaks of a curve by the name of its summary's series.
    metric = metric_of(experiment, path, key, 0)
    series = Series(benchmark=metric.benchmark, metric=key, parameters=metric.parameters, better=metric.better or "")

    min_change = settings_of(series).min_change_percent / 100
    own = _curves(experiment.results, key)
    base = _curves(against.runs, key)
    moved = movement(own, base, comparisons, min_change)
    outcome = _outcome(moved.shift, better_of(series))
    if moved.shift in (Shift.NAN, Shift.UNCLEAR):
        return JudgedCurve(key, outcome, moved)

    doubt = ""
    is_slight = outcome == Outcome.CHANGED and not moved.is_large
    if is_slight:  # neither side is the good one
        moved.strayed = straying(own, base, above=True, below=True)
    if (outcome == Outcome.BETTER or is_slight) and (reason := unrest(moved, own)):
        doubt = f"its mean over the judged steps {'moved a little' if is_slight else 'is better'}, but {reason}"
    if outcome in MOVED and against.is_ancestor is False:
        doubt = (
            f"it differs from {_named(against.runs)}, but that has commits which this one lacks; "
            "update the branch and train again"
        )
    for rival in against.rivals if outcome in MOVED or not against.is_ancestor else ():
        other = _curves(rival, key)
        shift = movement(own, other, comparisons, min_change).shift
        if other and shift != moved.shift and _may_differ(base, other, comparisons, min_change, shift, moved.shift):
            doubt = (
                f"the default branch itself differs between {_named(against.runs)} and {_named(rival)}, and this "
                "commit may or may not have that change; update the branch and train again"
            )
    if doubt:
        return JudgedCurve(key, Outcome.UNCLEAR, replace(moved, shift=Shift.UNCLEAR, reason=doubt))
    return JudgedCurve(key, outcome, moved)


def _may_differ(
    base: Sequence[Curve], other: Sequence[Curve], comparisons: int, min_change: float, *shifts: Shift
) -> bool:
    """Two baselines that agree may still give two `shifts`, by chance; so may one that cannot be judged."""
    between = movement(base, other, comparisons, min_change)
    has_a_move = Shift.ROSE in shifts or Shift.FELL in shifts
    return has_a_move and (between.shift in (Shift.ROSE, Shift.FELL) or between.is_large)


def _named(runs: Sequence[TrainingRun]) -> str:
    return runs[0].sha[:SHORT_SHA] or f"the runs of {runs[0].created_at:%Y-%m-%d}"


def _outcome(shift: Shift, better: str) -> Outcome:
    if shift == Shift.NAN:
        return Outcome.WORSE
    if shift == Shift.STEADY:
        return Outcome.STEADY
    if shift == Shift.UNCLEAR:
        return Outcome.UNCLEAR
    if not better:
        return Outcome.CHANGED
    went = Better.HIGHER if shift == Shift.ROSE else Better.LOWER
    return Outcome.BETTER if went == better else Outcome.WORSE


def plot(experiment: Experiment, baseline: Sequence[TrainingRun], key: str) -> Plot:
    drawn = [run for run in experiment.runs if (run.is_result or run.is_going) and key in run.curves]
    seeds = {_label(run): run.curves[key] for run in drawn[:MAX_DRAWN_SEEDS]}
    return Plot(experiment.title, key, seeds, _band([curve for curve in _curves(baseline, key) if curve.steps]))


def _label(run: TrainingRun) -> str:
    label = f"Seed {run.seed}" if run.seed else f"Run {run.name}"
    return f"{label}, so far" if run.is_going else label


def _band(curves: Sequence[Curve]) -> Band:
    if not curves:
        return Band()
    first = max(curve.steps[0] for curve in curves)
    last = min(curve.steps[-1] for curve in curves)
    if first > last:
        return Band()

    steps = np.linspace(first, last, min(GRID_POINTS, max(len(curve.steps) for curve in curves)))
    values = on_grid(curves, steps)
    return Band(
        steps=_rounded(steps),
        low=_rounded(values.min(axis=0)),
        mean=_rounded(values.mean(axis=0)),
        high=_rounded(values.max(axis=0)),
    )


def _rounded(values: np.ndarray) -> list[float]:
    return [float(f"{value:.6g}") for value in values]
