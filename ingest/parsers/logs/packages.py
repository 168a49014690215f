"""The packages that a job had, from what its installers print. The last word wins."""

import string
from functools import lru_cache

from packaging.utils import canonicalize_name

from ingest.parsers.logs.scan import Log, Trigger
from ingest.parsers.patterns import Pattern

MAX_PACKAGES = 5000
MAX_TABLE_ROWS = 2000  # the largest ML images hold under a thousand packages

# Most logs list hundreds of packages, so their rows are read with string methods, which beat a call to RE2.
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-"
_VERSION_CHARACTERS = _NAME_CHARACTERS + "+!"
_DS_REPORT_ROW = Pattern(r"(\w+) \w+ \.+ (\d[^\s,]*)")

_canonical = lru_cache(maxsize=8192)(canonicalize_name)


class PackageReader:
    def __init__(self, log: Log, versions: dict[str, str]) -> None:
        self.log = log
        self.versions = versions

    @property
    def triggers(self) -> list[Trigger]:
        return [
            (r"^Package +Version|^# Name +Version|^  Name +Version +Build", self._table),
            (r"Successfully installed ", self._installed),
            (r"^( [+~] )?[A-Za-z][\w.-]*==\d", self._pinned),
            (r"^(torch version|deepspeed info) \.\.\.", self._ds_report),
        ]

    def _add(self, name: str, version: str) -> None:
        if len(self.versions) < MAX_PACKAGES:
            self.versions[_canonical(name)] = version

    def _table(self, _header: str) -> None:
        """`pip list` and `conda list`."""
        for line in self.log.after(MAX_TABLE_ROWS):
            if line.startswith(("---", "──")):
                continue

            name, _, rest = line.lstrip(" ").partition(" ")
            version = rest.lstrip(" ").partition(" ")[0]
            if not _is_package(name, version):
                return
            self._add(name, version)

    def _installed(self, text: str) -> None:
        listed = text.partition("Successfully installed ")[2]
        for item in listed.split():
            name, _, version = item.rpartition("-")
            if name and version[:1].isdigit():
                self._add(name, version)

    def _pinned(self, text: str) -> None:
        """`pip freeze`, and what uv added or installed again."""
        requirement = text.removeprefix(" + ").removeprefix(" ~ ").partition(" (from ")[0]
        name, _, version = requirement.partition("==")
        if _is_package(name, version):
            self._add(name, version)

    def _ds_report(self, text: str) -> None:
        row = _DS_REPORT_ROW.match(text)
        if row:
            name, version = row.groups()
            self._add(name, version)


def _is_package(name: str, version: str) -> bool:
    if not name[:1].isalpha() or not version[:1].isdigit():
        return False
    return not name.strip(_NAME_CHARACTERS) and not version.strip(_VERSION_CHARACTERS)
