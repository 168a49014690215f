"""What a job ran on. Where a log says a thing twice, the last word wins."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import takewhile

from packaging.utils import canonicalize_name

from ingest.parsers.logs.scan import Log, Trigger
from ingest.parsers.types import Environment

MAX_PACKAGES = 5000
_canonical = lru_cache(maxsize=8192)(canonicalize_name)
_ROW = re.compile(r" *([A-Za-z][\w.-]*) +(\d[\w.+!-]*)(?: |$)")
_PINNED = re.compile(r"(?: [+~] )?([A-Za-z][\w.-]*)==(\d[\w.+!-]*)(?: \(from .*)?$")
_GPU_ROW = re.compile(r"\| +(\d+) +(\S.*?) +(?:On|Off) +\||GPU (\d+): (.+?) \(UUID")
_SHA = re.compile(r"'?([0-9a-f]{40})'?$")

# A quick trigger, and a pattern whose groups are named after the fields that they fill.
_FACTS = [
    (r"^Current runner version", r"version: '(?P<runner_version>[^']+)'"),
    (r"^Machine name: |^JobID: ", r"^(?:Machine name|JobID): '?(?P<node>[\w.-]+)"),
    (r"Driver Version: ", r"Driver Version: (?P<driver>[\d.]+) +CUDA Version: (?P<cuda>[\d.]+)"),
    (r"^platform \w+ -- Python|^Python \d", r"^(?:platform \w+ -- )?Python (?P<python>\d+\.\d+\.\w+)"),
    (r"Successfully set up CPython", r"CPython \((?P<python>[\w.]+)\)"),
    (r"^Status: (Downloaded newer image|Image is up to date) for", r" for (?P<image>\S+)"),
    (r"^Digest: sha256:", r"^Digest: (?P<image_digest>sha256:[0-9a-f]{64})"),
]


class EnvironmentReader:
    def __init__(self, log: Log, repository: str) -> None:
        self.log, self.repository = log, repository.lower()
        self.found = Environment()
        self._checking_out = ""
        self.triggers: list[Trigger] = [
            *((trigger, partial(self._fact, re.compile(pattern))) for trigger, pattern in _FACTS),
            (r"^Package +Version|^# Name +Version|^  Name +Version +Build", self._table),
            (r"Successfully installed ", self._installed),
            (r"^( [+~] )?[A-Za-z][\w.-]*==\d", self._pinned),
            (r"^(torch version|deepspeed info) \.\.\.", self._ds_report),
            (r"(On|Off) +\| [0-9A-F]{4}|^GPU \d+: ", self._gpu),
            (r"^Syncing repository: ", self._checkout),
            (r"git(\.exe\")? log -1 --format", self._checked_out),
            (r"refs/(remotes/)?pull/\d+/(merge|head)", self._pull_request),
            (r"^WANDB_TAGS: ", self._wandb_tags),
            (r"^[\w-]+ commit: [0-9a-f]{7}", self._extra_commit),
        ]

    def _fact(self, pattern: re.Pattern[str], text: str) -> None:
        if match := pattern.search(text):
            for name, value in match.groupdict().items():
                setattr(self.found, name, value)

    def _package(self, name: str, version: str) -> None:
        if len(self.found.packages) < MAX_PACKAGES:
            self.found.packages[_canonical(name)] = version

    def _table(self, _header: str) -> None:
        rows: Iterator[str] = (line for line in self.log.after(2000) if not line.startswith(("---", "──")))
        for row in takewhile(bool, map(_ROW.match, rows)):
            if row:
                self._package(row[1], row[2])

    def _installed(self, text: str) -> None:
        for item in text.partition("Successfully installed ")[2].split():
            name, _, version = item.rpartition("-")
            if name and version[:1].isdigit():
                self._package(name, version)

    def _pinned(self, text: str) -> None:
        if match := _PINNED.match(text):
            self._package(match[1], match[2])

    def _ds_report(self, text: str) -> None:
        if match := re.match(r"(\w+) \w+ \.+ (\d[^\s,]*)", text):
            self._package(match[1], match[2])

    def _gpu(self, text: str) -> None:
        if match := _GPU_ROW.match(text):
            self.found.gpu_model = (match[2] or match[4]).removesuffix("...").strip()
            self.found.gpu_count = int(match[1] or match[3]) + 1

    def _checkout(self, text: str) -> None:
        self._checking_out = text.partition(": ")[2]

    def _checked_out(self, _command: str) -> None:
        """A job may check out other repositories, and before its own."""
        if not (match := _SHA.match(next(self.log.after(1), ""))):
            return
        if self.repository and self._checking_out.lower() not in (self.repository, ""):
            self.found.extra_commits[self._checking_out] = match[1]
        else:
            self.found.commit = match[1]

    def _pull_request(self, text: str) -> None:
        if "checkout" in text and (match := re.search(r"pull/(\d{1,9})/(?:merge|head)", text)):
            self.found.pull_request = int(match[1])

    def _wandb_tags(self, text: str) -> None:
        if match := re.search(r"-g([0-9a-f]{7,40})\b", text):
            self.found.commit = match[1]
        if match := re.search(r"\bpr-(\d{1,9})\b", text):
            self.found.pull_request = int(match[1])

    def _extra_commit(self, text: str) -> None:
        if (match := re.match(r"([\w-]+) commit: ([0-9a-f]{7,40})$", text)) and len(self.found.extra_commits) < 100:
            self.found.extra_commits[match[1]] = match[2]
