"""Whether a path as a log prints it is one of the repository's files. A wrong match blames somebody."""

from collections.abc import Iterable, Sequence
from enum import Enum, IntEnum, auto
from posixpath import normpath
from typing import NamedTuple

from dashboards.suspects.rules.terms import Form, Frame
from ingest.parsers.patterns import Pattern

LONG_PATH = 3  # parts, which two files seldom share by chance


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


_INSTALLED = Pattern(r".*(?:(?:site|dist)-packages|\.egg|\.whl|__pypackages__/[^/]+/lib)/(.+)")
_FOREIGN = Pattern(
    r"(?i)(?:^|/)(?:node_modules|\.cargo|\.rustup|rustc|pkg/mod|hostedtoolcache|_deps|\.conan2?|\.m2|gems|external"
    r"|lib(?:64)?/python[\d.]+t?|python\d+/lib|program files[^/]*)/"
    r"|^/usr/(?:local/)?(?:include|lib|go|share|cuda[^/]*)/"
)
_WORKSPACE = Pattern(r"(?:/(?:_?work|__w|_w)|^[A-Za-z]:/a)/([^/]+)/([^/]+)/")
_BUILD_FOLDER = Pattern(r"(?i)_?build.*|.*[-_]build|lib\.[\w.-]+|temp\.[\w.-]+|cmake-.*|out|target|dist|bazel-.*|_main")

# Folders under which a package's or a library's own path begins.
_SOURCE_ROOTS = vocabulary("src python py lib include source sources bindings api main java")
_PROJECT_SHELVES = vocabulary("libs packages projects plugins sdk crates")
_NEVER_IMPORTED = vocabulary("tests test examples benchmarks scripts csrc ci")
_USUAL_AT_ROOT = vocabulary("setup.py conftest.py train.py pyproject.toml requirements.txt Dockerfile README.md")
_CHECKOUTS = vocabulary("workspace work app code repo src source sources checkout main project home")
_VENDORED = vocabulary("third_party thirdparty third-party 3rdparty vendor _vendor vendored external extern")
# Names that any project may have, and that therefore tell no file from another.
_COMMON = vocabulary(
    """
    init main index lib mod util utils helper helpers common base core config configs configuration conftest setup
    test tests testing unit integration e2e types typing error errors exceptions constants model models data dataset
    datasets api app cli client server run runner train trainer eval module modules layer layers ops functional
    logging logger version compat context engine worker manager registry factory loader parser io nn distributed
    build cmakelists makefile dockerfile readme requirements pyproject package src source include python scripts
    tools examples docs internal pkg cmd csrc kernels benchmark benchmarks bench settings views tensor device
    runtime
    """
)


class Fit(IntEnum):
    NONE = 0
    LIKELY = 1  # the log's path is too short, or starts too far away, to be sure
    SURE = 2
    EXACT = 3


class Start(Enum):
    """Where a printed path starts."""

    FOREIGN = auto()  # in the system, or in a dependency's sources
    IMPORTS = auto()
    CLASSES = auto()
    WORKSPACE = auto()
    RELATIVE = auto()  # to a folder that is usually the repository's root
    UNKNOWN = auto()


class Printed(NamedTuple):
    start: Start
    parts: tuple[str, ...]


def printed(frame: Frame) -> Printed:
    path = normpath(frame.path.replace("\\", "/"))
    if frame.form != Form.PATH:
        return Printed(Start.IMPORTS if frame.form == Form.MODULE else Start.CLASSES, _parts(path))
    if installed := _INSTALLED.fullmatch(path):
        return Printed(Start.IMPORTS, _parts(installed[1]))

    workspace = _WORKSPACE.search(path)
    if workspace and workspace[1] == workspace[2]:
        inside = path[workspace.end() :]
        return Printed(Start.FOREIGN if _is_foreign(inside) else Start.WORKSPACE, _parts(inside))
    if _is_foreign(path):
        return Printed(Start.FOREIGN, _parts(path))
    is_absolute = path.startswith(("/", "~")) or path[1:2] == ":"
    return Printed(Start.UNKNOWN if is_absolute else Start.RELATIVE, _parts(path))


def best_fits(shown: Printed, paths: Iterable[str], repository: str) -> dict[str, Fit]:
    """Those of `paths` that it fits best. If several fit equally, none of them is sure."""
    fits = {path: found for path in paths if (found := fit(shown, path, repository))}
    if not fits:
        return {}

    def quality(path: str) -> tuple[Fit, int]:
        return fits[path], _shared_parts(shown.parts, path.split("/"))

    highest = max(map(quality, fits))
    best = [path for path in fits if quality(path) == highest]
    return {path: fits[path] if len(best) == 1 else Fit.LIKELY for path in best}


def fit(shown: Printed, path: str, repository: str) -> Fit:
    own = path.split("/")
    shared = _shared_parts(shown.parts, own)
    if not shared or shown.start == Start.FOREIGN:
        return Fit.NONE

    tail = own[-shared:]
    before_shown = shown.parts[:-shared]
    before_own = own[:-shared]
    if shown.start == Start.CLASSES:
        return Fit.SURE if not before_shown and shared > 1 else Fit.NONE
    if shown.start == Start.IMPORTS:
        return Fit.NONE if before_shown else _fit_of_import(before_own, tail, repository)
    if not (before_shown or before_own):
        return _fit_of_equal(shown, tail)
    if not before_shown:
        return _fit_from_subfolder(shown, before_own, tail)
    if not before_own:
        return _fit_under_prefix(shown, before_shown, tail, repository)

    # A copy of a source root, as in build/lib.linux-x86_64/heron/wire.py for src/heron/wire.py.
    is_copy = any(map(_BUILD_FOLDER.fullmatch, before_shown)) or shown.start == Start.UNKNOWN
    if is_copy and shared > 1 and _SOURCE_ROOTS.issuperset(before_own) and not is_common(tail[0]):
        return Fit.SURE if is_same_name(tail[0], repository) else Fit.LIKELY
    return Fit.NONE


def is_common(name: str) -> bool:
    return name.partition(".")[0].strip("_").lower() in _COMMON


def is_same_name(one: str, other: str) -> bool:
    return bool(one) and _canonical(one) == _canonical(other)


def _fit_of_import(before: Sequence[str], tail: Sequence[str], repository: str) -> Fit:
    """`torch/utils/data.py` is ours only if our `torch` is itself a package, and not a folder within one."""
    if len(tail) == 1 and is_common(tail[0]):
        return Fit.NONE
    if not before:
        return Fit.EXACT
    if _VENDORED.intersection(before):
        return Fit.NONE
    if before[-1] in _SOURCE_ROOTS or is_same_name(tail[0], repository):
        return Fit.SURE
    is_own_project = is_same_name(before[-1], tail[0]) or (before[0] in _PROJECT_SHELVES and len(before) == 2)
    return Fit.SURE if is_own_project and len(tail) > 1 else Fit.NONE


def _fit_of_equal(shown: Printed, tail: Sequence[str]) -> Fit:
    """Go, loggers and compilers print bare names from any folder."""
    is_bare = len(tail) == 1 and shown.start != Start.WORKSPACE
    if is_bare and is_common(tail[0]):
        return Fit.LIKELY if tail[0] in _USUAL_AT_ROOT else Fit.NONE
    return Fit.EXACT


def _fit_from_subfolder(shown: Printed, before: Sequence[str], tail: Sequence[str]) -> Fit:
    """The command may have been run in a folder of the repository."""
    if shown.start == Start.WORKSPACE or all(map(is_common, tail)):
        return Fit.NONE
    if len(tail) > 1 and _SOURCE_ROOTS.issuperset(before):
        return Fit.SURE
    return Fit.LIKELY


def _fit_under_prefix(shown: Printed, before: Sequence[str], tail: Sequence[str], repository: str) -> Fit:
    """The repository may have been checked out, copied or built in any folder."""
    parent = before[-1]
    if _VENDORED.intersection(before):
        return Fit.NONE
    if is_same_name(parent, repository):
        return _fit_under_own_name(shown, before, tail, repository)
    if len(tail) == 1:
        is_root = shown.start == Start.UNKNOWN and parent in _CHECKOUTS
        return Fit.LIKELY if is_root and tail[0] != "__init__.py" else Fit.NONE
    if any(map(_BUILD_FOLDER.fullmatch, before[-2:])):
        return Fit.LIKELY if is_common(tail[0]) else Fit.SURE

    if shown.start == Start.UNKNOWN:
        if parent in _CHECKOUTS or is_same_name(tail[0], repository):
            return Fit.SURE
        if not is_common(tail[0]):
            return Fit.SURE
        # Another project's `core/state.py` is no rarer than ours, but its tests are seldom run.
        return Fit.LIKELY if tail[0] in _NEVER_IMPORTED and not is_common(tail[-1]) else Fit.NONE
    is_checkout = len(before) == 1 and (parent in _CHECKOUTS or _canonical(repository) in _canonical(parent))
    is_module_path = "." in before[0] and any(is_same_name(part, repository) for part in before)  # as Go prints
    is_next_door = len(before) == 1 and len(tail) >= LONG_PATH  # as in ../checkout/docs/en/llama.md
    return Fit.LIKELY if (is_checkout or is_module_path or is_next_door) and not all(map(is_common, tail)) else Fit.NONE


def _fit_under_own_name(shown: Printed, before: Sequence[str], tail: Sequence[str], repository: str) -> Fit:
    """The folder may be the checkout, or the package, whose `utils/data.py` is not the one at the root."""
    is_top_folder = len(tail) > 1 and (
        tail[0] in {*_NEVER_IMPORTED, "src", "python", "docs"} or is_same_name(tail[0], repository)
    )
    if is_top_folder:
        return Fit.SURE
    is_checkout = shown.start == Start.UNKNOWN and not (len(before) > 1 and is_same_name(before[-2], repository))
    if is_checkout and len(tail) > 1:
        return Fit.SURE
    if shown.start == Start.RELATIVE or all(map(is_common, tail)) or (len(tail) == 1 and not is_checkout):
        return Fit.NONE
    return Fit.LIKELY


def _is_foreign(path: str) -> bool:
    return bool(_FOREIGN.search(path))


def _parts(path: str) -> tuple[str, ...]:
    return tuple(part for part in path.split("/") if part not in ("", ".", ".."))


def _shared_parts(one: Sequence[str], other: Sequence[str]) -> int:
    """At their ends."""
    shared = 0
    while shared < min(len(one), len(other)) and one[-1 - shared] == other[-1 - shared]:
        shared += 1
    return shared


def _canonical(name: str) -> str:
    return name.lower().replace("-", "_")
