"""Jobs that go on under another name, and are red under it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise

from dashboards.nightly.legs import Leg, Result
from dashboards.nightly.versioned_names import VersionedName
from dashboards.verdicts.types import RED, Verdict

FailingTests = Callable[[Leg, Result], frozenset[str]]
AreAlike = Callable[[Leg, Leg], bool]


def carry_over_renames(
    legs: Sequence[Leg], failing_tests: FailingTests, alone_passed_tests: AreAlike = lambda _old, _new: False
) -> None:
    """Only where it is certain: one went as the other came, they are alike, and no third fits as well."""
    ran: dict[int, set[str]] = defaultdict(set)
    for leg in legs:
        for result in leg.results:
            if result.job_id:
                ran[result.night].add(leg.name)

    went_after: dict[int, list[Leg]] = defaultdict(list)
    came_on: dict[int, list[Leg]] = defaultdict(list)
    for leg in legs:
        if leg.is_gone and leg.results[-1].job_id:
            went_after[leg.results[-1].night].append(leg)
        came_on[leg.results[0].night].append(leg)

    for last_night, night in pairwise(sorted(ran)):
        went = went_after[last_night]
        came = came_on[night]
        came_red = [leg for leg in came if leg.results[0].verdict in RED]
        if not (went and came_red):
            continue

        went_red = [leg for leg in went if leg.results[-1].verdict in RED]
        pairs = _failing_alike(went_red, came_red, failing_tests) if went_red else []
        paired = {leg.name for pair in pairs for leg in pair}
        went = [leg for leg in went if leg.name not in paired]
        came = [leg for leg in came if leg.name not in paired]
        pairs += _newly_broken(went, came, ran[last_night] & ran[night], alone_passed_tests)
        for old, new in pairs:
            new.results = [*old.results, *new.results]
            new.former_names = [*old.former_names, old.name]


def _newly_broken(
    went: Sequence[Leg], came: Sequence[Leg], staying: set[str], alone_passed_tests: AreAlike
) -> list[tuple[Leg, Leg]]:
    """Each passed under its old name. Those that are green under a new one count only as rivals."""

    def has_broken(old: Leg, new: Leg) -> bool:
        return old.results[-1].verdict == Verdict.PASSED and new.results[0].verdict in RED

    names = {leg.name: VersionedName.of(leg.name) for leg in (*went, *came)}
    thirds = [VersionedName.of(name) for name in staying]
    nearest = _nearest_by_name(went, came, names)
    if not nearest and len(went) == len(came) == 1:
        old, new = went[0], came[0]
        return [(old, new)] if has_broken(old, new) and alone_passed_tests(old, new) else []
    return [
        (old, new)
        for old, new in nearest
        if has_broken(old, new) and not names[old.name].has_nearer(names[new.name], thirds)
    ]


def _nearest_by_name(
    went: Sequence[Leg], came: Sequence[Leg], names: dict[str, VersionedName]
) -> list[tuple[Leg, Leg]]:
    """Pairs that differ only in versions, and in fewer than either does from any other."""
    came_by_words = defaultdict(list)
    for new in came:
        came_by_words[names[new.name].words].append(new)

    by_bumps = defaultdict(list)
    for old in went:
        for new in came_by_words[names[old.name].words]:
            by_bumps[names[old.name].bumps_to(names[new.name])].append((old, new))

    pairs = []
    matches: Counter[str] = Counter()
    for _, alike in sorted(by_bumps.items()):
        matches.update(leg.name for pair in alike for leg in pair)
        pairs += [(old, new) for old, new in alike if matches[old.name] == matches[new.name] == 1]
    return pairs


def _failing_alike(went: Sequence[Leg], came: Sequence[Leg], failing_tests: FailingTests) -> list[tuple[Leg, Leg]]:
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
