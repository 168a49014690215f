"""ciwatch.toml. Each layer declares the sections that it reads; this module holds the loader and ingest's own."""

import logging
import os
import re
import tomllib
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from string import Formatter
from typing import Annotated, Any, Generic, Literal, TypeVar

from django.conf import settings
from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationError

from ingest.errors import UserError
from ingest.parsers.logs.rules import NO_RULES, Rules
from ingest.parsers.redact import redact_text
from ingest.parsers.settings import Settings
from ingest.parsers.text import decode

MAX_CONFIG_BYTES = 2**20
T = TypeVar("T")
log = logging.getLogger(__name__)
_sections: dict[str, "Section[Any]"] = {}
_loaded: dict[str, Any] = {}


class Section(Generic[T]):
    def __init__(self, name: str, shape: Any, default: T) -> None:
        self.name, self.shape, self.default = name, shape, default
        _sections[name] = self

    def get(self) -> T:
        """Edits apply without a restart. A mistake made while running leaves the last good file in force."""
        try:
            values = load()
        except UserError:
            if _loaded.get("good_path") != path():
                raise
            values = _loaded["values"]
        return values.get(self.name, self.default)


def path() -> Path:
    return _path_in(settings.CIWATCH_HOME)


@lru_cache(maxsize=1)  # a page reads settings thousands of times
def _path_in(home: Path) -> Path:
    return Path(home) / "ciwatch.toml"


def load() -> dict[str, Any]:
    file = path()
    try:
        status = file.stat()
        version: tuple[object, ...] = (file, status.st_mtime_ns, status.st_size, len(_sections))
    except FileNotFoundError:
        return {}
    if _loaded.get("version") != version:
        try:
            if status.st_size > MAX_CONFIG_BYTES:
                raise UserError("it is over 1 MB; check that it is the right file.")
            _loaded.update(values=parse(file.read_bytes()), good_path=file, error=None)
        except (UserError, OSError) as error:
            _loaded["error"] = redact_text(f"{file}: {error}")
        _loaded["version"] = version
    if _loaded["error"]:
        raise UserError(_loaded["error"])
    return _loaded["values"]


def parse(data: bytes) -> dict[str, Any]:
    try:
        document = _lower_keys(tomllib.loads(decode(data).lstrip("\ufeff").rstrip("\x1a")))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{error}; correct the TOML there (text goes in straight quotes).") from None
    except RecursionError:
        raise UserError("it is nested too deeply; see docs/configuration.md.") from None
    values = {}
    for name, value in document.items():
        if name not in _sections:
            close = get_close_matches(name, _sections, 1)
            raise UserError(f"there is no setting {name!r}; {f'did you mean {close[0]!r}?' if close else _listing()}")
        try:
            values[name] = TypeAdapter(_sections[name].shape).validate_python(value)
        except ValidationError as invalid:
            first = invalid.errors()[0]
            place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
            wrong = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
            raise UserError(
                f"{name}{place}: {wrong.removeprefix('Value error, ')}; see docs/configuration.md."
            ) from None
    return values


def _listing() -> str:
    return f"the settings are {', '.join(sorted(_sections))}."


def _lower_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {key.lower().replace("-", "_"): _lower_keys(item) for key, item in value.items()}
    return [_lower_keys(item) for item in value] if isinstance(value, list) else value


def matches(patterns: tuple[str, ...], name: str) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower().replace("[", "[[]")) for pattern in patterns)


def secret(variable: str) -> str:
    if not (value := os.environ.get(variable, "").strip()):
        raise UserError(f"The variable {variable} is not set; set it wherever ciwatch runs.")
    return value


def repository_name(text: str) -> str:
    name = re.sub(r"^(https?://[^/]+/|git@[^:]+:)|(\.git)?/?$", "", text.strip())
    if not re.fullmatch(r"\w[\w.-]*/(\.?\w[\w.-]*|\*)", name, re.ASCII):
        raise ValueError(f"{text!r} is not a repository; write OWNER/REPO, or OWNER/* for all of an organisation's")
    return name


def _variable_name(text: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", text):
        raise ValueError("give the name of an environment variable, such as TEAM_SECRET, and not the secret itself")
    return text


def _http_url(text: str) -> str:
    if not re.match(r"https?://[^/@\s]+(/|$)", text):
        raise ValueError("give an address that starts with http:// or https:// and holds no password")
    return text


KEY_FIELDS = ("pr", "sha", "short_sha", "run_id", "run_number", "attempt", "branch", "date", "iso_date")


def _key_template(text: str) -> str:
    fields = [(field, spec) for _, field, spec, _ in Formatter().parse(text) if field is not None]
    if not fields or any(field not in KEY_FIELDS or spec for field, spec in fields):
        raise ValueError(f"a key needs one or more of {', '.join(f'{{{field}}}' for field in KEY_FIELDS)}")
    return text


OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Patterns = Annotated[tuple[str, ...], OneOrMore]
Variable = Annotated[str, AfterValidator(_variable_name)]
HttpUrl = Annotated[str, AfterValidator(_http_url)]


class Artifacts(Settings):
    max_mb: float = Field(default=20, gt=0, le=500)
    skip: Patterns = (
        *("*wheel*", "*.whl", "*checkpoint*", "*ckpt*", "*weights*", "*.safetensors", "*.pt", "*.pth", "*.bin"),
        *("*.tar", "*.tar.*", "*.tgz", "*.so", "*.deb", "*.rpm", "*.dockerbuild", "*.png", "*.jpg", "*.html", "dist"),
    )
    keep: Patterns = ()

    def wanted(self, name: str) -> bool:
        return matches(self.keep, name) or not matches(self.skip, name)


class Store(Settings):
    bucket: str
    endpoint: HttpUrl | None = None
    region: str = "us-east-1"
    addressing: Literal["auto", "path", "virtual"] = "auto"
    signature: Literal["s3v4", "s3"] = "s3v4"
    access_key_env: Variable | None = None
    secret_key_env: Variable | None = None
    anonymous: bool = False


class Bucket(Store):
    keys: Annotated[tuple[Annotated[str, AfterValidator(_key_template)], ...], OneOrMore]
    repositories: Patterns = ("*",)
    workflows: Patterns = ("*",)


class Links(Settings):
    allow: Annotated[tuple[HttpUrl, ...], OneOrMore] = ()


RepositoryName = Annotated[str, AfterValidator(repository_name)]
REPOSITORIES = Section[tuple[str, ...]]("repositories", Annotated[tuple[RepositoryName, ...], OneOrMore], ())
RULES = Section("rules", Annotated[Rules, AfterValidator(Rules.check_scannable)], NO_RULES)
ARTIFACTS = Section("artifacts", Artifacts, Artifacts())
BUCKETS = Section[tuple[Bucket, ...]]("buckets", tuple[Bucket, ...], ())
LINKS = Section("links", Links, Links())
RAW_STORE = Section[Store | None]("raw_store", Store, None)
