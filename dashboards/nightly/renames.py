"""Red jobs that go on under another name."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise

from dashboards.nightly.legs import Leg, Result
from dashboards.verdicts.types import RED

FailingTests = Callable[[Leg, Result], frozenset[str]]


def carry_over_renames(legs: Sequence[Leg], failing_tests: FailingTests) -> None:
    """Only where it is certain: one went as the other came, they fail alike, and neither is like any third."""
    nights = sorted({result.night for leg in legs for result in leg.results if result.job_id})
    next_night = dict(pairwise(nights))
    went: dict[int, list[Leg]] = defaultdict(list)
    came: dict[int, list[Leg]] = defaultdict(list)
    for leg in legs:
        if leg.is_gone and leg.results[-1].verdict in RED and leg.results[-1].night in next_night:
            went[next_night[leg.results[-1].night]].append(leg)
        if leg.results[0].verdict in RED:
            came[leg.results[0].night].append(leg)

    for night in sorted(went.keys() & came.keys()):
        for old, new in _pairs(went[night], came[night], failing_tests):
            new.results = [*old.results, *new.results]
            new.former_names = [*old.former_names, old.name]


def _pairs(went: Sequence[Leg], came: Sequence[Leg], failing_tests: FailingTests) -> list[tuple[Leg, Leg]]:
    tests = {leg.name: failing_tests(leg, leg.results[-1]) for leg in went}
    tests |= {leg.name: failing_tests(leg, leg.results[0]) for leg in came}

    def same_tests(old: Leg, new: Leg) -> bool:
        return bool(tests[old.name]) and tests[old.name] == tests[new.name]

    def same_error(old: Leg, new: Leg) -> bool:
        return bool(_specific_errors(old.results[-1]) & _specific_errors(new.results[0]))

    pairs = []
    for are_alike in (same_tests, same_error):
        alike = [(old, new) for old in went for new in came if are_alike(old, new)]
        matches = Counter(leg.name for pair in alike for leg in pair)
        pairs += [(old, new) for old, new in alike if matches[old.name] == matches[new.name] == 1]
        went = [leg for leg in went if leg.name not in matches]
        came = [leg for leg in came if leg.name not in matches]
    return pairs


def _specific_errors(result: Result) -> set[int | None]:
    return {fault.way.signature_id for fault in result.faults if fault.way.is_specific}
