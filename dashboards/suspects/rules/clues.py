"""What the files of a commit, or of several, have to do with a failure."""

from collections.abc import Iterable, Iterator, Sequence
from posixpath import splitext

from dashboards.kit.languages import Text
from dashboards.suspects.rules import errors, files, platforms, wording
from dashboards.suspects.rules.failing_tests import FailingTests
from dashboards.suspects.rules.names import Name, names_in, names_of_benchmark, names_of_parameters, pieces_of
from dashboards.suspects.rules.packages import is_own, with_frames
from dashboards.suspects.rules.paths import is_same_name
from dashboards.suspects.rules.proofs import Proofs
from dashboards.suspects.rules.terms import FAINT, WEAK, Clue, Symptom
from dashboards.suspects.rules.tracebacks import Traceback
from dashboards.suspects.rules.workflow import Reach, is_among, scripts_in
from dashboards.verdicts.differences.types import PackageChange
from ingest.parsers.diffs import ChangedFile, Diff
from ingest.parsers.patches import name_key, word_key, words_in
from ingest.parsers.types import Category

ADDS_NAME = 16.0
DROPS_USE = 8.0
NEAR_NAME = 6.0
CHANGES_PACKAGE = 16.0
CHANGES_PACKAGE_IN_TRACEBACK = 30.0
WORKFLOW = 5.0
FAILED_SCRIPT = 8.0
MOST_FILES_WITH_NAME = 12  # a name that more of the range's files change is the project's everyday word


class Clues:
    def __init__(self, symptom: Symptom, whole: Diff | None, packages: Sequence[PackageChange], reach: Reach) -> None:
        """`whole` is what the range changes, which shows the better fit of two files, and the common names."""
        self.symptom = symptom
        self.reach = reach
        range_files = whole.files if whole else []
        range_paths = [path for file in range_files for path in file.paths]
        self.traceback = Traceback(symptom, range_paths)
        self._proofs = Proofs(symptom, range_files)
        self._reads_comments = errors.reads_comments(symptom)

        self._installed = self.traceback.packages(are_own=False)
        # The project's own package changes with its commits, and is in every traceback.
        own = self.traceback.packages(are_own=True)
        foreign = [each for each in packages if not any(is_same_name(each.name, name) for name in own)]
        foreign = [each for each in foreign if not is_own(each, symptom)]
        self.packages = with_frames(foreign, symptom)

        names = names_of_benchmark(symptom.benchmark) if symptom.benchmark else names_in(symptom.error)
        names += names_of_parameters(symptom.tests)
        own_names = [name for name in names if not is_same_name(name.text, symptom.repository)]
        self.names = [name for name in own_names if _files_with(name, range_files) <= MOST_FILES_WITH_NAME]
        self._tests = FailingTests(self.traceback, range_paths, self.names)

    def in_diff(self, diff: Diff) -> list[Clue]:
        """The best of each kind, the heaviest first."""
        diff = Diff([file for file in diff.files if not self.is_idle(file)])
        of_tests = self._tests.files_in(diff)
        code = [file for file in diff.files if not files.is_document(file.path)]
        used = [file for file in code if self._may_be_used(file.path) or file.path in of_tests]
        proofs = list(self._proofs.in_diff(diff))
        in_traceback = self.traceback.clues_in(diff, of_tests, self._proofs.explained)
        kinds = (
            [*proofs, *in_traceback, *self._tests.clues_in(diff, of_tests)],
            () if proofs else self._of_names(used),  # they would say the same again
            self._of_workflow(code),
            self._of_dependencies(used),
        )
        best = [max(clues, key=lambda clue: clue.weight, default=None) for clues in kinds]
        return sorted(filter(None, best), key=lambda clue: -clue.weight)

    def is_idle(self, file: ChangedFile) -> bool:
        return file.is_cosmetic and not self._reads_comments

    def in_title(self, title: str) -> Clue | None:
        keys = set(map(word_key, words_in(title)))
        if name := next((name for name in self.names if name.key in keys), None):
            return Clue(NEAR_NAME if name.is_compound else FAINT, wording.title_has(name.text, self._source(name)))
        if package := next((each for each in self.packages if word_key(each.name) in keys and not each.routine), None):
            return Clue(NEAR_NAME, wording.title_has_package(package.name))
        return None

    def packages_in(self, diff: Diff) -> dict[str, str]:
        """The changed packages whose lines it changes, each with the file that lists it."""
        used = [file for file in diff.files if self._may_be_used(file.path)]
        listing = [file for file in used if files.lists_dependencies(file.path) or self._is_run(file.path)]
        return {
            package.name: file.path
            for file in listing
            for package in self.packages
            if _has(file, word_key(package.name))
        }

    def _source(self, name: Name) -> Text:
        if name.is_of_parameter:
            return wording.THE_PARAMETER
        return wording.THE_BENCHMARK if self.symptom.benchmark else wording.THE_ERROR

    def _may_be_used(self, path: str) -> bool:
        """An example, a manual, another test or another platform's file counts only if this job is seen to use it."""
        symptom = self.symptom
        if self._is_run(path) or self.traceback.named_like(path):
            return True
        if platforms.is_for_another(path, f"{symptom.repository} {symptom.place} {symptom.machine}"):
            return False
        return not files.is_aside(path) or bool(symptom.benchmark) or self._reads_comments

    def _of_names(self, code: Sequence[ChangedFile]) -> Iterator[Clue]:
        for name in self.names:
            key = name.key
            for file in code:
                is_added = key in file.added
                is_removed = key in file.removed
                if is_added or is_removed:
                    why = wording.patch_has(file.path, name.text, is_added, is_removed, self._source(name))
                    yield Clue(_weight_of_name(name, file, is_added, is_removed), why)
                if key in pieces_of(file.path):
                    why = wording.path_has(file.path, name.text, self._source(name))
                    yield Clue(_weight_in_path(name, file.path), why)

    def _is_run(self, path: str) -> bool:
        return path == self.symptom.workflow_path or self.reach.runs(path)

    def _of_workflow(self, code: Sequence[ChangedFile]) -> Iterator[Clue]:
        of_step = scripts_in(self.symptom.step)
        for path in (path for file in code for path in file.paths):
            if path == self.symptom.workflow_path:
                yield Clue(WORKFLOW, wording.this_workflow(path))
            elif is_among(path, of_step):
                yield Clue(FAILED_SCRIPT, wording.failed_script(path))
            elif self.reach.runs(path):
                yield Clue(WEAK, wording.run_by_workflow(path))
            elif path.startswith(".github/actions/") and not self.reach.is_whole:
                yield Clue(FAINT, wording.an_action(path))
            elif files.configures_build(path) and self.symptom.category == Category.BUILD:
                yield Clue(WEAK, wording.build_file(path))

    def _of_dependencies(self, code: Sequence[ChangedFile]) -> Iterator[Clue]:
        listed = self.packages_in(Diff(list(code)))
        for package in self.packages:
            if path := listed.get(package.name):
                weight = CHANGES_PACKAGE_IN_TRACEBACK if package.in_traceback else CHANGES_PACKAGE
                yield Clue(WEAK if package.routine else weight, wording.changes_package(path, package))

        for file in code:
            if files.lists_dependencies(file.path):
                yield Clue(WEAK, wording.dependencies(file.path))
                for name in self._installed:
                    if _has(file, word_key(name)):
                        yield Clue(CHANGES_PACKAGE, wording.lists_package(file.path, name))


def _weight_of_name(name: Name, file: ChangedFile, is_added: bool, is_removed: bool) -> float:
    if name.is_of_parameter or (is_added and is_removed):
        return NEAR_NAME if name.is_compound else FAINT
    if is_added or name_key(name.text) in file.undefined:
        return ADDS_NAME if name.is_compound else WEAK
    return DROPS_USE if name.is_compound else FAINT


def _weight_in_path(name: Name, path: str) -> float:
    if name.is_compound:
        return NEAR_NAME
    is_whole_part = name.key in map(word_key, splitext(path)[0].split("/"))
    return WEAK if is_whole_part and not name.is_of_parameter else FAINT


def _has(file: ChangedFile, key: int) -> bool:
    return key in file.added or key in file.removed


def _files_with(name: Name, changed: Iterable[ChangedFile]) -> int:
    """A name that is only added, or only removed, is being brought in or renamed, in however many files."""
    key = name.key
    return sum(key in file.added and key in file.removed for file in changed)
