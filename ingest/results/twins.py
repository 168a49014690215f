"""One result that a job both printed and wrote to a file. The file's counts, since it is not rounded."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ingest.parsers.types import Metric

MAX_CANDIDATES = 200  # results of one name in a job's files

_Identity = tuple[str, frozenset[tuple[str, str]]]
_Values = dict[str, list[Metric]]  # by the metric's name


class Twin(NamedTuple):
    printed: Metric
    filed: Metric


class Untwinned(NamedTuple):
    metrics: Sequence[Metric]  # each measurement once
    twins: list[Twin]  # those of which each is the other's only one, so that they are one series


def untwinned(metrics: Sequence[Metric], kept: Sequence[Metric] = ()) -> Untwinned:
    """`kept` are printed ones that have a history of their own to go on with."""
    kept_ids = {id(metric) for metric in kept}
    printed = _by_result([metric for metric in metrics if metric.is_printed and id(metric) not in kept_ids])
    filed = _by_result([metric for metric in metrics if metric.line is None]) if printed else {}
    if not filed:
        return Untwinned(metrics, [])

    by_name = defaultdict(list)
    for identity in filed:
        by_name[_short_name(identity[0])].append(identity)

    matches = {}
    for identity, values in printed.items():
        candidates = by_name[_short_name(identity[0])][:MAX_CANDIDATES]
        matches[identity] = [other for other in candidates if _agree(values, filed[other])]
    times_matched = Counter(other for others in matches.values() for other in others)

    repeated = set()
    twins = []
    for identity, others in matches.items():
        for name, (metric, *_) in printed[identity].items():
            holders = [other for other in others if name in filed[other]]
            if holders:
                repeated.add(id(metric))
            if len(holders) == 1 and times_matched[holders[0]] == 1:
                twins.append(Twin(metric, filed[holders[0]][name][0]))
    return Untwinned([metric for metric in metrics if id(metric) not in repeated], twins)


def _by_result(metrics: Sequence[Metric]) -> dict[_Identity, _Values]:
    results: dict[_Identity, _Values] = defaultdict(dict)
    for metric in metrics:
        identity = (metric.benchmark, frozenset(metric.parameters.items()))
        results[identity].setdefault(metric.metric, []).append(metric)
    return results


def _short_name(benchmark: str) -> str:
    """pytest-benchmark prints a test without its file and class, and SGLang's files are read as vLLM's."""
    name, bracket, parameters = benchmark.partition("[")
    return name.rpartition("::")[2].removeprefix("test_").replace("sglang ", "vllm ") + bracket + parameters


def _agree(printed: _Values, filed: _Values) -> bool:
    shared = printed.keys() & filed.keys()
    return bool(shared) and all(_is_among(printed[name][0], filed[name]) for name in shared)


def _is_among(printed: Metric, filed: Sequence[Metric]) -> bool:
    return any(abs(printed.value - each.value) <= (printed.last_digit or 0) for each in filed)
