"""The repository's files that a workflow runs: those that it calls, its actions and its scripts."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ingest.parsers.patterns import Pattern
from ingest.parsers.workflow_file import document, mapping

MAX_VALUES = 20_000  # YAML's aliases can make a small file endless

_LOCAL = Pattern(r"^(?:\./|[\w.-]+/[\w.-]+/(\.github/))([^@\s]+)")
_SCRIPT = Pattern(r"[\w./-]+\.(?:sh|bash|py|ps1|bat|js|ya?ml|json|toml|cfg)\b")
_MODULE = Pattern(r"python[\d.]* -m (\w+(?:\.\w+)+)")
_FILTERS = ("filters", "files", "paths", "files_yaml")  # these say when a job runs, and not what


@dataclass
class Reach:
    called: set[str] = field(default_factory=set)  # workflows
    actions: set[str] = field(default_factory=set)  # their folders
    scripts: set[str] = field(default_factory=set)
    is_whole: bool = False  # every workflow that it calls has been read

    def read(self, text: str, repository: str) -> None:
        """Takes in one workflow's file."""
        for key, value in _values(mapping(document(text)).get("jobs")):
            local = _LOCAL.match(value) if key == "uses" else None
            if local and (not local[1] or value.split("/")[1] == repository):
                path = ((local[1] or "") + local[2]).rstrip("/")
                (self.called if path.endswith((".yml", ".yaml")) else self.actions).add(path)
            elif key != "uses":
                self.scripts |= scripts_in(value)

    def runs(self, path: str) -> bool:
        in_action = any(path.startswith(f"{folder}/") for folder in self.actions)
        return in_action or path in self.called or is_among(path, self.scripts)


def scripts_in(command: str) -> set[str]:
    modules = {match[1].replace(".", "/") + ".py" for match in _MODULE.finditer(command)}
    return modules | {script.removeprefix("./").lstrip("/") for script in _SCRIPT.findall(command)}


def is_among(path: str, scripts: set[str]) -> bool:
    """A script may be named from a variable's folder, as in $GITHUB_WORKSPACE/ci/run.sh."""
    return path in scripts or ("/" in path and any(script.endswith(f"/{path}") for script in scripts))


def _values(jobs: object) -> Iterator[tuple[str, str]]:
    """Every text, with the key that it stands under."""
    waiting: list[tuple[str, object]] = [("", jobs)]
    for _ in range(MAX_VALUES):
        if not waiting:
            return
        key, value = waiting.pop()
        if isinstance(value, str):
            yield key, value
        elif isinstance(value, list):
            waiting += [(key, item) for item in value]
        else:
            waiting += [(name, item) for name, item in mapping(value).items() if name not in _FILTERS]
