"""What the files of a commit, or of several, have to do with a failure."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from posixpath import basename, splitext

from dashboards.kit.languages import Text
from dashboards.suspects.rules import errors, files, wording
from dashboards.suspects.rules.names import Name, names_in, names_of_benchmark
from dashboards.suspects.rules.nearness import Nearness, nearness
from dashboards.suspects.rules.packages import with_frames
from dashboards.suspects.rules.paths import Fit, Printed, Start, best_fits, is_common, is_same_name, printed
from dashboards.suspects.rules.proofs import Proofs
from dashboards.suspects.rules.terms import STRONG, WEAK, Clue, Frame, Role, Symptom
from dashboards.suspects.rules.workflow import Reach, is_among, scripts_in
from dashboards.verdicts.differences.types import PackageChange
from ingest.parsers.diffs import ChangedFile, Diff
from ingest.parsers.patches import name_key, word_key, words_in
from ingest.parsers.source_files import SourceFiles, path_in
from ingest.parsers.types import Category

BY_DEPTH = (26.0, STRONG, 9.0, 7.0, 6.0)  # of the repository's files in a traceback, from the raise outward
IN_MESSAGE = 20.0
FAILING_TEST = STRONG
ADDS_NAME = 16.0
DROPS_USE = 8.0
NEAR_NAME = 6.0
CHANGES_PACKAGE = 16.0
CHANGES_PACKAGE_IN_TRACEBACK = 30.0
WORKFLOW = 5.0
FAILED_SCRIPT = 8.0
FAINT = 2.5
DOUBT = 0.45  # what is left of a weight if the path may be another file's
MOST_FILES_WITH_NAME = 12  # a name that more of the range's files change is the project's everyday word


class Clues:
    def __init__(self, symptom: Symptom, whole: Diff | None, packages: Sequence[PackageChange], reach: Reach) -> None:
        """`whole` is what the range changes, which shows the better fit of two files, and the common names."""
        self.symptom = symptom
        self.reach = reach
        range_files = whole.files if whole else []
        self._range_paths = [path for file in range_files for path in file.paths]
        self._frames = [(frame, printed(frame)) for frame in symptom.frames]
        self._range_by_name = _by_name(self._range_paths)
        self._fits: dict[tuple[Printed, frozenset[str]], dict[str, Fit]] = {}
        self._depths = self._own_depths()
        self._proofs = Proofs(symptom, range_files)
        self._reads_comments = errors.reads_comments(symptom)

        paths = [shown for _frame, shown in self._frames]
        self._installed = _installed_packages(shown for shown in paths if not self._may_be_own(shown))
        # The project's own package changes with its commits, and is in every traceback.
        own = [symptom.repository, *_installed_packages(filter(self._may_be_own, paths))]
        foreign = [each for each in packages if not any(is_same_name(each.name, name) for name in own)]
        self.packages = with_frames(foreign, symptom)

        names = names_of_benchmark(symptom.benchmark) if symptom.benchmark else names_in(symptom.error)
        own_names = [name for name in names if not is_same_name(name.text, symptom.repository)]
        self.names = [name for name in own_names if _files_with(name, range_files) <= MOST_FILES_WITH_NAME]

    def in_diff(self, diff: Diff) -> list[Clue]:
        """The best of each kind, the heaviest first."""
        diff = Diff([file for file in diff.files if not self.is_idle(file)])
        of_tests = self._test_files(diff)
        code = [file for file in diff.files if not files.is_document(file.path)]
        used = [file for file in code if self._may_be_used(file.path) or file.path in of_tests]
        proofs = list(self._proofs.in_diff(diff))
        kinds = (
            [*proofs, *self._in_traceback(diff, of_tests), *self._of_tests(diff, of_tests)],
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
            return Clue(NEAR_NAME if name.is_compound else FAINT, wording.title_has(name.text, self._source))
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

    @property
    def _source(self) -> Text:
        return wording.THE_BENCHMARK if self.symptom.benchmark else wording.THE_ERROR

    def _may_be_used(self, path: str) -> bool:
        """An example, a manual or another test counts only if something shows that this job runs it."""
        if not files.is_aside(path) or self.symptom.benchmark or self._reads_comments or self._is_run(path):
            return True
        return any(shown.parts[-1:] == (basename(path),) for _frame, shown in self._frames)

    def _own_depths(self) -> dict[str, int]:
        """By a frame's path. A library's frames do not move ours away from the raise."""
        depths: dict[str, int] = {}
        passed = 0
        for frame, shown in self._frames:
            if frame.path not in depths:
                depths[frame.path] = passed
                passed += frame.role == Role.STACK and self._may_be_own(shown)
        return depths

    def _may_be_own(self, shown: Printed) -> bool:
        if shown.start not in (Start.IMPORTS, Start.CLASSES):
            return shown.start != Start.FOREIGN
        return is_same_name(shown.parts[0], self.symptom.repository) or bool(self._best_fits(shown))

    def _best_fits(self, shown: Printed, namesakes: Iterable[str] = ()) -> dict[str, Fit]:
        """Of these files and the range's. Every commit asks the same, so answers are kept."""
        paths = frozenset([*namesakes, *self._range_by_name.get(shown.parts[-1], ())])
        if (shown, paths) not in self._fits:
            self._fits[shown, paths] = best_fits(shown, sorted(paths), self.symptom.repository)
        return self._fits[shown, paths]

    def _in_traceback(self, diff: Diff, of_tests: Mapping[str, Fit]) -> Iterator[Clue]:
        by_path = {path: file for file in diff.files for path in file.paths}
        by_name = _by_name(by_path)
        for position, (frame, shown) in enumerate(self._frames):
            if not (shown.parts and shown.parts[-1] in by_name):
                continue
            namesakes = by_name[shown.parts[-1]]
            for path, fit in self._best_fits(shown, namesakes).items():
                if path not in by_path or path in of_tests:  # an assertion is raised in the test, whoever broke it
                    continue
                depth = min(self._depths[frame.path], len(BY_DEPTH) - 1)
                weight = IN_MESSAGE if frame.role == Role.MESSAGE else BY_DEPTH[depth]
                is_sure = fit > Fit.LIKELY
                why = wording.in_traceback(by_path[path], path, frame.role, position == 0, is_sure)
                near = nearness(by_path[path], [frame.line], [frame.function])
                weight *= near.share * (1 if is_sure else DOUBT)
                yield Clue(max(FAINT, weight), wording.placed(why, near))

    def _test_files(self, diff: Diff) -> dict[str, Fit]:
        paths = {*self._range_paths, *(path for file in diff.files for path in file.paths)}
        found: dict[str, Fit] = {}
        for test in (*self.symptom.tests, self.symptom.benchmark):
            if path := path_in(test):
                namesakes = [each for file in diff.files for each in file.paths if each.endswith(basename(path))]
                found.update(self._best_fits(printed(Frame(path)), namesakes))
            elif test:
                # A Go test's id names only its package, whose files all fit.
                named = [path for path in SourceFiles(paths).candidates(test) if not path.endswith(".go")]
                found |= dict.fromkeys(named, Fit.SURE if len(named) == 1 else Fit.LIKELY)
        return found

    def _of_tests(self, diff: Diff, of_tests: Mapping[str, Fit]) -> Iterator[Clue]:
        is_benchmark = bool(self.symptom.benchmark)
        test_paths = list(filter(None, map(path_in, (*self.symptom.tests, self.symptom.benchmark))))
        subjects = {files.subject_of(path) for path in test_paths}
        for file in diff.files:
            path = file.path
            if fit := max(of_tests.get(each, Fit.NONE) for each in file.paths):
                is_sure = fit > Fit.LIKELY
                near = self._near_test(file)
                weight = FAILING_TEST * near.share * (1 if is_sure else DOUBT)
                yield Clue(max(FAINT, weight), wording.placed(wording.own_file(path, is_benchmark, is_sure), near))
            elif files.is_document(path):
                continue
            elif is_benchmark and "bench" in path.lower() and self._is_named(files.subject_of(path)):
                yield Clue(FAILING_TEST, wording.own_file(path, is_benchmark, is_sure=True))
            elif basename(path) == "conftest.py" and any(files.is_above(path, test) for test in test_paths):
                yield Clue(WEAK, wording.fixtures(path))
            elif files.stem(path) in subjects and not is_common(files.stem(path)) and not files.is_test(path):
                yield Clue(WEAK, wording.namesake(path, is_benchmark))

    def _near_test(self, file: ChangedFile) -> Nearness:
        frames = [frame for frame, shown in self._frames if shown.parts[-1:] == (basename(file.path),)]
        ids = [test.partition("[")[0] for test in (*self.symptom.tests, self.symptom.benchmark)]
        functions = [*(frame.function for frame in frames), *(test.rpartition("::")[2] for test in ids if "::" in test)]
        return nearness(file, [frame.line for frame in frames], functions)

    def _is_named(self, word: str) -> bool:
        return any(name.key == word_key(word) for name in self.names)

    def _of_names(self, code: Sequence[ChangedFile]) -> Iterator[Clue]:
        for name in self.names:
            key = name.key
            for file in code:
                is_added = key in file.added
                is_removed = key in file.removed
                if is_added or is_removed:
                    why = wording.patch_has(file.path, name.text, is_added, is_removed, self._source)
                    yield Clue(_weight_of_name(name, file, is_added, is_removed), why)
                if key in map(word_key, splitext(file.path)[0].split("/")):
                    why = wording.path_has(file.path, name.text, self._source)
                    yield Clue(NEAR_NAME if name.is_compound else WEAK, why)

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
    if is_added and is_removed:
        return NEAR_NAME if name.is_compound else FAINT
    if is_added or name_key(name.text) in file.undefined:
        return ADDS_NAME if name.is_compound else WEAK
    return DROPS_USE if name.is_compound else FAINT


def _installed_packages(paths: Iterable[Printed]) -> list[str]:
    """Every test is called through pytest's own."""
    names = {shown.parts[0].removesuffix(".py") for shown in paths if shown.start == Start.IMPORTS}
    return sorted(names - {"_pytest", "pytest", "pluggy"})


def _has(file: ChangedFile, key: int) -> bool:
    return key in file.added or key in file.removed


def _files_with(name: Name, changed: Iterable[ChangedFile]) -> int:
    """A name that is only added, or only removed, is being brought in or renamed, in however many files."""
    key = name.key
    return sum(key in file.added and key in file.removed for file in changed)


def _by_name(paths: Iterable[str]) -> dict[str, list[str]]:
    by_name = defaultdict(list)
    for path in sorted(paths):
        by_name[basename(path)].append(path)
    return by_name
