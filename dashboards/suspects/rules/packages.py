"""The weights of the packages that changed."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dashboards.kit import words
from dashboards.suspects.rules import errors
from dashboards.suspects.rules.paths import is_same_name, vocabulary
from dashboards.suspects.rules.terms import STRONG, WEAK, Role, Symptom
from dashboards.verdicts.differences.imports import packages_named_in, spellings_of
from dashboards.verdicts.differences.sentence import SHORT_SHA
from dashboards.verdicts.differences.types import Cause, CauseKind, PackageChange
from ingest.parsers.patterns import Pattern

IN_TRACEBACK = 26.0
AS_A_WORD = 8.0  # the error may only have the same word, as with `requests`
MAJOR_RELEASE = 10.0
MINOR_RELEASE = 5.0
SMALL_RELEASE = 1.5
ROUTINE_WITH_CLUE = 6.0  # at most
EACH_PACKAGE = 0.4
EACH_ROUTINE_PACKAGE = 0.1
ALL_OTHER_PACKAGES = 6.0  # at most, since one new release often brings dozens along
BROUGHT_BY_COMMIT = 0.5
NAMESAKE = 2.0  # above a commit without a clue, and too little to stand out beside one

# Libraries on which so much rests that a release can break anything, without being in the traceback.
_CORE = vocabulary(
    """
    torch torchvision torchaudio torch-npu triton jax jaxlib flax tensorflow keras numpy scipy pandas scikit-learn
    pyarrow numba transformers tokenizers datasets accelerate diffusers peft trl huggingface-hub deepspeed vllm sglang
    ray lightning pytorch-lightning flash-attn flashinfer xformers bitsandbytes transformer-engine onnx onnxruntime
    pydantic protobuf pytest setuptools cython
    """
)
_OF_GPU = Pattern(r"^(?:nvidia-|cuda-|cupy|torch$|torch-npu|jaxlib|jax-cuda|flash|xformers|bitsandbytes)|triton")
_NVIDIAS = Pattern(r"nvidia-(nccl|cudnn|cublas|cufft|cusparse|cusolver|nvjitlink)")
_ALIASES = {"np": "numpy", "pd": "pandas", "tf": "tensorflow", "jnp": "jax", "pytorch": "torch", "libtorch": "torch"}
_OWN_PATH = Pattern(r"\S*[/\\]\S*")
_WORD = Pattern(r"([A-Za-z][\w-]*)(\.[A-Za-z_]|[=<>]=)?")
_VERSION = Pattern(r"(\d+)\.(\d+)")
_RELEASE = Pattern(r"\d+(?:\.\d+)+(?:\.post\d+)?(?:\+(?:cpu|cu\d+|rocm[\d.]+))?")  # and no build from a checkout


class _Weight(NamedTuple):
    weight: float
    why: str


def with_frames(packages: Sequence[PackageChange], symptom: Symptom) -> list[PackageChange]:
    """The log has more of a traceback than is stored with its error."""
    outermost_first = [f"{frame.path}:1" for frame in symptom.frames[::-1] if frame.role == Role.STACK]
    named = packages_named_in("\n".join(outermost_first), [each.name for each in packages]) if packages else set()
    return [each.model_copy(update={"in_traceback": True}) if each.name in named else each for each in packages]


def is_own(package: PackageChange, symptom: Symptom) -> bool:
    """Whether its version only follows the commits. A repository may also benchmark the releases of its namesake."""
    are_releases = all(_RELEASE.fullmatch(version or "") for version in (package.before, package.after))
    may_be_installed = bool(symptom.benchmark) and are_releases and not package.routine
    return is_same_name(package.name, symptom.repository) and not may_be_installed


def package_causes(packages: Sequence[PackageChange], symptom: Symptom, brought: Mapping[str, str]) -> list[Cause]:
    """`brought` has the commit that changed a package's line, by the package's name."""
    said = _words_of(symptom.error)
    causes = []
    others = []
    for package in packages:
        clue = _clue(package, symptom, said)
        if package.name in brought:
            why = f"It came with commit {brought[package.name][:SHORT_SHA]}, which is weighed for it."
            causes.append(_package(package, BROUGHT_BY_COMMIT, why))
        elif clue and package.routine:
            causes.append(_package(package, min(clue.weight, ROUTINE_WITH_CLUE), f"{clue.why} But it often changes."))
        elif clue:
            causes.append(_package(package, *clue))
        else:
            others.append(package)
    return [*causes, *_other_packages(others, are_all=not causes)]


def _words_of(error: str) -> dict[str, bool]:
    """Each with whether it is written as a module or a requirement is, like `numpy.dtype`."""
    said: dict[str, bool] = {}
    for match in _WORD.finditer(_OWN_PATH.sub(" ", error)):
        word = match[1].lower().replace("_", "-")
        word = _ALIASES.get(word, word)
        said[word] = said.get(word, False) or bool(match[2])
    return said


def _clue(package: PackageChange, symptom: Symptom, said: Mapping[str, bool]) -> _Weight | None:
    if package.in_traceback:
        return _Weight(IN_TRACEBACK, "It is in the traceback.")

    if symptom.benchmark and is_same_name(package.name, symptom.repository):
        return _Weight(NAMESAKE, "It is another release, though by its name it may be this repository's own.")

    spellings = spellings_of(package.name)
    is_core = bool(spellings & _CORE)
    used = spellings & said.keys()
    library = _NVIDIAS.match(package.name)
    is_plain = any(is_core or said[word] or "-" in word for word in used)
    if is_plain or (library and library[1] in symptom.error.lower()):
        return _Weight(IN_TRACEBACK, "The error names it.")

    clues = [_Weight(AS_A_WORD, "Its name is a word of the error.")] if used else []
    if _OF_GPU.search(package.name) and errors.is_of_gpu(symptom):
        clues.append(_Weight(STRONG, "It drives the GPU, and the error is about the GPU."))
    if _OF_GPU.search(package.name) and symptom.benchmark:
        clues.append(_Weight(WEAK, "It drives the GPU, so any release of it can move a benchmark."))
    if is_core:
        clues.append(_of_release(package, symptom))
    return max(clues, default=None)


def _of_release(package: PackageChange, symptom: Symptom) -> _Weight:
    old, new = (_VERSION.match(version or "") for version in (package.before, package.after))
    if not (old and new) or old.groups() == new.groups():
        return _Weight(SMALL_RELEASE, "It is a core library, though no clue points to it.")

    size, weight = ("minor", MINOR_RELEASE) if old[1] == new[1] else ("major", MAJOR_RELEASE)
    why = f"It is another {size} release of a core library"
    if errors.is_of_interface(symptom):
        return _Weight(2 * weight, f"{why}, and the error is that of a changed interface.")
    if symptom.benchmark and _OF_GPU.search(package.name):
        return _Weight(2 * weight, f"{why}, whose kernels a benchmark runs.")
    return _Weight(weight, f"{why}.")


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
