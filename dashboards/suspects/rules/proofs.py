"""What an innocent patch almost never does: take away the very thing that is missing, or add the line that raises."""

from collections.abc import Iterator, Sequence
from posixpath import basename

from dashboards.suspects.rules import errors, files, wording
from dashboards.suspects.rules.nearness import adds_line
from dashboards.suspects.rules.paths import Fit, best_fits, printed
from dashboards.suspects.rules.terms import HEAVIEST, Clue, Form, Frame, Proof, Role, Symptom
from ingest.parsers.diffs import ChangedFile, Diff
from ingest.parsers.patches import name_key, word_key
from ingest.parsers.patterns import Pattern

REMOVES_WHAT_IS_MISSING = HEAVIEST
ADDS_RAISING_LINE = 40.0
DELETES_MISSING_NAME = 40.0  # from its module, though not as a plain definition

_NOT_IN_MODULE = Pattern(r"cannot import name '(\w+)' from|module '[\w.]+' has no attribute '(\w+)'")
_NOT_IN_CLASS = Pattern(r"'(\w+)'(?: object)? has no attribute '(\w+)'")
_NOT_IN_FILE = Pattern(r"NameError: name '(\w+)' is not defined")
_NO_FIXTURE = Pattern(r"fixture '(\w+)' not found")
_NO_FILE = Pattern(r"No module named|No such file|FileNotFoundError|file or directory not found")


class Proofs:
    def __init__(self, symptom: Symptom, whole: Sequence[ChangedFile]) -> None:
        """`whole` is the range's own diff. It must agree, since a later commit can move a line or put a name back."""
        self.symptom = symptom
        self._whole = {path: file for file in whole for path in file.paths}
        self._raise = next((frame for frame in symptom.frames if frame.role == Role.STACK), None)
        self._raising_paths = self._surely([self._raise] if self._raise else [])
        named = [frame for frame in symptom.frames if frame.role == Role.MESSAGE]
        self._absent_paths = self._surely(named) if _NO_FILE.search(symptom.error) else set()
        modules = [frame for frame in named if frame.form == Form.MODULE]
        self._missing, self._homes = self._missing_name(modules)
        looked_in = self._surely(modules) if _NOT_IN_MODULE.search(symptom.error) else set()
        self.explained = {path for path in looked_in if self._deletes_name(self._whole[path])}

    def in_diff(self, diff: Diff) -> Iterator[Clue]:
        for file in diff.files:
            for path in self._absent_paths.intersection(file.paths):
                if _takes_away(file, path) and _takes_away(self._whole[path], path):
                    yield Clue(REMOVES_WHAT_IS_MISSING, wording.removes_file(file, path), Proof.REMOVAL)
            if file.path in self._homes and name_key(self._missing) in file.undefined:
                yield Clue(REMOVES_WHAT_IS_MISSING, wording.undefines(file.path, self._missing), Proof.REMOVAL)
            if not self._homes and file.path in self.explained and self._deletes_name(file):
                yield Clue(DELETES_MISSING_NAME, wording.deletes_name(file.path, self._missing))
            if self._raise and file.path in self._raising_paths and self._adds(file, self._raise.line):
                yield Clue(ADDS_RAISING_LINE, wording.adds_line(file.path, self._raise.line), Proof.NEW_LINE)

    def _deletes_name(self, file: ChangedFile) -> bool:
        key = word_key(self._missing)
        return key in file.removed and key not in file.added

    def _surely(self, frames: Sequence[Frame]) -> set[str]:
        fits = [best_fits(printed(frame), self._whole, self.symptom.repository) for frame in frames]
        return {path for found in fits for path, fit in found.items() if fit > Fit.LIKELY}

    def _missing_name(self, modules: Sequence[Frame]) -> tuple[str, set[str]]:
        """With the files that lost it, of those where the error looked for it."""
        error = self.symptom.error
        name, paths = "", set[str]()
        if found := _NOT_IN_MODULE.search(error):
            name, paths = found[1] or found[2], self._surely(modules)
        elif found := _NOT_IN_CLASS.search(error):
            owner = name_key(found[1])
            name = found[2]
            paths = {path for path, file in self._whole.items() if any(owner in edit.scopes for edit in file.edits)}
            paths -= {path for path in paths if files.is_aside(path)} - self._raising_paths
        elif found := _NOT_IN_FILE.search(error):
            name, paths = found[1], self._raising_paths
        elif found := _NO_FIXTURE.search(error):
            name = found[1]
            conftests = (path for path in self._whole if basename(path) == "conftest.py")
            paths = {path for path in conftests if any(files.is_above(path, test) for test in self.symptom.tests)}
        return name, {path for path in paths if name_key(name) in self._whole[path].undefined}

    def _adds(self, file: ChangedFile, line: int) -> bool:
        """A test's assertion fails whoever broke the code, and a machine's error is raised wherever it is noticed."""
        if errors.is_of_gpu(self.symptom) or errors.strikes_anywhere(self.symptom):
            return False
        if files.is_test(file.path) and errors.is_assertion(self.symptom):
            return False
        return adds_line(file, line) and adds_line(self._whole[file.path], line)


def _takes_away(file: ChangedFile, path: str) -> bool:
    return file.is_removed or path == file.former_path
