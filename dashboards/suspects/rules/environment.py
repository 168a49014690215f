"""The weights of what is no commit: packages, images, drivers, machines, and the world outside."""

from collections.abc import Iterator, Mapping, Sequence

from dashboards.kit import words
from dashboards.suspects.rules.narrowing import Narrowing
from dashboards.suspects.rules.paths import is_same_name
from dashboards.suspects.rules.terms import STRONG, WEAK, Symptom
from dashboards.verdicts.differences.machines import INCIDENTAL, NODE, RUNNER, RUNNER_VERSION
from dashboards.verdicts.differences.sentence import SHORT_SHA
from dashboards.verdicts.differences.types import Cause, CauseKind, OtherChange, PackageChange
from ingest.parsers.types import MACHINE_FAULTS, Category

IN_TRACEBACK = 26.0
ROUTINE_IN_TRACEBACK = 6.0
EACH_PACKAGE = 0.4
EACH_ROUTINE_PACKAGE = 0.1
ALL_OTHER_PACKAGES = 6.0  # at most, since one new release often brings dozens along
BROUGHT_BY_COMMIT = 0.5
OTHER_HARDWARE = 20.0  # for a benchmark
OTHER_RUNNER = 0.2
OUTSIDE_FOR_EACH_COMMIT = 3.0
FAILS_ON_BASE = 30.0

_TOLD_BY = {"image digest": "image", NODE: RUNNER}  # if both change, that is one change
_OF_ACCELERATOR = ("driver", "CUDA", "CANN", "ROCm", "GPU")
_ACCELERATOR_FAULTS = (Category.GPU, Category.NCCL, Category.OOM, Category.CRASH)


def package_causes(packages: Sequence[PackageChange], symptom: Symptom, brought: Mapping[str, str]) -> list[Cause]:
    """`brought` has the commit that changed a package's line, by the package's name."""
    causes = []
    others = []
    for package in packages:
        if is_same_name(package.name, symptom.repository):
            continue  # the project itself, whose version follows its commits
        if package.name in brought:
            why = f"It came with commit {brought[package.name][:SHORT_SHA]}, which is weighed for it."
            causes.append(_package(package, BROUGHT_BY_COMMIT, why))
        elif package.in_traceback and package.routine:
            causes.append(_package(package, ROUTINE_IN_TRACEBACK, "It is in the traceback, but changes in most runs."))
        elif package.in_traceback:
            causes.append(_package(package, IN_TRACEBACK, "It is in the traceback."))
        else:
            others.append(package)
    return [*causes, *_other_packages(others, are_all=not causes)]


def machine_causes(changes: Sequence[OtherChange], symptom: Symptom) -> Iterator[Cause]:
    names = {change.name for change in changes}
    for change in changes:
        if change.name != RUNNER_VERSION and _TOLD_BY.get(change.name) not in names:
            weight, why = _of_machine(change, symptom)
            name = f"{change.name} {change.before} → {change.after}"
            yield Cause(kind=CauseKind.MACHINE, name=name, why=why, weight=weight)


def outside_causes(symptom: Symptom, commits: int, narrowing: Narrowing) -> Iterator[Cause]:
    name = "Something outside the repository"
    if narrowing.fails_on_base:
        why = "The last good commit failed alike when it was run again."
        yield Cause(kind=CauseKind.OUTSIDE, name=name, why=why, weight=FAILS_ON_BASE)
    elif symptom.category == Category.DEPENDENCY:
        why = "Such an error can come from a dependency's release, or from its index."
        yield Cause(kind=CauseKind.OUTSIDE, name=name, why=why, weight=WEAK)
    elif symptom.is_outside:
        why = "Such an error can come from the network, a credential or a machine."
        weight = max(STRONG, OUTSIDE_FOR_EACH_COMMIT * commits)
        yield Cause(kind=CauseKind.OUTSIDE, name=name, why=why, weight=weight)
    elif narrowing.is_contradicted:
        why = "The same code has both passed and failed."
        yield Cause(kind=CauseKind.OUTSIDE, name="Chance, or something outside", why=why, weight=WEAK)


def _package(package: PackageChange, weight: float, why: str) -> Cause:
    return Cause(kind=CauseKind.PACKAGE, name=str(package), why=why, weight=weight)


def _other_packages(packages: Sequence[PackageChange], are_all: bool) -> list[Cause]:
    if not packages:
        return []

    weight = sum(EACH_ROUTINE_PACKAGE if each.routine else EACH_PACKAGE for each in packages)
    are_routine = all(each.routine for each in packages)
    if len(packages) == 1:
        why = "It changes in most runs." if are_routine else "It changed, but no clue points to it."
        return [_package(packages[0], weight, why)]

    name = words.count(len(packages), "package" if are_all else "other package")
    listed = words.listing(each.name for each in packages)
    why = f"{listed} change in most runs." if are_routine else f"{listed} changed, but no clue points to them."
    return [Cause(kind=CauseKind.PACKAGES, name=name, why=why, weight=min(weight, ALL_OTHER_PACKAGES))]


def _of_machine(change: OtherChange, symptom: Symptom) -> tuple[float, str]:
    if change.name in INCIDENTAL:
        if symptom.category in MACHINE_FAULTS:
            return WEAK, "It ran on another machine, and such an error can be a machine's."
        return OTHER_RUNNER, "It ran on another machine, as it often does."
    if symptom.benchmark and change.name == "GPU":
        return OTHER_HARDWARE, "It was measured on other hardware."
    if change.name in _OF_ACCELERATOR and symptom.category in _ACCELERATOR_FAULTS:
        return STRONG, "It changed, and such an error can come from the accelerator's software."
    if change.name.endswith(" commit"):
        return WEAK, "Another repository that the job checks out has moved."
    return WEAK, "It changed between the two runs."
