"""What a repository's CODEOWNERS says of tests and workflows. Where a test's file is in doubt, it says nothing."""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from ingest.github import codeowners
from ingest.github.codeowners import OwnersFile
from ingest.parsers.codeowners import OwnerLine, read_codeowners
from ingest.parsers.source_files import SourceFiles, path_in

MAX_CANDIDATES = 200  # files that one test may be in
REMEMBERED_PATHS = 5000
REMEMBERED_REPOSITORIES = 32


class Listed(NamedTuple):
    """A file, and the line that decides whose it is."""

    file: str
    line: OwnerLine


class FileOwners:
    def __init__(self, file: OwnersFile) -> None:
        self.path = file.path
        self.is_too_large = file.is_too_large
        self._codeowners = read_codeowners(file.text)
        self._source_files = None if file.source_files is None else SourceFiles(file.source_files)
        self._line_for = lru_cache(REMEMBERED_PATHS)(self._codeowners.line_for)

    def of_test(self, test_id: str) -> Listed | None:
        if self._source_files is not None:
            return self.of_one_among(self._source_files.candidates(test_id))

        # With no list of files, only CODEOWNERS itself can show that the path starts at the root.
        path = path_in(test_id)
        listed = self.of_one_among([path]) if path else None
        if listed and (not listed.line.is_blanket or self._codeowners.has_at_root(path.partition("/")[0])):
            return listed
        return None

    def of_one_among(self, files: Sequence[str]) -> Listed | None:
        """For something that is in one of these files. They must all have the same owners."""
        if not files or len(files) > MAX_CANDIDATES:
            return None

        first = self._line_for(files[0])
        others = map(self._line_for, files[1:])
        if first and all(line and set(line.owners) == set(first.owners) for line in others):
            return Listed(files[0], first)
        return None


@lru_cache(REMEMBERED_REPOSITORIES)  # problems are gathered at every poll, and the file may be megabytes
def file_owners(repository_id: int, _fetched_at: datetime) -> FileOwners:
    return FileOwners(codeowners.stored(repository_id))
