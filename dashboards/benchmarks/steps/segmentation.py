"""Cutting a series into level stretches, so that a cut once made tends to stand.

The series is gone through as its points came, and a cut is made where the evidence first suffices. So later calm makes
no cut in a past that had none. Hindsight then places each cut, and takes it back if too little evidence is left.

The bars are tuned values. `./run bench changepoints` measures what a change to one of them finds and loses.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from dashboards.benchmarks.steps.evidence import Memory, breaks_record, evidence, running_totals
from dashboards.benchmarks.steps.modes import Past, is_new_level
from dashboards.benchmarks.steps.noise import (
    CAP,
    WINDOW,
    Values,
    capped_costs,
    median,
    residuals_of,
    spike_limits,
    spread,
    without_spikes,
)

MIN_HISTORY = 5  # points before the first cut, without which noise cannot be judged
CONFIRMING_POINTS = 3  # in every stretch, so that one or two odd nights are never a level

TO_CUT = 18.0
TO_KEEP = 9.0  # beside a short stretch it is more, up to TO_CUT
UNMISTAKABLE = 30.0

RUN_LENGTHS = np.array([3, 4, 5, 6, 7, 8, 10, 12, 15, 18, 22, 26, 32, WINDOW])  # those that are tried after each point
LOOK_AHEAD = 6  # points after the evidence sufficed, which may still choose a better cut
FIRST_HORIZON = 128  # points searched at once; it grows, so that a series of many cuts costs no more for each
HORIZON_GROWTH = 4

# Moving a cut by more than a few points blames other commits than its alert did, so it needs a clear gain.
SMALL_MOVE = 3
LARGE_MOVE_COST = 6.0


class _Series(NamedTuple):
    """In units of the least noise there can be."""

    values: Values
    spike_limits: Values

    def smooth(self, start: int, end: int) -> Values:
        return without_spikes(self.values[start:end], self.spike_limits[start:end])


def segment(values: Values, noise_floor: float) -> list[int]:
    """The index of the first point of each stretch but the first."""
    scaled = values / noise_floor
    series = _Series(scaled, np.maximum(spike_limits(scaled), CAP))
    cuts = _in_hindsight(series, _as_they_came(series))

    # An earlier cut is made all the same, or its step would pass for noise.
    return [cut for cut in cuts if cut >= MIN_HISTORY]


def _as_they_came(series: _Series) -> list[int]:
    cuts = []
    start = 0
    memory = Memory()
    past = Past()
    while cut := _next_cut(series, start, memory, past):
        cuts.append(cut)
        memory = memory.after(series.smooth(start, cut))
        past = past.after(series.values[start:cut])
        start = cut
    return cuts


def _next_cut(series: _Series, start: int, memory: Memory, past: Past) -> int | None:
    horizon = FIRST_HORIZON
    while start + horizon < len(series.values):
        found = _first_cut(series, start, start + horizon, memory, past)
        if found and found.confirmed_at + LOOK_AHEAD + CONFIRMING_POINTS <= start + horizon:
            return found.cut
        horizon *= HORIZON_GROWTH

    found = _first_cut(series, start, len(series.values), memory, past)
    return found.cut if found else None


class _Found(NamedTuple):
    cut: int
    confirmed_at: int  # the number of points by which the evidence sufficed


def _first_cut(series: _Series, start: int, end: int, memory: Memory, past: Past) -> _Found | None:
    values = series.values[start:end]
    if len(values) < 2 * CONFIRMING_POINTS:
        return None

    # Whether the last two points are spikes is not known yet.
    smooth = series.smooth(start, end)
    smooth[1 - CONFIRMING_POINTS :] = values[1 - CONFIRMING_POINTS :]

    # A row for each cut, and a column for each length of the run after it.
    cuts = np.arange(CONFIRMING_POINTS, len(values) - CONFIRMING_POINTS + 1)[:, None]
    run_ends = cuts + RUN_LENGTHS
    strengths = evidence(smooth, cuts, np.minimum(run_ends, len(values)), memory)
    strengths[run_ends > len(values)] = 0
    is_record = breaks_record(smooth, cuts[:, 0], CONFIRMING_POINTS)
    strengths[is_record, 0] = np.maximum(strengths[is_record, 0], TO_CUT)

    rows, columns = np.nonzero(strengths >= TO_CUT)
    for candidate in np.argsort(run_ends[rows, columns], kind="stable"):
        cut = int(cuts[rows[candidate], 0])
        run_end = int(run_ends[rows[candidate], columns[candidate]])
        if is_new_level(past, values[:cut], values[cut:run_end], median(smooth[cut:run_end])):
            in_reach = (cuts < run_end) & (run_ends <= run_end + LOOK_AHEAD)
            best_row = np.where(in_reach, strengths, 0).max(axis=1).argmax()
            return _Found(cut=start + int(cuts[best_row, 0]), confirmed_at=start + run_end)
    return None


def _in_hindsight(series: _Series, first_places: list[int]) -> list[int]:
    cuts = list(first_places)
    while cuts:
        edges = [0, *cuts, len(series.values)]
        for number, first_place in enumerate(first_places, 1):
            start, cut, end = edges[number - 1 : number + 2]
            edges[number] = _place(series.values, start, cut, end, first_place)
        cuts = edges[1:-1]

        # Dropping a cut lengthens its neighbours' stretches, which may save them. So of neighbours the weakest goes.
        supports = _supports(series, cuts)
        kept = [
            number
            for number, support in enumerate(supports)
            if support >= 1 or support > min(supports[max(number - 1, 0) : number + 2])
        ]
        if len(kept) == len(cuts):
            break
        cuts = [cuts[number] for number in kept]
        first_places = [first_places[number] for number in kept]
    return cuts


def _place(values: Values, start: int, cut: int, end: int, first_place: int) -> int:
    """The median of where the cut may be, which wavers less than the likeliest place does."""
    start = max(start, cut - WINDOW)
    end = min(end, cut + WINDOW)
    around = values[start:end]
    is_young = end - cut < LOOK_AHEAD
    if is_young and breaks_record(around, np.array([cut - start]), end - cut).item():
        return cut  # so few points give no level that could place it better

    noise = max(1, spread(residuals_of(around, [cut - start]), levels=2))
    from_old_level = (around - median(values[start:cut])) / noise
    from_new_level = (around - median(values[cut:end])) / noise

    # A change that takes a few points to arrive begins with the first of them.
    is_on_the_way = (from_old_level * from_new_level < 0) & (np.abs(from_old_level) > CAP)
    at_old_level = capped_costs(from_old_level) + CAP * is_on_the_way
    at_new_level = capped_costs(from_new_level)

    places = np.arange(start + CONFIRMING_POINTS, end - CONFIRMING_POINTS + 1)
    costs = running_totals(at_old_level - at_new_level)[places - start]
    costs += LARGE_MOVE_COST * (np.abs(places - first_place) > SMALL_MOVE)

    likelihoods = np.cumsum(np.exp((costs.min() - costs) / 2))
    return int(places[np.searchsorted(likelihoods, likelihoods[-1] / 2)])


def _supports(series: _Series, cuts: Sequence[int]) -> list[float]:
    """Each cut's evidence between its neighbours, as a share of what it needs."""
    edges = [0, *cuts, len(series.values)]
    stretches = [series.smooth(start, end) for start, end in pairwise(edges)]
    *memories, of_all = accumulate(stretches, Memory.after, initial=Memory())

    supports = []
    for (before, after), memory in zip(pairwise(stretches), memories, strict=False):
        informed = replace(memory, correlation=of_all.correlation, correlation_weight=of_all.correlation_weight)
        supports.append(_support(before, after[:WINDOW], informed))
    return supports


def _support(before: Values, after: Values, memory: Memory) -> float:
    both = np.concatenate([before, after])
    cut = np.array([len(before)])
    run_lengths = np.minimum(RUN_LENGTHS, len(after))
    strengths = evidence(both, cut, cut + run_lengths, memory)

    needed = TO_KEEP + (TO_CUT - TO_KEEP) * CONFIRMING_POINTS / min(len(before), len(after))
    support = float(strengths[-1]) / needed
    if breaks_record(both, cut, len(after)).item():
        support = max(support, 1)

    # What was unmistakable is not undone by noise that comes later, while most points keep to its level.
    first_level = median(after[: run_lengths[strengths.argmax()]])
    has_stayed = abs(median(after) - first_level) < abs(median(after) - median(before[-WINDOW:]))
    return max(support, float(strengths.max()) / UNMISTAKABLE) if has_stayed else support
