"""The weights of what is no commit: images, drivers, machines, and the world outside."""

from collections.abc import Iterator, Sequence

from dashboards.kit.languages import NOTHING, Text
from dashboards.suspects.rules import errors
from dashboards.suspects.rules.leads import Case
from dashboards.suspects.rules.terms import STRONG, WEAK, Symptom
from dashboards.verdicts.differences.machines import INCIDENTAL, NODE, RUNNER, RUNNER_VERSION, zh_fact_name
from dashboards.verdicts.differences.types import Cause, CauseKind, OtherChange
from ingest.parsers.types import MACHINE_FAULTS, Category

WITH_GPU_ERROR = 30.0
WITH_DRIVER_ERROR = 60.0
OTHER_HARDWARE = 20.0  # for a benchmark
OTHER_RUNNER = 0.2
OUTSIDE_FOR_EACH_COMMIT = 3.0
FAILS_ON_BASE = 30.0
POSSIBLE = 3.0  # above a faint clue, and too little to stand out
POSSIBLE_WITHIN_HOURS = 0.5

_TOLD_BY = {"image digest": "image", NODE: RUNNER}  # if both change, that is one change
_OF_ACCELERATOR = ("driver", "CUDA", "CANN", "ROCm", "GPU")
_OF_SOFTWARE = ("image", "image digest", "Python")


def machine_causes(changes: Sequence[OtherChange], symptom: Symptom) -> Iterator[Cause]:
    names = {change.name for change in changes}
    for change in changes:
        if change.name != RUNNER_VERSION and _TOLD_BY.get(change.name) not in names:
            weight, why = _of_machine(change, symptom)
            yield Cause(kind=CauseKind.MACHINE, name=_name_of(change), why=why, weight=weight)


def step_to_undo(cause: Cause, changes: Sequence[OtherChange]) -> Text:
    """Nothing, unless the cause is a machine's."""
    for change in changes:
        if _name_of(change) == cause.name:
            return Text(
                f"Run it again with {change.name} {change.before}, as before.",
                f"换回之前的{zh_fact_name(change.name)} {change.before}，再运行一次。",
            )
    return NOTHING


def outside_causes(case: Case) -> Iterator[Cause]:
    symptom = case.symptom
    narrowing = case.narrowing
    name = "Something outside the repository"
    if narrowing.fails_on_base:
        why = "The last good commit failed alike when it was run again."
        yield Cause(kind=CauseKind.OUTSIDE, name=name, why=why, weight=FAILS_ON_BASE)
    elif symptom.category == Category.DEPENDENCY:
        why = "Such an error can come from a dependency's release, or from its index."
        yield Cause(kind=CauseKind.OUTSIDE, name=name, why=why, weight=WEAK)
    elif symptom.is_outside:
        why = "Such an error can come from the network, a credential or a machine."
        weight = max(STRONG, OUTSIDE_FOR_EACH_COMMIT * len(case.weighed))
        yield Cause(kind=CauseKind.OUTSIDE, name=name, why=why, weight=weight)
    elif narrowing.is_contradicted:
        why = "The same code has both passed and failed."
        yield Cause(kind=CauseKind.OUTSIDE, name="Chance, or something outside", why=why, weight=WEAK)
    elif errors.strikes_anywhere(symptom):
        why = "Such an error can come from the machine, its network, or another job on it."
        yield Cause(kind=CauseKind.OUTSIDE, name="The machine, or something outside", why=why, weight=POSSIBLE)
    elif case.is_in_library and not any(package.in_traceback for package in case.changes.packages):
        why = "The error arose inside a library that is not known to have changed. Data, a model or a service may have."
        weight = POSSIBLE_WITHIN_HOURS if case.passed_shortly_before else POSSIBLE
        yield Cause(kind=CauseKind.OUTSIDE, name=name, why=why, weight=weight)


def _name_of(change: OtherChange) -> str:
    return f"{change.name} {change.before} → {change.after}"


def _of_machine(change: OtherChange, symptom: Symptom) -> tuple[float, str]:
    if change.name in INCIDENTAL:
        if symptom.category in MACHINE_FAULTS:
            return WEAK, "It ran on another machine, and such an error can be a machine's."
        return OTHER_RUNNER, "It ran on another machine, as it often does."
    if symptom.benchmark and change.name == "GPU":
        return OTHER_HARDWARE, "It was measured on other hardware."
    if change.name in _OF_ACCELERATOR and (found := _of_accelerator(change, symptom)):
        return found
    if change.name in _OF_SOFTWARE and (errors.is_of_gpu(symptom) or errors.is_of_interface(symptom)):
        return STRONG, "It changed, and such an error can come from what is installed."
    if change.name.endswith(" commit"):
        return WEAK, "Another repository that the job checks out has moved."
    return WEAK, "It changed between the two runs."


def _of_accelerator(change: OtherChange, symptom: Symptom) -> tuple[float, str] | None:
    if errors.is_of_driver(symptom):
        return WITH_DRIVER_ERROR, "It changed, and the error is about the GPU's driver or toolkit."
    if symptom.category == Category.OOM and change.name == "GPU":
        return WITH_GPU_ERROR, "It ran out of memory on another kind of GPU."
    if errors.is_of_gpu(symptom) and symptom.category != Category.OOM:
        return WITH_GPU_ERROR, "It changed, and the error is about the GPU."
    if symptom.benchmark or symptom.category in (Category.OOM, Category.CRASH):
        return STRONG, "It changed, and such trouble can come from the accelerator's software."
    return None
