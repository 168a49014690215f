"""What a job ran on. Where a log says a thing twice, the last word wins."""

from functools import partial
from typing import NamedTuple

from ingest.parsers.logs.accelerators import AcceleratorReader
from ingest.parsers.logs.packages import PackageReader
from ingest.parsers.logs.scan import Log, Trigger
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Environment

MAX_EXTRA_COMMITS = 100


class Fact(NamedTuple):
    field: str  # of Environment
    trigger: str
    value: Pattern[str]  # its one group


_FACTS = (
    Fact("base_commit", r"^HEAD is now at \w+ Merge ", Pattern(r" Merge [0-9a-f]{40} into ([0-9a-f]{40})$")),
    Fact("runner_version", r"^Current runner version", Pattern(r"version: '([^']+)'")),
    Fact("node", r"^Machine name: |^JobID: ", Pattern(r"^(?:Machine name|JobID): '?([\pL\pN_.-]+)")),
    Fact("python", r"^platform \w+ -- Python|^Python \d", Pattern(r"^(?:platform \w+ -- )?Python (\d+\.\d+\.\w+)")),
    Fact("python", r"Successfully set up CPython", Pattern(r"CPython \(([\w.]+)\)")),
    # As lscpu, /proc/cpuinfo and Go's benchmarks print it.
    Fact("cpu_model", r"^ *Model name: |^model name\s+: |^cpu: [A-Z]", Pattern(r":\s+(\pL.{2,99}?)\s*$")),
    Fact("image", r"^Status: (Downloaded newer image|Image is up to date) for", Pattern(r" for (\S+)")),
    Fact("image_digest", r"^Digest: sha256:", Pattern(r"^Digest: (sha256:[0-9a-f]{64})")),
)
_SHA = Pattern(r"'?([0-9a-f]{40})'?$")
_PULL_REQUEST_REF = Pattern(r"pull/(\d{1,9})/(?:merge|head)")
_WANDB_COMMIT = Pattern(r"-g([0-9a-f]{7,40})\b")
_WANDB_PULL_REQUEST = Pattern(r"\bpr-(\d{1,9})\b")
_EXTRA_COMMIT = Pattern(r"([\w-]+) commit: ([0-9a-f]{7,40})$")


class EnvironmentReader:
    def __init__(self, log: Log, repository: str) -> None:
        self.log = log
        self.repository = repository.lower()
        self.found = Environment()
        self._checking_out = ""

    @property
    def triggers(self) -> list[Trigger]:
        triggers: list[Trigger] = [(fact.trigger, partial(self._fact, fact)) for fact in _FACTS]
        triggers += PackageReader(self.log, self.found.packages).triggers
        triggers += AcceleratorReader(self.log, self.found).triggers
        triggers += [
            (r"^Syncing repository: ", self._checkout),
            (r"git(\.exe\")? log -1 --format", self._checked_out),
            (r"refs/(remotes/)?pull/\d+/(merge|head)", self._pull_request),
            (r"^WANDB_TAGS: ", self._wandb_tags),
            (r"^[\w-]+ commit: [0-9a-f]{7}", self._extra_commit),
        ]
        return triggers

    def _fact(self, fact: Fact, text: str) -> None:
        match = fact.value.search(text)
        if match:
            setattr(self.found, fact.field, match[1])

    def _checkout(self, text: str) -> None:
        self._checking_out = text.partition(": ")[2]

    def _checked_out(self, _command: str) -> None:
        """A job may check out other repositories, and before its own."""
        sha = _SHA.match(next(self.log.after(1), ""))
        if not sha:
            return

        both_are_known = self.repository and self._checking_out
        if both_are_known and self._checking_out.lower() != self.repository:
            self.found.extra_commits[self._checking_out] = sha[1]
        else:
            self.found.commit = sha[1]

    def _pull_request(self, text: str) -> None:
        if "checkout" not in text:
            return
        ref = _PULL_REQUEST_REF.search(text)
        if ref:
            self.found.pull_request = int(ref[1])

    def _wandb_tags(self, text: str) -> None:
        commit = _WANDB_COMMIT.search(text)
        if commit:
            self.found.commit = commit[1]

        pull_request = _WANDB_PULL_REQUEST.search(text)
        if pull_request:
            self.found.pull_request = int(pull_request[1])

    def _extra_commit(self, text: str) -> None:
        match = _EXTRA_COMMIT.match(text)
        if match and len(self.found.extra_commits) < MAX_EXTRA_COMMITS:
            name, sha = match.groups()
            self.found.extra_commits[name] = sha
