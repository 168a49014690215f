"""What a commit's files have to do with the failing test, or the benchmark."""

from collections.abc import Iterator, Mapping, Sequence
from posixpath import basename, dirname, splitext

from dashboards.suspects.rules import files, wording
from dashboards.suspects.rules.names import Name, parameter_of
from dashboards.suspects.rules.nearness import Nearness, nearness
from dashboards.suspects.rules.paths import Fit, is_common, is_same_name, printed
from dashboards.suspects.rules.terms import DOUBT, FAINT, STRONG, WEAK, Clue, Frame
from dashboards.suspects.rules.tracebacks import Traceback
from ingest.parsers.diffs import ChangedFile, Diff
from ingest.parsers.patches import word_key
from ingest.parsers.source_files import SourceFiles, path_in

FAILING_TEST = STRONG
SHORTEST_PARAMETER = 6
MOST_FOLDERS_IN_AREA = 2

# What in a conftest.py acts on tests that do not ask for it.
_UNASKED = """
    autouse pytest_plugins pytest_addoption pytest_configure pytest_sessionstart pytest_generate_tests
    pytest_collection_modifyitems pytest_runtest_setup pytest_runtest_call pytest_runtest_teardown hookimpl
"""
_UNASKED_KEYS = frozenset(map(word_key, _UNASKED.split()))


class FailingTests:
    def __init__(self, traceback: Traceback, range_paths: Sequence[str], names: Sequence[Name]) -> None:
        self._traceback = traceback
        self._range_paths = range_paths
        self._name_keys = {name.key for name in names}

        symptom = traceback.symptom
        self._is_benchmark = bool(symptom.benchmark)
        self._ids = list(filter(None, (*symptom.tests, symptom.benchmark)))
        self._paths = list(filter(None, map(path_in, self._ids)))
        self._subjects = {files.subject_of(path) for path in self._paths}
        self._parameters = {splitext(each)[0] if "/" in each else each for each in map(parameter_of, symptom.tests)}
        areas = {*self._subjects, *(basename(dirname(path)) for path in self._paths)}
        self._areas = {area for area in areas if _is_narrow(area, range_paths, symptom.repository)}

    def files_in(self, diff: Diff) -> dict[str, Fit]:
        paths = {*self._range_paths, *(path for file in diff.files for path in file.paths)}
        found: dict[str, Fit] = {}
        for test in self._ids:
            if path := path_in(test):
                namesakes = [each for file in diff.files for each in file.paths if each.endswith(basename(path))]
                found.update(self._traceback.best_fits(printed(Frame(path)), namesakes))
            else:
                # A Go test's id names only its package, whose files all fit.
                named = [path for path in SourceFiles(paths).candidates(test) if not path.endswith(".go")]
                found |= dict.fromkeys(named, Fit.SURE if len(named) == 1 else Fit.LIKELY)
        return found

    def clues_in(self, diff: Diff, of_tests: Mapping[str, Fit]) -> Iterator[Clue]:
        for file in diff.files:
            if fit := max(of_tests.get(each, Fit.NONE) for each in file.paths):
                yield self._of_own_file(file, is_sure=fit > Fit.LIKELY)
            elif not files.is_document(file.path) and (clue := self._of_other_file(file)):
                yield clue

    def _of_own_file(self, file: ChangedFile, is_sure: bool) -> Clue:
        frames = self._traceback.named_like(file.path)
        ids = [test.partition("[")[0] for test in self._ids]
        functions = [*(frame.function for frame in frames), *(test.rpartition("::")[2] for test in ids if "::" in test)]
        near = nearness(file, [frame.line for frame in frames], functions)

        weight = FAILING_TEST * near.share * (1 if is_sure else DOUBT)
        why = wording.placed(wording.own_file(file.path, self._is_benchmark, is_sure), near, wording.WHAT_IT_RUNS)
        return Clue(max(FAINT, weight), why, is_elsewhere=near == Nearness.ELSEWHERE)

    def _of_other_file(self, file: ChangedFile) -> Clue | None:
        path = file.path
        if self._is_benchmark and "bench" in path.lower() and word_key(files.subject_of(path)) in self._name_keys:
            return Clue(FAILING_TEST, wording.own_file(path, is_benchmark=True, is_sure=True))
        if basename(path) == "conftest.py":
            return _of_conftest(file) if any(files.is_above(path, test) for test in self._paths) else None
        if files.is_test(path):
            return None
        if self._is_parameter(path):
            return Clue(FAILING_TEST, wording.named_as_parameter(path))
        if self._traceback.named_like(path):
            return None  # its frame says more than its name
        if files.stem(path) in self._subjects and not is_common(files.stem(path)):
            return Clue(WEAK, wording.namesake(path, self._is_benchmark))
        if basename(dirname(path)) in self._areas and not (files.is_aside(path) or files.is_among_tests(path)):
            return Clue(FAINT, wording.same_area(path))
        return None

    def _is_parameter(self, path: str) -> bool:
        """As where a test is run for each file of a folder. A plain word is weighed as other names are."""
        name = splitext(basename(path))[0]
        if len(name) < SHORTEST_PARAMETER or name.isalpha():
            return False
        return any(basename(each) in (name, basename(path)) for each in self._parameters)


def _is_narrow(area: str, range_paths: Sequence[str], repository: str) -> bool:
    """A folder that holds much of what the range changes is the project, and no part of it."""
    folders = {dirname(path) for path in range_paths if f"/{area}/" in f"/{path}" and not files.is_among_tests(path)}
    is_telling = bool(area) and not is_common(area) and not is_same_name(area, repository)
    return is_telling and len(folders) <= MOST_FOLDERS_IN_AREA


def _of_conftest(file: ChangedFile) -> Clue | None:
    """A test that passed without a function does not ask for it."""
    added = set(file.added)
    keys = {*added, *file.removed, *(scope for edit in file.edits for scope in edit.scopes)}
    if keys & _UNASKED_KEYS or not (file.edits and all(edit.scopes for edit in file.edits)):
        return Clue(WEAK, wording.fixtures(file.path))
    if all(edit.is_new and added.intersection(edit.scopes) for edit in file.edits):
        return None
    return Clue(FAINT, wording.fixtures(file.path))
