"""The settings in force: those of ciwatch.toml, laid over those from the browser.

Each layer declares its sections in a config.py, and `settings.SECTIONS` lists them all.
"""

import os
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, lru_cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, Generic, TypeVar

from django.conf import settings
from django.utils.module_loading import import_string
from pydantic import BaseModel, TypeAdapter, ValidationError

from ingest import stored_settings
from ingest.errors import UserError
from ingest.parsers.redact import redact_text
from ingest.parsers.settings import laid_over
from ingest.parsers.text import decode, encoding_of

MAX_BYTES = 2**20
LAST_GOOD = ".last-good.toml"
T = TypeVar("T")


@dataclass(frozen=True)
class Section(Generic[T]):
    name: str
    shape: Any  # what pydantic validates it as
    default: T

    def get(self) -> T:
        """Edits apply without a restart. While the file has a mistake, the last good one or the default is in force."""
        return _in_force(_current(), stored_settings.current()).get(self.name, self.default)

    def in_file(self) -> T:
        return _current().values.get(self.name, self.default)

    def is_in_file(self) -> bool:
        return self.name in _current().values

    def in_browser(self) -> T:
        return _stored(stored_settings.current()).values.get(self.name, self.default)

    def validate(self, value: object) -> T:
        """Raises pydantic's ValidationError."""
        return TypeAdapter(self.shape).validate_python(value)

    def fingerprint(self) -> object:
        """What was set, so that neither a comment nor a new release's new field counts as a change."""
        value = self.get()
        return None if value == self.default else _what_was_set(value)


@dataclass(frozen=True, eq=False)  # each reading is a cache's key
class _Loaded:
    values: dict[str, Any]
    problem: str = ""


def path() -> Path:
    return _path_in(settings.CIWATCH_HOME)


@lru_cache(maxsize=1)  # a page reads settings thousands of times
def _path_in(home: Path) -> Path:
    return Path(home) / "ciwatch.toml"


@cache
def sections() -> Sequence[Section[Any]]:
    return import_string(settings.SECTIONS)


def problem() -> str:
    """What is wrong with the file, if anything."""
    return _current().problem


def stored_problem() -> str:
    """What is wrong with the settings from the browser, which only a release with stricter rules can bring about."""
    return _stored(stored_settings.current()).problem


def uses_defaults() -> bool:
    return not _current().values


def check() -> None:
    if text := problem():
        raise UserError(text)


@lru_cache(maxsize=1)
def _in_force(file: _Loaded, snapshot: stored_settings.Snapshot) -> dict[str, Any]:
    values = dict(_stored(snapshot).values)
    for name, value in file.values.items():
        values[name] = laid_over(value, values[name]) if name in values else value
    return values


@lru_cache(maxsize=1)
def _stored(snapshot: stored_settings.Snapshot) -> _Loaded:
    """A section that is not valid is left out, so that ciwatch starts, and it can be mended."""
    values = {}
    problems = []
    for name, value in snapshot.sections.items():
        try:
            values[name] = _validated(_section_named(name), value)
        except UserError as error:
            problems.append(f"What Settings holds of {name} is not in force: {error}")
    return _Loaded(values, redact_text(" ".join(problems)))


def _current() -> _Loaded:
    file = path()
    try:
        status = file.stat()
    except OSError:
        return _without_file(file)
    return _load(file, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=1)
def _without_file(file: Path) -> _Loaded:
    _load.cache_clear()
    with suppress(OSError):
        file.with_name(LAST_GOOD).unlink()
    return _Loaded({})


@lru_cache(maxsize=1)
def _load(file: Path, _modified_ns: int, size: int) -> _Loaded:
    _without_file.cache_clear()
    try:
        if size > MAX_BYTES:
            raise UserError("it is over 1 MB; check that it is the right file.")
        data = file.read_bytes()
        values = parse(data)
    except (UserError, OSError) as error:
        return _Loaded(_last_good(file), redact_text(f"{file}: {error}"))
    _keep_as_last_good(file, data)
    return _Loaded(values)


def _keep_as_last_good(file: Path, data: bytes) -> None:
    """On disk, since workers' processes are replaced as they go, and a new one must agree with the others."""
    with suppress(OSError), NamedTemporaryFile(dir=file.parent, suffix=".part", buffering=0) as draft:
        draft.write(data)
        whole = f"{draft.name}.whole"
        os.link(draft.name, whole)
        os.replace(whole, file.with_name(LAST_GOOD))


def _last_good(file: Path) -> dict[str, Any]:
    try:
        return parse(file.with_name(LAST_GOOD).read_bytes())
    except (UserError, OSError):
        return {}


def parse(data: bytes) -> dict[str, Any]:
    # Settings hold too few words to tell code pages apart: `Größe` is also a Chinese character between Latin ones.
    encoding = encoding_of(data, code_pages=("cp1252",))
    text = decode(data, encoding).lstrip("\ufeff").rstrip("\x1a")
    try:
        document = _with_plain_keys(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{error}; correct the TOML there (text goes in straight quotes).") from None
    except RecursionError:
        raise UserError("it is nested too deeply; see docs/configuration.md.") from None
    return {name: _validated(_section_named(name), value) for name, value in document.items()}


def _section_named(name: str) -> Section[Any]:
    known = {section.name: section for section in sections()}
    if name in known:
        return known[name]
    if close := get_close_matches(name, known, 1):
        raise UserError(f"there is no setting {name!r}; did you mean {close[0]!r}?")
    raise UserError(f"there is no setting {name!r}; the settings are {', '.join(sorted(known))}.")


def _validated(section: Section[T], value: object) -> T:
    try:
        return section.validate(value)
    except ValidationError as invalid:
        first = invalid.errors()[0]

    place = section.name
    for part in first["loc"]:
        place += f"[{part + 1}]" if isinstance(part, int) else f".{part}"
    wrong = first["msg"].removeprefix("Value error, ")
    if first["type"] == "extra_forbidden":
        wrong = "there is no such setting"
    raise UserError(f"{place}: {wrong}; see docs/configuration.md.")


def _with_plain_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {key.lower().replace("-", "_"): _with_plain_keys(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_plain_keys(item) for item in value]
    return value


def _what_was_set(value: object) -> object:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_defaults=True)
    if isinstance(value, tuple):
        return [_what_was_set(item) for item in value]
    return value
