"""Which of a failure's frames are the repository's, and what it says that a commit touched one."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from posixpath import basename

from dashboards.suspects.rules import errors, wording
from dashboards.suspects.rules.nearness import Nearness, nearness
from dashboards.suspects.rules.paths import Fit, Printed, Start, best_fits, is_same_name, printed, vocabulary
from dashboards.suspects.rules.terms import DOUBT, FAINT, STRONG, Clue, Frame, Role, Symptom
from ingest.parsers.diffs import ChangedFile, Diff

BY_DEPTH = (26.0, STRONG, 9.0, 7.0, 6.0)  # of the repository's files in a traceback, from the raise outward
IN_MESSAGE = 20.0

# These raise on behalf of whoever called them.
_MESSENGERS = vocabulary("_pytest pytest pluggy unittest mock testing importlib subprocess.py")


class Traceback:
    def __init__(self, symptom: Symptom, range_paths: Iterable[str]) -> None:
        self.symptom = symptom
        self.frames = [(frame, printed(frame)) for frame in symptom.frames]
        self._range_by_name = _by_name(range_paths)
        self._fits: dict[tuple[Printed, frozenset[str]], dict[str, Fit]] = {}
        self._depths = self._own_depths()
        self._raise = next((frame for frame, shown in self.frames if self._may_have_failed(frame, shown)), None)
        self._says_little = errors.strikes_anywhere(symptom)

    @property
    def ends_in_library(self) -> bool:
        return self._raise is not None and not self._may_be_own(printed(self._raise))

    def packages(self, are_own: bool) -> list[str]:
        """The installed ones that it goes through. Every test is called through pytest's own."""
        installed = [shown for _frame, shown in self.frames if shown.start == Start.IMPORTS]
        names = {shown.parts[0].removesuffix(".py") for shown in installed if self._may_be_own(shown) == are_own}
        return sorted(names - {"_pytest", "pytest", "pluggy"})

    def named_like(self, path: str) -> list[Frame]:
        return [frame for frame, shown in self.frames if shown.parts[-1:] == (basename(path),)]

    def best_fits(self, shown: Printed, namesakes: Iterable[str] = ()) -> dict[str, Fit]:
        """Of these files and the range's. Every commit asks the same, so answers are kept."""
        paths = frozenset([*namesakes, *self._range_by_name.get(shown.parts[-1], ())])
        if (shown, paths) not in self._fits:
            self._fits[shown, paths] = best_fits(shown, sorted(paths), self.symptom.repository)
        return self._fits[shown, paths]

    def clues_in(self, diff: Diff, of_tests: Collection[str], explained: Collection[str]) -> Iterator[Clue]:
        """`explained` are the modules from which the range deletes the missing name: only that deletion matters."""
        by_path = {path: file for file in diff.files for path in file.paths}
        by_name = _by_name(by_path)
        for frame, shown in self.frames:
            if not (shown.parts and shown.parts[-1] in by_name):
                continue
            for path, fit in self.best_fits(shown, by_name[shown.parts[-1]]).items():
                if path in by_path and path not in of_tests:  # an assertion is raised in the test, whoever broke it
                    clue = self._clue(frame, by_path[path], path, is_sure=fit > Fit.LIKELY)
                    yield clue._replace(weight=FAINT) if path in explained else clue

    def _clue(self, frame: Frame, file: ChangedFile, path: str, is_sure: bool) -> Clue:
        near = nearness(file, [frame.line], [frame.function])
        is_elsewhere = near == Nearness.ELSEWHERE
        is_outer = frame.role == Role.STACK and frame != self._raise
        why = wording.in_traceback(file, path, frame.role, frame == self._raise, is_sure)
        if self._says_little and frame.role == Role.STACK:
            return Clue(FAINT, wording.joined(why, wording.STRIKES_ANYWHERE))

        depth = min(self._depths[frame.path], len(BY_DEPTH) - 1)
        weight = IN_MESSAGE if frame.role == Role.MESSAGE else BY_DEPTH[depth]
        weight *= near.share * (1 if is_sure else DOUBT)
        if is_outer and is_elsewhere:
            weight = FAINT
        why = wording.placed(why, near, wording.OUTER_CALL if is_outer else wording.FAILED_CODE)
        return Clue(max(FAINT, weight), why, is_elsewhere=is_elsewhere)

    def _may_have_failed(self, frame: Frame, shown: Printed) -> bool:
        return frame.role == Role.STACK and (self._may_be_own(shown) or _MESSENGERS.isdisjoint(shown.parts))

    def _own_depths(self) -> dict[str, int]:
        """By a frame's path. A library's frames do not move ours away from the raise."""
        depths: dict[str, int] = {}
        passed = 0
        for frame, shown in self.frames:
            if frame.path not in depths:
                depths[frame.path] = passed
                passed += frame.role == Role.STACK and self._may_be_own(shown)
        return depths

    def _may_be_own(self, shown: Printed) -> bool:
        if shown.start not in (Start.IMPORTS, Start.CLASSES):
            return shown.start != Start.FOREIGN
        return is_same_name(shown.parts[0], self.symptom.repository) or bool(self.best_fits(shown))


def _by_name(paths: Iterable[str]) -> dict[str, list[str]]:
    by_name = defaultdict(list)
    for path in sorted(paths):
        by_name[basename(path)].append(path)
    return by_name
